#include "ctl/recovery/why/stored_matches.h"

#include "base/scope.h"
#include "codec/stored_match.h"
#include "ctl/recovery/match_set.h"
#include "ctl/registry/disabling.h"

#define SEARCH_TIME (3 * SECOND)

bool match_lists_event(const struct notification *match, const struct event_id *id)
{
    for (uint32_t i = 0; i < match->event_count; i++)
        if (event_id_equal(&match->events[i], id))
            return true;
    return false;
}

struct seen_match seen_match_of(const struct program *program, const struct notification *match)
{
    return (struct seen_match){match_key(program, 0, match->events, match->event_count, match->time), match->time};
}

const struct seen_match *seen_matches_find(const seen_matches *matches, uint64_t key)
{
    for (size_t i = 0; i < matches->count; i++)
        if (matches->items[i].key == key)
            return &matches->items[i];
    return NULL;
}

struct match_search {
    struct stored_matches *found;
    const struct why_query *query;
    struct store_reader *reader;
    nanos since, deadline;
};

/* NANOS_MAX when it cannot be read. */
static nanos time_at(struct store_reader *reader, uint64_t position)
{
    struct stored_notification stored;
    store_reader_seek(reader, position);
    if (store_reader_next(reader, &stored, IGNORE_ERROR) != STORE_READ_FOUND)
        return NANOS_MAX;
    SCOPED(stored_match) match;
    return stored_match_read(&match, stored.record, IGNORE_ERROR) ? match.parsed.notification.time : NANOS_MAX;
}

/* Matches are only roughly in order of time, so this is just the best place to begin. */
static uint64_t find_time(struct store_reader *reader, uint64_t low, uint64_t high, nanos time)
{
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (time_at(reader, middle) < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool take(struct match_search *search, const struct stored_notification *stored, struct error *error)
{
    struct stored_matches *found = search->found;
    SCOPED(stored_match) read;
    if (!stored_match_read(&read, stored->record, error))
        return false;
    const struct notification *match = &read.parsed.notification;
    if (match_lists_event(match, &search->query->subject->id)) {
        found->lists_event = true;
        found->time = match->time;
        found->is_of_other_version = stored->rule_version < stored_rule_first_version(search->query->rule);
    }
    return match->time < search->since || found->near.count == MAX_SEEN_MATCHES ||
           VECTOR_ADD(&found->near, seen_match_of(search->query->program, match)) || error_no_memory(error);
}

static bool scan(struct match_search *search, uint64_t from, uint64_t end, struct error *error)
{
    store_reader_seek(search->reader, from);
    for (unsigned turn = 1; store_reader_position(search->reader) < end && !search->found->lists_event; turn++) {
        struct stored_notification stored;
        enum store_read read = store_reader_next(search->reader, &stored, error);
        if (read == STORE_READ_FAILED && error->code != STORE_EXPIRED)
            return false;
        if (read == STORE_READ_FAILED || (turn % 1024 == 0 && clock_monotonic() > search->deadline)) {
            search->found->is_complete = false;
            break;
        }
        if (read == STORE_READ_FOUND && stored.rule_id == search->query->rule->id && !take(search, &stored, error))
            return false;
    }
    return true;
}

bool stored_matches_find(struct stored_matches *found, const struct why_query *query, struct error *error)
{
    struct store *store = query->registry->store;
    struct store_stats kept = store_stats(store);
    struct match_search search = {found, query, .deadline = clock_monotonic() + SEARCH_TIME};
    search.since = nanos_add(query->subject->time, -GREATER(query->program->suppress, 0));
    search.reader =
        store_reader_open(store, (struct store_place){kept.start, STORE_ACCEPT_ALL}, (struct store_filter){0}, error);
    if (!search.reader)
        return false;
    found->is_complete = !kept.first || (kept.first < kept.end && time_at(search.reader, kept.first) < search.since);
    uint64_t middle = find_time(search.reader, kept.first, kept.end, search.since);
    bool read = scan(&search, middle, kept.end, error) && scan(&search, kept.start, middle, error);
    store_reader_free(search.reader);
    return read;
}
