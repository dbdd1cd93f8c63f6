#include "ctl/recovery/recovery.h"

#include "base/alloc.h"
#include "ctl/recovery/catch_up.h"
#include "ctl/registry/rule_stats.h"

#include <stdlib.h>

/* Has the notifications of these rules stored with their owners. */
static bool set_owners(struct recovery *recovery, const struct rule_index *rules, struct error *error)
{
    const struct rule *rule;
    TABLE_EACH (rule, &rules->by_id)
        if (rule->owner_length && !collector_set_owner(recovery->collector, rule->id, rule_owner(rule)))
            return error_no_memory(error);
    return true;
}

static bool prepare(void *context, struct change *change, struct error *error)
{
    struct recovery *recovery = context;
    return !change->catch_up.wanted ||
           (recovery->past = catch_up_begin(recovery->collector, recovery->type_retention, change, error));
}

static bool send_held(void *context, struct change *change, change_send_fn *send, struct error *error)
{
    struct recovery *recovery = context;
    if (!set_owners(recovery, &change->new_rules, error))
        return false;
    collector_hold(recovery->collector, change->generation);
    return recovery->past ? catch_up_send(recovery->past, send, error) : send(change, error);
}

static void release(void *context, struct change *change)
{
    struct recovery *recovery = context;
    if (change->outcome == CHANGE_MADE || change->outcome == CHANGE_REFUSED)
        collector_hold(recovery->collector, 0);
    catch_up_end(recovery->past);
    recovery->past = NULL;
    bool caught_up = false;
    const struct rule *rule;
    TABLE_EACH (rule, &change_discarded_rules(change)->by_id) {
        if (!rule->owner_length)
            continue;
        /* Its last matches must still be stored under its owner. */
        if (!caught_up)
            collector_catch_up(recovery->collector);
        caught_up = true;
        collector_forget_owner(recovery->collector, rule->id);
    }
}

static void settle(void *context)
{
    collector_catch_up(((struct recovery *)context)->collector);
}

struct recovery *recovery_create(struct registry *registry, struct forwarding *forwarding,
                                 const struct type_retention *type_retention, uint64_t log_limit, struct error *error)
{
    struct recovery *recovery = NEW(struct recovery, error, registry, type_retention);
    if (!recovery)
        return NULL;
    bool keeps_clock = registry->settings->clock == CLOCK_KIND_ARRIVAL;
    recovery->collector =
        collector_create(registry->store, forwarding, keeps_clock, rule_stats_keep_or_flag, registry, error);
    if (!recovery->collector ||
        !(recovery->checkpointer = checkpointer_create(registry, recovery->collector, log_limit, error)) ||
        (type_retention->count &&
         !(recovery->type_expiry = type_expiry_start(registry->store, type_retention, error)))) {
        recovery_free(recovery);
        return NULL;
    }
    registry_add_hooks(registry, &(struct registry_hooks){recovery, prepare, send_held, .finish = release, settle});
    return recovery;
}

void recovery_free(struct recovery *recovery)
{
    if (!recovery)
        return;
    checkpointer_free(recovery->checkpointer);
    type_expiry_stop(recovery->type_expiry);
    collector_free(recovery->collector);
    free(recovery);
}

bool recovery_restore(struct recovery *recovery, struct loading *loading, struct error *error)
{
    struct registry *registry = recovery->registry;
    bool is_first = !registry->facts.cores;
    return (!is_first || set_owners(recovery, &registry->rules, error)) &&
           checkpointer_recover(recovery->checkpointer, loading, error);
}
