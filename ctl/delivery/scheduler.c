#include "ctl/delivery/scheduler.h"

#include "ctl/delivery/http_request.h"
#include "ctl/delivery/match_output.h"
#include "ctl/fipa/agent.h"
#include "ctl/registry/subscription.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SAVE_INTERVAL (100 * MILLISECOND)
#define POLL_MILLISECONDS 5
#define IDLE_MILLISECONDS 10000
/* How many notifications one subscription looks through before the others get a turn. */
#define SCAN_BUDGET 2048
/* For this long after a match is set aside, one refusal is enough, so that many do not hold up the rest. */
#define REFUSING_PERIOD (60 * SECOND)

struct push {
    struct push *next;
    struct pusher *pusher;
    struct stored_subscription *subscription;
    struct store_reader *reader;
    uint64_t cursor, saved_cursor; /* everything before `cursor` has been delivered or passed over */
    CURL *request;
    struct curl_slist *headers;
    struct buffer body;        /* empty when no match is waiting */
    struct failed_match match; /* the one in `body`; it borrows from `reader` or `retried` */
    struct buffer retried;     /* empty unless that match had been set aside */
    unsigned refusals;         /* of it */
    nanos refusing_until;
    bool has_retries;
    bool sending, ended, stays_stored;
    nanos next_try, delay;
    struct delivery_guard guard;
    struct push_status status;
};

/* Only the pusher's thread may stop a request that is under way, so it makes a move for whoever asks. */
struct move {
    const struct stored_subscription *subscription;
    uint64_t cursor;
    bool made;
};

struct pusher {
    struct store *store;
    struct courier *courier;
    const struct target_policy *policy;
    const char *ca_file;
    CURLM *transfers;
    struct failed_matches *failed;
    pthread_t thread;
    pthread_mutex_t lock; /* guards all below; the thread lets go of it only to wait */
    struct push *pushes;
    size_t count;
    struct push_status totals;
    struct move *move;
    pthread_cond_t moved;
    nanos stop_by; /* 0 until it is told to stop */
};

/* Takes up a subscription's target and headers. No request may be under way. */
static bool aim(struct push *push, const struct stored_subscription *subscription)
{
    char url[TARGET_MAX_BYTES + 1];
    snprintf(url, sizeof url, "%.*s", TEXT_ARGS(subscription->target));
    return curl_easy_setopt(push->request, CURLOPT_URL, url) == CURLE_OK &&
           delivery_set_headers(push->request, &push->headers, subscription->headers,
                                match_content_type(subscription_encoding(subscription)));
}

static bool prepare_request(struct push *push)
{
    push->guard = (struct delivery_guard){push->pusher->policy, push->pusher->ca_file};
    push->request = curl_easy_init();
    return push->request && curl_easy_setopt(push->request, CURLOPT_PRIVATE, push) == CURLE_OK &&
           delivery_client_configure(push->request, &push->guard) && aim(push, push->subscription);
}

static void free_push(struct push *push)
{
    if (push->sending)
        curl_multi_remove_handle(push->pusher->transfers, push->request);
    curl_easy_cleanup(push->request);
    curl_slist_free_all(push->headers);
    store_reader_free(push->reader);
    buffer_free(&push->body);
    buffer_free(&push->retried);
    free(push->subscription);
    free(push);
}

static void note_failure(struct push *push, const char *message)
{
    error_format(&push->status.last_error, 0, "%s", message);
    push->status.failures++;
    push->pusher->totals.failures++;
    push->next_try = delivery_back_off(&push->delay);
}

static bool is_wanted(const void *push, const struct stored_notification *match)
{
    return subscription_wants(((const struct push *)push)->subscription, match);
}

static bool open_reader(struct push *push, uint64_t accepted)
{
    struct store_reader *reader = store_reader_open(push->pusher->store, (struct store_place){push->cursor, accepted},
                                                    (struct store_filter){is_wanted, push}, &(struct error){0});
    if (reader) {
        store_reader_free(push->reader);
        push->reader = reader;
    }
    return reader;
}

static bool write_match(struct push *push, struct token token, struct error *error)
{
    const struct stored_notification *match = &push->match.match;
    push->refusals = 0;
    const struct stored_subscription *subscription = push->subscription;
    if (!subscription->agent.length)
        return match_write(&push->body, subscription_encoding(subscription), match, &token, error);
    return agent_write_parcel(&push->body, subscription, match, &token, error) &&
           (delivery_set_headers(push->request, &push->headers, subscription->headers,
                                 mtp_type_of(buffer_text(&push->body)).string) ||
            error_no_memory(error));
}

