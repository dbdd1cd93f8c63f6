/* Everything that a core counts. One table feeds the struct and `stats`. Each core writes only its own counters, and
 * any thread or process may read them. */
#pragma once

#include "codec/decode.h"

#include <stdatomic.h>

#define TRAFFIC_COUNTERS(X)                                                                                            \
    X(packets_received, "Frames or socket datagrams taken from the port")                                              \
    X(datagrams_received, "Datagrams given a number, from the port or injected")                                       \
    X(events_received, "Events in those datagrams, rejected and pre-filtered ones included")                           \
    X(events_rejected, "Events that were malformed or did not fit their declaration")                                  \
    X(events_prefiltered, "Events that the pre-filter showed no rule could match")                                     \
    X(events_emitted, "Events that rules emitted")                                                                     \
    X(events_late, "Events older than the event clock")                                                                \
    X(events_released_early, "Events matched before --lateness had passed, for lack of room to hold them")             \
    X(slow_xml_messages, "XML messages that needed libxml2")                                                           \
    X(messages_ignored, "Messages of a type that their layout ignores")                                                \
    X(sequence_duplicates, "Messages whose sequence number had come already")                                          \
    X(sequence_gaps, "Times that a sequence number jumped ahead")                                                      \
    X(sequence_missed, "Sequence numbers that those jumps passed over")                                                \
    X(sequence_recovered, "Missed sequence numbers that came later, and were matched then")                            \
    X(sequence_restarts, "Times that a sender began its sequence numbers again")                                       \
    X(sequence_streams_forgotten, "Streams whose sequence numbers were forgotten to make room for others")             \
    X(shard_messages, "Events handed to a shard")                                                                      \
    X(notifications, "Matches")                                                                                        \
    X(notifications_sent, "Notifications sent to UDP subscribers")

/* Drops other than rejected events, which are counted by REJECT_REASONS. */
#define DROP_COUNTERS(X)                                                                                               \
    X(rule_limit, "Events or matches that a rule passed over at one of its limits")                                    \
    X(rule_late, "Times that a rule passed over an event for being late")                                              \
    X(emitted_unfit, "Events that a rule emitted, and that did not fit their declaration")                             \
    X(sequence_too_old, "Messages numbered too far back to tell whether they had come already")                        \
    X(event_too_costly, "Events that need more working memory than a core has")

typedef _Atomic uint64_t counter;

struct counters {
#define X(name, help) counter name;
    TRAFFIC_COUNTERS(X)
    DROP_COUNTERS(X)
#undef X
    counter rejected[REJECT_REASON_COUNT];
} CACHE_ALIGNED;

/* With one writer, a load and a store do; an atomic add would lock the line. */
static inline void counter_add(counter *total, uint64_t amount)
{
    atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + amount, memory_order_relaxed);
}

static inline uint64_t counter_read(const counter *total)
{
    return atomic_load_explicit(total, memory_order_relaxed);
}
