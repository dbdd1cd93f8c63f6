#include "ctl/registry/rule_stats.h"

#include "base/bytes.h"
#include "base/vector.h"
#include "ctl/cluster/node.h"
#include "ctl/registry/rule_flags.h"
#include "storage/event_log.h"

/* Finding the flagged rules takes a walk over all, which may use one part in this many of the time. */
#define REVIEW_SHARE 20
#define TOPIC_RULES "rules"
#define RULES_PATIENCE (2 * SECOND)
/* An answer has room for the statistics of this many rules. */
#define RULES_IN_A_PAGE (ASK_MAX_BYTES / (10 * STAT_COUNT))

/* A `struct rule_stats` is an id, and then only counts. */
#define STAT_COUNT (sizeof(struct rule_stats) / sizeof(uint64_t))

struct tally {
    enum rule_selection selection;
    uint64_t id; /* the one rule; or in a question, the least */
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
        uint64_t sum[STAT_COUNT], more[STAT_COUNT];
        memcpy(sum, &all[kept - 1], sizeof sum);
        memcpy(more, &all[i], sizeof more);
        for (size_t stat = 1; stat < STAT_COUNT; stat++)
            sum[stat] += more[stat];
        memcpy(&all[kept - 1], sum, sizeof sum);
    }
    tally->stats.count = kept;
}

