#include "ctl/recovery/hold_limit.h"

#include "base/table.h"

/* What a rule may hold however much the others do. */
#define RULE_SHARE_BYTES (64 * KIB)

void hold_limit_update(struct hold_limit *limit, size_t held)
{
    if (limit->held && !held)
        memset(limit->taken, 0, sizeof limit->taken);
    limit->held = held;
}

bool hold_limit_admits(struct hold_limit *limit, const struct stored_notification *match)
{
    if (LIKELY(!limit->held))
        return true;
    size_t *taken = &limit->taken[hash_word(match->rule_id) % COUNT_OF(limit->taken)];
    *taken += match->record.length;
    return limit->held < HOLD_DROP_BYTES || *taken <= RULE_SHARE_BYTES ||
           limit->has_deadlines(limit->context, match->rule_id, match->rule_version);
}
