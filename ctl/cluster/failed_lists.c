/* A match that a subscriber refuses is set aside on the node that was delivering it. A listing asks every node. For a
 * retry, the node that now delivers takes over the others' lists. */
#include "base/fields.h"
#include "base/scope.h"
#include "ctl/cluster/membership.h"
#include "ctl/cluster/questions.h"
#include "ctl/delivery/delivery.h"

#include <inttypes.h>
#include <stdlib.h>

#define PAGE_BYTES (256 * KIB)
#define LIST_TIMEOUT (2 * SECOND)
#define RETRY_TIMEOUT (20 * SECOND)

/* The question is a subscription, the position to go on from, and the one before which the list has been taken over. */
bool answer_list(void *context, struct text question, struct buffer *answer, struct error *error)
{
    struct failed_matches *all = delivery_failed_matches(((struct cluster *)context)->delivery);
    struct byte_reader in = {question};
    uint64_t id = bytes_get_varint(&in), from = bytes_get_varint(&in), taken = bytes_get_varint(&in);
    if (taken)
        failed_matches_remove(all, id, 0, taken);
    return failed_matches_read(all, id, from, PAGE_BYTES, answer, error);
}

/* Sets `*end` past the last of the page. */
static bool scan_page(struct cluster *cluster, uint64_t id, struct text page, bool takes_over, uint64_t *end)
{
    struct store_batch *batch = takes_over ? store_batch_create(cluster->env.store) : NULL;
    struct byte_reader in = {page};
    bool going = batch || !takes_over;
    while (going && in.rest.length) {
        struct failed_match failed = failed_match_get(&in);
        going = !in.failed && failed.position >= *end &&
                (!batch || failed_matches_add(delivery_failed_matches(cluster->delivery), id, &failed, batch));
        *end = failed.position + 1;
    }
    if (!batch)
        return going;
    store_batch_use_reserve(batch);
    return store_commit(batch, IGNORE_ERROR) && going;
}

/* Appends the node's list to `out`, or with NULL moves it to this node. Returns whether that is all of it. */
static bool fetch_from_node(struct cluster *cluster, const char *node, uint64_t id, struct buffer *out)
{
    SCOPED(buffer) page = {0};
    for (uint64_t end = 0, from = UINT64_MAX; from != end;) {
        from = end;
        if (!cluster_ask_one(cluster, node, TOPIC_LIST, NUMBERS_TEXT(id, from, out ? 0 : from), LIST_TIMEOUT, &page,
                             IGNORE_ERROR) ||
            !scan_page(cluster, id, buffer_text(&page), !out, &end))
            return false;
        if (out)
            buffer_add_text(out, buffer_text(&page));
    }
    return true;
}

bool failed_lists_read(struct replication *self, uint64_t id, struct buffer *out)
{
    struct cluster *cluster = cluster_of(self);
    AUTO_FREE struct members *members = membership_list(cluster->membership);
    if (!members)
        return false;
    bool complete = true;
    MEMBERS_EACH(member, members)
    {
        if (member->number != cluster->env.number)
            complete &= fetch_from_node(cluster, member->name, id, out);
    }
    return complete;
}

/* Empty unless this node delivers the subscription; then how many it will send, and whether every node answered. */
bool answer_retry(void *context, struct text question, struct buffer *answer, UNUSED struct error *error)
{
    struct cluster *cluster = context;
    uint64_t id = bytes_get_varint(&(struct byte_reader){question});
    if (!delivery_status(cluster->delivery, id).is_known)
        return true;
    bool complete = failed_lists_read(&cluster->replication, id, NULL);
    PUT_FIELDS(answer, delivery_retry(cluster->delivery, id), complete);
    return true;
}

bool failed_lists_retry(struct replication *self, uint64_t id, uint64_t *count, bool *complete, struct error *error)
{
    SCOPED(node_answers) answers = {0};
    bool asked =
             cluster_ask(cluster_of(self), NULL, TOPIC_RETRY, NUMBERS_TEXT(id, 0, 0), RETRY_TIMEOUT, &answers, error),
         found = false;
    for (size_t i = 0; asked && i < answers.count; i++) {
        struct byte_reader in = {buffer_text(&answers.items[i].body)};
        found |= in.rest.length && GET_FIELDS(&in, *count, *complete);
    }
    if (asked && !found)
        error_format(error, 0, "no running node is delivering subscription %" PRIu64 "; try again shortly", id);
    return found || error_recode(error, FAILURE_UNAVAILABLE);
}
