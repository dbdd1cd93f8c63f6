#include "ctl/registry/rule_stats.h"

#include "base/scope.h"
#include "base/vector.h"
#include "ctl/registry/emit_counts.h"
#include "ctl/registry/replication.h"
#include "ctl/registry/rule_flags.h"
#include "storage/event_log.h"
#include "storage/rule_counts.h"

/* Finding the flagged rules takes a walk over all, which may use one part in this many of the time. */
#define REVIEW_SHARE 20

struct tally {
    enum rule_selection selection;
    uint64_t id; /* the one rule; or else the least */
    VECTOR(struct rule_stats) stats;
    bool failed;
};

static void add_to_tally(void *context, UNUSED struct text name, const struct rule_stats *stats)
{
    struct tally *tally = context;
    bool is_idle = memcmp(stats, &(struct rule_stats){stats->id}, sizeof *stats) == 0;
    bool wanted = tally->selection == RULES_ONE
                      ? stats->id == tally->id
                      : stats->id >= tally->id && (tally->selection == RULES_ALL || rule_stats_flagged(stats));
    if (wanted && !is_idle)
        tally->failed |= !VECTOR_ADD(&tally->stats, *stats);
}

/* Leaves one entry for each rule, by ascending id. */
static void sum_tally(struct tally *tally)
{
    struct rule_stats *all = tally->stats.items;
    size_t kept = 0;
    if (tally->stats.count)
        qsort(all, tally->stats.count, sizeof *all, rule_id_compare);
    for (size_t i = 0; i < tally->stats.count; i++) {
        if (!kept || all[kept - 1].id != all[i].id) {
            all[kept++] = all[i];
            continue;
        }
        uint64_t sum[RULE_STAT_COUNT], more[RULE_STAT_COUNT];
        memcpy(sum, &all[kept - 1], sizeof sum);
        memcpy(more, &all[i], sizeof more);
        for (size_t stat = 1; stat < RULE_STAT_COUNT; stat++)
            sum[stat] += more[stat];
        uint64_t warm_at = GREATER(all[kept - 1].warm_at, all[i].warm_at);
        memcpy(&all[kept - 1], sum, sizeof sum);
        all[kept - 1].warm_at = warm_at;
    }
    tally->stats.count = kept;
}

