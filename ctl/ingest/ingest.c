#include "ctl/ingest/ingest.h"

#include "base/alloc.h"
#include "base/bounds.h"
#include "base/failure.h"
#include "base/scope.h"
#include "base/thread.h"

#include <inttypes.h>
#include <semaphore.h>
#include <stdlib.h>

/* How long the dataplane may go without matching a message, and how long storing may take. */
#define PATIENCE (30 * SECOND)
/* Enough for an election in NATS. */
#define CLUSTER_PATIENCE (12 * SECOND)

struct queue {
    struct ingest_request *first, *last;
};

struct ingest {
    struct injector injector;
    struct injection_log *log;
    struct forwarding *forwarding;
    struct thread thread;

    pthread_mutex_t lock; /* guards all below; the link's and the forwarding's may be taken while it is held */
    struct link *link;    /* NULL between runs of the dataplane */
    /* A request goes through these in turn. Only the last of those that are matching may have more to send. */
    struct queue waiting, matching, matched;
    bool is_sending;
    uint64_t last_ticket;
    nanos last_progress;
};

static void queue_add(struct queue *queue, struct ingest_request *request)
{
    request->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = request;
    queue->last = request;
}

static void queue_move_first(struct queue *from, struct queue *to)
{
    struct ingest_request *request = from->first;
    from->first = request->next;
    queue_add(to, request);
}

static struct queue queue_take_all(struct queue *queue)
{
    struct queue taken = *queue;
    queue->first = NULL;
    return taken;
}

/* ---- Ending requests, with no lock held ---- */

static int compare_places(const void *first, const void *second)
{
    const struct rejection *a = first, *b = second;
    return a->line != b->line ? (a->line > b->line) - (a->line < b->line)
                              : (a->index > b->index) - (a->index < b->index);
}

/* Returns the next in its queue. */
static struct ingest_request *end_request(struct ingest *ingest, struct ingest_request *request,
                                          const struct error *failure)
{
    struct ingest_request *next = request->next;
    if (request->rejections.length)
        qsort(request->rejections.data, request->rejections.length / sizeof(struct rejection), sizeof(struct rejection),
              compare_places);
    ingest->injector.requests--;
    request->done(request, failure);
    return next;
}

static void abandon(struct ingest *ingest, struct queue queue)
{
    struct error error;
    for (struct ingest_request *request = queue.first; request; request = end_request(ingest, request, &error))
        error_format(&error, FAILURE_UNAVAILABLE,
                     "the dataplane stopped after %" PRIu64 " messages of this request; the rest may or may not have "
                     "been matched",
                     request->matched);
}

static void refuse_cut_off(struct ingest *ingest, struct queue queue)
{
    struct error error;
    for (struct ingest_request *request = queue.first; request; request = end_request(ingest, request, &error))
        error_format(&error, FAILURE_UNAVAILABLE,
                     "the events were not taken: this node cannot replicate to its cluster for now");
}

/* One wait serves all the requests that one dataplane has matched so far. */
static void store_matched(struct ingest *ingest)
{
    pthread_mutex_lock(&ingest->lock);
    struct ingest_request *request = queue_take_all(&ingest->matched).first;
    pthread_mutex_unlock(&ingest->lock);
    while (request) {
        uint32_t epoch = request->epoch;
        uint64_t mark = request->mark;
        nanos deadline = request->deadline;
        const struct ingest_request *end = request;
        for (; end && end->epoch == epoch; end = end->next) {
            mark = LESSER(mark, end->mark);
            deadline = end->deadline;
        }
        struct error error;
        bool stored = ingest->log->await_stored(ingest->log, epoch, mark, deadline, &error);
        while (request != end)
            request = end_request(ingest, request, stored ? NULL : &error);
    }
}

static void run_ingest(void *context)
{
    struct ingest *ingest = context;
    while (thread_wait(&ingest->thread, NANOS_MAX))
        store_matched(ingest);
    store_matched(ingest);
}

/* ---- Messages ---- */

