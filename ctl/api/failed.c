/* In a cluster, a match is set aside on the node that was delivering it. A listing asks every node. For a retry, the
 * node that now delivers takes over the others' lists. */
#include "ctl/api/failed.h"

#include "ctl/api/routes.h"
#include "ctl/cluster/cluster.h"
#include "ctl/delivery/match_output.h"

#include <inttypes.h>

/* Two topics, since the answer to a retry asks for lists. */
#define TOPIC_LIST "failed"
#define TOPIC_RETRY "retry"
#define PAGE_BYTES (256 * KIB)
#define LIST_PATIENCE (2 * SECOND)
#define RETRY_PATIENCE (20 * SECOND)

/* ---- Between nodes ---- */

/* A question has a subscription, the position to go on from, and the one before which the list has been taken over. */
static bool ask(struct daemon *daemon, const char *node, const char *topic, const uint64_t numbers[static 3],
                nanos patience, struct node_answers *answers, struct error *error)
{
    char room[32];
    struct buffer question = buffer_fixed(room, sizeof room);
    for (int i = 0; i < 3; i++)
        bytes_put_varint(&question, numbers[i]);
    return cluster_ask(daemon->cluster, node, topic, buffer_text(&question), patience, answers, error);
}

static bool answer_list(void *context, struct text question, struct buffer *answer, struct error *error)
{
    struct failed_matches *all = pusher_failed_matches(((struct daemon *)context)->pusher);
    struct byte_reader in = {question};
    uint64_t id = bytes_get_varint(&in), from = bytes_get_varint(&in), taken = bytes_get_varint(&in);
    if (taken)
        failed_matches_remove(all, id, 0, taken);
    return failed_matches_read(all, id, from, PAGE_BYTES, answer, error);
}

/* Sets `*end` past the last of the page. */
static bool scan_page(struct daemon *daemon, uint64_t id, struct text page, bool takes_over, uint64_t *end)
{
    struct store_batch *batch = takes_over ? store_batch_create(daemon->registry->store) : NULL;
    struct byte_reader in = {page};
    bool going = batch || !takes_over;
    while (going && in.rest.length) {
        struct failed_match failed = failed_match_get(&in);
        going = !in.failed && failed.position >= *end &&
                (!batch || failed_matches_add(pusher_failed_matches(daemon->pusher), id, &failed, batch));
        *end = failed.position + 1;
    }
    if (!batch)
        return going;
    store_batch_use_reserve(batch);
    return store_commit(batch, &(struct error){0}) && going;
}

/* Appends the node's list to `out`, or with NULL moves it to this node. Returns whether that is all of it. */
static bool fetch_from_node(struct daemon *daemon, const char *node, uint64_t id, struct buffer *out)
{
    bool going = true;
    for (uint64_t end = 0, from = UINT64_MAX; going && from != end;) {
        struct node_answers answers;
        from = end;
        going = ask(daemon, node, TOPIC_LIST, (uint64_t[]){id, from, out ? 0 : from}, LIST_PATIENCE, &answers,
                    &(struct error){0}) &&
                answers.items->answered && scan_page(daemon, id, buffer_text(&answers.items->body), !out, &end);
        if (going && out)
            buffer_add_text(out, buffer_text(&answers.items->body));
        node_answers_free(&answers);
    }
    return going;
}

static bool fetch_from_others(struct daemon *daemon, uint64_t id, struct buffer *out)
{
    if (!daemon->cluster)
        return true;
    struct members *members = cluster_members(daemon->cluster);
    if (!members)
        return false;
    bool complete = true;
    MEMBERS_EACH(member, members)
    {
        if (member->number != cluster_fabric(daemon->cluster)->number)
            complete &= fetch_from_node(daemon, member->name, id, out);
    }
    free(members);
    return complete;
}

/* Empty unless this node delivers the subscription; then how many it will send, and whether every node answered. */
static bool answer_retry(void *context, struct text question, struct buffer *answer, UNUSED struct error *error)
{
    struct daemon *daemon = context;
    uint64_t id = bytes_get_varint(&(struct byte_reader){question});
    if (!pusher_status(daemon->pusher, id).is_known)
        return true;
    bool complete = fetch_from_others(daemon, id, NULL);
    bytes_put_varint(answer, pusher_retry(daemon->pusher, id));
    bytes_put_varint(answer, complete);
    return true;
}

