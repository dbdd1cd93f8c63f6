/* The new part of the log is cut into equal strata, and a run of messages is read from a random place in each. */
#include "ctl/channels/sampler.h"

#include "codec/sender.h"
#include "ctl/recovery/replayer.h"

#include <math.h>

#define MOST_STRATA 16

struct run {
    struct decoder decoder;
    sampled_fn *take;
    void *context;
    double weight, chance; /* an event that is read is taken with this chance */
    uint64_t events;
};

bool sampler_init(struct sampler *sampler, struct store *store, struct error *error)
{
    *sampler = (struct sampler){store, event_log_extent(store).end, .events_in_a_message = 1};
    return arena_init(&sampler->arena, DECODE_ARENA_BYTES, error);
}

void sampler_free(struct sampler *sampler)
{
    arena_destroy(&sampler->arena);
}

static double draw(struct sampler *sampler)
{
    return (double)(hash_word(++sampler->draws) >> 11) * 0x1p-53;
}

static void read_message(struct sampler *sampler, struct run *run, const struct datagram *datagram)
{
    arena_rewind(&sampler->arena, 0);
    decoder_set_format(&run->decoder, listener_format(&sampler->formats, datagram->origin));
    decoder_start_datagram(&run->decoder, datagram);
    struct event event;
    struct error ignored;
    for (enum decode_result result; (result = decoder_next(&run->decoder, &event, &ignored)) != DECODE_END;) {
        run->events++;
        if (result != DECODE_EVENT || draw(sampler) >= run->chance)
            continue;
        event_set_sender(&event, datagram->origin, &sampler->arena);
        run->take(run->context, &event, run->weight / run->chance);
    }
}

static bool read_run(struct sampler *sampler, struct run *run, struct event_reader *reader, struct error *error)
{
    for (struct logged_burst burst; event_reader_next(reader, &burst, error);) {
        if (!burst.count)
            return true;
        if (burst.first.epoch != sampler->epoch &&
            !settings_of_epoch(sampler->store, burst.first.epoch, &(struct clock_settings){0}, &sampler->formats,
                               error))
            return false;
        sampler->epoch = burst.first.epoch;
        run->decoder.arrived = burst.arrived;
        for (size_t i = 0; i < burst.count; i++)
            read_message(sampler, run, &burst.datagrams[i]);
    }
    return false;
}

/* `wanted` is in events. */
static bool sample_stratum(struct sampler *sampler, struct run *run, uint64_t size, double wanted, struct error *error)
{
    double density = sampler->events_in_a_message;
    uint64_t messages = LESSER(size, (uint64_t)ceil(wanted / density));
    uint64_t first = sampler->position + (uint64_t)(draw(sampler) * (double)(size - messages + 1));
    run->weight = (double)size / (double)messages;
    run->chance = LESSER(1, wanted / density);
    run->events = 0;
    sampler->position += size;
    struct event_reader *reader = event_reader_create(sampler->store, first, first + messages, error);
    bool read = reader && read_run(sampler, run, reader, error);
    event_reader_free(reader);
    sampler->events_in_a_message = GREATER(1, (double)run->events / (double)messages);
    return read || error->code == STORE_EXPIRED;
}

bool sampler_take(struct sampler *sampler, const struct catalog *catalog, sampled_fn *take, void *context,
                  struct error *error)
{
    struct run run = {{.catalog = catalog, .arena = &sampler->arena}, take, context};
    uint64_t end = event_log_extent(sampler->store).end, strata = LESSER(end - sampler->position, MOST_STRATA);
    for (uint64_t left = strata; left; left--)
        if (!sample_stratum(sampler, &run, (end - sampler->position) / left, (double)SAMPLE_EVENTS / (double)strata,
                            error))
            return false;
    return true;
}

void sampler_skip(struct sampler *sampler)
{
    sampler->position = event_log_extent(sampler->store).end;
}
