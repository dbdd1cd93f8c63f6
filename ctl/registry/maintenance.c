#include "ctl/registry/maintenance.h"

#include "ctl/registry/change.h"
#include "ctl/registry/replication.h"
#include "ctl/registry/rule_stats.h"

#define TICK (50 * MILLISECOND)
#define RETRY_AFTER_RACE (100 * MILLISECOND)
#define RETRY_AFTER_FAILURE (5 * SECOND)

static void expire_leases(struct registry *registry, nanos now)
{
    struct replication *replication = registry->replication;
    struct error error;
    if (now < registry->next_expiry || (replication && !replication->is_connected(replication, &error)))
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
    if (!going || (change.ended.count && !change_commit(&change, &error))) {
        if (error.code != FAILURE_RACED)
            log_line("cannot end subscriptions whose leases ran out: %s", error.message);
        next = now + (error.code == FAILURE_RACED ? RETRY_AFTER_RACE : RETRY_AFTER_FAILURE);
    }
    registry->next_expiry = next;
    change_end(&change);
}

static void run(void *context)
{
    struct maintenance *maintenance = context;
    for (nanos next_review = 0; thread_wait(&maintenance->thread, TICK);) {
        expire_leases(maintenance->registry, clock_wall());
        if (clock_monotonic() >= next_review)
            next_review = rule_stats_review_flags(maintenance->registry);
    }
}

bool maintenance_start(struct maintenance *maintenance, struct registry *registry, struct error *error)
{
    maintenance->registry = registry;
    if (!registry->replication)
        expire_leases(registry, clock_wall());
    return thread_start(&maintenance->thread, "maintenance", run, maintenance, error);
}
