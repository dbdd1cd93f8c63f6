#include "ctl/delivery/reply_queue.h"

#include "codec/mtp.h"
#include "ctl/daemon/daemon.h"
#include "ctl/delivery/http_request.h"

#include <stdlib.h>

#define BUSY_MILLISECONDS 20
#define IDLE_MILLISECONDS 10000

/* What is waiting on behalf of one caller. */
struct share {
    struct share *next;
    size_t bytes;
    char caller[];
};

struct letter {
    struct letter *next;
    struct share *share;         /* once it is in a mailbox */
    struct stored_letter stored; /* its texts follow it */
};

/* What is waiting for one address. */
struct mailbox {
    struct mailbox *next;
    struct letters letters;
    size_t count, leading;
    CURL *request;
    struct curl_slist *headers;
    struct delivery_guard guard;
    bool sending;
    nanos next_try, delay;
    unsigned refusals; /* of the first letter */
    struct error last_error;
    char url[];
};

struct courier {
    struct store *store;
    struct delivery_guard guard; /* each mailbox starts with a copy */
    CURLM *transfers;
    pthread_t thread;
    pthread_mutex_t lock; /* guards all below; the thread lets go of it only to wait */
    struct mailbox *mailboxes;
    struct share *shares;
    size_t mailbox_count, bytes;
    uint64_t last_id;
    struct courier_stats stats;
    bool running;
    nanos stop_by; /* 0 until it is told to stop */
};

static void append(struct letters *letters, struct letter *letter)
{
    letter->next = NULL;
    *(letters->first ? &letters->last->next : &letters->first) = letter;
    letters->last = letter;
}

static struct letter *take_first(struct letters *letters)
{
    struct letter *letter = letters->first;
    letters->first = letter->next;
    return letter;
}

void letters_free(struct letters *letters)
{
    while (letters->first)
        free(take_first(letters));
}

static bool append_copy(struct letters *letters, const struct stored_letter *stored)
{
    struct letter *letter = malloc(sizeof *letter + stored->url.length + stored->body.length + stored->caller.length);
    if (!letter)
        return false;
    char *url = (char *)(letter + 1), *body = mempcpy(url, stored->url.data, stored->url.length);
    letter->stored = *stored;
    letter->stored.url.data = url;
    letter->stored.body.data = memcpy(body, stored->body.data, stored->body.length);
    if (stored->caller.length)
        letter->stored.caller.data = memcpy(body + stored->body.length, stored->caller.data, stored->caller.length);
    append(letters, letter);
    return true;
}

static struct mailbox *find_mailbox(const struct courier *courier, struct text url)
{
    struct mailbox *mailbox = courier->mailboxes;
    while (mailbox && !text_equal(text_of(mailbox->url), url))
        mailbox = mailbox->next;
    return mailbox;
}

static void free_mailbox(struct courier *courier, struct mailbox *mailbox)
{
    if (mailbox->sending)
        curl_multi_remove_handle(courier->transfers, mailbox->request);
    curl_easy_cleanup(mailbox->request);
    curl_slist_free_all(mailbox->headers);
    letters_free(&mailbox->letters);
    free(mailbox);
}

static struct mailbox *add_mailbox(struct courier *courier, struct text url)
{
    struct mailbox *mailbox = calloc(1, sizeof *mailbox + url.length + 1);
    if (!mailbox)
        return NULL;
    memcpy(mailbox->url, url.data, url.length);
    mailbox->guard = courier->guard;
    CURL *request = mailbox->request = curl_easy_init();
    if (!request || !delivery_client_configure(request, &mailbox->guard) ||
        curl_easy_setopt(request, CURLOPT_PRIVATE, mailbox) != CURLE_OK ||
        curl_easy_setopt(request, CURLOPT_URL, &mailbox->url[0]) != CURLE_OK) {
        free_mailbox(courier, mailbox);
        return NULL;
    }
    mailbox->next = courier->mailboxes;
    courier->mailboxes = mailbox;
    courier->mailbox_count++;
    return mailbox;
}

static struct share *find_share(const struct courier *courier, struct text caller)
{
    struct share *share = courier->shares;
    while (share && !text_equal(text_of(share->caller), caller))
        share = share->next;
    return share;
}

/* A share lasts as long as the courier. */
static struct share *open_share(struct courier *courier, struct text caller)
{
    struct share *share = find_share(courier, caller);
    if (share || !(share = calloc(1, sizeof *share + caller.length + 1)))
        return share;
    if (caller.length)
        memcpy(share->caller, caller.data, caller.length);
    share->next = courier->shares;
    courier->shares = share;
    return share;
}

/* An address counts against the caller whose letter is first in line there. Either pointer may be NULL. */
static bool share_has_room(const struct courier *courier, const struct share *share, const struct mailbox *wanted)
{
    if (!share || !share->caller[0])
        return true;
    size_t addresses = 0;
    if (!wanted || !wanted->count)
        for (const struct mailbox *mailbox = courier->mailboxes; mailbox; mailbox = mailbox->next)
            addresses += mailbox->letters.first && mailbox->letters.first->share == share;
    return addresses < COURIER_SHARE_ADDRESSES && share->bytes < COURIER_SHARE_BYTES;
}