static bool tally_matchers(struct registry *registry, struct tally *tally, struct error *error)
{
    struct rule_stats *stats = NULL;
    size_t count = 0;
    if (registry->link && !link_rule_stats(registry->link, tally->selection, tally->id, &stats, &count, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (registry->replication)
            stats[i].warm_at = 0; /* a node's own dataplane only routes the events */
        add_to_tally(tally, TEXT(""), &stats[i]);
    }
    free(stats);
    struct replication *replication = registry->replication;
    if (replication)
        replication->each_rule(replication, add_to_tally, tally);
    return true;
}

/* Where the event clock is not logged, wall time stands in for it. */
static struct flag_time time_now(struct registry *registry)
{
    const struct dataplane_settings *settings = registry->settings;
    struct flag_time now = {clock_wall(), clock_wall()};
    struct logged_epoch epoch;
    if (settings->clock == CLOCK_KIND_EVENT && settings->event_log && !registry->replication)
        now.clock = event_log_epoch(registry->store, (uint32_t)registry->epoch, &epoch, IGNORE_ERROR) && epoch.number
                        ? epoch.clock
                        : NANOS_MIN;
    return now;
}

/* After a failure, the next call tries again. */
static void raise_flags(struct registry *registry)
{
    HOLD_LOCK(&registry->flagging);
    struct limit_hits hits = registry->limit_hits;
    if (registry->link) {
        struct totals totals = link_totals(registry->link);
        hits.of_link =
            totals.of[TOTAL_rule_limit] + totals.of[TOTAL_event_too_costly] + totals.of[TOTAL_notification_too_large];
    }
    if (registry->replication)
        hits.of_partitions = registry->replication->limit_hits(registry->replication);
    struct tally tally = {RULES_FLAGGED};
    if (memcmp(&hits, &registry->limit_hits, sizeof hits) != 0 && tally_matchers(registry, &tally, IGNORE_ERROR) &&
        !tally.failed) {
        sum_tally(&tally);
        rule_flags_raise(registry->flags, registry->epoch, tally.stats.items, tally.stats.count, time_now(registry));
        registry->limit_hits = hits;
    }
    free(tally.stats.items);
}

void rule_stats_count_emitted(struct registry *registry, uint64_t id)
{
    emit_counts_update(registry, id, registry->rules.links.count ? time_now(registry).clock : NANOS_MIN);
}

/* Runs it unless a change is under way. Returns when to do so again, which is after `least_wait` if it ran. */
static nanos review(struct registry *registry, void (*run)(struct registry *registry), nanos least_wait)
{
    nanos start = clock_monotonic();
    if (pthread_mutex_trylock(&registry->changing) != 0)
        return start;
    run(registry);
    pthread_mutex_unlock(&registry->changing);
    nanos wait = (clock_monotonic() - start) * REVIEW_SHARE;
    return start + GREATER(least_wait, wait);
}

static void count_all_emitted(struct registry *registry)
{
    rule_stats_count_emitted(registry, 0);
}

nanos rule_stats_review_emitted(struct registry *registry)
{
    return review(registry, count_all_emitted, SECOND);
}

static void tally_added(struct registry *registry, const struct rule *rule, struct tally *tally)
{
    if (!rule->digest.only_emits && !rule->digest.is_disabled)
        return;
    struct rule_count counted = store_rule_count(registry->store, rule->id, rule->version);
    if (counted.is_added)
        add_to_tally(tally, TEXT(""), &(struct rule_stats){rule->id, counted.count});
}

/* Puts the store's counts of the rules that only emit in place of the matchers'. */
static void tally_emitted(struct registry *registry, struct tally *tally)
{
    rule_stats_count_emitted(registry, tally->selection == RULES_ONE ? tally->id : 0);
    for (size_t i = 0; registry->rules.links.count && i < tally->stats.count; i++) {
        const struct rule *rule = rule_index_find_id(&registry->rules, tally->stats.items[i].id);
        if (rule && rule->digest.only_emits)
            tally->stats.items[i].matches = 0;
    }
    const struct rule *rule = rule_index_find_id(&registry->rules, tally->id);
    if (tally->selection == RULES_ALL)
        TABLE_EACH (rule, &registry->rules.by_id)
            tally_added(registry, rule, tally);
    else if (rule)
        tally_added(registry, rule, tally);
}

static void update_flags(struct registry *registry)
{
    raise_flags(registry);
    if (registry->link && rule_flags_count(registry->flags))
        rule_flags_expire(registry->flags, time_now(registry));
}

nanos rule_stats_review_flags(struct registry *registry)
{
    return review(registry, update_flags, 0);
}

/* With `changing` or `state` held. */
static bool tally_this_node(struct registry *registry, struct tally *tally, struct error *error)
{
    raise_flags(registry);
    if (tally->selection != RULES_FLAGGED) {
        if (!tally_matchers(registry, tally, error))
            return false;
        tally_emitted(registry, tally);
    }
    for (size_t i = 0; i < tally->stats.count; i++)
        memset(tally->stats.items[i].limited, 0, sizeof tally->stats.items[i].limited);
    rule_flags_each(registry->flags, add_to_tally, tally);
    return true;
}

static void forget_past_warm_ups(struct registry *registry, struct tally *tally)
{
    size_t first = 0;
    while (first < tally->stats.count && !tally->stats.items[first].warm_at)
        first++;
    nanos clock = first < tally->stats.count ? time_now(registry).clock : NANOS_MIN;
    for (size_t i = first; i < tally->stats.count; i++)
        if (rule_stats_warm_at(&tally->stats.items[i]) <= clock)
            tally->stats.items[i].warm_at = 0;
}

static bool hand_over(struct tally *tally, bool counted, struct rule_stats **stats, size_t *count, struct error *error)
{
    sum_tally(tally);
    counted = counted && (!tally->failed || error_no_memory(error));
    if (!counted)
        free(tally->stats.items);
    *stats = counted ? tally->stats.items : NULL;
    *count = counted ? tally->stats.count : 0;
    return counted;
}

bool rule_stats_read_own(struct registry *registry, enum rule_selection selection, uint64_t id,
                         struct rule_stats **stats, size_t *count, struct error *error)
{
    struct tally tally = {selection, id};
    pthread_rwlock_rdlock(&registry->state);
    bool counted = tally_this_node(registry, &tally, error);
    pthread_rwlock_unlock(&registry->state);
    return hand_over(&tally, counted, stats, count, error);
}

bool rule_stats_read(struct registry *registry, enum rule_selection selection, uint64_t id, struct rule_stats **stats,
                     size_t *count, struct error *error)
{
    struct tally tally = {selection, selection == RULES_ONE ? id : 0};
    struct replication *replication = registry->replication;
    bool counted =
        tally_this_node(registry, &tally, error) &&
        (!replication || replication->each_remote_rule(replication, selection, tally.id, add_to_tally, &tally) ||
         error_no_memory(error));
    forget_past_warm_ups(registry, &tally);
    return hand_over(&tally, counted, stats, count, error);
}

bool rule_stats_keep_or_flag(void *context, uint64_t id, uint32_t version)
{
    struct registry *registry = context;
    if (pthread_rwlock_tryrdlock(&registry->state) != 0)
        return true;
    const struct rule *rule = rule_index_find_id(&registry->rules, id);
    bool keeps = !rule || rule->version != version || rule->digest.has_deadlines;
    if (!keeps)
        rule_flags_note_drop(registry->flags, id, clock_wall());
    pthread_rwlock_unlock(&registry->state);
    return keeps;
}
