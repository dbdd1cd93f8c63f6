/* Reading and following stored notifications. Each watcher has its own reader, and is fed only as fast as it takes. */
#include "base/alloc.h"
#include "ctl/api/internal.h"
#include "ctl/delivery/match_output.h"

#include <stdlib.h>

#define KEEP_ALIVE_INTERVAL (2 * SECOND)
#define SCAN_BUDGET 65536

struct watcher {
    struct stream stream;
    struct api *api;
    struct store_reader *reader;
    struct match_filter filter;
    uint64_t end;       /* when not following */
    uint64_t remaining; /* of `limit` */
    bool follow, from_start, started;
    nanos last_sent;
};

static void free_watcher(struct stream *stream)
{
    struct watcher *watcher = CONTAINER_OF(stream, struct watcher, stream);
    if (watcher->follow)
        watcher->api->followers--;
    store_reader_free(watcher->reader);
    match_filter_free(&watcher->filter);
    free(watcher);
}

static bool write_match(struct watcher *watcher, const struct stored_notification *match, struct buffer *out,
                        struct error *error)
{
    size_t start = out->length;
    struct token token = store_reader_token(watcher->reader);
    if (watcher->follow) {
        buffer_add_text(out, TEXT("id: "));
        buffer_add_string(out, token.text);
        buffer_add_text(out, TEXT("\ndata: "));
    }
    if (!match_write(out, ENCODING_JSON, match, &token, error)) {
        out->length = start;
        return false;
    }
    buffer_add_text(out, watcher->follow ? TEXT("\n\n") : TEXT("\n"));
    watcher->remaining--;
    return true;
}

/* Returns false, which ends the stream. */
static bool write_error(const struct watcher *watcher, const struct error *error, struct buffer *out)
{
    buffer_add_string(out, watcher->follow ? "event: error\ndata: " : "");
    write_failure(out, error);
    buffer_add_string(out, watcher->follow ? "\n\n" : "\n");
    return false;
}

static bool write_matches(struct watcher *watcher, uint64_t end, struct buffer *out)
{
    struct stored_notification match;
    struct error error;
    for (int budget = SCAN_BUDGET; budget && watcher->remaining && out->length < STREAM_PART_BYTES &&
                                   store_reader_position(watcher->reader) < end;
         budget--) {
        enum store_read read = store_reader_next(watcher->reader, &match, &error);
        if (!read &&
            (error.code != STORE_EXPIRED || !watcher->from_start || !store_reader_accept_loss(watcher->reader, &error)))
            return write_error(watcher, &error, out);
        uint64_t position = store_reader_position(watcher->reader);
        /* Until it is among the blocks, it is still looking for the oldest that are kept. */
        if (read && watcher->from_start)
            watcher->from_start = position <= store_stats(watcher->api->registry->store).first;
        if (read == STORE_READ_FOUND && (position <= end || watcher->follow) &&
            !write_match(watcher, &match, out, &error))
            return write_error(watcher, &error, out);
    }
    return watcher->remaining > 0;
}

static bool fill_stored(struct stream *stream, struct buffer *out)
{
    struct watcher *watcher = CONTAINER_OF(stream, struct watcher, stream);
    return write_matches(watcher, watcher->end, out) && store_reader_position(watcher->reader) < watcher->end;
}

static bool fill_following(struct stream *stream, struct buffer *out)
{
    struct watcher *watcher = CONTAINER_OF(stream, struct watcher, stream);
    struct store *store = watcher->api->registry->store;
    if (!watcher->started) {
        struct token token = store_reader_token(watcher->reader);
        buffer_printf(out, "id: %s\nevent: start\ndata: {\"token\":\"%s\"}\n\n", token.text, token.text);
        watcher->started = true;
    }
    bool stopping = watcher->api->stopping;
    if (store_wait(store, store_reader_position(watcher->reader), stopping || out->length ? 0 : WAIT_SLICE)) {
        if (!write_matches(watcher, store_stats(store).end, out))
            return false;
    } else if (stopping) {
        return write_error(watcher, &(struct error){FAILURE_UNAVAILABLE, "the appliance is stopping"}, out);
    }
    /* Writing is also how a client that has gone is noticed. */
    if (!out->length && clock_monotonic() - watcher->last_sent >= KEEP_ALIVE_INTERVAL)
        buffer_add_string(out, ": keep-alive\n\n");
    if (out->length)
        watcher->last_sent = clock_monotonic();
    return watcher->remaining > 0;
}

/* Leaves the reader before the first match that is wanted, or before a failure, which the answer will meet again. */
static bool find_wanted(struct watcher *watcher)
{
    struct stored_notification match;
    struct error error;
    uint64_t end = store_stats(watcher->api->registry->store).end;
    for (uint64_t position; (position = store_reader_position(watcher->reader)) < end;) {
        if (store_reader_next(watcher->reader, &match, &error) != STORE_READ_PASSED) {
            store_reader_seek(watcher->reader, position);
            return true;
        }
    }
    return false;
}

static bool await_match(struct watcher *watcher, nanos wait, struct error *error)
{
    struct api *api = watcher->api;
    bool going = admit_follower(api, error), found = find_wanted(watcher);
    for (nanos deadline = clock_monotonic() + wait; going && !found && clock_monotonic() < deadline;) {
        going = !api->stopping || error_set_code(error, FAILURE_UNAVAILABLE, "the appliance is stopping");
        found = going &&
                store_wait(api->registry->store, store_reader_position(watcher->reader), LESSER(wait, WAIT_SLICE)) &&
                find_wanted(watcher);
    }
    api->followers--;
    watcher->end = store_stats(api->registry->store).end;
    return going;
}

static bool choose_range(struct watcher *watcher, const struct request *request, struct error *error)
{
    struct text from = request_header(request, "Last-Event-ID");
    if (!from.length)
        from = request_query(request, "from");
    if (!from.data)
        from = watcher->follow ? TEXT("now") : TEXT("start");
    watcher->from_start = text_equal(from, TEXT("start"));
    struct store_place place;
    struct store_filter filter = match_store_filter(&watcher->filter);
    nanos wait;
    if (!parse_wait(request, &wait, error) || !parse_place(registry_of(request), from, 0, &place, error) ||
        !store_check_kept(registry_of(request)->store, place, filter, error))
        return false;
    watcher->end = watcher->follow || wait ? 0 : registry_settled_position(registry_of(request));
    watcher->reader = store_reader_open(registry_of(request)->store, place, filter, error);
    return watcher->reader && (watcher->follow || !wait || await_match(watcher, wait, error));
}

bool route_notifications(struct request *request, struct error *error)
{
    bool follow = false;
    uint64_t limit = UINT64_MAX;
    if (!request_flag(request, "follow", &follow, error) || !request_count(request, "limit", &limit, error))
        return false;
    struct watcher *watcher = NEW(struct watcher, error, {follow ? fill_following : fill_stored, free_watcher},
                                  api_of(request), .remaining = limit, .follow = follow);
    if (!watcher)
        return false;
    if ((follow && !admit_follower(api_of(request), error)) || !parse_match_filter(request, &watcher->filter, error) ||
        !choose_range(watcher, request, error)) {
        free_watcher(&watcher->stream);
        return false;
    }
    struct token end = store_token(registry_of(request)->store, watcher->end);
    if (!respond_stream(request, follow ? "text/event-stream" : JSON_LINES_TYPE, &watcher->stream, error))
        return false;
    if (!follow)
        respond_header(request, "Trawl-End-Token", end.text);
    return true;
}
