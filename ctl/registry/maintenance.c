#include "ctl/registry/maintenance.h"

#include "ctl/registry/change.h"
#include "ctl/registry/replication.h"
#include "ctl/registry/rule_stats.h"
#include "ctl/registry/tables/expiry.h"
#include "storage/event_log.h"

#define TICK (50 * MILLISECOND)
#define RETRY_AFTER_RACE (100 * MILLISECOND)
#define RETRY_AFTER_FAILURE (5 * SECOND)
#define TABLE_RETENTION_PERIOD (2 * SECOND)

static bool may_change(const struct registry *registry)
{
    return !registry->replication || registry->replication->is_connected(registry->replication, &(struct error){0});
}

static nanos retry_time(nanos now, const char *failed_to, const struct error *error)
{
    if (error->code != FAILURE_RACED)
        log_line("cannot %s: %s", failed_to, error->message);
    return now + (error->code == FAILURE_RACED ? RETRY_AFTER_RACE : RETRY_AFTER_FAILURE);
}

static void expire_leases(struct registry *registry, nanos now)
{
    struct error error;
    if (now < registry->next_expiry || !may_change(registry))
        return;
    struct change change;
    bool going = true;
    nanos next = NANOS_MAX;
    change_begin(&change, registry);
    struct stored_subscription *subscription;
    TABLE_EACH (subscription, &registry->subscriptions) {
        if (subscription_has_expired(subscription, now))
            going = going && change_unsubscribe(&change, subscription, &error);
        else if (subscription->lease)
            next = LESSER(next, subscription->expires);
    }
    if (!going || (change.ended.count && !change_commit(&change, &error)))
        next = retry_time(now, "end subscriptions whose leases ran out", &error);
    registry->next_expiry = next;
    change_end(&change);
}

void maintenance_expire_rows(struct registry *registry)
{
    struct tables *tables = registry->tables;
    nanos now = clock_wall(), next = NANOS_MAX;
    if (now < tables->next_expiry || !may_change(registry))
        return;
    struct change change;
    struct error error;
    change_begin(&change, registry);
    if (!change_expire_rows(&change, clock_wall(), &next, &error) ||
        (change.tables.all.count && !change_commit(&change, &error))) {
        next = retry_time(now, "remove the rows that have expired", &error);
        for (size_t i = 0; i < tables->all.count; i++)
            table_forget_expired(tables->all.items[i]);
    }
    tables->next_expiry = next;
    change_end(&change);
}

/* Lowers `*generation` to the earliest that a replay of the log can meet. */
static bool find_logged_generation(const struct registry *registry, uint32_t *generation, struct error *error)
{
    struct event_log_extent extent = event_log_extent(registry->store);
    struct event_reader *reader = event_reader_create(registry->store, extent.first, extent.end, error);
    struct logged_burst burst;
    bool read = reader && event_reader_next(reader, &burst, error);
    /* Another lane may have been one change behind. */
    bool may_interleave = settings_core_count(registry->settings) > 1;
    if (read && burst.count)
        *generation = LESSER(*generation, burst.generation - may_interleave);
    event_reader_free(reader);
    return read;
}

static void delete_old_rows(struct maintenance *maintenance)
{
    struct registry *registry = maintenance->registry;
    struct tables *tables = registry->tables;
    /* The bursts of any generation before this one have had a whole period to reach the log. */
    uint32_t needed = maintenance->earlier_generation;
    maintenance->earlier_generation = tables->reached;
    struct error error;
    bool done = !tables_forget_previous(tables) ||
                (find_logged_generation(registry, &needed, &error) && tables_delete_past(tables, needed, &error)) ||
                error.code == STORE_EXPIRED;
    if (!done && !maintenance->was_failing)
        log_line("cannot delete the old rows of tables, and will keep trying: %s", error.message);
    maintenance->was_failing = !done;
}

static void run(void *context)
{
    struct maintenance *maintenance = context;
    for (nanos next_review = 0, next_count = 0, next_deletion = 0; thread_wait(&maintenance->thread, TICK);) {
        expire_leases(maintenance->registry, clock_wall());
        maintenance_expire_rows(maintenance->registry);
        if (clock_monotonic() >= next_deletion) {
            delete_old_rows(maintenance);
            next_deletion = clock_monotonic() + TABLE_RETENTION_PERIOD;
        }
        if (clock_monotonic() >= next_review)
            next_review = rule_stats_review_flags(maintenance->registry);
        if (clock_monotonic() >= next_count)
            next_count = rule_stats_review_emitted(maintenance->registry);
    }
}

bool maintenance_start(struct maintenance *maintenance, struct registry *registry, struct error *error)
{
    maintenance->registry = registry;
    if (!registry->replication)
        expire_leases(registry, clock_wall());
    return thread_start(&maintenance->thread, "maintenance", run, maintenance, error);
}
