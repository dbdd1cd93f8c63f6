#include "ctl/cluster/stream_reader.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_PENDING_BYTES (8 * MIB)

void stream_reader_open_stored(struct stream_reader *reader, struct bus *bus, const struct bus_stream *stream,
                               uint64_t first)
{
    *reader = (struct stream_reader){bus, *stream, first, .must_check = true};
}

bool stream_reader_open(struct stream_reader *reader, struct bus *bus, const struct bus_stream *stream, uint64_t first,
                        struct error *error)
{
    stream_reader_open_stored(reader, bus, stream, first);
    return bus_subscribe(&reader->copies, bus, FORMATTED("%s.>", stream->copy), MAX_PENDING_BYTES, error);
}

void stream_reader_close(struct stream_reader *reader)
{
    natsMsg_Destroy(reader->held);
    bus_unsubscribe(&reader->copies);
    buffer_free(&reader->message.data);
    *reader = (struct stream_reader){0};
}

static uint64_t sequence_of(natsMsg *copy)
{
    const char *header;
    return natsMsgHeader_Get(copy, "Nats-Sequence", &header) == NATS_OK ? strtoull(header, NULL, 10) : 0;
}

static void drop_held(struct stream_reader *reader)
{
    natsMsg_Destroy(reader->held);
    reader->held = NULL;
}

/* Leaves in `held` the first copy that is not yet read, if one comes in time. */
static void hold_copy(struct stream_reader *reader, nanos wait)
{
    while (!reader->held || sequence_of(reader->held) < reader->next) {
        drop_held(reader);
        natsStatus status = bus_receive(&reader->copies, wait, &reader->held);
        if (status != NATS_OK) {
            reader->must_check |= status != NATS_TIMEOUT;
            return;
        }
    }
}

static enum bus_result next_message(struct stream_reader *reader, nanos wait, struct error *error)
{
    struct bus_message *message = &reader->message;
    reader->must_check |= !reader->copies.bus || clock_monotonic() - reader->confirmed >= STREAM_CHECK_PERIOD;
    if (reader->copies.bus)
        hold_copy(reader, reader->must_check ? 0 : wait);
    if (reader->held && sequence_of(reader->held) == reader->next) {
        message->sequence = reader->next;
        buffer_clear(&message->data);
        buffer_add_text(&message->data, bus_text(reader->held));
        drop_held(reader);
        if (!message->data.failed)
            return BUS_OK;
    } else if (!reader->held && !reader->must_check) {
        return BUS_ABSENT;
    }
    nanos asked = clock_monotonic();
    enum bus_result result = bus_get_next(reader->bus, &reader->stream, NULL, reader->next, message, error);
    reader->must_check = result != BUS_ABSENT;
    if (result == BUS_ABSENT) {
        reader->confirmed = asked;
        drop_held(reader);
    }
    return result;
}

enum bus_result stream_reader_next(struct stream_reader *reader, nanos wait, struct text *record, struct error *error)
{
    for (struct bus_message *message = &reader->message;; wait = 0) {
        enum bus_result result = next_message(reader, wait, error);
        if (result != BUS_OK)
            return result;
        bool is_part = bus_is_part(buffer_text(&message->data));
        result = bus_assemble(reader->bus, &reader->stream, message, error);
        if (result == BUS_FAILED) {
            reader->must_check = true;
            return result;
        }
        reader->incomplete |= result == BUS_ABSENT;
        reader->skipped |= message->sequence != reader->next;
        reader->next = message->sequence + 1;
        *record = buffer_text(&message->data);
        if (!is_part && result == BUS_OK)
            return BUS_OK;
    }
}
