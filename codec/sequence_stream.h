/* What a sequencer remembers; private to it and to its saved form, whose version must change with any of this. */
#pragma once

#include "codec/layout/sequence_hashes.h"
#include "codec/layout/sequence_run.h"

/* A run that passes this is started anew. */
#define LAST_POSITION ((int64_t)1 << 62)

struct stream_key {
    uint64_t feed;
    uint64_t words[LAYOUT_MAX_KEY_WORDS];
};

/* An origin that a stream has heard from. */
struct sender {
    struct origin origin;
    nanos heard_at;
    uint64_t highest; /* of the numbers that began its packets, in the run that it is in */
    enum standing {
        IN_CURRENT_RUN,
        IN_PREVIOUS_RUN,
        IN_UNKNOWN_RUN,
    } standing;
};

struct stream {
    struct stream_key key;
    struct sequence_run run;
    nanos advanced_at, opened_at;
    uint32_t sender_count;
    bool has_previous;
    /* While the run stays at `resumed_next`, the stream has not advanced since the last down time. */
    enum resumption {
        NOT_RESUMED,
        RESUMED,           /* its sender may have started counting again meanwhile */
        RESUMED_CONFIRMED, /* a landmark has shown that it did not */
    } resumption;
    int64_t resumed_next;
    struct sender senders[SENDERS];
    struct landmarks landmarks;

    /* The run before a restart, for a line that has yet to reach that. */
    struct sequence_run previous;
    struct landmarks previous_landmarks;
};

struct sequencer {
    struct stream *latest;
    bool is_resuming; /* the down time ends with the next datagram */
    nanos resumed_at;
    uint32_t tags[SEQUENCE_MAX_STREAMS]; /* 0 for a free place */
    struct stream streams[SEQUENCE_MAX_STREAMS];
    struct gap_pool pool;
    struct recent_messages recent;
};

/* A zeroed stream for a key that has none yet, or NULL if there is no free place for it. */
struct stream *sequencer_add_stream(struct sequencer *sequencer, const struct stream_key *key);
