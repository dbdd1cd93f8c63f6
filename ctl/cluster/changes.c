#include "ctl/cluster/changes.h"

#include "base/scope.h"
#include "ctl/cluster/draining.h"
#include "ctl/cluster/questions.h"
#include "ctl/cluster/watermarks.h"
#include "ctl/registry/change.h"
#include "storage/replica.h"

#include <stdlib.h>

bool changes_send_rules(struct replication *self, struct change *change, struct ruleset_change rules,
                        struct error *error)
{
    struct cluster *cluster = cluster_of(self);
    return draining_send(&cluster->changes->draining, cluster->timeline, change, rules, error);
}

void changes_tend(void *context)
{
    struct cluster *cluster = context;
    draining_tend(&cluster->changes->draining, cluster->registry, watermarks_generation(cluster->watermarks));
}

/* ---- Proposing ---- */

void changes_begin(struct replication *self)
{
    struct changes *changes = cluster_of(self)->changes;
    pthread_mutex_lock(&changes->lock);
    changes->revision = 0;
    changes->is_current = config_catch_up(cluster_of(self)->config, &changes->obstacle);
}

uint64_t changes_base(struct replication *self)
{
    struct changes *changes = cluster_of(self)->changes;
    return changes->base = changes->is_current ? config_revision(cluster_of(self)->config) : 0;
}

void changes_end(struct replication *self)
{
    struct changes *changes = cluster_of(self)->changes;
    uint64_t revision = changes->revision;
    pthread_mutex_unlock(&changes->lock);
    if (revision)
        barrier_spread_change(cluster_of(self), revision);
}

/* What no dataplane would load must not reach the other nodes, which cannot refuse it. */
static bool try_rules(const struct change *change, struct error *error)
{
    struct ruleset_change rules = {change->generation, change->unit ? change->unit->catalog : NULL,
                                   change->installs.items, change->installs.count};
    if (!rules.install_count)
        return true;
    struct pipeline_options options = pipeline_default_options();
    options.prefilter = false;
    struct pipeline *pipeline = pipeline_create(&options, error);
    bool loaded = pipeline && pipeline_change(pipeline, &rules, error);
    if (pipeline && !loaded)
        error->code = FAILURE_BAD_RULES;
    pipeline_destroy(pipeline);
    return loaded;
}

static void list_stateful(const struct change *change, struct buffer *out)
{
    const struct rule_update *updates = change->updates.items;
    SCOPED(buffer) ids = {0};
    for (size_t i = 0; i < change->updates.count; i++)
        if (updates[i].digest.has_state)
            buffer_add(&ids, &updates[i].rule->id, sizeof(uint64_t));
    size_t count = ids.length / sizeof(uint64_t);
    if (count)
        qsort(ids.data, count, sizeof(uint64_t), rule_id_compare);
    for (size_t i = 0; i < count; i++)
        bytes_put_varint(out, ((const uint64_t *)ids.data)[i]);
    out->failed |= ids.failed;
}

static bool store_in_cluster(struct cluster *cluster, struct change *change, struct error *error)
{
    SCOPED(buffer) stateful = {0}, writes = {0};
    list_stateful(change, &stateful);
    uint64_t subscription = replica_export(change->batch, &writes), revision = 0;
    struct config_change record = {
        change->generation,     cluster->registry->last_rule, cluster->registry->last_subscription,
        buffer_text(&stateful), buffer_text(&writes),         buffer_text(&change->tables.edits)};
    if (stateful.failed || writes.failed)
        return error_no_memory(error);
    enum bus_result result = config_propose(cluster->config, &record, subscription, &revision, error);
    if (result == BUS_OK) {
        cluster->changes->revision = revision;
        return true;
    }
    if (result == BUS_CONFLICT)
        return error_set_code(error, FAILURE_RACED, "another node made a change at the same moment; try again");
    return error_set_code(error, FAILURE_UNAVAILABLE,
                          "the cluster did not answer, so the change may or may not have been made: %.300s",
                          error->message);
}

bool changes_propose(struct replication *self, struct change *change, struct error *error)
{
    struct changes *changes = cluster_of(self)->changes;
    if (!changes->base)
        return error_set_code(
            error, FAILURE_UNAVAILABLE,
            "rules and subscriptions cannot change while this node is cut off from the cluster: %.300s",
            changes->obstacle.message);
    return try_rules(change, error) && store_in_cluster(cluster_of(self), change, error);
}

/* ---- Adopting: the timeline of rules with state ---- */

struct timeline_update {
    struct timeline *timeline;
    uint32_t generation;
    bool drops_state;
    struct buffer stateful; /* ids, ascending */
    struct rule_index rules;
    struct recompiler recompiler;
};

static bool add_catalog(void *context, struct text bytes, struct error *error)
{
    struct timeline_update *update = context;
    struct catalog *catalog = catalog_read(bytes, error);
    bool added = catalog && timeline_add_catalog(update->timeline, update->generation, catalog, error);
    catalog_free(catalog);
    return added;
}

static bool end_rule(void *context, uint64_t id, UNUSED struct error *error)
{
    struct timeline_update *update = context;
    timeline_end_rule(update->timeline, id, update->generation);
    return true;
}

