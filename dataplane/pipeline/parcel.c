#include "dataplane/pipeline/parcel.h"

#include "base/cpu.h"
#include "dataplane/pipeline/exchange.h"

/* How far ahead of its place in the ring each side asks for lines. */
#define WRITE_AHEAD KIB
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

/* False, and the copy is of no use, when a value borrows anything. */
static ALWAYS_INLINE bool values_copy_if_flat(struct value *copies, const struct value *values, size_t count)
{
    unsigned kinds = 0;
    for (size_t i = 0; i < count; i++) {
        kinds |= values[i].kind;
        copies[i] = values[i];
    }
    return kinds < VALUE_STRING;
}

/* With `if_flat`, it takes only a row that is, and is quicker. */
static ALWAYS_INLINE bool add(struct parcel_writer *writer, const struct stamp *stamp, const struct row *row,
                              const struct activation *activations, uint32_t activation_count, bool if_flat)
{
    struct arrival *head = &writer->head->arrival;
    const struct stamp *first = &head->stamp;
    int64_t number = (int64_t)(stamp->id.number - first->id.number), time;
    size_t width = row->width, row_size = if_flat ? width * sizeof *row->values : round_up(row_copy_size(row), 8);
    size_t size = sizeof(struct packed_event) + activation_count * sizeof *activations + row_size +
                  (stamp->identity ? sizeof stamp->identity : 0);
    char *start = writer->next;
    if (UNLIKELY(__builtin_sub_overflow(stamp->time, first->time, &time) || !fits_32_bits(time) ||
                 !fits_32_bits(number) || stamp->id.epoch != first->id.epoch || stamp->id.lane != first->id.lane ||
                 stamp->id.node != first->id.node || stamp->generation != first->generation ||
                 stamp->arrived_in != first->arrived_in ||
                 head->activation_count + activation_count > PARCEL_ACTIVATIONS ||
                 size > PARCEL_BYTES - (size_t)(start - (char *)writer->head)))
        return false;

    prefetch_to_write(start + WRITE_AHEAD);
    prefetch_to_write(start + WRITE_AHEAD + CACHE_LINE);
    struct packed_event *event = (struct packed_event *)start;
    *event = (struct packed_event){(int32_t)number,     (int32_t)time,   stamp->id.index,
                                   (uint16_t)size,      (uint16_t)width, (uint8_t)activation_count,
                                   stamp->identity != 0};
    struct activation *copies = (struct activation *)(event + 1);
    copies[0] = activations[0];
    for (uint32_t i = 1; i < activation_count; i++)
        copies[i] = activations[i];
    struct value *values = (struct value *)(copies + activation_count);
    if (!if_flat)
        row_copy(row, &(char *){(char *)values});
    else if (UNLIKELY(row->held || !values_copy_if_flat(values, row->values, width)))
        return false;
    if (stamp->identity)
        ((uint64_t *)(start + size))[-1] = stamp->identity;
    writer->next = start + size;
    head->row_count++;
    head->activation_count += activation_count;
    return true;
}

bool parcel_add(struct parcel_writer *writer, const struct arrival *arrival)
{
    return add(writer, &arrival->stamp, arrival->rows, arrival->activations, arrival->activation_count, false);
}

burst_set parcels_add_run(struct parcel_writer *writers, const uint8_t *core_of_shard, const struct run *run,
                          burst_set events)
{
    for (; events; events &= events - 1) {
        const struct planned_event *planned = &run->events[burst_first(events)];
        const struct event_origin *origin = &run->origins[planned->event];
        struct parcel_writer *writer = &writers[core_of_shard[planned->activations->shard]];
        struct stamp stamp = run_stamp(run, origin);
        if (UNLIKELY(!writer->head || !add(writer, &stamp, &planned->row, planned->activations, 1, true)))
            break;
    }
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