/* Frees it, and counts what became of it. */
static void forget_letter(struct courier *courier, struct letter *letter, enum courier_count fate)
{
    struct store_batch *batch = store_batch_create(courier->store);
    if (batch) {
        store_batch_use_reserve(batch);
        store_delete_letter(batch, letter->stored.id);
        store_submit(batch);
    }
    courier->stats.of[fate]++;
    free(letter);
}

static void retire_letter(struct courier *courier, struct mailbox *mailbox, enum courier_count fate)
{
    struct letter *letter = take_first(&mailbox->letters);
    letter->share->bytes -= letter->stored.body.length;
    mailbox->count--;
    mailbox->refusals = 0;
    mailbox->leading -= letter->stored.leads != 0;
    courier->bytes -= letter->stored.body.length;
    courier->stats.waiting--;
    forget_letter(courier, letter, fate);
}

static void note_failure(struct courier *courier, struct mailbox *mailbox, const char *message)
{
    bool is_first = !mailbox->delay;
    error_format(&mailbox->last_error, 0, "%s", message);
    if (is_first)
        log_line("cannot reply to the agents at %.200s, and will keep trying: %s", mailbox->url,
                 mailbox->last_error.message);
    courier->stats.of[COURIER_FAILURES]++;
    mailbox->next_try = delivery_back_off(&mailbox->delay);
}

static void advance(struct courier *courier, struct mailbox *mailbox)
{
    if (mailbox->sending || clock_monotonic() < mailbox->next_try)
        return;
    while (mailbox->letters.first && mailbox->letters.first->stored.posted < clock_wall() - COURIER_PATIENCE)
        retire_letter(courier, mailbox, COURIER_EXPIRED);
    if (!mailbox->letters.first)
        return;
    struct text body = mailbox->letters.first->stored.body;
    mailbox->sending = delivery_set_headers(mailbox->request, &mailbox->headers, TEXT(""), mtp_type_of(body).string) &&
                       delivery_begin(&mailbox->guard, courier->transfers, body);
    if (!mailbox->sending)
        note_failure(courier, mailbox, "out of memory");
}

static void finish_request(void *context, void *owner, CURLcode result)
{
    struct mailbox *mailbox = owner;
    const char *failure = delivery_failure(&mailbox->guard, result);
    mailbox->sending = false;
    if (delivery_refusal(&mailbox->guard, result) && ++mailbox->refusals == DELIVERY_MOST_REFUSALS) {
        log_line("a reply to the agents at %.200s is dropped: %s", mailbox->url, failure);
        retire_letter(context, mailbox, COURIER_REFUSED);
        mailbox->delay = 0;
    } else if (failure) {
        note_failure(context, mailbox, failure);
    } else {
        retire_letter(context, mailbox, COURIER_DELIVERED);
        mailbox->delay = 0;
    }
}

/* Returns whether a request is under way. */
static bool advance_all(struct courier *courier)
{
    bool sending = false;
    for (struct mailbox **place = &courier->mailboxes, *mailbox; (mailbox = *place);) {
        advance(courier, mailbox);
        sending |= mailbox->sending;
        if (mailbox->count) {
            place = &mailbox->next;
            continue;
        }
        *place = mailbox->next;
        courier->mailbox_count--;
        free_mailbox(courier, mailbox);
    }
    return sending;
}

static void *run_courier(void *argument)
{
    struct courier *courier = argument;
    pthread_mutex_lock(&courier->lock);
    for (;;) {
        bool sending = advance_all(courier);
        if (courier->stop_by && (!sending || clock_monotonic() >= courier->stop_by))
            break;
        bool busy = delivery_run(courier->transfers, finish_request, courier);
        int timeout = busy ? 1 : courier->mailboxes ? BUSY_MILLISECONDS : IDLE_MILLISECONDS;
        pthread_mutex_unlock(&courier->lock);
        curl_multi_poll(courier->transfers, NULL, 0, timeout, NULL);
        pthread_mutex_lock(&courier->lock);
    }
    pthread_mutex_unlock(&courier->lock);
    return NULL;
}

bool courier_send(struct courier *courier, struct letters *letters)
{
    if (!letters->first)
        return true;
    pthread_mutex_lock(&courier->lock);
    while (letters->first) {
        const struct stored_letter *stored = &letters->first->stored;
        struct mailbox *mailbox = find_mailbox(courier, stored->url);
        struct share *share = open_share(courier, stored->caller);
        /* Nobody asks for room before a subscription's end is announced, and requests that did may have raced. */
        if (!stored->leads && !share_has_room(courier, share, mailbox)) {
            forget_letter(courier, take_first(letters), COURIER_UNSENT);
            continue;
        }
        if (!share || (!mailbox && !(mailbox = add_mailbox(courier, stored->url))))
            break;
        letters->first->share = share;
        share->bytes += stored->body.length;
        mailbox->count++;
        mailbox->leading += stored->leads != 0;
        /* A new letter mostly means that its platform has just spoken, and so is up. */
        mailbox->next_try = 0;
        courier->bytes += stored->body.length;
        courier->stats.waiting++;
        append(&mailbox->letters, take_first(letters));
    }
    pthread_mutex_unlock(&courier->lock);
    curl_multi_wakeup(courier->transfers);
    return !letters->first;
}

