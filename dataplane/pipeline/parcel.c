#include "dataplane/pipeline/parcel.h"

#include "base/cpu.h"
#include "dataplane/pipeline/exchange.h"

/* How far ahead of its place in the ring each side asks for lines. */
#define WRITE_AHEAD (4 * KIB)
#define READ_AHEAD (4 * KIB)

/* An event in a parcel. Its activations follow, then its row, what that borrows, and last its identity if it has one.
 */
struct packed_event {
    int32_t number, time; /* less those of the head */
    uint16_t index;
    uint16_t size;
    uint16_t width;
    uint8_t activation_count;
    bool has_identity;
};

void parcel_open(struct parcel_writer *writer, struct message *room, const struct stamp *stamp, nanos received)
{
    *room = (struct message){{*stamp}, PARCEL, received};
    *writer = (struct parcel_writer){room, (char *)(room + 1)};
}

/* The head counts the events as its rows. */
void parcel_close(struct parcel_writer *writer, struct ring *ring)
{
    if (writer->head && writer->head->arrival.row_count)
        ring_commit(ring, (size_t)(writer->next - (char *)writer->head));
    writer->head = NULL;
}

static bool fits_32_bits(int64_t number)
{
    return number == (int32_t)number;
}

bool parcel_add(struct parcel_writer *writer, const struct arrival *arrival)
{
    struct arrival *head = &writer->head->arrival;
    const struct stamp *stamp = &arrival->stamp, *first = &head->stamp;
    int64_t number = (int64_t)(stamp->id.number - first->id.number), time;
    size_t size = sizeof(struct packed_event) + arrival->activation_count * sizeof *arrival->activations +
                  round_up(row_copy_size(arrival->rows), 8) + (stamp->identity ? sizeof stamp->identity : 0);
    if (UNLIKELY(__builtin_sub_overflow(stamp->time, first->time, &time) || !fits_32_bits(time) ||
                 !fits_32_bits(number) || stamp->id.epoch != first->id.epoch || stamp->id.lane != first->id.lane ||
                 stamp->id.node != first->id.node || stamp->generation != first->generation ||
                 stamp->arrived_in != first->arrived_in ||
                 head->activation_count + arrival->activation_count > PARCEL_ACTIVATIONS ||
                 size > PARCEL_BYTES - (size_t)(writer->next - (char *)writer->head)))
        return false;

    prefetch_to_write(writer->next + WRITE_AHEAD);
    prefetch_to_write(writer->next + WRITE_AHEAD + CACHE_LINE);
    struct packed_event *event = (struct packed_event *)writer->next;
    *event = (struct packed_event){(int32_t)number,
                                   (int32_t)time,
                                   stamp->id.index,
                                   (uint16_t)size,
                                   (uint16_t)arrival->rows->width,
                                   (uint8_t)arrival->activation_count,
                                   stamp->identity != 0};
    struct activation *activations = (struct activation *)(event + 1);
    activations[0] = arrival->activations[0];
    for (uint32_t i = 1; i < arrival->activation_count; i++)
        activations[i] = arrival->activations[i];
    row_copy(arrival->rows, &(char *){(char *)(activations + arrival->activation_count)});
    writer->next += size;
    if (stamp->identity)
        ((uint64_t *)writer->next)[-1] = stamp->identity;
    head->row_count++;
    head->activation_count += arrival->activation_count;
    return true;
}

/* Its epoch, lane and node, as one word. */
static ALWAYS_INLINE uint64_t start_of(const struct event_id *id)
{
    static const struct event_id all_but_index = {.epoch = UINT32_MAX, .lane = UINT8_MAX, .node = UINT8_MAX};
    uint64_t word, mask;
    memcpy(&word, (const char *)id + sizeof id->number, sizeof word);
    memcpy(&mask, (const char *)&all_but_index + sizeof id->number, sizeof mask);
    return word & mask;
}

/* The lane is the busiest core, so this does no more than the usual event needs: one with no identity, whose row is
 * flat. It writes each event first, and then keeps it if it was usual. */
burst_set parcel_add_run(struct parcel_writer *writer, const struct run *run, burst_set events)
{
    struct arrival *head = &writer->head->arrival;
    const struct stamp first = head->stamp;
    if (run->generation != first.generation || run->arrived_in != first.arrived_in ||
        (!run->have_times && run->time != first.time) || head->activation_count + BURST_SET_SIZE > PARCEL_ACTIVATIONS)
        return events;
    const struct planned_event *all = run->events;
    const struct event_origin *origins = run->origins;
    uint64_t time_mask = run->have_times ? UINT64_MAX : 0, start = start_of(&first.id);
    char *next = writer->next, *end = (char *)writer->head + PARCEL_BYTES;
    uint32_t count = 0;
    for (; events; events &= events - 1, count++) {
        const struct planned_event *planned = &all[burst_first(events)];
        const struct event_origin *origin = &origins[planned->event];
        uint64_t number = origin->id.number - first.id.number;
        uint64_t time = ((uint64_t)origin->time - (uint64_t)first.time) & time_mask;
        size_t width = planned->row.width;
        size_t size = sizeof(struct packed_event) + sizeof(struct activation) + width * sizeof(struct value);
        if (UNLIKELY((number | time) >> 31 | (start_of(&origin->id) ^ start) | origin->identity |
                     (uintptr_t)planned->row.held) ||
            UNLIKELY(size > (size_t)(end - next)))
            break;
        prefetch_to_write(next + WRITE_AHEAD);
        prefetch_to_write(next + WRITE_AHEAD + CACHE_LINE);
        struct packed_event *event = (struct packed_event *)next;
        *event =
            (struct packed_event){(int32_t)number, (int32_t)time, origin->id.index, (uint16_t)size, (uint16_t)width, 1};
        struct activation *activation = (struct activation *)(event + 1);
        *activation = *planned->activations;
        struct value *copies = (struct value *)(activation + 1);
        const struct value *values = planned->row.values;
        unsigned kinds = 0;
        for (size_t slot = 0; slot < width; slot++) {
            kinds |= values[slot].kind;
            copies[slot] = values[slot];
        }
        if (UNLIKELY(kinds >= VALUE_STRING))
            break;
        next += size;
    }
    writer->next = next;
    head->row_count += count;
    head->activation_count += count;
    return events;
}

