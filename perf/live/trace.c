#include "perf/live/trace.h"

#include "dataplane/port/eal.h"

#include <inttypes.h>
#include <stdlib.h>

#define LINGER (3 * SECOND) /* a reply that takes longer counts as lost */
#define PATIENCE (20 * SECOND)

void trace_init(struct trace *trace, double rate, double seconds)
{
    size_t timed = (size_t)GREATER(1, rate * seconds), warm_up = (size_t)(rate * LESSER(seconds / 10, 0.5));
    *trace = (struct trace){.rate = rate, .warm_up = warm_up, .count = warm_up + timed};
    /* Touched now, so that a sample seldom costs a page fault. */
    size_t size = LESSER(timed * sizeof(double), 64 * MIB);
    char *room = buffer_reserve(&trace->samples, size);
    if (room)
        memset(room, 0, size);
}

json_t *trace_finish(struct trace *trace)
{
    size_t count = trace->unmatched ? 0 : trace->samples.length / sizeof(double);
    json_t *result = count ? figures_percentiles((double *)trace->samples.data, count, "us") : json_object();
    figures_set_count(result, "sent", trace->sent);
    figures_set_count(result, "lost", trace->lost);
    buffer_free(&trace->samples);
    return result;
}

static nanos due_time(const struct trace *trace, uint64_t index)
{
    return trace->start + (nanos)((double)index * SECOND / trace->rate);
}

void trace_record(struct trace *trace, uint64_t index, nanos arrival)
{
    double microseconds = (double)(arrival - due_time(trace, index)) / MICROSECOND;
    if (index >= trace->warm_up)
        buffer_add(&trace->samples, &microseconds, sizeof microseconds);
}

/* Threads that sleep between messages must not wait for the CPU that the sender spins on. */
static void take_replies(const struct trace_peer *peer, bool idle)
{
    if (peer->poll)
        peer->poll(peer->context);
    else if (idle)
        sched_yield();
}

bool trace_run(struct trace *trace, const struct cpu_plan *cpus, const struct trace_peer *peer, struct error *error)
{
    if (!thread_pin(cpus->sender, error))
        return false;
    bool stuck = false;
    nanos last_sent = trace->start = clock_monotonic();
    while (trace->sent < trace->count && !stuck && !interrupted()) {
        nanos now = clock_monotonic();
        if (now >= due_time(trace, trace->sent) && peer->send(peer->context, trace->sent)) {
            trace->sent++;
            last_sent = now;
        }
        stuck = now - last_sent > PATIENCE;
        take_replies(peer, now != last_sent);
    }
    while (peer->replies && *peer->replies < trace->sent && clock_monotonic() - last_sent < LINGER)
        take_replies(peer, true);
    cpu_set_enter(&cpus->others);
    return not_interrupted(error) && (!stuck || error_set(error, "the far end stopped taking messages"));
}

struct text trace_stamp(const struct workload *workload, uint64_t index, char room[static WORKLOAD_MAX_MESSAGE])
{
    struct text message = workload_message(workload, index % workload->event_count);
    memcpy(room, message.data, message.length);
    memcpy(room, &index, sizeof index);
    return (struct text){room, GREATER(message.length, sizeof index)};
}

void trace_record_stamped(struct trace *trace, struct text reply, nanos arrival)
{
    uint64_t index;
    if (reply.length < sizeof index)
        return;
    memcpy(&index, reply.data, sizeof index);
    trace_record(trace, index, arrival);
}

struct exchange {
    struct trace *trace;
    struct rig *rig;
    atomic_size_t replies;
    uint64_t first;       /* the number that the appliance gives to message 0, once known */
    struct phrase nonce;  /* how the match of the latest mark is recognised */
    uint64_t mark_number; /* of that mark, or 0 until it has matched */
};

static bool send_stamped(void *context, size_t index)
{
    struct exchange *exchange = context;
    char room[WORKLOAD_MAX_MESSAGE];
    struct text payload = trace_stamp(exchange->rig->workload, index, room);
    return wire_send(exchange->rig->wire, &payload, 1);
}

static void poll_echoes(void *context)
{
    struct exchange *exchange = context;
    struct text replies[WIRE_BURST];
    size_t count = wire_receive(exchange->rig->wire, replies);
    nanos now = count ? clock_monotonic() : 0;
    for (size_t i = 0; i < count; i++)
        trace_record_stamped(exchange->trace, replies[i], now);
    exchange->replies += count;
}