/* Looks for the subscription's next match, and puts it in `body`. */
static void find_match(struct push *push, uint64_t end)
{
    struct error error;
    enum store_read read = STORE_READ_PASSED;
    for (int budget = SCAN_BUDGET; budget && read == STORE_READ_PASSED && push->cursor < end; budget--) {
        read = store_reader_next(push->reader, &push->match.match, &error);
        push->match.position = push->cursor = store_reader_position(push->reader) - (read == STORE_READ_FOUND);
    }
    uint64_t missed = store_reader_take_missed(push->reader);
    push->status.expired += missed;
    push->pusher->totals.expired += missed;
    if (read == STORE_READ_PASSED ||
        (read == STORE_READ_FOUND && write_match(push, store_reader_token(push->reader), &error)))
        return;
    if (error.code != STORE_EXPIRED || !store_reader_accept_loss(push->reader, &error))
        note_failure(push, error.message);
    buffer_clear(&push->body);
    store_reader_seek(push->reader, push->cursor);
}

static void find_retry(struct push *push)
{
    struct error error;
    bool going = failed_matches_read_due(push->pusher->failed, push->subscription->id, &push->retried, &error);
    if (going && (push->has_retries = push->retried.length)) {
        push->match = failed_match_get(&(struct byte_reader){buffer_text(&push->retried)});
        going = write_match(push, store_token(push->pusher->store, push->match.position + 1), &error);
    }
    if (going)
        return;
    note_failure(push, error.message);
    buffer_clear(&push->body);
    buffer_clear(&push->retried);
}

/* Returns whether it has more to look through at once. */
static bool advance(struct push *push, uint64_t end, nanos now)
{
    if (push->sending || now < push->next_try)
        return false;
    if (!push->body.length && push->has_retries)
        find_retry(push);
    if (!push->body.length && !push->has_retries)
        find_match(push, end);
    if (!push->body.length)
        return push->cursor < end;
    if (push->subscription->agent.length && courier_holds_back(push->pusher->courier, push->subscription))
        return false;
    push->sending = delivery_begin(&push->guard, push->pusher->transfers, buffer_text(&push->body));
    if (!push->sending)
        note_failure(push, "out of memory");
    return false;
}

static void move_on(struct push *push)
{
    push->cursor += !push->retried.length;
    push->next_try = push->delay = 0;
    buffer_clear(&push->body);
    buffer_clear(&push->retried);
}

/* On a full disk the match stays where it is, and is tried again. */
static void set_aside(struct push *push, unsigned status)
{
    struct pusher *pusher = push->pusher;
    struct store_batch *batch = store_batch_create(pusher->store);
    push->match.status = status;
    push->match.refused = clock_wall();
    if (!batch || !store_batch_fits(batch, &(struct error){0}) ||
        !failed_matches_add(pusher->failed, push->subscription->id, &push->match, batch)) {
        store_batch_free(batch);
        return;
    }
    if (clock_monotonic() >= push->refusing_until)
        log_line("subscription %" PRIu64 " refused a match with status %u; see `trawlctl subscription failed %" PRIu64
                 "`",
                 push->subscription->id, status, push->subscription->id);
    push->refusing_until = clock_monotonic() + REFUSING_PERIOD;
    pusher->totals.set_aside += !push->retried.length;
    move_on(push);
    store_put_cursor(batch, push->subscription->id, push->cursor);
    store_batch_use_reserve(batch);
    store_submit(batch);
}

static void finish_request(UNUSED void *context, void *owner, CURLcode result)
{
    struct push *push = owner;
    const char *failure = delivery_failure(&push->guard, result);
    unsigned refusal = delivery_refusal(&push->guard, result);
    push->sending = false;
    if (failure) {
        note_failure(push, failure);
        if (refusal && !push->ended &&
            (++push->refusals >= DELIVERY_MOST_REFUSALS || clock_monotonic() < push->refusing_until))
            set_aside(push, refusal);
        return;
    }
    if (push->retried.length)
        failed_matches_remove(push->pusher->failed, push->subscription->id, push->match.position,
                              push->match.position + 1);
    move_on(push);
    push->status.last_error.message[0] = '\0';
    push->status.delivered++;
    push->pusher->totals.delivered++;
}

