/* What the lanes of a cluster's node report in place of notifications. The records of a burst come together, from one
 * lane, and end with FORWARD_BURST_END. */
#pragma once

#include "base/events/datagram.h"
#include "base/events/event.h"
#include "base/events/outage.h"

/* The id of a rule's old version that a node keeps for a moment (ctl/cluster/draining.h) has this bit, the rule's own
 * id in its low bits, and a serial number between. */
#define DRAINING_ID_FLAG ((uint64_t)1 << 62)
#define DRAINING_ID_SHIFT 40

/* The first three are stored in the cluster's streams: only add to them. */
enum forward_kind {
    FORWARD_EVENT,   /* that a partition needs; the bytes are from `event_save` */
    FORWARD_MATCH,   /* of a filter; the bytes are its JSON */
    FORWARD_MESSAGE, /* that will be acknowledged; the bytes are its own */
    FORWARD_BURST_END,
    FORWARD_OUTAGE, /* by itself, and for every partition */
};

struct forward_record {
    enum forward_kind kind;
    uint32_t generation;
    struct event_id id;
    nanos time;                   /* the lane's clock */
    uint64_t publisher, sequence; /* of the reliable message that it comes of, or 0 */
    bool durable;                 /* it comes of a reliable or injected message, and must not be dropped */
    union {
        struct {
            unsigned partition;
            nanos lateness;
            uint64_t identity;
        } event;
        struct {
            nanos latest;   /* among its events, or NANOS_MIN */
            bool is_silent; /* under the event clock, no source holds the lane's watermark */
        } burst;
        struct outage outage;
        struct {
            uint64_t rule_id;
            uint32_t rule_version;
            bool is_draining;
        } match;
        struct {
            struct origin origin;
            uint32_t length; /* the bits for any repeats follow */
            uint16_t repeats;
            uint64_t sender, identity;       /* the datagram's `publisher` and `identity` */
            nanos arrived, earliest, latest; /* as in the event log */
        } message;
    };
};
