#include "dataplane/pipeline/batch.h"

#include "base/number/usual_decimal.h"
#include "codec/searchable.h"
#include "codec/sender.h"
#include "codec/sequencer.h"
#include "matcher/alpha/prefilter.h"

/* The last datagram may add a whole message's events, and its end may be one more rejection. */
#define MAX_RESULTS (BATCH_MAX_EVENT_GOAL + MESSAGE_MAX_EVENTS + 2)

/* Decoding stops once it has used DECODE_ARENA_BYTES, after a message that may take as much again. The rest is for the
 * members of the events that were rows. */
#define ARENA_BYTES (6 * DECODE_ARENA_BYTES)

#define PREFILTER_SAMPLE 256
#define PREFILTER_REST 16384 /* messages that go unscanned after a sample in which most passed */
#define ROWS_SAMPLE 256
#define ROWS_REST 16384
/* Up to 20,000 dismissed messages a second are decoded anyway, so that a sender's mistakes still show as rejections. */
#define AUDIT_INTERVAL (50 * MICROSECOND)
#define AUDIT_BURST (200 * MILLISECOND)

static bool complete_for_search(void *context, const struct event *event)
{
    struct batch *batch = context;
    return batch_complete_event(batch, (size_t)(event - batch->events));
}

bool batch_init(struct batch *batch, const struct pipeline_options *options, struct error *error)
{
    batch->options = options;
    batch->time_path = text_of(options->time_path);
    batch->events = memory_reserve(MAX_RESULTS * sizeof *batch->events, false);
    batch->origins = memory_reserve(MAX_RESULTS * sizeof *batch->origins, false);
    batch->rejections = memory_reserve(MAX_RESULTS * sizeof *batch->rejections, false);
    if (!batch->events || !batch->origins || !batch->rejections)
        return error_no_memory(error);
    batch->search = options->is_offline ? search_create_growing(error) : search_create(error);
    if (!batch->search)
        return false;
    batch->search->complete = complete_for_search;
    batch->search->context = batch;
    return arena_init(&batch->arena, options->is_offline ? MIB : ARENA_BYTES, error) &&
           arena_init(&batch->copies, PIPELINE_BURST * SEQUENCE_COPY_BYTES, error);
}

void batch_destroy(struct batch *batch)
{
    memory_release(batch->events, MAX_RESULTS * sizeof *batch->events);
    memory_release(batch->origins, MAX_RESULTS * sizeof *batch->origins);
    memory_release(batch->rejections, MAX_RESULTS * sizeof *batch->rejections);
    search_destroy(batch->search);
    arena_destroy(&batch->arena);
    arena_destroy(&batch->copies);
}

/* The time that the event states. The error's code is a reason for rejecting it. */
static bool batch_read_time(const struct batch *batch, const struct event *event, nanos *time, struct error *error)
{
    if (!event_read_time(event, batch->time_path, time, error)) {
        error->code = REJECT_NO_TIME;
        return false;
    }
    if (UNLIKELY(*time < batch->options->earliest || *time > batch->options->latest))
        return error_set_code(error, REJECT_NO_TIME, "the event is outside the range of time");
    if (batch->options->max_ahead != NANOS_MAX && *time > nanos_add(batch->now, batch->options->max_ahead))
        return error_set_code(error, REJECT_TIME_AHEAD,
                              "'%.*s' is %.3f s ahead of the appliance's clock, more than --max-ahead allows",
                              TEXT_ARGS(batch->time_path), ((double)*time - (double)batch->now) / SECOND);
    return true;
}

static ALWAYS_INLINE bool read_row_time(const struct event *event, nanos *time)
{
    const struct value *value = &event->row[event->plan->time_slot];
    *time = value->integer;
    return value->kind == ROW_VALUE_TIME || LIKELY(usual_decimal_to_time(value, time)) ||
           timestamp_from_value(value, time);
}

/* Gives each origin its event's time, for as long as those are good. Returns how many were. */
static size_t read_times(const struct batch *batch, size_t first, size_t count)
{
    const struct pipeline_options *options = batch->options;
    const struct event *events = batch->events + first;
    struct event_origin *origins = batch->origins + first;
    struct error error;
    nanos earliest = options->earliest, latest = options->latest;
    if (options->max_ahead != NANOS_MAX)
        latest = LESSER(latest, nanos_add(batch->now, options->max_ahead));
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &events[i];
        nanos *time = &origins[i].time;
        bool is_read =
            LIKELY(event->plan) ? read_row_time(event, time) : event_read_time(event, batch->time_path, time, &error);
        if (UNLIKELY(!is_read || *time < earliest || *time > latest))
            return i;
    }
    return count;
}

