/* The few JetStream calls that the cluster needs. Any thread may make them; each waits about a second at most for the
 * server.
 *
 * There are no consumers, whose state would be one more thing to fail over. A stream republishes what it has stored,
 * and a reader (stream_reader.h) asks by sequence number for whatever it did not hear.
 *
 * A record may have any size. A large one is stored as parts, and then a message that lists them, so it appears whole
 * or not at all. A record must not start with a byte of 0xFE or more, which mark those. */
#pragma once

#include "ctl/cluster/connection.h"

#define BUS_PART_BYTES (512 * KIB)
/* The parts of a record must outlast a message that comes this long after them. */
#define BUS_APPEND_TIMEOUT (30 * SECOND)

struct bus_stream {
    char name[80];
    char prefix[80]; /* of its subjects, before a dot and the key */
    char copy[80];   /* likewise, for what it republishes */
    bool is_bucket;  /* a key-value bucket, which keeps only each key's last message */
};

enum bus_result {
    BUS_OK,
    BUS_ABSENT,   /* no such message */
    BUS_CONFLICT, /* the guard did not hold, and nothing was stored */
    BUS_FAILED,   /* a write may or may not have been stored */
};

/* As `error_set`, for a function that returns one of those. */
#define bus_fail(error, ...) (error_format(error, 0, __VA_ARGS__), BUS_FAILED)

/* The `code` of an error when the server is not part of a NATS cluster, and so cannot replicate. */
#define BUS_ERROR_ALONE 10074

/* Leaves one that exists as it is. */
bool bus_create_stream(struct bus *bus, const struct bus_stream *stream, unsigned replicas, struct error *error);

struct bus_extent {
    uint64_t first, last, bytes;
};

/* BUS_ABSENT when there is no such stream. */
enum bus_result bus_extent(struct bus *bus, const struct bus_stream *stream, struct bus_extent *extent,
                           struct error *error);

struct bus_guard {
    enum {
        GUARD_NONE,
        GUARD_STREAM, /* the stream's last message has this sequence number */
        GUARD_KEY,    /* the key's has, or with 0 there is none */
    } kind;
    uint64_t sequence;
};

#define UNGUARDED ((struct bus_guard){GUARD_NONE})

struct bus_receipt {
    uint64_t first, sequence; /* of the record's first part, and of the record */
};

/* BUS_OK once a majority of the stream's replicas have the record.  */
enum bus_result bus_append(struct bus *bus, const struct bus_stream *stream, const char *key, struct text record,
                           struct bus_guard guard, struct bus_receipt *receipt, struct error *error);

struct bus_message {
    uint64_t sequence;
    nanos time; /* when it was stored; only the calls below set it */
    struct buffer data;
};

static inline void bus_message_free(struct bus_message *message)
{
    buffer_free(&message->data);
}

/* The first message from `sequence` on with this key, or with any when that is NULL. It may be a part or a list. */
enum bus_result bus_get_next(struct bus *bus, const struct bus_stream *stream, const char *key, uint64_t sequence,
                             struct bus_message *message, struct error *error);
/* The key's last record, whole. */
enum bus_result bus_get_last(struct bus *bus, const struct bus_stream *stream, const char *key,
                             struct bus_message *message, struct error *error);

bool bus_is_part(struct text message);
/* Replaces a list with the record. BUS_ABSENT when a part has been deleted. */
enum bus_result bus_assemble(struct bus *bus, const struct bus_stream *stream, struct bus_message *message,
                             struct error *error);

/* Deletes the messages before `sequence`: all of them, or the parts of one key. */
bool bus_purge(struct bus *bus, const struct bus_stream *stream, const char *parts_of, uint64_t sequence,
               struct error *error);

/* Deletes every key that begins with this and a dot. */
bool bus_purge_keys(struct bus *bus, const struct bus_stream *stream, const char *start, struct error *error);

/* The first message that is no older than `age`, and lies within about the last `bytes`. */
bool bus_find_retained(struct bus *bus, const struct bus_stream *stream, nanos age, size_t bytes, uint64_t *sequence,
                       struct error *error);
