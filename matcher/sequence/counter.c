/* Holding the events of a counted variable. */
#include "matcher/sequence/series.h"

#define EXPIRY_ROUNDS 32

static ALWAYS_INLINE bool is_before(const struct series *series, uint32_t at, const struct boundary *boundary)
{
    const struct held *event = series->tokens[at]->events[0];
    nanos time = boundary->outages ? outages_deadline(boundary->outages, event->time, boundary->within) : event->time;
    return event->sequence < boundary->sequence || time < boundary->time;
}

uint32_t series_seek(const struct series *series, const struct boundary *boundary, uint32_t near)
{
    uint32_t low = series->begin, high = series->end, step = 1;
    near = LESSER(GREATER(near, low), high);
    if (near < high && is_before(series, near, boundary)) {
        for (low = near + 1; step <= high - low && is_before(series, low + step - 1, boundary); step *= 2)
            low += step;
        high = LESSER(high, low + step - 1);
    } else {
        for (high = near; step <= high - low && !is_before(series, high - step, boundary); step *= 2)
            high -= step;
        low = step <= high - low ? high - step + 1 : low;
    }
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (is_before(series, middle, boundary))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct series *require_series(struct shard *shard, struct node *counter, struct key key)
{
    struct series *series = series_find(shard, counter, key);
    if (series || !(series = state_alloc(shard, counter, sizeof *series + key.bytes.length, 0)))
        return series;
    *series = (struct series){.tokens = series->few, .capacity = SERIES_FEW};
    keyed_add(&shard->records, &series->keyed, series->key, counter, key);
    return series;
}

static void free_array(struct shard *shard, const struct node *counter, struct series *series)
{
    if (series->tokens != series->few)
        state_free(shard, counter, series->tokens, 0);
}

static void free_if_empty(struct shard *shard, struct node *counter, struct series *series)
{
    if (series->begin < series->end)
        return;
    sliding_free(shard, counter, series);
    free_array(shard, counter, series);
    records_remove(&shard->records, &series->keyed.record);
    state_free(shard, counter, series, 0);
}

/* Leaves as much room as is in use, so the copying is constant for each event. */
static NO_INLINE bool make_room(struct shard *shard, struct node *counter, struct series *series)
{
    uint32_t count = series->end - series->begin, shift = series->begin;
    size_t capacity = GREATER(2 * (size_t)count, SERIES_FEW);
    struct token **tokens = series->tokens;
    if (capacity > series->capacity || capacity < series->capacity / 4) {
        tokens = capacity == SERIES_FEW ? series->few : state_alloc(shard, counter, capacity * sizeof *tokens, 0);
        if (!tokens)
            return false;
        series->capacity = (uint32_t)capacity;
    }
    memmove(tokens, series->tokens + shift, count * sizeof *tokens);
    if (tokens != series->tokens)
        free_array(shard, counter, series);
    series->tokens = tokens;
    series->begin = 0;
    series->end = count;
    series->last_from -= LESSER(series->last_from, shift);
    series->last_to -= LESSER(series->last_to, shift);
    series->sliding_from -= LESSER(series->sliding_from, shift);
    return true;
}

static uint32_t place_of(const struct series *series, const struct token *token, uint32_t near)
{
    return series_seek(series, &(struct boundary){token->events[0]->sequence, NANOS_MIN}, near);
}

static bool series_add(struct shard *shard, struct node *counter, struct series *series, struct token *token)
{
    if (series->end == series->capacity && !make_room(shard, counter, series))
        return false;
    uint32_t at = series->end;
    /* Only an import brings events out of order. */
    if (at > series->begin && UNLIKELY(series->tokens[at - 1]->events[0]->sequence > token->events[0]->sequence)) {
        sliding_free(shard, counter, series);
        at = place_of(series, token, at);
        memmove(series->tokens + at + 1, series->tokens + at, (series->end - at) * sizeof *series->tokens);
    }
    series->tokens[at] = token;
    series->end++;
    counted_event_of(token)->series = series;
    return true;
}

void series_close_up(struct shard *shard, struct node *counter, struct series *series, uint32_t from, uint32_t to)
{
    struct token **tokens = series->tokens;
    uint32_t kept = from;
    sliding_free(shard, counter, series);
    for (uint32_t at = from; at < to; at++)
        if (counted_event_of(tokens[at])->series)
            tokens[kept++] = tokens[at];
    uint32_t gone = to - kept, before = kept - series->begin, after = series->end - to;
    if (before <= after) {
        memmove(tokens + series->begin + gone, tokens + series->begin, before * sizeof *tokens);
        series->begin += gone;
    } else {
        memmove(tokens + kept, tokens + to, after * sizeof *tokens);
        series->end -= gone;
    }
    free_if_empty(shard, counter, series);
}

static bool hold(struct shard *shard, struct node *counter, const struct tuple *tuple, struct key key)
{
    size_t extra = sizeof(struct counted_event) + (counter->consumer ? sizeof(struct event_use) : 0);
    struct token *token = token_create(shard, counter, tuple, extra);
    if (!token)
        return false;
    struct series *series = require_series(shard, counter, key);
    if (!series || !series_add(shard, counter, series, token)) {
        token_free(shard, counter, token);
        return false;
    }
    /* A deadline of the event's last instant still counts it. */
    entry_append(shard, counter, &token->entry, nanos_add(nanos_add(tuple->events[0]->time, counter_hold(counter)), 1));
    if (counter->consumer)
        uses_add(shard, counter, token, counted_event_of(token)->use);
    return true;
}

void counter_take(struct shard *shard, struct node *counter, const struct tuple *tuple)
{
    if (shard->lateness > counter->within)
        return;
    struct scope scope;
    struct key key;
    scope_of_tuple(&scope, shard, tuple);
    bool known = node_may_run(shard, counter) && key_of_list(shard, &scope, counter->keys, &key);
    if (note_fault(shard, counter) || (known && !hold(shard, counter, tuple, key)))
        note_loss(shard, counter);
    else if (!known)
        tally(&state_of(shard, counter)->skipped, 1);
}

void counter_drop(struct shard *shard, struct node *counter, struct token *token)
{
    struct counted_event *counted = counted_event_of(token);
    struct series *series = counted->series;
    if (series && LIKELY(series->tokens[series->begin] == token)) {
        series->begin++;
        if (series->sliding)
            sliding_forget_before(shard, counter, series, series->begin);
        free_if_empty(shard, counter, series);
    } else if (series) {
        uint32_t at = place_of(series, token, series->end);
        counted->series = NULL;
        series_close_up(shard, counter, series, at, at + 1);
    }
    if (counter->consumer)
        uses_remove(shard, counter, counted->use);
    entry_unlink(shard, counter, &token->entry);
    token_free(shard, counter, token);
}

/* Outages put deadlines off and make spans longer, so events are held for observed time. */
static nanos first_time_unneeded(const struct shard *shard, const struct node *counter, const struct entry *entry)
{
    if (LIKELY(!shard->outages.delays.count))
        return entry->due;
    nanos until = outages_deadline(&shard->outages, ((const struct token *)entry)->events[0]->time, counter->within);
    return nanos_add(counter->counter.holds_twice ? outages_deadline(&shard->outages, until, counter->within) : until,
                     1);
}

void counter_expire(struct shard *shard, struct node *counter, nanos due)
{
    struct node_state *state = state_of(shard, counter);
    nanos next = NANOS_MAX;
    while (state->oldest && (next = first_time_unneeded(shard, counter, state->oldest)) <= due) {
        __builtin_prefetch(state->oldest->newer, 1);
        counter_drop(shard, counter, (struct token *)state->oldest);
    }
    if (state->oldest)
        wheel_add(&shard->wheel, &state->timer, GREATER(next, nanos_add(due, counter->within / EXPIRY_ROUNDS)));
}