static void save_cursors(struct pusher *pusher)
{
    struct store_batch *batch = NULL;
    for (struct push *push = pusher->pushes; push; push = push->next) {
        if (push->ended || push->cursor == push->saved_cursor)
            continue;
        batch = batch ? batch : store_batch_create(pusher->store);
        if (!batch)
            return;
        store_put_cursor(batch, push->subscription->id, push->cursor);
        push->saved_cursor = push->cursor;
    }
    if (batch) {
        store_batch_use_reserve(batch);
        store_submit(batch);
    }
}

static void free_ended(struct pusher *pusher)
{
    for (struct push **place = &pusher->pushes, *push; (push = *place);) {
        if (!push->ended) {
            place = &push->next;
            continue;
        }
        /* A cursor may have been saved just after the subscription was deleted. */
        struct store_batch *batch = push->stays_stored ? NULL : store_batch_create(pusher->store);
        if (batch) {
            store_batch_use_reserve(batch);
            store_delete_subscription(batch, push->subscription->id);
            store_submit(batch);
        }
        *place = push->next;
        free_push(push);
    }
}

static struct push *find_push(struct pusher *pusher, uint64_t id)
{
    struct push *push = pusher->pushes;
    while (push && (push->ended || push->subscription->id != id))
        push = push->next;
    return push;
}

static bool redirect(struct push *push, const struct stored_subscription *subscription, uint64_t cursor)
{
    if (push->sending)
        curl_multi_remove_handle(push->pusher->transfers, push->request);
    push->sending = false;
    push->next_try = push->delay = 0;
    push->cursor = cursor == UINT64_MAX ? push->cursor : cursor;
    buffer_clear(&push->body);
    buffer_clear(&push->retried);
    store_reader_seek(push->reader, push->cursor);
    return open_reader(push, subscription->accepted) && aim(push, subscription);
}

static void make_move(struct pusher *pusher, struct move *move)
{
    struct push *push = find_push(pusher, move->subscription->id);
    move->made = !push || redirect(push, move->subscription, move->cursor);
    save_cursors(pusher);
    pusher->move = NULL;
    pthread_cond_signal(&pusher->moved);
}

static void *run_pusher(void *argument)
{
    struct pusher *pusher = argument;
    pthread_mutex_lock(&pusher->lock);
    for (nanos next_save = 0;;) {
        free_ended(pusher);
        if (pusher->move)
            make_move(pusher, pusher->move);
        uint64_t end = store_stats(pusher->store).end;
        nanos now = clock_monotonic();
        bool busy = false, sending = false;
        for (struct push *push = pusher->pushes; push; push = push->next) {
            busy |= advance(push, end, now);
            sending |= push->sending;
        }
        busy |= delivery_run(pusher->transfers, finish_request, NULL);
        if (pusher->stop_by && (now >= pusher->stop_by || !(busy || sending)))
            break;
        if (now >= next_save) {
            save_cursors(pusher);
            next_save = now + SAVE_INTERVAL;
        }
        int timeout = pusher->pushes ? POLL_MILLISECONDS : IDLE_MILLISECONDS;
        pthread_mutex_unlock(&pusher->lock);
        if (busy)
            usleep(1); /* a mutex is not fair, and others must get their turn */
        else
            curl_multi_poll(pusher->transfers, NULL, 0, timeout, NULL);
        pthread_mutex_lock(&pusher->lock);
    }
    save_cursors(pusher);
    pthread_mutex_unlock(&pusher->lock);
    return NULL;
}

struct pusher *pusher_start(struct store *store, struct courier *courier, const struct target_policy *policy,
                            const char *ca_file, struct error *error)
{
    struct failed_matches *failed = failed_matches_open(store, error);
    if (!failed)
        return NULL;
    struct pusher *pusher = malloc(sizeof *pusher);
    if (pusher) {
        *pusher = (struct pusher){store,
                                  courier,
                                  policy,
                                  ca_file,
                                  curl_multi_init(),
                                  failed,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .moved = PTHREAD_COND_INITIALIZER};
        /* Or else connections are dropped between deliveries, and each pays for a TLS handshake. */
        curl_multi_setopt(pusher->transfers, CURLMOPT_MAXCONNECTS, (long)SUBSCRIPTIONS_MAX_HTTP);
        if (pusher->transfers && pthread_create(&pusher->thread, NULL, run_pusher, pusher) == 0) {
            pthread_setname_np(pusher->thread, "pusher");
            return pusher;
        }
        curl_multi_cleanup(pusher->transfers);
    }
    free(pusher);
    failed_matches_free(failed);
    error_format(error, 0, "cannot start the thread that delivers over HTTP");
    return NULL;
}

