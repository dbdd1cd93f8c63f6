#include "matcher/sequence/span.h"

#include "matcher/aggregate/aggregate.h"

/* Fewer events are walked, which needs no memory. */
#define LEAST_TO_SLIDE 8

static bool is_leading(const struct node *span)
{
    return span->span.plain_before == 0;
}

static bool is_bounded(const struct node *span)
{
    return span->span.most != PROGRAM_UNBOUNDED;
}

static bool has_aggregates(const struct node *span)
{
    return span->others->words > 1;
}

static bool has_tests(const struct node *span)
{
    return span->tests->words > 1;
}

static nanos last_time(const struct tuple *tuple)
{
    return tuple->events[tuple->width - 1]->time;
}

/* False, and counted, after a fault. */
static bool find_series(struct shard *shard, struct node *span, const struct scope *scope, struct series **series)
{
    struct key key;
    bool known = node_may_run(shard, span) && key_of_list(shard, scope, span->keys, &key);
    *series = known ? series_find(shard, span->host, key) : NULL;
    return !note_fault(shard, span);
}

static struct boundary start_of(const struct node *span, const struct tuple *tuple)
{
    if (is_leading(span))
        return (struct boundary){0, nanos_add(last_time(tuple), -span->within)};
    return (struct boundary){tuple->events[span->span.plain_before - 1]->sequence + 1, NANOS_MIN};
}

static struct boundary end_of(const struct shard *shard, const struct node *span, const struct tuple *tuple)
{
    if (span->span.plain_before < tuple->width)
        return (struct boundary){tuple->events[span->span.plain_before]->sequence, NANOS_MIN};
    return (struct boundary){0, nanos_add(outages_deadline(&shard->outages, tuple->events[0]->time, span->within), 1)};
}

static bool find_extent(struct shard *shard, struct node *span, const struct tuple *tuple, const struct scope *scope,
                        struct boundary end, struct extent *extent)
{
    *extent = (struct extent){0};
    if (!find_series(shard, span, scope, &extent->series))
        return false;
    struct series *series = extent->series;
    if (!series)
        return true;
    struct boundary start = start_of(span, tuple);
    extent->from = series->last_from = series_seek(series, &start, series->last_from);
    series->last_to = series_seek(series, &end, series->last_to);
    extent->to = GREATER(extent->from, series->last_to);
    return true;
}

static void bind_event(struct scope *scope, const struct node *span, const struct series *series, uint32_t at)
{
    scope_bind(scope, span->variable, series->tokens[at]->events[0]);
}

/* Adds the events of a range that pass the span's tests, until there are `enough`. False, and counted, at a limit. */
static bool count_range(struct shard *shard, struct node *span, struct scope *scope, const struct extent *range,
                        uint64_t enough, uint32_t *count)
{
    if (LIKELY(!has_tests(span))) {
        *count += range->to - range->from;
        return true;
    }
    for (uint32_t at = range->from; range->series && at < range->to && *count < enough; at++) {
        bind_event(scope, span, range->series, at);
        enum verdict verdict = work_step(shard, span, 1) ? node_test(shard, span, scope) : VERDICT_FAULTED;
        if (verdict == VERDICT_FAULTED)
            return false;
        *count += verdict == VERDICT_PASSED;
    }
    return true;
}

/* Time in which nothing was observed does not count, so a leading upper bound reaches back that much further. */
static NO_INLINE bool holds_in_observed_time(struct shard *shard, struct node *span, const struct tuple *tuple,
                                             struct scope *scope, const struct extent *extent)
{
    struct boundary start = {0, last_time(tuple), &shard->outages, span->within};
    struct boundary end = end_of(shard, span, tuple);
    struct extent earlier = {extent->series};
    earlier.to = LESSER(extent->from, series_seek(extent->series, &end, extent->to));
    earlier.from = LESSER(earlier.to, series_seek(extent->series, &start, earlier.to));
    uint32_t count = extent->count;
    return count_range(shard, span, scope, &earlier, span->span.most + 1ULL, &count) && count <= span->span.most;
}