bool trace_echo(struct trace *trace, struct rig *rig, struct error *error)
{
    struct exchange exchange = {trace, rig};
    if (!trace_run(trace, &rig->cpus, &(struct trace_peer){&exchange, send_stamped, poll_echoes, &exchange.replies},
                   error))
        return false;
    trace->lost = trace->sent - LESSER(exchange.replies, trace->sent);
    return exchange.replies || error_set(error, "nothing came back; is `trawl-perf echo` running there?");
}

/* The highest datagram number in "events":["node.epoch.lane.number.index",...], or 0. */
static uint64_t last_event_number(struct text notification)
{
    const char *at = memmem(notification.data, notification.length, "\"events\":[", 10), *end = text_end(notification);
    uint64_t highest = 0, number = 0;
    for (unsigned dots = 0; at && at < end && *at != ']'; at++) {
        if (*at == ',')
            dots = number = 0;
        dots += *at == '.';
        if (dots == 3 && ascii_is_digit(*at))
            number = number * 10 + (*at - '0');
        highest = GREATER(highest, number);
    }
    return highest;
}

static bool send_event(void *context, size_t index)
{
    struct rig *rig = ((struct exchange *)context)->rig;
    struct text payload = workload_message(rig->workload, index % rig->workload->event_count);
    return wire_send(rig->wire, &payload, 1);
}

static void poll_notifications(void *context)
{
    struct exchange *exchange = context;
    struct text replies[WIRE_BURST];
    size_t count = wire_receive(exchange->rig->wire, replies);
    nanos now = count ? clock_monotonic() : 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t number = last_event_number(replies[i]);
        if (!exchange->mark_number && text_contains(replies[i], exchange->nonce.string))
            exchange->mark_number = number;
        else if (exchange->first && number >= exchange->first)
            trace_record(exchange->trace, number - exchange->first, now);
    }
    exchange->replies += count;
}

/* Sends a mark, and waits to learn its number. */
static bool place_mark(struct exchange *exchange, nanos patience)
{
    nanos start = clock_monotonic();
    exchange->nonce = phrase_of("\"mark %" PRId64 "\"", start);
    struct phrase event = phrase_of("{\"type\":\"" RIG_MARK "\",\"nonce\":%s}", exchange->nonce.string);
    struct text payload = text_of(event.string);
    exchange->mark_number = 0;
    for (bool sent = false; !exchange->mark_number && clock_monotonic() - start < patience && !interrupted();) {
        sent = sent || wire_send(exchange->rig->wire, &payload, 1);
        poll_notifications(exchange);
    }
    return exchange->mark_number;
}

/* Events go unchanged, so a notification is tied to its event by the appliance's numbering. Marks before and after give
 * the first number, and show whether every datagram in between got one. */
bool trace_appliance(struct trace *trace, struct rig *rig, struct error *error)
{
    struct exchange exchange = {trace, rig};
    for (nanos deadline = clock_monotonic() + PATIENCE; !place_mark(&exchange, SECOND);)
        if (interrupted() || clock_monotonic() > deadline)
            return not_interrupted(error) &&
                   error_set(error, "no notification reaches %s", endpoint_format(wire_local(rig->wire)).string);
    exchange.first = exchange.mark_number + 1;
    exchange.replies = 0;
    struct appliance_counts before, after;
    if (!rig_counts(rig, &before, error) ||
        !trace_run(trace, &rig->cpus, &(struct trace_peer){&exchange, send_event, poll_notifications}, error))
        return false;
    if (!place_mark(&exchange, PATIENCE))
        return error_set(error, "the appliance stopped answering; try a lower --rate");
    if (!rig_counts(rig, &after, error))
        return false;
    /* Another core's notifications may come after the mark's. */
    uint64_t owed = after.notifications - before.notifications;
    for (nanos deadline = clock_monotonic() + LINGER; exchange.replies < owed && clock_monotonic() < deadline;)
        poll_notifications(&exchange);
    uint64_t numbered = exchange.mark_number - exchange.first;
    trace->unmatched = numbered != trace->sent;
    if (numbered > trace->sent)
        return error_set(error, "another publisher is sending to the appliance, so matches cannot be tied to events");
    trace->lost = trace->sent - numbered + owed - LESSER(exchange.replies, owed) + after.spoilt - before.spoilt;
    return true;
}
