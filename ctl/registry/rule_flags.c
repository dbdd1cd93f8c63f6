#include "ctl/registry/rule_flags.h"

#include "base/alloc.h"
#include "base/id_table.h"
#include "base/scope.h"
#include "base/vector.h"
#include "storage/rule_flags.h"

#include <pthread.h>
#include <stdatomic.h>

/* The matcher's clock is read from what is committed, which may not have reached a hit until this much later. */
#define CLOCK_LAG (2 * SECOND)
#define SAVING_INTERVAL SECOND

_Static_assert(STORED_FLAG_LIMITS == RULE_LIMIT_COUNT, "the stored record has a count for each limit");

/* It outlasts its lowering, so that the counts that raised it are not taken for new ones. */
struct flag {
    struct stored_flag stored;
    bool is_raised, is_saved;
    nanos saved_at;
    /* The matcher's counts when they were last read, and what they belong to. */
    uint64_t epoch, seen[RULE_LIMIT_COUNT];
    uint32_t version;
};

struct rule_flags {
    struct store *store;
    const struct rule_index *rules;
    pthread_mutex_t lock;
    struct table by_rule;
    atomic_size_t raised;
};

static struct flag *require_flag(struct rule_flags *flags, uint64_t id)
{
    struct flag *flag = id_table_find(&flags->by_rule, id);
    if (flag || !(flag = calloc(1, sizeof *flag)))
        return flag;
    flag->stored.rule = id;
    if (id_table_add(&flags->by_rule, flag))
        return flag;
    free(flag);
    return NULL;
}

static bool load_flag(void *context, const struct stored_flag *stored, struct error *error)
{
    struct rule_flags *flags = context;
    struct flag *flag = require_flag(flags, stored->rule);
    if (!flag)
        return error_no_memory(error);
    *flag = (struct flag){*stored, true, true};
    flags->raised++;
    return true;
}

struct rule_flags *rule_flags_open(struct store *store, const struct rule_index *rules, struct error *error)
{
    struct rule_flags *flags = NEW(struct rule_flags, error, store, rules, PTHREAD_MUTEX_INITIALIZER);
    if (flags && store_each_flag(store, load_flag, flags, error))
        return flags;
    rule_flags_free(flags);
    return NULL;
}

void rule_flags_free(struct rule_flags *flags)
{
    if (flags)
        id_table_free_all(&flags->by_rule);
    free(flags);
}

static void save(struct rule_flags *flags, struct flag *flag, nanos now, struct store_batch **batch)
{
    if (!*batch && !(*batch = store_batch_create(flags->store)))
        return;
    if (flag->is_raised)
        store_put_flag(*batch, &flag->stored);
    else
        store_delete_flag(*batch, flag->stored.rule);
    flag->is_saved = true;
    flag->saved_at = now;
}

/* Whether any count has risen. One falls when a partition moves to another node. */
static bool take_counts(struct flag *flag, uint64_t epoch, uint32_t version, const struct rule_stats *stats)
{
    bool continues = flag->epoch == epoch && flag->version == version, rose = false;
    for (int limit = 0; limit < RULE_LIMIT_COUNT; limit++) {
        uint64_t rise = stats->limited[limit] - LESSER(continues ? flag->seen[limit] : 0, stats->limited[limit]);
        flag->stored.hits[limit] += rise;
        flag->seen[limit] = stats->limited[limit];
        rose |= rise > 0;
    }
    flag->epoch = epoch;
    flag->version = version;
    return rose;
}

void rule_flags_raise(struct rule_flags *flags, uint64_t epoch, const struct rule_stats *stats, size_t count,
                      struct flag_time now)
{
    struct store_batch *batch = NULL;
    HOLD_LOCK(&flags->lock);
    for (size_t i = 0; i < count; i++) {
        const struct rule *rule = rule_index_find_id(flags->rules, stats[i].id);
        struct flag *flag = rule ? require_flag(flags, rule->id) : NULL;
        if (!flag || !take_counts(flag, epoch, rule->version, &stats[i]))
            continue;
        bool is_new = !flag->is_raised;
        flag->stored.wall = now.wall;
        flag->stored.clock = now.clock;
        flag->is_raised = true;
        flag->is_saved = false;
        flags->raised += is_new;
        if (is_new)
            save(flags, flag, now.wall, &batch);
    }
    store_submit_with_reserve(batch);
}

void rule_flags_note_drop(struct rule_flags *flags, uint64_t rule, nanos wall)
{
    HOLD_LOCK(&flags->lock);
    struct flag *flag = require_flag(flags, rule);
    if (flag) {
        flag->stored.hits[RULE_LIMIT_DISK]++;
        flag->stored.wall = wall;
        flags->raised += !flag->is_raised;
        flag->is_raised = true;
        flag->is_saved = false;
    }
}

/* A current value that could not be held is missed until its key's next event, which may never come. */
static bool still_matters(const struct stored_flag *flag, const struct rule *rule, struct flag_time now)
{
    if (rule->digest.kind == RULE_CURRENT && (flag->hits[RULE_LIMIT_STATE] || flag->hits[RULE_LIMIT_EVALUATION]))
        return true;
    return now.wall < nanos_add(flag->wall, FLAG_LEAST_DURATION) ||
           (rule->digest.reach && now.clock <= nanos_add(flag->clock, rule->digest.reach));
}

static void review(struct rule_flags *flags, struct flag *flag, const struct rule *rule, struct flag_time now)
{
    struct stored_flag *stored = &flag->stored;
    if (now.clock > stored->clock && (stored->clock == NANOS_MIN || now.wall < nanos_add(stored->wall, CLOCK_LAG))) {
        stored->clock = now.clock;
        flag->is_saved = false;
    }
    if (rule && still_matters(stored, rule, now))
        return;
    *stored = (struct stored_flag){stored->rule};
    flag->is_raised = flag->is_saved = false;
    flags->raised--;
}

void rule_flags_expire(struct rule_flags *flags, struct flag_time now)
{
    struct store_batch *batch = NULL;
    VECTOR(struct flag *) removed = {0};
    struct flag *flag;
    HOLD_LOCK(&flags->lock);
    TABLE_EACH (flag, &flags->by_rule) {
        const struct rule *rule = rule_index_find_id(flags->rules, flag->stored.rule);
        if (flag->is_raised)
            review(flags, flag, rule, now);
        if (!flag->is_saved && (!flag->is_raised || now.wall >= nanos_add(flag->saved_at, SAVING_INTERVAL)))
            save(flags, flag, now.wall, &batch);
        if (!rule && flag->is_saved && !VECTOR_ADD(&removed, flag))
            break;
    }
    for (size_t i = 0; i < removed.count; i++) {
        id_table_remove(&flags->by_rule, removed.items[i]);
        free(removed.items[i]);
    }
    free(removed.items);
    store_submit_with_reserve(batch);
}

size_t rule_flags_count(const struct rule_flags *flags)
{
    return flags->raised;
}

void rule_flags_each(struct rule_flags *flags, rule_stats_fn *visit, void *context)
{
    const struct flag *flag;
    HOLD_LOCK(&flags->lock);
    TABLE_EACH (flag, &flags->by_rule) {
        const struct rule *rule = flag->is_raised ? rule_index_find_id(flags->rules, flag->stored.rule) : NULL;
        struct rule_stats stats = {flag->stored.rule};
        memcpy(stats.limited, flag->stored.hits, sizeof stats.limited);
        if (rule)
            visit(context, rule_name(rule), &stats);
    }
}
