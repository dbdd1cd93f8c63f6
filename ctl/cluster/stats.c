/* A node's counters, and the statistics of rules across the nodes. */
#include "base/fields.h"
#include "base/scope.h"
#include "ctl/cluster/coordinator.h"
#include "ctl/cluster/questions.h"
#include "ctl/cluster/subscribers.h"
#include "ctl/registry/rule_stats.h"

#include <stdlib.h>

#define RULES_TIMEOUT (2 * SECOND)
/* An answer has room for the statistics of this many rules. */
#define RULES_IN_A_PAGE (ASK_MAX_BYTES / (10 * RULE_STAT_COUNT))

/* ---- This node's ---- */

static void add_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name,
                        json_integer(json_integer_value(json_object_get(object, name)) + (json_int_t)count));
}

void stats_add(struct replication *self, json_t *stats, json_t *drops)
{
    struct cluster *cluster = cluster_of(self);
    struct partition_counts counts = coordinator_counts(cluster->coordinator);
    struct forwarder_stats forwarded = forwarder_stats(cluster->forwarder);
    struct datagram_counts datagrams = subscribers_counts(cluster->subscribers);
    add_count(stats, "cluster_connected", self->is_connected(self, IGNORE_ERROR));
    add_count(stats, "cluster_partitions", counts.partitions);
    add_count(stats, "cluster_events_forwarded", forwarded.events);
    add_count(stats, "cluster_matches_forwarded", forwarded.matches);
    add_count(stats, "cluster_messages_forwarded", forwarded.messages);
    add_count(stats, "cluster_batches_forwarded", forwarded.batches);
    add_count(stats, "cluster_bytes_forwarded", forwarded.bytes);
    add_count(stats, "cluster_bytes_queued", forwarded.queued_bytes);
    add_count(stats, "cluster_bytes_sent", bus_bytes_sent(cluster->env.bus));
    add_count(stats, "cluster_events_matched", counts.events);
    add_count(stats, "cluster_events_late", counts.late);
    add_count(stats, "events_released_early", counts.released_early);
    add_count(stats, "cluster_duplicates", counts.duplicates);
    add_count(stats, "notifications_sent", datagrams.sent);
    add_count(drops, "notification_not_sent", datagrams.not_sent);
    add_count(drops, "rule_limit", counts.rule_limit);
    add_count(drops, "cluster_backlog", forwarded.dropped);
    add_count(drops, "cluster_outdated", counts.outdated);
    add_count(drops, "cluster_rejected", counts.rejected);
}

void stats_each_rule(struct replication *self, rule_stats_fn *visit, void *context)
{
    coordinator_each_rule(cluster_of(self)->coordinator, visit, context);
}

uint64_t stats_limit_hits(struct replication *self)
{
    return coordinator_counts(cluster_of(self)->coordinator).rule_limit;
}

/* The question is a selection and an id. The answer is whether there are more, how many numbers a rule has, and those
 * of each. */
bool answer_rules(void *context, struct text question, struct buffer *answer, struct error *error)
{
    struct cluster *cluster = context;
    struct byte_reader in = {question};
    uint64_t selection = bytes_get_varint(&in), id = bytes_get_varint(&in);
    struct rule_stats *stats;
    size_t count;
    if (!rule_stats_read_own(cluster->registry, (enum rule_selection)LESSER(selection, RULES_FLAGGED), id, &stats,
                             &count, error))
        return false;
    PUT_FIELDS(answer, count > RULES_IN_A_PAGE, RULE_STAT_COUNT);
    for (size_t i = 0; i < LESSER(count, RULES_IN_A_PAGE); i++) {
        uint64_t numbers[RULE_STAT_COUNT];
        memcpy(numbers, &stats[i], sizeof numbers);
        put_numbers(answer, numbers, RULE_STAT_COUNT);
    }
    free(stats);
    return true;
}

/* ---- The other nodes' ---- */

/* Returns the id to go on from, or 0. */
static uint64_t take_page(struct byte_reader in, rule_stats_fn *visit, void *context)
{
    bool has_more = bytes_get_varint(&in);
    uint64_t width = bytes_get_varint(&in);
    struct rule_stats stats = {0};
    while (in.rest.length && !in.failed && width) {
        uint64_t numbers[RULE_STAT_COUNT] = {0};
        for (uint64_t stat = 0; stat < width && !in.failed; stat++) {
            uint64_t number = bytes_get_varint(&in);
            if (stat < RULE_STAT_COUNT)
                numbers[stat] = number;
        }
        memcpy(&stats, numbers, sizeof stats);
        visit(context, TEXT(""), &stats);
    }
    return has_more && stats.id ? stats.id + 1 : 0;
}

static void visit_node(struct cluster *cluster, const char *node, enum rule_selection selection, uint64_t id,
                       rule_stats_fn *visit, void *context)
{
    SCOPED(buffer) page = {0};
    while (
        cluster_ask_one(cluster, node, TOPIC_RULES, NUMBERS_TEXT(selection, id), RULES_TIMEOUT, &page, IGNORE_ERROR)) {
        uint64_t next = take_page((struct byte_reader){buffer_text(&page)}, visit, context);
        if (next <= id)
            return;
        id = next;
    }
}

bool stats_each_remote_rule(struct replication *self, enum rule_selection selection, uint64_t id, rule_stats_fn *visit,
                            void *context)
{
    struct cluster *cluster = cluster_of(self);
    if (!self->is_connected(self, IGNORE_ERROR))
        return true;
    AUTO_FREE struct members *members = membership_list(cluster->membership);
    if (!members)
        return false;
    MEMBERS_EACH(member, members)
    if (member->number != cluster->env.number && member->presence == PRESENCE_UP)
        visit_node(cluster, member->name, selection, id, visit, context);
    return true;
}
