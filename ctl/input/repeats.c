#include "ctl/input/repeats.h"

#include "base/alloc.h"

/* Never the first, which with a sender of all zeros would mean that it did not come by UDP. */
#define FIRST_LISTENER 1

struct repeats *repeats_create(const struct message_format *format, struct error *error)
{
    struct repeats *repeats = NEW(struct repeats, error, .formats.count = FIRST_LISTENER);
    if (!repeats)
        return NULL;
    for (unsigned i = FIRST_LISTENER; i < MAX_LISTENERS; i++)
        repeats->formats.of[i] = *format;
    if ((repeats->sequencer = sequencer_create(error)) && arena_init(&repeats->copy, SEQUENCE_COPY_BYTES, error))
        return repeats;
    repeats_free(repeats);
    return NULL;
}

void repeats_free(struct repeats *repeats)
{
    if (!repeats)
        return;
    sequencer_free(repeats->sequencer);
    arena_destroy(&repeats->copy);
    free(repeats);
}

/* One socket may send both lines of a feed, so each destination is a listener. Those past the limit share the last. */
static uint16_t listener_for(struct repeats *repeats, uint64_t destination)
{
    for (unsigned i = FIRST_LISTENER; i < repeats->formats.count; i++)
        if (repeats->destinations[i] == destination)
            return (uint16_t)i;
    if (repeats->formats.count < MAX_LISTENERS)
        repeats->destinations[repeats->formats.count++] = destination;
    return (uint16_t)(repeats->formats.count - 1);
}

struct datagram repeats_mark(struct repeats *repeats, const struct catalog *catalog, const struct input_record *record)
{
    struct datagram datagram = {record->message.data, (uint32_t)record->message.length, record->sender};
    datagram.origin.listener = listener_for(repeats, record->destination);
    arena_rewind(&repeats->copy, 0);
    sequencer_judge(repeats->sequencer, &(struct layout_finder){catalog, &repeats->formats}, &datagram, 1,
                    record->capture_time, &repeats->copy, &repeats->counts);
    return datagram;
}