bool span_holds(struct shard *shard, struct node *span, const struct tuple *tuple, struct scope *scope,
                struct extent *extent)
{
    bool needs_all = is_bounded(span) || has_aggregates(span) || span->span.is_consumed;
    if (!find_extent(shard, span, tuple, scope, end_of(shard, span, tuple), extent) ||
        extent->to - extent->from < span->span.least ||
        !count_range(shard, span, scope, extent, needs_all ? span->span.most + 1ULL : span->span.least, &extent->count))
        return false;
    if (extent->count < span->span.least || extent->count > span->span.most)
        return false;
    return LIKELY(!shard->outages.delays.count) || !is_leading(span) || !is_bounded(span) || !extent->series ||
           holds_in_observed_time(shard, span, tuple, scope, extent);
}

bool tuple_is_cut_off(struct shard *shard, const struct node *feeder, const struct tuple *stored)
{
    struct scope scope;
    scope_of_tuple(&scope, shard, stored);
    for (struct node *span = feeder->feeder.cutoffs; span; span = span->target) {
        struct extent extent;
        if (find_extent(shard, span, stored, &scope, (struct boundary){shard->sequence, NANOS_MIN}, &extent) &&
            extent.to - extent.from > span->span.most &&
            count_range(shard, span, &scope, &extent, span->span.most + 1ULL, &extent.count) &&
            extent.count > span->span.most)
            return true;
    }
    return false;
}

/* ---- Aggregates ---- */

/* The events that the variable stands for. */
struct members {
    struct token *const *tokens;
    uint32_t count;
};

/* The count has paid for this walk. After a fault, an event is taken to be one of them. */
static bool is_member(struct shard *shard, struct node *span, struct scope *scope, const struct series *series,
                      uint32_t at)
{
    bind_event(scope, span, series, at);
    node_pays(shard, span);
    return !has_tests(span) || eval_all(scope, span->tests) || scope->evaluator->faulted;
}

static struct members list_members(struct shard *shard, struct node *span, struct scope *scope,
                                   const struct extent *extent)
{
    if (!extent->count)
        return (struct members){0};
    if (extent->count == extent->to - extent->from)
        return (struct members){extent->series->tokens + extent->from, extent->count};
    struct token **tokens = aggregate_scratch(scope->evaluator, extent->count * sizeof *tokens);
    uint32_t count = 0;
    for (uint32_t at = extent->from; tokens && at < extent->to && count < extent->count; at++)
        if (is_member(shard, span, scope, extent->series, at))
            tokens[count++] = extent->series->tokens[at];
    return (struct members){tokens, count};
}

static struct value argument_on(struct scope *scope, const struct node *span, const struct expr *aggregate,
                                const struct token *token)
{
    scope_bind(scope, span->variable, token->events[0]);
    bool takes_lists = aggregate->op == EXPR_FIRST || aggregate->op == EXPR_LAST;
    return takes_lists ? eval_value(scope, aggregate + 1) : eval_one(scope, aggregate + 1);
}

static bool walk_members(struct shard *shard, struct node *span, struct scope *scope, const struct expr *aggregate,
                         struct members members, struct value *result)
{
    if (members.count && !work_step(shard, span, members.count * (1ULL + span->fixed_work)))
        return false;
    struct value *values = aggregate_scratch(scope->evaluator, (members.count + 1ULL) * sizeof *values);
    for (uint32_t i = 0; values && i < members.count; i++)
        values[i] = argument_on(scope, span, aggregate, members.tokens[i]);
    if (values)
        *result = aggregate_of(scope->evaluator, aggregate_spec_of(aggregate), values, members.count);
    return true;
}

