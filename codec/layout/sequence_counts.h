/* A sequencer's counters and limits. */
#pragma once

#include <stdint.h>

#define SEQUENCE_COUNTS(X)                                                                                             \
    X(sequence_duplicates)                                                                                             \
    X(sequence_gaps)                                                                                                   \
    X(sequence_missed)                                                                                                 \
    X(sequence_recovered)                                                                                              \
    X(sequence_restarts)                                                                                               \
    X(sequence_streams_forgotten)                                                                                      \
    X(sequence_too_old)

struct sequence_counts {
#define X(name) uint64_t name;
    SEQUENCE_COUNTS(X)
#undef X
};

#define SEQUENCE_MAX_STREAMS 262144
#define SEQUENCE_MAX_GAPS 1024 /* in one stream */