bool failed_serve_nodes(struct daemon *daemon, struct error *error)
{
    return cluster_serve(daemon->cluster, TOPIC_LIST, answer_list, daemon, error) &&
           cluster_serve(daemon->cluster, TOPIC_RETRY, answer_retry, daemon, error);
}

/* ---- Routes ---- */

static bool find_subscription(const struct request *request, uint64_t *id, struct error *error)
{
    if (!parse_subscription_id(request, id, error))
        return false;
    pthread_rwlock_rdlock(&request->daemon->registry->state);
    const struct stored_subscription *subscription =
        subscription_require(&request->daemon->registry->subscriptions, *id, error);
    bool found = subscription && subscription_check_caller(subscription, &request->caller, error) &&
                 (target_kind_of(subscription->target) == TARGET_HTTP ||
                  error_set_code(error, FAILURE_CONFLICT,
                                 "only an http:// or https:// subscriber can refuse a match, and subscription %" PRIu64
                                 " is not one",
                                 *id));
    pthread_rwlock_unlock(&request->daemon->registry->state);
    return found;
}

static void write_failed(struct buffer *out, struct store *store, const struct failed_match *failed)
{
    struct token token = store_token(store, failed->position + 1);
    match_write_json(out, &failed->match, &token);
    out->length -= !out->failed;
    buffer_printf(out, ",\"status\":%" PRIu32 ",\"refused\":\"", failed->status);
    timestamp_write(out, failed->refused);
    buffer_add_string(out, "\"}");
}

bool route_list_failed(struct request *request, struct error *error)
{
    struct daemon *daemon = request->daemon;
    struct buffer records = {0}, out = {0};
    uint64_t id;
    bool read = find_subscription(request, &id, error) &&
                failed_matches_read(pusher_failed_matches(daemon->pusher), id, 0, SIZE_MAX, &records, error);
    bool complete = read && fetch_from_others(daemon, id, &records);
    buffer_add_string(&out, "{\"failed\":[");
    for (struct byte_reader in = {buffer_text(&records)}; read && !records.failed && in.rest.length;) {
        buffer_add_string(&out, in.rest.length < records.length ? "," : "");
        struct failed_match failed = failed_match_get(&in);
        write_failed(&out, daemon->registry->store, &failed);
    }
    buffer_printf(&out, "],\"complete\":%s}\n", complete ? "true" : "false");
    read = read && (!records.failed || error_no_memory(error));
    buffer_free(&records);
    if (read)
        return respond_bytes(request, 200, "application/json", &out, error);
    buffer_free(&out);
    return false;
}

static bool retry_in_cluster(struct daemon *daemon, uint64_t id, uint64_t *count, bool *complete, struct error *error)
{
    struct node_answers answers;
    bool asked = ask(daemon, NULL, TOPIC_RETRY, (uint64_t[]){id, 0, 0}, RETRY_PATIENCE, &answers, error), found = false;
    for (size_t i = 0; asked && i < answers.count; i++) {
        struct byte_reader in = {buffer_text(&answers.items[i].body)};
        if (!in.rest.length)
            continue;
        found = true;
        *count = bytes_get_varint(&in);
        *complete = bytes_get_varint(&in);
    }
    node_answers_free(&answers);
    if (asked && !found)
        error_format(error, 0, "no running node is delivering subscription %" PRIu64 "; try again shortly", id);
    if (!found)
        error->code = FAILURE_UNAVAILABLE;
    return found;
}

bool route_retry_failed(struct request *request, struct error *error)
{
    struct daemon *daemon = request->daemon;
    uint64_t id, count = 0;
    bool complete = true;
    if (!find_subscription(request, &id, error) ||
        (daemon->cluster && !retry_in_cluster(daemon, id, &count, &complete, error)))
        return false;
    if (!daemon->cluster)
        count = pusher_retry(daemon->pusher, id);
    return respond_json(request, 200, json_pack("{s:I s:b}", "retrying", (json_int_t)count, "complete", complete),
                        error);
}
