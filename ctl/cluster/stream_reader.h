/* Follows a stream: every record from some sequence number on, once and in order. It takes what the stream republishes
 * when that is the next message, and asks for anything else. One thread owns a reader. */
#pragma once

#include "ctl/cluster/bus.h"

/* How often a reader asks whether it has missed the last message. */
#define STREAM_CHECK_PERIOD (500 * MILLISECOND)

struct stream_reader {
    struct bus *bus;
    struct bus_stream stream;
    uint64_t next;   /* the first sequence number that has not been read; the owner may move it */
    nanos confirmed; /* monotonic: all that the stream had at this time has been read */
    bool must_check; /* the owner may set it, to have `confirmed` moved on at once */
    /* The owner clears these. */
    bool skipped;    /* messages were deleted before they were read */
    bool incomplete; /* a record was passed over, because some of its parts were */

    struct bus_subscription copies;
    natsMsg *held; /* a copy that came before its turn */
    struct bus_message message;
};

bool stream_reader_open(struct stream_reader *reader, struct bus *bus, const struct bus_stream *stream, uint64_t first,
                        struct error *error);
/* Hears no copies, and so never waits for more. */
void stream_reader_open_stored(struct stream_reader *reader, struct bus *bus, const struct bus_stream *stream,
                               uint64_t first);
void stream_reader_close(struct stream_reader *reader);

/* The record lasts until the next call, and its sequence number is `next - 1`. BUS_ABSENT when none came in time. */
enum bus_result stream_reader_next(struct stream_reader *reader, nanos wait, struct text *record, struct error *error);