static bool add_rule(void *context, const struct stored_rule *stored, struct error *error)
{
    struct timeline_update *update = context;
    if (stored->version != update->generation)
        return true;
    timeline_end_rule(update->timeline, stored->id, update->generation);
    if (!update->stateful.length ||
        !bsearch(&stored->id, update->stateful.data, update->stateful.length / sizeof stored->id, sizeof stored->id,
                 rule_id_compare))
        return true;
    struct rule *rule = rule_index_create(&update->rules, stored->id, stored->name, stored->owner);
    if (!rule)
        return error_no_memory(error);
    rule->home = stored->home;
    return recompiler_add(&update->recompiler, rule, stored->source, error);
}

static bool add_program(void *context, struct rule *rule, const struct program *program, struct error *error)
{
    struct timeline_update *update = context;
    struct rule_install install = {rule->id, update->generation, rule_name(rule), program, .home = rule->home};
    return timeline_add_rule(update->timeline, &install, rule_owner(rule), !update->drops_state, error);
}

static bool extend_timeline(struct cluster *cluster, const struct config_change *record, struct error *error)
{
    struct timeline_update update = {cluster->timeline, record->generation, record->drops_state};
    if (timeline_reached(update.timeline) >= record->generation)
        return true;
    if (!replica_visit(cluster->registry->store, record->writes, &(struct replica_visitor){&update, add_catalog},
                       error))
        return false;
    for (struct byte_reader in = {record->stateful}; in.rest.length && !in.failed;)
        buffer_add(&update.stateful, &(uint64_t){bytes_get_varint(&in)}, sizeof(uint64_t));
    update.recompiler = (struct recompiler){timeline_catalog(update.timeline), add_program, &update};
    bool extended = (!update.stateful.failed || error_no_memory(error)) &&
                    replica_visit(cluster->registry->store, record->writes,
                                  &(struct replica_visitor){&update, NULL, add_rule, end_rule}, error) &&
                    recompiler_flush(&update.recompiler, error);
    if (extended)
        timeline_reach(update.timeline, record->generation);
    recompiler_free(&update.recompiler);
    rule_index_free(&update.rules);
    buffer_free(&update.stateful);
    return extended;
}

/* ---- Adopting: this node's own rules and subscriptions ---- */

/* The rules are compiled in the order in which they were met. */
static bool adopt_program(void *context, struct rule *rule, const struct program *program, struct error *error)
{
    struct change *change = context;
    struct rule_update update = {rule, rule_digest_of(program), .home = change->homes.items[change->updates.count]};
    update.digest.has_state |= update.home > 0;
    return change_install(change, update, program, error);
}

static bool adopt_rule(void *context, const struct stored_rule *stored, struct error *error)
{
    struct change *change = context;
    if (stored->version != change->generation)
        return true;
    struct rule *rule = rule_index_find_id(&change->registry->rules, stored->id);
    if ((!rule && !(rule = rule_index_create(&change->new_rules, stored->id, stored->name, stored->owner))) ||
        !VECTOR_ADD(&change->homes, stored->home))
        return error_no_memory(error);
    return recompiler_add(&change->recompiler, rule, stored->source, error);
}

static bool adopt_removal(void *context, uint64_t id, struct error *error)
{
    struct change *change = context;
    struct rule *rule = rule_index_find_id(&change->registry->rules, id);
    return !rule || change_remove_rule(change, rule, error);
}

static bool adopt_subscription(void *context, const struct stored_subscription *stored, UNUSED uint64_t cursor,
                               struct error *error)
{
    struct change *change = context;
    free(change->subscription);
    change->subscription = subscription_copy(stored);
    return change->subscription || error_no_memory(error);
}

static bool adopt_ending(void *context, uint64_t id, struct error *error)
{
    struct change *change = context;
    struct stored_subscription *subscription = subscription_find(&change->registry->subscriptions, id);
    return !subscription || change_unsubscribe(change, subscription, error);
}

static bool adopt(struct cluster *cluster, struct change *change, const struct config_change *record,
                  struct error *error)
{
    const struct catalog *catalog = timeline_catalog(cluster->timeline);
    change->by_agent = true; /* the node that made the change has told any agent */
    change->new_catalog = catalog_count(catalog) != catalog_count(cluster->registry->catalog);
    change->recompiler = (struct recompiler){catalog, adopt_program, change};
    if (!change->batch ||
        (change->new_catalog && !(change->unit = rdl_compile(TEXT(""), &(struct rdl_options){catalog}))))
        return error_no_memory(error);
    struct replica_visitor visitor = {change, NULL, adopt_rule, adopt_removal, adopt_subscription, adopt_ending};
    if (!replica_visit(cluster->registry->store, record->writes, &visitor, error) ||
        !recompiler_flush(&change->recompiler, error) || !change_adopt_table_edits(change, record->table_edits, error))
        return false;
    replica_import(change->batch, record->writes);
    cluster->registry->last_rule = GREATER(cluster->registry->last_rule, record->last_rule);
    cluster->registry->last_subscription = GREATER(cluster->registry->last_subscription, record->last_subscription);
    if (!change_commit(change, error))
        return false;
    if (timeline_last_change(cluster->timeline) == record->generation)
        forwarder_note_new_rules(cluster->forwarder);
    return true;
}

bool changes_adopt(void *context, const struct config_change *record, struct error *error)
{
    struct cluster *cluster = context;
    if (!extend_timeline(cluster, record, error))
        return false;
    struct change change;
    change_begin_adopted(&change, cluster->registry, record->generation);
    bool adopted = record->generation <= cluster->registry->generation || adopt(cluster, &change, record, error);
    change_end(&change);
    return adopted;
}