/* How many events the message seems to hold if it cannot match; otherwise 0. */
static unsigned try_prefilter(struct prefilter_stats *stats, const struct prefilter *prefilter,
                              struct evaluator *evaluator, const struct message_format *format, struct text message)
{
    if (stats->resting) {
        stats->resting--;
        return 0;
    }
    if (UNLIKELY(format) ? !(message = searchable_part(format, message)).length : !message_is_text(message))
        return 0;
    unsigned events = prefilter_dismiss(prefilter, evaluator_scan_scratch(evaluator), message);
    stats->passed += !events;
    if (++stats->scanned == PREFILTER_SAMPLE) {
        stats->resting = stats->passed * 2 > PREFILTER_SAMPLE ? PREFILTER_REST : 0;
        stats->scanned = stats->passed = 0;
    }
    return UNLIKELY(format) && events ? searchable_count(format, message, events) : events;
}

/* A type that the listener gives is not in the message, so the pre-filter cannot look for its name. */
static const struct prefilter *prefilter_for(const struct view *view, const struct decoder *decoder)
{
    bool usable = view->prefilter &&
                  (!decoder->forced_type.length || prefilter_covers_type(view->prefilter, decoder->forced_type));
    return usable ? view->prefilter : NULL;
}

static bool screen_audits(struct prefilter_stats *stats, nanos now)
{
    if (stats->audited_until > now)
        return false;
    stats->audited_until = GREATER(stats->audited_until, nanos_add(now, -AUDIT_BURST)) + AUDIT_INTERVAL;
    return true;
}

static bool read_time_if_needed(const struct batch *batch, const struct event *event, nanos *time, struct error *error)
{
    return batch->options->clock != CLOCK_KIND_EVENT || batch_read_time(batch, event, time, error);
}

static struct event_id next_id(const struct batch *batch)
{
    struct event_id id = batch->first;
    id.number += batch->datagrams_decoded;
    return id;
}

static uint64_t identity_of(const struct datagram *datagram, uint16_t index)
{
    return datagram->identity ? datagram->identity + index : 0;
}

static void decode_datagram(struct batch *batch, struct decoder *decoder, bool dismissed)
{
    decoder_start_datagram(decoder, &batch->datagrams[batch->datagrams_decoded]);
    for (struct event_id id = next_id(batch);; id.index++) {
        struct event *event = &batch->events[batch->event_count];
        struct event_origin *origin = &batch->origins[batch->event_count];
        struct rejection *rejection = &batch->rejections[batch->rejection_count];
        enum decode_result result = decoder_next(decoder, event, &rejection->error);
        if (result == DECODE_END)
            return;
        batch->received++;
        if (LIKELY(result == DECODE_EVENT) && read_time_if_needed(batch, event, &origin->time, &rejection->error)) {
            origin->id = id;
            origin->identity = identity_of(&batch->datagrams[batch->datagrams_decoded], id.index);
            batch->event_count += !dismissed;
            batch->prefiltered += dismissed;
        } else {
            rejection->id = id;
            batch->rejection_count++;
        }
    }
}

/* If one message of a burst has an HTTP request's format, the first has too. */
static bool may_have_formats(const struct batch *batch)
{
    return batch->options->formats->count ||
           (batch->datagram_count && listener_is_http(batch->datagrams->origin.listener));
}

static const struct message_format *format_of(const struct batch *batch, size_t datagram)
{
    return listener_format(batch->options->formats, batch->datagrams[datagram].origin);
}

/* How many datagrams in a row, from the next, have this format. */
static size_t count_in_format(const struct batch *batch, const struct message_format *format)
{
    size_t end = may_have_formats(batch) ? batch->datagrams_decoded : batch->datagram_count;
    while (end < batch->datagram_count && format_of(batch, end) == format)
        end++;
    return end - batch->datagrams_decoded;
}

/* Text may be decoded at once only while the pre-filter is not looking at it. */
static size_t decode_text_run(const struct batch *batch, struct decoder *decoder, struct prefilter_stats *stats,
                              size_t most)
{
    bool is_filtered = batch->view->prefilter;
    size_t count =
        decode_json_run(decoder, batch->datagrams + batch->datagrams_decoded,
                        is_filtered ? LESSER(most, stats->resting) : most, batch->events + batch->event_count);
    stats->resting -= is_filtered ? (uint32_t)count : 0;
    return count;
}

