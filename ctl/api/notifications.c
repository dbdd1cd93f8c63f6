/* Reading and following stored notifications. Each watcher has its own reader, and is fed only as fast as it takes. */
#include "ctl/api/routes.h"
#include "ctl/delivery/match_output.h"
#include "ctl/registry/glob.h"
#include "ctl/registry/replication.h"

#include <stdlib.h>

#define KEEP_ALIVE_INTERVAL (2 * SECOND)
#define WAIT_SLICE (100 * MILLISECOND)
#define MAX_WAIT (60 * SECOND)
#define SCAN_BUDGET 65536

struct watcher {
    struct stream stream;
    struct daemon *daemon;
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
        watcher->daemon->followers--;
    store_reader_free(watcher->reader);
    match_filter_free(&watcher->filter);
    free(watcher);
}

static struct token current_token(const struct watcher *watcher)
{
    return store_reader_token(watcher->reader);
}

static bool write_match(struct watcher *watcher, const struct stored_notification *match, struct buffer *out,
                        struct error *error)
{
    size_t start = out->length;
    struct token token = current_token(watcher);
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
            watcher->from_start = position <= store_stats(watcher->daemon->registry->store).first;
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
    struct store *store = watcher->daemon->registry->store;
    if (!watcher->started) {
        struct token token = current_token(watcher);
        buffer_printf(out, "id: %s\nevent: start\ndata: {\"token\":\"%s\"}\n\n", token.text, token.text);
        watcher->started = true;
    }
    bool stopping = watcher->daemon->stopping;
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

bool parse_match_filter(const struct request *request, struct match_filter *filter, struct error *error)
{
    struct daemon *daemon = request->daemon;
    struct text name, owner = request_query(request, "owner");
    if (owner.data && !match_filter_set_owner(filter, owner))
        return error_no_memory(error);
    for (size_t position = 0; request_next(request, "rule", &position, &name);) {
        pthread_rwlock_rdlock(&daemon->registry->state);
        bool live = rule_index_require(&daemon->registry->rules, name, owner, error);
        pthread_rwlock_unlock(&daemon->registry->state);
        bool known = live || (!owner.length && store_had_rule(daemon->registry->store, name));
        if (!known && glob_is_pattern(name)) {
            if (!match_filter_add_glob(filter, name, error))
                return false;
            continue;
        }
        /* The names of agents' former rules are not kept, so any may have existed. */
        if (!known && !owner.length)
            return false;
        if (!match_filter_add_name(filter, name))
            return error_no_memory(error);
    }
    return true;
}

/* Another node may have given the token out before this one has got so far. */
static bool parse_token(struct daemon *daemon, struct text token, struct store_place *place, struct error *error)
{
    struct replication *replication = daemon->registry->replication;
    if (!replication || !store_token_is_ahead(daemon->registry->store, token) ||
        replication->catch_up(replication, error))
        return store_parse_place(daemon->registry->store, token, place, error);
    return error_set_code(error, FAILURE_UNAVAILABLE,
                          "this node has yet to reach that token; wait, or ask another: %.300s", error->message);
}

bool parse_place(struct daemon *daemon, struct text from, uint64_t start, struct store_place *place,
                 struct error *error)
{
    if (text_equal(from, TEXT("start")))
        *place = (struct store_place){GREATER(start, store_stats(daemon->registry->store).start), STORE_ACCEPT_ALL};
    else if (text_equal(from, TEXT("now")))
        *place = (struct store_place){registry_settled_position(daemon->registry)};
    else
        return parse_token(daemon, from, place, error);
    return true;
}

bool parse_wait(const struct request *request, nanos *wait, struct error *error)
{
    struct text text = request_query(request, "wait");
    *wait = 0;
    return !text.data || (duration_parse(text, wait) && *wait <= MAX_WAIT) ||
           error_set_code(error, FAILURE_BAD_REQUEST, "wait must be a duration of at most 60s, not '%.*s'",
                          BRIEFLY(text));
}

/* Leaves the reader before the first match that is wanted, or before a failure, which the answer will meet again. */
static bool find_wanted(struct watcher *watcher)
{
    struct stored_notification match;
    struct error error;
    uint64_t end = store_stats(watcher->daemon->registry->store).end;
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
    struct daemon *daemon = watcher->daemon;
    bool going = daemon_add_follower(daemon, error), found = find_wanted(watcher);
    for (nanos deadline = clock_monotonic() + wait; going && !found && clock_monotonic() < deadline;) {
        going = !daemon->stopping || error_set_code(error, FAILURE_UNAVAILABLE, "the appliance is stopping");
        found = going &&
                store_wait(daemon->registry->store, store_reader_position(watcher->reader), LESSER(wait, WAIT_SLICE)) &&
                find_wanted(watcher);
    }
    daemon->followers--;
    watcher->end = store_stats(daemon->registry->store).end;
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
    if (!parse_wait(request, &wait, error) || !parse_place(request->daemon, from, 0, &place, error) ||
        !store_check_kept(request->daemon->registry->store, place, filter, error))
        return false;
    watcher->end = watcher->follow || wait ? 0 : registry_settled_position(request->daemon->registry);
    watcher->reader = store_reader_open(request->daemon->registry->store, place, filter, error);
    return watcher->reader && (watcher->follow || !wait || await_match(watcher, wait, error));
}

bool route_notifications(struct request *request, struct error *error)
{
    bool follow = false;
    uint64_t limit = UINT64_MAX;
    if (!request_flag(request, "follow", &follow, error) || !request_count(request, "limit", &limit, error))
        return false;
    struct watcher *watcher = malloc(sizeof *watcher);
    if (!watcher)
        return error_no_memory(error);
    *watcher = (struct watcher){
        {follow ? fill_following : fill_stored, free_watcher}, request->daemon, .remaining = limit, .follow = follow};
    if ((follow && !daemon_add_follower(request->daemon, error)) ||
        !parse_match_filter(request, &watcher->filter, error) || !choose_range(watcher, request, error)) {
        free_watcher(&watcher->stream);
        return false;
    }
    struct token end = store_token(request->daemon->registry->store, watcher->end);
    if (!respond_stream(request, follow ? "text/event-stream" : JSON_LINES_TYPE, &watcher->stream, error))
        return false;
    if (!follow)
        respond_header(request, "Trawl-End-Token", end.text);
    return true;
}