/* The one that starts at `*at`, which it moves on. */
static struct text next_message(const struct ingest_request *request, size_t *at)
{
    struct text rest = {request->bytes.data + *at, request->bytes.length - *at};
    const char *newline = request->by_lines ? memchr(rest.data, '\n', rest.length) : NULL;
    if (newline)
        rest.length = (size_t)(newline - rest.data) + 1;
    *at += rest.length;
    return request->by_lines ? text_trim(rest) : rest;
}

static void keep_rejection(struct ingest_request *request, const struct rejection *rejection)
{
    if (request->rejected_count++ < INGEST_MAX_REJECTIONS)
        buffer_add(&request->rejections, rejection, sizeof *rejection);
}

static void reject_oversized(struct ingest *ingest, struct ingest_request *request)
{
    uint32_t line = 1;
    for (size_t at = 0; request->bytes.length - at > EVENT_MAX_BYTES; line++) {
        struct text message = next_message(request, &at);
        if (message.length <= EVENT_MAX_BYTES)
            continue;
        struct rejection rejection = {.time = clock_wall(),
                                      .reason = REJECT_OVER_LIMIT,
                                      .injected = true,
                                      .line = line,
                                      .length = (uint32_t)message.length,
                                      .sample_length = LINK_SAMPLE_BYTES};
        error_format(&rejection.error, 0, "the message has %zu bytes, and the limit is 1 MiB", message.length);
        memcpy(rejection.sample, message.data, LINK_SAMPLE_BYTES);
        keep_rejection(request, &rejection);
        ingest->log->reject(ingest->log, &rejection);
    }
}

/* ---- With the lock held ---- */

/* False when the link has no room for the rest. */
static bool send_rest(struct ingest *ingest, struct ingest_request *request)
{
    for (size_t at = request->sent_bytes; at < request->bytes.length; request->sent_bytes = at, request->sent_lines++) {
        struct text message = next_message(request, &at);
        uint64_t ticket = request->first_ticket + request->sent_lines + 1;
        if (message.length > EVENT_MAX_BYTES)
            request->matched++;
        else if (message.length && !link_inject(ingest->link, ticket, request->origin, request->client, message))
            return false;
        request->messages += message.length > 0;
    }
    return true;
}

static bool may_begin(const struct ingest *ingest)
{
    return !ingest->forwarding || ingest->forwarding->await_open(ingest->forwarding, 0);
}

static void send_what_fits(struct ingest *ingest, nanos now)
{
    while (!ingest->is_sending || send_rest(ingest, ingest->matching.last)) {
        ingest->is_sending = ingest->waiting.first && may_begin(ingest);
        if (!ingest->is_sending)
            return;
        if (!ingest->matching.first)
            ingest->last_progress = now;
        queue_move_first(&ingest->waiting, &ingest->matching);
        struct ingest_request *request = ingest->matching.last;
        request->epoch = link_settings(ingest->link)->epoch;
        request->first_ticket = ingest->last_ticket;
        ingest->last_ticket += request->bytes.length;
    }
}

static void advance(struct ingest *ingest, nanos now)
{
    send_what_fits(ingest, now);
    struct ingest_request *request;
    while ((request = ingest->matching.first) && request->sent_bytes == request->bytes.length &&
           request->matched == request->messages) {
        request->deadline = now + PATIENCE;
        queue_move_first(&ingest->matching, &ingest->matched);
    }
    if (ingest->matched.first)
        thread_wake(&ingest->thread);
}

/* NULL for one that has been abandoned. */
static struct ingest_request *find_request(const struct ingest *ingest, uint64_t ticket)
{
    struct ingest_request *request = ingest->matching.first;
    while (request && ticket > request->first_ticket + request->bytes.length)
        request = request->next;
    return request && ticket > request->first_ticket ? request : NULL;
}

static struct queue take_unmatched(struct ingest *ingest)
{
    while (ingest->waiting.first)
        queue_move_first(&ingest->waiting, &ingest->matching);
    ingest->is_sending = false;
    return queue_take_all(&ingest->matching);
}

