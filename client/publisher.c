#include "client/publisher.h"

#include "base/number.h"
#include "base/thread.h"

#include <sys/eventfd.h>

#define DEFAULT_SPOOL_BYTES (16 * MIB)
#define CAUTIOUS_MESSAGE 1200 /* for packing, until the appliance has said what fits */

trawl_publisher *trawl_publisher_new(void)
{
    return NEW(trawl_publisher, &(struct error){0}, .spool_size = DEFAULT_SPOOL_BYTES,
               .lock = PTHREAD_MUTEX_INITIALIZER, .progress = PTHREAD_COND_INITIALIZER, .spool.file = -1,
               .good_message = CAUTIOUS_MESSAGE, .max_message = MAX_MESSAGE_BYTES);
}

void trawl_publisher_free(trawl_publisher *publisher)
{
    if (!publisher)
        return;
    sender_stop(publisher);
    spool_close(&publisher->spool);
    client_free(publisher->server);
    free(publisher->udp);
    free(publisher->spool_path);
    free(publisher);
}

static bool set_spool_size(trawl_publisher *publisher, const char *value, struct error *error)
{
    size_t size;
    if (!number_parse_size(text_of(value), &size) || size < SPOOL_MIN_BYTES || size > SPOOL_MAX_BYTES)
        return error_set_code(error, TRAWL_INVALID, "a spool's size is from 256K to 1024G, not '%.100s'", value);
    publisher->spool_size = size;
    return true;
}

static bool set(trawl_publisher *publisher, const char *name, const char *value, struct error *error)
{
    if (publisher->sender)
        return error_set_code(error, TRAWL_INVALID, "settings must come before trawl_publisher_open");
    if (!name || !value || !*value)
        return error_set_code(error, TRAWL_INVALID, "a setting needs a name and a value");
    if (text_is_among(text_of(name), CLIENT_SETTINGS))
        return client_set(&publisher->server, name, value, error);
    if (strcmp(name, "spool") == 0)
        return setting_keep(&publisher->spool_path, value, error);
    if (strcmp(name, "spool-size") == 0)
        return set_spool_size(publisher, value, error);
    if (strcmp(name, "udp") != 0)
        return error_set_code(
            error, TRAWL_INVALID,
            "a publisher has no setting '%.100s'; it has server, token, token-file, ca-file, udp, spool and spool-size",
            name);
    if (!udp_address_is_valid(value))
        return error_set_code(error, TRAWL_INVALID, "udp takes HOST:PORT, such as 127.0.0.1:7400, not '%.100s'", value);
    return setting_keep(&publisher->udp, value, error);
}

int trawl_publisher_set(trawl_publisher *publisher, const char *name, const char *value)
{
    return status_from(set(publisher, name, value, &publisher->error), &publisher->error);
}

static bool start(trawl_publisher *publisher, struct error *error)
{
    if (publisher->sender)
        return error_set_code(error, TRAWL_INVALID, "the publisher is open already");
    if (!publisher->udp && !client_require(&publisher->server, NULL, error))
        return false;
    if (spool_open(&publisher->spool, publisher->spool_path, publisher->spool_size, error) &&
        sender_start(publisher, error))
        return true;
    spool_close(&publisher->spool);
    return false;
}

int trawl_publisher_open(trawl_publisher *publisher)
{
    return status_from(start(publisher, &publisher->error), &publisher->error);
}

/* With the lock held. */
static bool is_working(trawl_publisher *publisher)
{
    if (!publisher->sender)
        return error_set_code(&publisher->error, TRAWL_INVALID, "the publisher is not open; call trawl_publisher_open");
    if (*publisher->failure.message)
        publisher->error = publisher->failure;
    return !*publisher->failure.message;
}

static bool await_progress(trawl_publisher *publisher, nanos deadline)
{
    if (!is_working(publisher))
        return false;
    if (clock_monotonic() >= deadline)
        return error_set_code(&publisher->error, TRAWL_TIMED_OUT, "%s", publisher->obstacle.message);
    condition_wait_until(&publisher->progress, &publisher->lock, deadline);
    return true;
}

int trawl_publisher_connect(trawl_publisher *publisher, int timeout_ms)
{
    HOLD_LOCK(&publisher->lock);
    bool going = is_working(publisher);
    for (nanos deadline = deadline_after(timeout_ms); going && !publisher->connected;)
        going = await_progress(publisher, deadline);
    return status_from(going, &publisher->error);
}

int trawl_publisher_flush(trawl_publisher *publisher, int timeout_ms)
{
    HOLD_LOCK(&publisher->lock);
    bool going = is_working(publisher);
    const struct spool *spool = &publisher->spool;
    for (nanos deadline = deadline_after(timeout_ms); going && spool->head.events < spool->tail.events;)
        going = await_progress(publisher, deadline);
    return status_from(going, &publisher->error);
}