/* Takes the next datagrams for as long as each is one plain event with, if it needs one, a good time. */
static void decode_simple_run(struct batch *batch, struct decoder *decoder, struct prefilter_stats *stats)
{
    const struct datagram *datagrams = batch->datagrams + batch->datagrams_decoded;
    struct event *events = batch->events + batch->event_count;
    struct event_origin *origins = batch->origins + batch->event_count;
    size_t most = count_in_format(batch, NULL), count = most ? decode_binary_run(decoder, datagrams, most, events) : 0;
    if (!count && decoder->plans)
        count = decode_text_run(batch, decoder, stats, most);
    if (batch->options->clock == CLOCK_KIND_EVENT)
        count = read_times(batch, batch->event_count, count);
    uint64_t number = next_id(batch).number;
    for (size_t i = 0; i < count; i++) {
        origins[i].id = batch->first;
        origins[i].id.number = number + i;
        origins[i].identity = datagrams[i].identity;
    }
    batch->received += count;
    batch->event_count += count;
    batch->datagrams_decoded += count;
}

/* Takes the next datagrams for as long as each has a layout and nothing to reject. False when there was none. */
static NO_INLINE bool decode_fixed_run(struct batch *batch, struct decoder *decoder, size_t event_goal)
{
    struct layout_finder finder = {batch->view->catalog, batch->options->formats};
    struct fixed_yield yields[PIPELINE_BURST];
    size_t mark = batch->arena.used, done = 0, ignored = 0;
    size_t count = fixed_decode_run(&finder, decoder, batch->datagrams + batch->datagrams_decoded,
                                    batch->datagram_count - batch->datagrams_decoded, event_goal - batch->event_count,
                                    batch->events + batch->event_count, yields);
    bool timed = batch->options->clock == CLOCK_KIND_EVENT;
    struct event_origin *first = batch->origins + batch->event_count, *origin = first;
    /* Most often each datagram is one event. */
    for (uint64_t number = next_id(batch).number;
         !timed && done < count && yields[done].events == 1 && !yields[done].ignored; done++, origin++) {
        origin->id = batch->first;
        origin->id.number = number + done;
        origin->identity = 0;
    }
    struct event_id id = next_id(batch);
    for (id.number += done; done < count; done++, id.number++) {
        if (timed && read_times(batch, (size_t)(origin - batch->origins), yields[done].events) < yields[done].events)
            break;
        for (uint16_t index = 0; index < yields[done].events; index++, origin++) {
            origin->id = id;
            origin->id.index = index;
            origin->identity = 0; /* what comes to a layout is never reliable */
        }
        ignored += yields[done].ignored;
    }
    if (!done)
        arena_rewind(&batch->arena, mark);
    batch->event_count += (size_t)(origin - first);
    batch->received += (size_t)(origin - first);
    batch->ignored += ignored;
    batch->datagrams_decoded += done;
    return done;
}

static bool reads_udp(const struct view *view, const struct event *event)
{
    struct routes routes = view_routes(view, event);
    for (uint32_t i = 0; i < routes.count; i++)
        if (routes.routes[i].binder->reads_udp)
            return true;
    return false;
}

static void set_sender_in_row(struct batch *batch, const struct event *event, struct origin origin)
{
    struct event bare = {0};
    event_set_sender(&bare, origin, &batch->arena);
    if (bare.member_count)
        binder_fill_sender(plan_route(event->plan)->binder, &bare.members->value, event->row);
}

/* An event that is held may meet rules that are yet to be added. */
static void set_sender(struct batch *batch, size_t at)
{
    struct event *event = &batch->events[at];
    if (!(options_hold(batch->options) && !event->plan) && !(batch->view->reads_udp && reads_udp(batch->view, event)))
        return;
    struct origin origin = batch_datagram(batch, &batch->origins[at].id)->origin;
    if (event->plan)
        set_sender_in_row(batch, event, origin);
    else
        event_set_sender(event, origin, &batch->arena);
}

static NO_INLINE void set_senders(struct batch *batch)
{
    const struct event *events = batch->events;
    bool any_reads_udp = batch->view->reads_udp;
    for (size_t i = 0, count = batch->event_count; i < count; i++)
        if (UNLIKELY(!events[i].plan || any_reads_udp))
            set_sender(batch, i);
}

static void replace_row(struct batch *batch, size_t at, const struct event *whole)
{
    batch->events[at] = *whole;
    set_sender(batch, at);
}