void pusher_stop(struct pusher *pusher)
{
    if (!pusher)
        return;
    store_settle(pusher->store);
    pthread_mutex_lock(&pusher->lock);
    pusher->stop_by = clock_monotonic() + DELIVERY_CLOSING_TIME;
    pthread_mutex_unlock(&pusher->lock);
    curl_multi_wakeup(pusher->transfers);
    pthread_join(pusher->thread, NULL);
    for (struct push *push = pusher->pushes, *next; push; push = next) {
        next = push->next;
        free_push(push);
    }
    curl_multi_cleanup(pusher->transfers);
    failed_matches_free(pusher->failed);
    free(pusher);
}

bool pusher_add(struct pusher *pusher, const struct stored_subscription *subscription, uint64_t cursor,
                struct error *error)
{
    struct push *push = malloc(sizeof *push);
    if (!push)
        return error_no_memory(error);
    *push = (struct push){
        .pusher = pusher, .subscription = subscription_copy(subscription), .cursor = cursor, .saved_cursor = cursor};
    if (!push->subscription || !open_reader(push, subscription->accepted) || !prepare_request(push)) {
        free_push(push);
        return error_no_memory(error);
    }
    pthread_mutex_lock(&pusher->lock);
    push->next = pusher->pushes;
    pusher->pushes = push;
    pusher->count++;
    pthread_mutex_unlock(&pusher->lock);
    curl_multi_wakeup(pusher->transfers);
    return true;
}

bool pusher_update(struct pusher *pusher, const struct stored_subscription *subscription)
{
    struct stored_subscription *spare = subscription_copy(subscription);
    if (!spare)
        return false;
    pthread_mutex_lock(&pusher->lock);
    struct push *push = find_push(pusher, subscription->id);
    if (push) {
        struct stored_subscription *old = push->subscription;
        push->subscription = spare;
        spare = old;
    }
    pthread_mutex_unlock(&pusher->lock);
    free(spare);
    return true;
}

bool pusher_move(struct pusher *pusher, const struct stored_subscription *subscription, uint64_t cursor,
                 struct error *error)
{
    struct move move = {subscription, cursor};
    pthread_mutex_lock(&pusher->lock);
    pusher->move = &move;
    curl_multi_wakeup(pusher->transfers);
    while (pusher->move)
        pthread_cond_wait(&pusher->moved, &pusher->lock);
    pthread_mutex_unlock(&pusher->lock);
    store_settle(pusher->store);
    return move.made || error_no_memory(error);
}

static void end_push(struct pusher *pusher, uint64_t id, bool stays_stored)
{
    pthread_mutex_lock(&pusher->lock);
    struct push *push = find_push(pusher, id);
    if (push) {
        push->ended = true;
        push->stays_stored = stays_stored;
        pusher->count--;
    }
    pthread_mutex_unlock(&pusher->lock);
}

void pusher_remove(struct pusher *pusher, uint64_t id)
{
    end_push(pusher, id, false);
    failed_matches_remove(pusher->failed, id, 0, UINT64_MAX);
}

void pusher_give_up(struct pusher *pusher, uint64_t id)
{
    end_push(pusher, id, true);
}

size_t pusher_count(struct pusher *pusher)
{
    pthread_mutex_lock(&pusher->lock);
    size_t count = pusher->count;
    pthread_mutex_unlock(&pusher->lock);
    return count;
}

struct failed_matches *pusher_failed_matches(struct pusher *pusher)
{
    return pusher->failed;
}

size_t pusher_retry(struct pusher *pusher, uint64_t id)
{
    pthread_mutex_lock(&pusher->lock);
    struct push *push = find_push(pusher, id);
    size_t count = push ? failed_matches_retry(pusher->failed, id) : 0;
    if (count) {
        push->has_retries = true;
        push->next_try = push->delay = 0;
    }
    pthread_mutex_unlock(&pusher->lock);
    return count;
}

struct push_status pusher_status(struct pusher *pusher, uint64_t id)
{
    pthread_mutex_lock(&pusher->lock);
    const struct push *push = find_push(pusher, id);
    struct push_status status = push ? push->status : (struct push_status){0};
    status.cursor = push ? push->cursor : 0;
    status.is_known = push;
    pthread_mutex_unlock(&pusher->lock);
    return status;
}

struct push_status pusher_totals(struct pusher *pusher)
{
    pthread_mutex_lock(&pusher->lock);
    struct push_status totals = pusher->totals;
    pthread_mutex_unlock(&pusher->lock);
    return totals;
}