static bool tally_matchers(struct daemon *daemon, struct tally *tally, struct error *error)
{
    struct rule_stats *stats = NULL;
    size_t count = 0;
    if (daemon->registry->link &&
        !link_rule_stats(daemon->registry->link, tally->selection, tally->id, &stats, &count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        add_to_tally(tally, TEXT(""), &stats[i]);
    free(stats);
    if (daemon->cluster)
        cluster_each_rule(daemon->cluster, add_to_tally, tally);
    return true;
}

/* Where the event clock is not logged, wall time stands in for it. */
static struct flag_time time_now(struct daemon *daemon)
{
    const struct dataplane_settings *settings = daemon->registry->settings;
    struct flag_time now = {clock_wall(), clock_wall()};
    struct logged_epoch epoch;
    struct error error;
    if (settings->clock == CLOCK_KIND_EVENT && settings->event_log && !daemon->cluster)
        now.clock =
            event_log_epoch(daemon->registry->store, (uint32_t)daemon->registry->epoch, &epoch, &error) && epoch.number
                ? epoch.clock
                : NANOS_MIN;
    return now;
}

/* After a failure, the next call tries again. */
static void raise_flags(struct daemon *daemon)
{
    pthread_mutex_lock(&daemon->registry->flagging);
    struct totals totals = collector_counts(daemon->collector).totals;
    uint64_t hits = totals.of[TOTAL_rule_limit] + totals.of[TOTAL_event_too_costly] +
                    (daemon->cluster ? cluster_counts(daemon->cluster).rule_limit : 0);
    struct tally tally = {RULES_FLAGGED};
    struct error error;
    if (hits != daemon->registry->limit_hits && tally_matchers(daemon, &tally, &error) && !tally.failed) {
        sum_tally(&tally);
        rule_flags_raise(daemon->registry->flags, daemon->registry->epoch, tally.stats.items, tally.stats.count,
                         time_now(daemon));
        daemon->registry->limit_hits = hits;
    }
    free(tally.stats.items);
    pthread_mutex_unlock(&daemon->registry->flagging);
}

nanos daemon_review_flags(struct daemon *daemon)
{
    nanos start = clock_monotonic();
    if (pthread_mutex_trylock(&daemon->registry->changing) != 0)
        return start;
    raise_flags(daemon);
    if (daemon->registry->link &&
        rule_flags_count(daemon->registry->flags)) /* the rule index is empty until the first start */
        rule_flags_expire(daemon->registry->flags, time_now(daemon));
    pthread_mutex_unlock(&daemon->registry->changing);
    return start + (clock_monotonic() - start) * REVIEW_SHARE;
}

/* With either lock held. */
static bool tally_this_node(struct daemon *daemon, struct tally *tally, struct error *error)
{
    raise_flags(daemon);
    if (tally->selection != RULES_FLAGGED && !tally_matchers(daemon, tally, error))
        return false;
    for (size_t i = 0; i < tally->stats.count; i++)
        memset(tally->stats.items[i].limited, 0, sizeof tally->stats.items[i].limited);
    rule_flags_each(daemon->registry->flags, add_to_tally, tally);
    return true;
}

/* The answer is whether there are more, how many numbers a rule has, and those of each. */
static bool answer_rules(void *context, struct text question, struct buffer *answer, struct error *error)
{
    struct daemon *daemon = context;
    struct byte_reader in = {question};
    uint64_t selection = bytes_get_varint(&in);
    struct tally tally = {(enum rule_selection)LESSER(selection, RULES_FLAGGED), bytes_get_varint(&in)};
    pthread_rwlock_rdlock(&daemon->registry->state);
    bool counted = tally_this_node(daemon, &tally, error);
    pthread_rwlock_unlock(&daemon->registry->state);
    sum_tally(&tally);
    bytes_put_varint(answer, tally.stats.count > RULES_IN_A_PAGE);
    bytes_put_varint(answer, STAT_COUNT);
    for (size_t i = 0; i < LESSER(tally.stats.count, RULES_IN_A_PAGE); i++) {
        uint64_t numbers[STAT_COUNT];
        memcpy(numbers, &tally.stats.items[i], sizeof numbers);
        for (size_t stat = 0; stat < STAT_COUNT; stat++)
            bytes_put_varint(answer, numbers[stat]);
    }
    free(tally.stats.items);
    answer->failed |= tally.failed;
    return counted;
}

bool clustering_serve_rule_stats(struct daemon *daemon, struct error *error)
{
    return cluster_serve(daemon->cluster, TOPIC_RULES, answer_rules, daemon, error);
}

/* Returns the id to go on from, or 0. */
static uint64_t take_page(struct tally *tally, struct byte_reader in)
{
    bool has_more = bytes_get_varint(&in);
    uint64_t width = bytes_get_varint(&in);
    struct rule_stats stats = {0};
    while (in.rest.length && !in.failed && width) {
        uint64_t numbers[STAT_COUNT] = {0};
        for (uint64_t stat = 0; stat < width && !in.failed; stat++) {
            uint64_t number = bytes_get_varint(&in);
            if (stat < STAT_COUNT)
                numbers[stat] = number;
        }
        memcpy(&stats, numbers, sizeof stats);
        add_to_tally(tally, TEXT(""), &stats);
    }
    return has_more && stats.id ? stats.id + 1 : 0;
}

/* A node that does not answer adds nothing, like a dataplane that is down. */
static void tally_other_node(struct cluster *cluster, const char *node, struct tally *tally)
{
    uint64_t next = tally->id;
    do {
        char room[32];
        struct buffer question = buffer_fixed(room, sizeof room);
        struct node_answers answers;
        struct error error;
        bytes_put_varint(&question, tally->selection);
        bytes_put_varint(&question, next);
        bool answered =
            cluster_ask(cluster, node, TOPIC_RULES, buffer_text(&question), RULES_PATIENCE, &answers, &error) &&
            answers.items->answered;
        next = answered ? take_page(tally, (struct byte_reader){buffer_text(&answers.items->body)}) : 0;
        node_answers_free(&answers);
    } while (next);
}

static bool tally_other_nodes(struct cluster *cluster, struct tally *tally, struct error *error)
{
    struct members *members = cluster_members(cluster);
    struct error problem;
    if (!members)
        return error_no_memory(error);
    if (cluster_is_connected(cluster, &problem))
        MEMBERS_EACH(member, members)
    if (member->number != cluster_fabric(cluster)->number && member->presence == PRESENCE_UP)
        tally_other_node(cluster, member->name, tally);
    free(members);
    return true;
}

bool daemon_rule_stats(struct daemon *daemon, enum rule_selection selection, uint64_t id, struct rule_stats **stats,
                       size_t *count, struct error *error)
{
    struct tally tally = {selection, selection == RULES_ONE ? id : 0};
    bool counted = tally_this_node(daemon, &tally, error) &&
                   (!daemon->cluster || tally_other_nodes(daemon->cluster, &tally, error));
    sum_tally(&tally);
    counted = counted && (!tally.failed || error_no_memory(error));
    if (!counted)
        free(tally.stats.items);
    *stats = counted ? tally.stats.items : NULL;
    *count = counted ? tally.stats.count : 0;
    return counted;
}
