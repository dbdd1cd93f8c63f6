/* A record of the configuration: as the cluster's settings, and as a change with all that it writes. */
#include "ctl/cluster/config.h"
#include "ctl/cluster/join.h"
#include "ctl/registry/subscription.h"
#include "storage/replica.h"
#include "tests/fuzz/cluster_rig.h"

static bool read_catalog(UNUSED void *context, struct text bytes, struct error *error)
{
    struct catalog *catalog = catalog_read(bytes, error);
    bool read = catalog;
    catalog_free(catalog);
    return read;
}

static bool copy_rule(void *copies, const struct stored_rule *rule, UNUSED struct error *error)
{
    buffer_add_text(copies, rule->name);
    buffer_add_text(copies, rule->owner);
    buffer_add_text(copies, rule->source);
    return true;
}

static bool copy_subscription(UNUSED void *context, const struct stored_subscription *subscription,
                              UNUSED uint64_t cursor, UNUSED struct error *error)
{
    free(subscription_copy(subscription));
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct cluster_env env;
    struct text record = {(const char *)data, size};
    struct error error = {0};
    require(join_check_settings(&env, record, &error) || *error.message);
    struct config_change change, again;
    if (!config_change_read(record, &change, &error))
        return 0;
    struct buffer written = {0};
    config_change_write(&written, &change);
    require(config_change_read(buffer_text(&written), &again, &error) && again.generation == change.generation &&
            text_equal(again.stateful, change.stateful) && text_equal(again.writes, change.writes));
    replica_visit(rig_store(), change.writes,
                  &(struct replica_visitor){&written, read_catalog, copy_rule, NULL, copy_subscription}, &error);
    buffer_free(&written);
    return 0;
}