static bool check_lengths(trawl_publisher *publisher, struct text event, struct text bookmark)
{
    struct error *error = &publisher->error;
    if ((!event.length && !bookmark.length) || (event.length && !event.data) || (bookmark.length && !bookmark.data))
        return error_set_code(error, TRAWL_INVALID, "the event is empty; publish one such as (heat 27)");
    if (bookmark.length > TRAWL_MAX_BOOKMARK)
        return error_set_code(error, TRAWL_INVALID, "a bookmark is at most %d bytes", TRAWL_MAX_BOOKMARK);
    if (event.length > publisher->max_message)
        return error_set_code(error, TRAWL_INVALID,
                              "the event takes %zu bytes, over the limit of %zu for a reliable datagram; send it over "
                              "HTTP",
                              event.length, publisher->max_message);
    return true;
}

static bool await_room(trawl_publisher *publisher, struct text event, struct text bookmark, int timeout_ms)
{
    if (spool_has_room(&publisher->spool, event.length, bookmark.length))
        return true;
    bool going = true;
    publisher->wants_room = true;
    eventfd_write(publisher->wake, 1);
    for (nanos deadline = deadline_after(timeout_ms);
         going && !spool_has_room(&publisher->spool, event.length, bookmark.length);)
        going = await_progress(publisher, deadline);
    publisher->wants_room = !going;
    return going;
}

/* An event that is plainly cut short, or whose end the appliance could not find if it were bad, travels alone, so that
 * it cannot take its neighbours with it. */
static bool may_share(struct text event)
{
    if (!event_is_text(event))
        return true;
    event = text_trim(event);
    return (text_starts_with(event, TEXT("{")) && text_ends_with(event, TEXT("}"))) ||
           (text_starts_with(event, TEXT("(")) && text_ends_with(event, TEXT(")")));
}

/* Returns whether the event starts a message. */
static bool pack(trawl_publisher *publisher, struct text event)
{
    bool is_text = event_is_text(event), shares = may_share(event);
    size_t joined = publisher->open_length + is_text + event.length;
    bool joins =
        shares && publisher->open_length && is_text == publisher->open_is_text && joined <= publisher->good_message;
    publisher->open_length = joins ? joined : shares ? event.length : 0;
    publisher->open_is_text = is_text;
    return !joins;
}

int trawl_publish_with_bookmark(trawl_publisher *publisher, const void *event, size_t length, const void *bookmark,
                                size_t bookmark_length, int timeout_ms)
{
    struct text bytes = {event, length}, mark = {bookmark, bookmark_length};
    HOLD_LOCK(&publisher->lock);
    bool taken = is_working(publisher) && check_lengths(publisher, bytes, mark) &&
                 await_room(publisher, bytes, mark, timeout_ms);
    if (taken) {
        spool_append(&publisher->spool, bytes, mark, length && pack(publisher, bytes));
        if (publisher->sender_is_idle)
            eventfd_write(publisher->wake, 1);
        publisher->sender_is_idle = false;
    }
    return status_from(taken, &publisher->error);
}

int trawl_publish(trawl_publisher *publisher, const void *event, size_t length, int timeout_ms)
{
    return trawl_publish_with_bookmark(publisher, event, length, NULL, 0, timeout_ms);
}

size_t trawl_publisher_bookmark(trawl_publisher *publisher, void *bookmark, size_t size)
{
    const struct spool_point *tail = &publisher->spool.tail;
    if (size)
        memcpy(bookmark, tail->bookmark, LESSER(size, tail->bookmark_length));
    return tail->bookmark_length;
}

uint64_t trawl_publisher_get(trawl_publisher *publisher, int number)
{
    HOLD_LOCK(&publisher->lock);
    const uint64_t numbers[] = {[TRAWL_TAKEN] = publisher->spool.tail.events,
                                [TRAWL_ACKNOWLEDGED] = publisher->spool.head.events,
                                [TRAWL_REJECTED] = publisher->spool.rejected,
                                [TRAWL_RESENT] = publisher->resent,
                                [TRAWL_MAX_EVENT_BYTES] = publisher->max_message};
    return (size_t)number < COUNT_OF(numbers) ? numbers[number] : 0;
}

const char *trawl_publisher_rejection(trawl_publisher *publisher)
{
    HOLD_LOCK(&publisher->lock);
    publisher->rejection_shown = publisher->rejection;
    return publisher->rejection_shown.message;
}

const char *trawl_publisher_error(const trawl_publisher *publisher)
{
    return publisher->error.message;
}