/* ---- For the reader of the link ---- */

static struct ingest *ingest_of(struct injector *injector)
{
    return CONTAINER_OF(injector, struct ingest, injector);
}

static void set_link(struct injector *injector, struct link *link)
{
    struct ingest *ingest = ingest_of(injector);
    pthread_mutex_lock(&ingest->lock);
    struct queue unmatched = take_unmatched(ingest);
    ingest->link = link;
    pthread_mutex_unlock(&ingest->lock);
    abandon(ingest, unmatched);
}

static void note_rejection(struct injector *injector, uint64_t ticket, struct rejection *rejection)
{
    struct ingest *ingest = ingest_of(injector);
    HOLD_LOCK(&ingest->lock);
    struct ingest_request *request = find_request(ingest, ticket);
    if (request) {
        rejection->line = (uint32_t)(ticket - request->first_ticket);
        keep_rejection(request, rejection);
    }
}

static void note_matched(struct injector *injector, uint64_t ticket)
{
    struct ingest *ingest = ingest_of(injector);
    HOLD_LOCK(&ingest->lock);
    struct ingest_request *request = find_request(ingest, ticket);
    if (request)
        request->matched++;
    ingest->last_progress = clock_monotonic();
}

static void tend(struct injector *injector)
{
    if (!injector->requests)
        return;
    struct ingest *ingest = ingest_of(injector);
    pthread_mutex_lock(&ingest->lock);
    struct queue stalled = {0}, cut_off = {0};
    nanos now = clock_monotonic();
    if (ingest->link)
        advance(ingest, now);
    if (ingest->matching.first && now - ingest->last_progress >= PATIENCE)
        stalled = take_unmatched(ingest);
    while (!ingest->is_sending && ingest->waiting.first && now >= ingest->waiting.first->deadline)
        queue_move_first(&ingest->waiting, &cut_off);
    pthread_mutex_unlock(&ingest->lock);
    abandon(ingest, stalled);
    refuse_cut_off(ingest, cut_off);
}

/* ---- For sources ---- */

struct ingest *ingest_create(struct injection_log *log, struct forwarding *forwarding, struct error *error)
{
    struct ingest *ingest = NEW(struct ingest, error, {set_link, note_rejection, note_matched, tend}, log, forwarding,
                                .lock = PTHREAD_MUTEX_INITIALIZER);
    if (!ingest || !thread_start(&ingest->thread, "ingest", run_ingest, ingest, error)) {
        free(ingest);
        return NULL;
    }
    log->injector = &ingest->injector;
    return ingest;
}

void ingest_free(struct ingest *ingest)
{
    if (ingest)
        thread_stop(&ingest->thread);
    free(ingest);
}

bool ingest_submit(struct ingest *ingest, struct ingest_request *request, struct error *error)
{
    if (!ingest->log->admits(ingest->log, &request->mark, error))
        return false;
    reject_oversized(ingest, request);
    HOLD_LOCK(&ingest->lock);
    if (!ingest->link)
        return failure_no_dataplane(error);
    nanos now = clock_monotonic();
    request->deadline = now + CLUSTER_PATIENCE;
    ingest->injector.requests++;
    queue_add(&ingest->waiting, request);
    advance(ingest, now);
    return true;
}

struct waiter {
    sem_t ended;
    bool stored;
    struct error *error;
};

static void wake_waiter(struct ingest_request *request, const struct error *failure)
{
    struct waiter *waiter = request->context;
    waiter->stored = !failure;
    if (failure)
        *waiter->error = *failure;
    sem_post(&waiter->ended);
}

bool ingest_and_wait(struct ingest *ingest, struct ingest_request *request, struct error *error)
{
    struct waiter waiter = {.error = error};
    sem_init(&waiter.ended, 0, 0);
    request->done = wake_waiter;
    request->context = &waiter;
    if (ingest_submit(ingest, request, error))
        while (sem_wait(&waiter.ended) != 0)
            continue;
    request->context = NULL;
    sem_destroy(&waiter.ended);
    return waiter.stored;
}
