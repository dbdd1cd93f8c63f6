/* Events that come over HTTP, on their way through the dataplane. */
#include "base/bounds.h"
#include "ctl/recovery/collector_internal.h"
#include "ctl/registry/failure.h"

#include <inttypes.h>
#include <stdlib.h>

/* How long the dataplane may go without matching a message. */
#define PATIENCE (30 * SECOND)
/* Enough for an election in NATS. */
#define CLUSTER_PATIENCE (12 * SECOND)

static void reject_oversized(struct collector *collector, struct injection *injection, struct text message,
                             uint32_t line)
{
    struct rejection rejection = {.time = clock_wall(),
                                  .reason = REJECT_OVER_LIMIT,
                                  .injected = true,
                                  .line = line,
                                  .length = (uint32_t)message.length,
                                  .sample_length = LINK_SAMPLE_BYTES};
    error_format(&rejection.error, 0, "the message has %zu bytes, and the limit is 1 MiB", message.length);
    memcpy(rejection.sample, message.data, LINK_SAMPLE_BYTES);
    collector_note_rejection(collector, injection, &rejection);
    collector->earlier.of[TOTAL_events_received]++;
    collector->earlier.of[TOTAL_events_rejected]++;
    collector->earlier.of[TOTAL_over_limit]++;
    injection->matched++;
}

static bool wait_for_dataplane(struct collector *collector, struct injection *injection, struct error *error)
{
    if (!injection->abandoned && collector_wait(collector, clock_monotonic() + PATIENCE) &&
        clock_monotonic() - collector->last_match < PATIENCE)
        return true;
    return error_set_code(error, FAILURE_UNAVAILABLE,
                          "the dataplane stopped after %" PRIu64 " messages of this request; the rest may or may not "
                          "have been matched",
                          injection->matched);
}

static bool send_message(struct collector *collector, struct injection *injection, struct text message, uint32_t line,
                         struct error *error)
{
    injection->result->messages++;
    if (message.length > EVENT_MAX_BYTES) {
        reject_oversized(collector, injection, message, line);
        return true;
    }
    while (injection->abandoned || !link_inject(collector->link, injection->base + line, injection->client, message))
        if (!wait_for_dataplane(collector, injection, error))
            return false;
    collector->injected++;
    return true;
}

static bool send_lines(struct collector *collector, struct injection *injection, struct text rest, struct error *error)
{
    for (uint32_t line = 1; rest.length; line++) {
        const char *newline = memchr(rest.data, '\n', rest.length);
        size_t length = newline ? (size_t)(newline - rest.data) + 1 : rest.length;
        struct text message = text_trim((struct text){rest.data, length});
        if (message.length && !send_message(collector, injection, message, line, error))
            return false;
        rest = (struct text){rest.data + length, rest.length - length};
    }
    return true;
}

/* So that events which could not be stored are not matched either, and may simply be sent again. */
static bool check_log(struct collector *collector, struct error *error)
{
    store_retry_held(collector->store);
    if (event_log_health(collector->store, error) < LOG_FULL)
        return true;
    link_note_refusal(collector->link);
    error_prefix(error, "the events were not taken");
    return false;
}

static bool await_cluster(struct collector *collector, int64_t step, struct error *error)
{
    uint64_t run = collector->runs;
    pthread_mutex_unlock(&collector->lock);
    bool replicated = collector->forwarding->await_cut(collector->forwarding, step, clock_monotonic() + PATIENCE);
    pthread_mutex_lock(&collector->lock);
    return (replicated && collector->runs == run) ||
           error_set_code(
               error, FAILURE_UNAVAILABLE,
               "this node took the events, but has been cut off from the cluster; they go there if it returns");
}

static bool await_disk(struct collector *collector, struct error *error)
{
    uint64_t run = collector->runs;
    if (collector_await_cut(collector, clock_monotonic() + PATIENCE)) {
        int64_t step = committer_awaited(collector->committer);
        pthread_mutex_unlock(&collector->lock);
        store_settle(collector->store);
        pthread_mutex_lock(&collector->lock);
        if (collector->runs == run && committer_is_on_disk(collector->committer, step))
            return !collector->forwarding || await_cluster(collector, step, error);
    }
    if (event_log_health(collector->store, error) < LOG_FULL)
        error_format(error, FAILURE_UNAVAILABLE, "the dataplane stopped");
    error_prefix(error, "the events were matched, but may not have been stored");
    return false;
}

/* With the lock held. */
static bool inject(struct collector *collector, uint64_t client, struct text body, bool by_lines,
                   struct injection_result *result, struct error *error)
{
    if (!collector->link)
        return failure_no_dataplane(error);
    if (!check_log(collector, error))
        return false;
    struct injection injection = {
        .next = collector->injections, .base = collector->last_ticket, .client = client, .result = result};
    injection.last_ticket = collector->last_ticket += body.length + 1;
    if (!collector->injections)
        collector->last_match = clock_monotonic();
    collector->injections = &injection;

    bool going =
        by_lines ? send_lines(collector, &injection, body, error) : send_message(collector, &injection, body, 1, error);
    while (going && injection.matched < result->messages)
        going = wait_for_dataplane(collector, &injection, error);
    if (going && injection.abandoned)
        going = wait_for_dataplane(collector, &injection, error);
    if (going && collector->committer)
        going = await_disk(collector, error);

    struct injection **place = &collector->injections;
    while (*place != &injection)
        place = &(*place)->next;
    *place = injection.next;
    return going;
}

static int compare_places(const void *first, const void *second)
{
    const struct rejection *a = first, *b = second;
    return a->line != b->line ? (a->line > b->line) - (a->line < b->line)
                              : (a->index > b->index) - (a->index < b->index);
}

bool collector_inject(struct collector *collector, uint64_t client, struct text body, bool by_lines,
                      struct injection_result *result, struct error *error)
{
    *result = (struct injection_result){0};
    if (collector->forwarding &&
        !collector->forwarding->await_open(collector->forwarding, clock_monotonic() + CLUSTER_PATIENCE))
        return error_set_code(error, FAILURE_UNAVAILABLE,
                              "the events were not taken: this node cannot replicate to its cluster for now");
    struct store_stats before = store_stats(collector->store);
    pthread_mutex_lock(&collector->lock);
    bool logs = collector->committer != NULL;
    bool matched = inject(collector, client, body, by_lines, result, error);
    pthread_mutex_unlock(&collector->lock);
    if (!matched)
        return false;
    if (result->rejections.length)
        qsort(result->rejections.data, result->rejections.length / sizeof(struct rejection), sizeof(struct rejection),
              compare_places);
    if (logs)
        return true;
    store_settle(collector->store);
    struct store_stats after = store_stats(collector->store);
    if (after.held)
        return error_set_code(error, FAILURE_DISK_FULL,
                              "the events were matched, but their notifications wait in memory: %.400s",
                              after.failure.message);
    return after.dropped_failed == before.dropped_failed ||
           error_set_code(error, FAILURE_INTERNAL, "the events were matched, but notifications were not stored: %.400s",
                          after.failure.message);
}