static const struct packed_event *event_after(const struct packed_event *event)
{
    return (const struct packed_event *)((const char *)event + event->size);
}

static const struct activation *activations_of(const struct packed_event *event)
{
    return (const struct activation *)(event + 1);
}

static struct row row_of(const struct packed_event *event)
{
    return (struct row){(const struct value *)(activations_of(event) + event->activation_count), NULL, event->width};
}

static uint64_t identity_of(const struct packed_event *event)
{
    return event->has_identity ? ((const uint64_t *)event_after(event))[-1] : 0;
}

static void prefetch_state(struct pipeline_core *core, const struct packed_event *event, size_t count)
{
    struct activation all[PARCEL_ACTIVATIONS], *next = all;
    for (; count; count--, event = event_after(event))
        for (unsigned i = 0; i < event->activation_count; i++)
            *next++ = activations_of(event)[i];
    if (next > all)
        shards_prefetch(core->pipeline->shards, all, (size_t)(next - all));
}

/* `end` is that of what has been published. */
static ALWAYS_INLINE void read_ahead(const struct packed_event *event, const char *end)
{
    if (end - (const char *)event > (ptrdiff_t)(READ_AHEAD + 2 * CACHE_LINE)) {
        __builtin_prefetch((const char *)event + READ_AHEAD);
        __builtin_prefetch((const char *)event + READ_AHEAD + CACHE_LINE);
    }
}

/* In one store. The shard loads it whole, and would have to wait for smaller ones to reach the cache. */
static ALWAYS_INLINE void unpack_id(struct event_id *id, const struct event_id *first, const struct packed_event *event)
{
    uint16_t whole __attribute__((vector_size(sizeof *id)));
    uint64_t words __attribute__((vector_size(sizeof *id)));
    memcpy(&words, first, sizeof words);
    words += (__typeof__(words)){(uint64_t)(int64_t)event->number};
    whole = (__typeof__(whole))words;
    whole[offsetof(struct event_id, index) / sizeof event->index] = event->index;
    memcpy(id, &whole, sizeof *id);
}

/* Matches as many of the `count` events from `*next` as can go together, moves past them, and returns how many. */
static size_t match_run(struct pipeline_core *core, const struct stamp *first, const struct packed_event **next,
                        size_t count, const char *end)
{
    if (count < LEAST_RUN || !activation_suits_run(activations_of(*next), first->generation))
        return 0;
    struct planned_event planned[BURST_SET_SIZE];
    struct event_origin origins[BURST_SET_SIZE];
    const struct packed_event *event = *next;
    uint32_t lone = 0;
    for (; lone < LESSER(count, BURST_SET_SIZE) && event->activation_count == 1; lone++, event = event_after(event)) {
        read_ahead(event, end);
        unpack_id(&origins[lone].id, &first->id, event);
        origins[lone].time = first->time + event->time;
        origins[lone].identity = identity_of(event);
        planned[lone].event = lone;
        planned[lone].activations = activations_of(event);
        planned[lone].row = row_of(event);
        __builtin_prefetch(activations_of(event)->source);
    }
    for (uint32_t i = 0; i < lone; i++)
        prefetch_first_below(planned[i].activations->source);
    struct run run = {planned,
                      burst_before(lone),
                      origins,
                      .have_times = true,
                      .generation = first->generation,
                      .arrived_in = first->arrived_in,
                      .next_due = &core->next_due};
    size_t stop = shards_match_run(core->pipeline->shards, &run);
    *next = stop < lone ? (const struct packed_event *)planned[stop].activations - 1 : event;
    return LESSER(stop, lone);
}

size_t parcel_match(struct pipeline_core *core, const struct message *head, size_t published)
{
    const struct stamp *first = &head->arrival.stamp;
    const char *end = (const char *)head + published;
    const struct packed_event *event = (const struct packed_event *)(head + 1);
    size_t left = head->arrival.row_count;
    prefetch_range(head, LESSER(published, READ_AHEAD));
    for (size_t length = LEAST_RUN; length >= LEAST_RUN; left -= length)
        length = match_run(core, first, &event, left, end);
    if (shard_is_large(core->shards[0]))
        prefetch_state(core, event, left);

    struct row row;
    struct arrival arrival = {*first, &row, .row_count = 1};
    for (; left; left--, event = event_after(event)) {
        read_ahead(event, end);
        unpack_id(&arrival.stamp.id, &first->id, event);
        arrival.stamp.time = first->time + event->time;
        arrival.stamp.identity = identity_of(event);
        arrival.activations = activations_of(event);
        arrival.activation_count = event->activation_count;
        row = row_of(event);
        nanos due = shard_match(core->pipeline->shards[arrival.activations->shard], &arrival);
        core->next_due = LESSER(core->next_due, due);
    }
    counter_add(&core->counters->shard_messages, head->arrival.row_count);
    return head->arrival.row_count;
}
