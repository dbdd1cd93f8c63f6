/* What the API says about the cluster: its status, its counters, and the statistics of rules over all nodes. */
#include "ctl/daemon/clustering.h"

#include "base/vector.h"
#include "ctl/daemon/relay.h"

#define TOPIC_RULES "rules"
#define RULES_PATIENCE (2 * SECOND)
/* An answer has room for the statistics of this many rules. */
#define RULES_IN_A_PAGE (ASK_MAX_BYTES / (10 * STAT_COUNT))

static bool route_cluster(struct request *request, struct error *error)
{
    struct cluster *cluster = request->daemon->cluster;
    return respond_json(request, 200, cluster ? cluster_status(cluster) : json_pack("{s:b}", "enabled", false), error);
}

static bool route_forget_node(struct request *request, struct error *error)
{
    struct cluster *cluster = request->daemon->cluster;
    if (!cluster)
        return error_set_code(error, FAILURE_NOT_FOUND, "this appliance is not in a cluster");
    if (cluster_forget(cluster, request->name, error))
        return respond_json(request, 200, json_pack("{s:i}", "removed", 1), error);
    error->code = error->code == FORGET_UNKNOWN   ? FAILURE_NOT_FOUND
                  : error->code == FORGET_RUNNING ? FAILURE_CONFLICT
                                                  : FAILURE_UNAVAILABLE;
    return false;
}

const struct route cluster_routes[] = {
    {"GET", "/v1/cluster", "", 0, route_cluster, ROLE_SUBSCRIBE | ROLE_PUBLISH},
    {"DELETE", "/v1/cluster/nodes/*", "", 0, route_forget_node, ROLE_ADMIN},
    {0},
};

static void add_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name,
                        json_integer(json_integer_value(json_object_get(object, name)) + (json_int_t)count));
}

void clustering_add_stats(struct daemon *daemon, json_t *stats, json_t *drops)
{
    if (!daemon->cluster)
        return;
    struct cluster_counts counts = cluster_counts(daemon->cluster);
    struct relay_stats relayed = relay_stats(daemon->relay);
    struct error problem;
    add_count(stats, "cluster_connected", cluster_is_connected(daemon->cluster, &problem));
    add_count(stats, "cluster_partitions", counts.partitions);
    add_count(stats, "cluster_events_forwarded", counts.forwarded.events);
    add_count(stats, "cluster_matches_forwarded", counts.forwarded.matches);
    add_count(stats, "cluster_messages_forwarded", counts.forwarded.messages);
    add_count(stats, "cluster_batches_forwarded", counts.forwarded.batches);
    add_count(stats, "cluster_bytes_forwarded", counts.forwarded.bytes);
    add_count(stats, "cluster_bytes_queued", counts.forwarded.queued_bytes);
    add_count(stats, "cluster_bytes_sent", counts.bytes_sent);
    add_count(stats, "cluster_events_matched", counts.events);
    add_count(stats, "cluster_events_late", counts.late);
    add_count(stats, "events_released_early", counts.released_early);
    add_count(stats, "cluster_duplicates", counts.duplicates);
    add_count(stats, "notifications_sent", relayed.sent);
    add_count(drops, "notification_not_sent", relayed.not_sent);
    add_count(drops, "rule_limit", counts.rule_limit);
    add_count(drops, "cluster_backlog", counts.forwarded.dropped);
    add_count(drops, "cluster_outdated", counts.outdated);
    add_count(drops, "cluster_rejected", counts.rejected);
}

/* ---- Rules ---- */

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

/* With either lock held. */
static bool tally_this_node(struct daemon *daemon, struct tally *tally, struct error *error)
{
    struct rule_stats *stats = NULL;
    size_t count = 0;
    if (daemon->link && !link_rule_stats(daemon->link, tally->selection, tally->id, &stats, &count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        add_to_tally(tally, TEXT(""), &stats[i]);
    free(stats);
    cluster_each_rule(daemon->cluster, add_to_tally, tally);
    return true;
}

/* The answer is whether there are more, how many numbers a rule has, and those of each. */
static bool answer_rules(void *context, struct text question, struct buffer *answer, struct error *error)
{
    struct daemon *daemon = context;
    struct fields in = {question};
    uint64_t selection = field_get_number(&in);
    struct tally tally = {(enum rule_selection)LESSER(selection, RULES_FLAGGED), field_get_number(&in)};
    pthread_rwlock_rdlock(&daemon->state);
    bool counted = tally_this_node(daemon, &tally, error);
    pthread_rwlock_unlock(&daemon->state);
    sum_tally(&tally);
    field_put_number(answer, tally.stats.count > RULES_IN_A_PAGE);
    field_put_number(answer, STAT_COUNT);
    for (size_t i = 0; i < LESSER(tally.stats.count, RULES_IN_A_PAGE); i++) {
        uint64_t numbers[STAT_COUNT];
        memcpy(numbers, &tally.stats.items[i], sizeof numbers);
        for (size_t stat = 0; stat < STAT_COUNT; stat++)
            field_put_number(answer, numbers[stat]);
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
static uint64_t take_page(struct tally *tally, struct fields in)
{
    bool has_more = field_get_number(&in);
    uint64_t width = field_get_number(&in);
    struct rule_stats stats = {0};
    while (in.rest.length && !in.damaged && width) {
        uint64_t numbers[STAT_COUNT] = {0};
        for (uint64_t stat = 0; stat < width && !in.damaged; stat++) {
            uint64_t number = field_get_number(&in);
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
        field_put_number(&question, tally->selection);
        field_put_number(&question, next);
        bool answered =
            cluster_ask(cluster, node, TOPIC_RULES, buffer_text(&question), RULES_PATIENCE, &answers, &error) &&
            answers.items->answered;
        next = answered ? take_page(tally, (struct fields){buffer_text(&answers.items->body)}) : 0;
        node_answers_free(&answers);
    } while (next);
}

bool daemon_rule_stats(struct daemon *daemon, enum rule_selection selection, uint64_t id, struct rule_stats **stats,
                       size_t *count, struct error *error)
{
    if (!daemon->cluster)
        return link_rule_stats(daemon->link, selection, id, stats, count, error);
    struct tally tally = {selection, selection == RULES_ONE ? id : 0};
    struct members *members = cluster_members(daemon->cluster);
    struct error problem;
    bool counted = (members || error_no_memory(error)) && tally_this_node(daemon, &tally, error);
    if (counted && cluster_is_connected(daemon->cluster, &problem))
        MEMBERS_EACH(member, members)
    if (member->number != cluster_fabric(daemon->cluster)->number && member->presence == PRESENCE_UP)
        tally_other_node(daemon->cluster, member->name, &tally);
    free(members);
    sum_tally(&tally);
    counted = counted && (!tally.failed || error_no_memory(error));
    if (!counted)
        free(tally.stats.items);
    *stats = counted ? tally.stats.items : NULL;
    *count = counted ? tally.stats.count : 0;
    return counted;
}