bool span_aggregate(struct shard *shard, struct node *span, struct scope *scope, const struct extent *extent,
                    struct value *results)
{
    struct members members = {0};
    struct value *result = results + span->span.first_result, slid[RULE_MAX_AGGREGATES], *next_slid = slid;
    uint64_t slides = extent->count >= LEAST_TO_SLIDE ? span->span.slides : 0;
    bool going = !slides || sliding_results(shard, span, extent->series, extent->from, extent->to, slid);
    node_pays(shard, span);
    for (const struct expr *aggregate = span->others + 1; going && aggregate < expr_next(span->others);
         aggregate = expr_next(aggregate), result++, slides >>= 1) {
        if (slides & 1 || aggregate->op == EXPR_COUNT) {
            *result = slides & 1 ? *next_slid++ : value_int(extent->count);
            continue;
        }
        if (!members.tokens)
            members = list_members(shard, span, scope, extent);
        if (aggregate->op != EXPR_FIRST && aggregate->op != EXPR_LAST)
            going = walk_members(shard, span, scope, aggregate, members, result);
        else if (members.count)
            *result = argument_on(scope, span, aggregate,
                                  members.tokens[aggregate->op == EXPR_FIRST ? 0 : members.count - 1]);
        else
            *result = value_unknown();
    }
    return !note_fault(shard, span) && going;
}

/* ---- What the counter may have missed ---- */

/* Whether input may have been lost in a leading span, or in what outages add to it. */
static bool leading_span_has_gap(const struct shard *shard, const struct node *span, const struct tuple *tuple)
{
    const struct outages *outages = &shard->outages;
    for (unsigned i = outages->losses.count; i-- > 0;) {
        const struct outage_span *loss = &outages->losses.spans[i];
        if (loss->start > tuple->events[0]->time)
            continue;
        nanos end = nanos_add(loss->end, node_feed_reach(shard, span));
        return (is_bounded(span) ? outages_deadline(outages, end, span->within) : nanos_add(end, span->within)) >=
               last_time(tuple);
    }
    return false;
}

enum certainty span_certainty(const struct shard *shard, const struct node *span, const struct tuple *tuple,
                              bool seeded)
{
    if (!is_bounded(span) && !has_aggregates(span))
        return CERTAIN;
    const struct outages *outages = &shard->outages;
    struct node_state *state = state_of(shard, span->host);
    nanos began = counter_began(span->host), lost_at = counter_lost_at(state->lost_at, state->incomplete_until);
    if (!is_leading(span)) {
        unsigned next = span->span.plain_before;
        nanos start = tuple->events[next - 1]->time, end = next < tuple->width ? tuple->events[next]->time : shard->now;
        if (lost_at && lost_at >= start)
            return UNCERTAIN_LOST_EVENT;
        if (seeded && began > start)
            return UNCERTAIN_WARMING_UP; /* an edit kept the plain events, but had none of these */
        return node_lost_input(shard, span, start, end) ? CERTAIN_BUT_FOR_GAP : CERTAIN;
    }
    if (lost_at && outages_deadline(outages, lost_at, span->within) >= last_time(tuple))
        return UNCERTAIN_LOST_EVENT;
    nanos warm_at = is_bounded(span) ? outages_deadline(outages, began, span->within) : NANOS_MIN;
    if (warm_at <= last_time(tuple))
        return leading_span_has_gap(shard, span, tuple) ? CERTAIN_BUT_FOR_GAP : CERTAIN;
    if (began != NANOS_MAX)
        atomic_store_explicit(&state->warm_up_delay, warm_at - nanos_add(began, span->within), memory_order_relaxed);
    return UNCERTAIN_WARMING_UP;
}

/* ---- consume ---- */

void span_consume(struct shard *shard, struct node *span, const struct tuple *tuple, struct scope *scope)
{
    struct extent extent;
    if (!find_extent(shard, span, tuple, scope, end_of(shard, span, tuple), &extent) || extent.from == extent.to)
        return;
    /* They leave the series together. A COUNTER's token is in no bucket, so its `next` is free to list them. */
    struct token *leaving = NULL;
    for (uint32_t at = extent.to; at-- > extent.from;) {
        struct token *token = extent.series->tokens[at];
        if (!is_member(shard, span, scope, extent.series, at))
            continue;
        note_fault(shard, span);
        counted_event_of(token)->series = NULL;
        token->next = leaving;
        leaving = token;
    }
    series_close_up(shard, span->host, extent.series, extent.from, extent.to);
    for (struct token *next; leaving; leaving = next) {
        next = leaving->next;
        event_consume(shard, span->host->consumer, leaving->events[0]->sequence);
    }
}