/* Where an event's own bytes are not known, all those of its datagram are read again. */
static void complete_datagram(struct batch *batch, struct decoder *decoder, size_t at)
{
    uint64_t number = batch->origins[at].id.number;
    while (at && batch->origins[at - 1].id.number == number)
        at--;
    decoder_start_datagram(decoder, batch_datagram(batch, &batch->origins[at].id));
    for (uint32_t index = 0; at < batch->event_count && batch->origins[at].id.number == number; index++) {
        struct event whole;
        struct error error;
        enum decode_result result = decoder_next(decoder, &whole, &error);
        if (result == DECODE_END)
            return;
        if (batch->origins[at].id.index != index)
            continue;
        if (result == DECODE_EVENT && batch->events[at].plan) {
            replace_row(batch, at, &whole);
            batch->rows_read_again++;
        }
        at++;
    }
}

bool batch_complete_event(struct batch *batch, size_t at)
{
    struct event *event = &batch->events[at];
    if (!event->plan)
        return true;
    struct event whole = *event;
    struct decoder decoder = {.catalog = batch->view->catalog, .arena = &batch->arena, .arrived = batch->now};
    decoder_set_format(&decoder, format_of(batch, batch->origins[at].id.number - batch->first.number));
    if (decoder.labelled) /* the label may give the type */
        decoder_start_datagram(&decoder, batch_datagram(batch, &batch->origins[at].id));
    struct text source = row_source(event->plan, event->row);
    batch->rows_read_again += source.length && !event->members;
    if (!source.length)
        complete_datagram(batch, &decoder, at);
    else if (decode_json_whole(&decoder, source, &whole))
        replace_row(batch, at, &whole);
    return !event->plan;
}

/* Reading an event twice costs more than reading it into members at once, so rows rest while most are read again. */
static void review_rows(struct batch *batch)
{
    if (UNLIKELY(batch->rows_resting)) {
        batch->rows_resting -= LESSER(batch->rows_resting, batch->event_count);
    } else if ((batch->rows_read += batch->event_count) >= ROWS_SAMPLE) {
        batch->rows_resting = batch->rows_read_again * 2 > batch->rows_read ? ROWS_REST : 0;
        batch->rows_read = batch->rows_read_again = 0;
    }
}

static void decode_more(struct batch *batch, struct evaluator *evaluator, struct prefilter_stats *stats,
                        size_t event_goal)
{
    const struct prefilter *prefilter = batch->view->prefilter;
    struct decoder decoder = {.catalog = batch->view->catalog, .arena = &batch->arena, .arrived = batch->now};
    const struct message_format *format = NULL;
    const bool has_formats = may_have_formats(batch);
    struct json_memo memo;
    /* With --lateness every event is held whole, since it may meet rules that are yet to be added. */
    if (!options_reorder(batch->options) && !batch->rows_resting)
        decoder_use_plans(&decoder, &batch->view->plans, &memo);
    arena_rewind(&batch->arena, 0);
    batch->event_count = batch->events_done = 0;
    decode_simple_run(batch, &decoder, stats);
    while (batch->datagrams_decoded < batch->datagram_count &&
           batch->event_count + batch->rejection_count < event_goal && batch->arena.used < DECODE_ARENA_BYTES) {
        if (UNLIKELY(has_formats) &&
            listener_has_layout(batch->options->formats, batch->datagrams[batch->datagrams_decoded].origin) &&
            decode_fixed_run(batch, &decoder, event_goal - batch->rejection_count))
            continue;
        const struct datagram *next = &batch->datagrams[batch->datagrams_decoded];
        struct text message = {next->bytes, next->length};
        if (UNLIKELY(has_formats) && format != format_of(batch, batch->datagrams_decoded)) {
            decoder_set_format(&decoder, format = format_of(batch, batch->datagrams_decoded));
            prefilter = prefilter_for(batch->view, &decoder);
        }
        unsigned dismissed = prefilter ? try_prefilter(stats, prefilter, evaluator, format, message) : 0;
        if (dismissed && !next->audited && !screen_audits(stats, batch->now)) {
            batch->received += dismissed;
            batch->prefiltered += dismissed;
        } else {
            decode_datagram(batch, &decoder, dismissed);
        }
        batch->datagrams_decoded++;
    }
    batch->slow_xml += decoder.slow_xml_count;
    batch->ignored += decoder.ignored_count;
    if (batch->view->reads_udp || options_hold(batch->options))
        set_senders(batch);
    review_rows(batch);
}

void batch_prepare(struct batch *batch, struct evaluator *evaluator, struct prefilter_stats *stats, size_t event_goal)
{
    if (batch->events_done == batch->event_count)
        decode_more(batch, evaluator, stats, event_goal);
    if (!options_reorder(batch->options))
        batch->events_searched = search_run(batch->search, batch->view, evaluator, batch->events + batch->events_done,
                                            batch->event_count - batch->events_done);
}