static bool load_letter(void *context, const struct stored_letter *stored, struct error *error)
{
    struct courier *courier = context;
    struct letters letters = {0};
    courier->last_id = stored->id;
    bool loaded = append_copy(&letters, stored) && courier_send(courier, &letters);
    letters_free(&letters);
    return loaded || error_no_memory(error);
}

struct courier *courier_start(struct store *store, const struct target_policy *policy, const char *ca_file,
                              struct error *error)
{
    struct courier *courier = malloc(sizeof *courier);
    error_format(error, 0, "cannot start the thread that replies to agents");
    if (!courier)
        return NULL;
    *courier = (struct courier){store, {policy, ca_file}, curl_multi_init(), .lock = PTHREAD_MUTEX_INITIALIZER};
    courier->running = courier->transfers && store_each_letter(store, load_letter, courier, error) &&
                       pthread_create(&courier->thread, NULL, run_courier, courier) == 0;
    if (!courier->running) {
        courier_stop(courier);
        return NULL;
    }
    pthread_setname_np(courier->thread, "courier");
    return courier;
}

void courier_stop(struct courier *courier)
{
    if (!courier)
        return;
    if (courier->running) {
        pthread_mutex_lock(&courier->lock);
        courier->stop_by = clock_monotonic() + DELIVERY_CLOSING_TIME;
        pthread_mutex_unlock(&courier->lock);
        curl_multi_wakeup(courier->transfers);
        pthread_join(courier->thread, NULL);
    }
    for (struct mailbox *mailbox = courier->mailboxes, *next; mailbox; mailbox = next) {
        next = mailbox->next;
        free_mailbox(courier, mailbox);
    }
    for (struct share *share = courier->shares, *next; share; share = next) {
        next = share->next;
        free(share);
    }
    curl_multi_cleanup(courier->transfers);
    free(courier);
}

bool courier_has_room(struct courier *courier, struct text url, struct text caller, struct error *error)
{
    pthread_mutex_lock(&courier->lock);
    const struct mailbox *mailbox = find_mailbox(courier, url);
    bool has_room = courier->bytes < COURIER_MAX_BYTES &&
                    (mailbox ? mailbox->count < COURIER_MAX_LETTERS : courier->mailbox_count < COURIER_MAX_ADDRESSES);
    bool within_share = share_has_room(courier, find_share(courier, caller), mailbox);
    pthread_mutex_unlock(&courier->lock);
    if (!within_share)
        return error_set_code(error, FAILURE_UNAVAILABLE,
                              "too many replies are waiting for '%.*s': one caller may have %d addresses and %zu MiB; "
                              "see that its agents can be reached",
                              TEXT_ARGS(caller), COURIER_SHARE_ADDRESSES, COURIER_SHARE_BYTES / MIB);
    return has_room ||
           error_set_code(error, FAILURE_UNAVAILABLE,
                          "too many replies are waiting: the limits are %d for one address, %d addresses "
                          "and %zu MiB; see that %.*s can be reached",
                          COURIER_MAX_LETTERS, COURIER_MAX_ADDRESSES, COURIER_MAX_BYTES / MIB, BRIEFLY(url));
}

bool courier_prepare(struct courier *courier, const struct stored_letter *draft, struct store_batch *batch,
                     struct letters *letters, struct error *error)
{
    struct stored_letter letter = *draft;
    pthread_mutex_lock(&courier->lock);
    letter.id = ++courier->last_id;
    pthread_mutex_unlock(&courier->lock);
    letter.posted = clock_wall();
    if (!batch || !append_copy(letters, &letter))
        return error_no_memory(error);
    store_put_letter(batch, &letter);
    return true;
}

bool courier_holds_back(struct courier *courier, const struct stored_subscription *subscription)
{
    pthread_mutex_lock(&courier->lock);
    const struct mailbox *mailbox = find_mailbox(courier, subscription->target);
    const struct letter *letter = mailbox && mailbox->leading ? mailbox->letters.first : NULL;
    while (letter && letter->stored.leads != subscription->id)
        letter = letter->next;
    pthread_mutex_unlock(&courier->lock);
    return letter;
}

void courier_count(struct courier *courier, enum courier_count which)
{
    pthread_mutex_lock(&courier->lock);
    courier->stats.of[which]++;
    pthread_mutex_unlock(&courier->lock);
}

struct courier_stats courier_stats(struct courier *courier)
{
    pthread_mutex_lock(&courier->lock);
    struct courier_stats stats = courier->stats;
    pthread_mutex_unlock(&courier->lock);
    return stats;
}

void courier_last_error(struct courier *courier, struct text url, struct error *reason)
{
    pthread_mutex_lock(&courier->lock);
    const struct mailbox *mailbox = find_mailbox(courier, url);
    if (mailbox && mailbox->delay)
        *reason = mailbox->last_error;
    pthread_mutex_unlock(&courier->lock);
}
