#include "ctl/cluster/feed.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_PENDING_BYTES (8 * MIB)

void feed_open_stored(struct feed *feed, struct bus *bus, const struct bus_stream *stream, uint64_t first)
{
    *feed = (struct feed){bus, *stream, first, .must_check = true};
}

bool feed_open(struct feed *feed, struct bus *bus, const struct bus_stream *stream, uint64_t first, struct error *error)
{
    char subject[sizeof stream->copy + 2];
    snprintf(subject, sizeof subject, "%s.>", stream->copy);
    feed_open_stored(feed, bus, stream, first);
    return bus_subscribe(&feed->copies, bus, subject, MAX_PENDING_BYTES, error);
}

void feed_close(struct feed *feed)
{
    natsMsg_Destroy(feed->held);
    bus_unsubscribe(&feed->copies);
    buffer_free(&feed->message.data);
    *feed = (struct feed){0};
}

static uint64_t sequence_of(natsMsg *copy)
{
    const char *header;
    return natsMsgHeader_Get(copy, "Nats-Sequence", &header) == NATS_OK ? strtoull(header, NULL, 10) : 0;
}

static void drop_held(struct feed *feed)
{
    natsMsg_Destroy(feed->held);
    feed->held = NULL;
}

/* Leaves in `held` the first copy that is not yet read, if one comes in time. */
static void hold_copy(struct feed *feed, nanos wait)
{
    while (!feed->held || sequence_of(feed->held) < feed->next) {
        drop_held(feed);
        natsStatus status = bus_receive(&feed->copies, wait, &feed->held);
        if (status != NATS_OK) {
            feed->must_check |= status != NATS_TIMEOUT;
            return;
        }
    }
}

static enum bus_result next_message(struct feed *feed, nanos wait, struct error *error)
{
    struct bus_message *message = &feed->message;
    feed->must_check |= !feed->copies.bus || clock_monotonic() - feed->confirmed >= FEED_CHECK_PERIOD;
    if (feed->copies.bus)
        hold_copy(feed, feed->must_check ? 0 : wait);
    if (feed->held && sequence_of(feed->held) == feed->next) {
        message->sequence = feed->next;
        buffer_clear(&message->data);
        buffer_add_text(&message->data, bus_text(feed->held));
        drop_held(feed);
        if (!message->data.failed)
            return BUS_OK;
    } else if (!feed->held && !feed->must_check) {
        return BUS_ABSENT;
    }
    nanos asked = clock_monotonic();
    enum bus_result result = bus_get_next(feed->bus, &feed->stream, NULL, feed->next, message, error);
    feed->must_check = result != BUS_ABSENT;
    if (result == BUS_ABSENT) {
        feed->confirmed = asked;
        drop_held(feed);
    }
    return result;
}

enum bus_result feed_next(struct feed *feed, nanos wait, struct text *record, struct error *error)
{
    for (struct bus_message *message = &feed->message;; wait = 0) {
        enum bus_result result = next_message(feed, wait, error);
        if (result != BUS_OK)
            return result;
        bool is_part = bus_is_part(buffer_text(&message->data));
        result = bus_assemble(feed->bus, &feed->stream, message, error);
        if (result == BUS_FAILED) {
            feed->must_check = true;
            return result;
        }
        feed->incomplete |= result == BUS_ABSENT;
        feed->skipped |= message->sequence != feed->next;
        feed->next = message->sequence + 1;
        *record = buffer_text(&message->data);
        if (!is_part && result == BUS_OK)
            return BUS_OK;
    }
}
