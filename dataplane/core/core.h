/* A dataplane and its cores, for the files that make them up. */
#pragma once

#include "base/events/match_record.h"
#include "codec/json/match.h"
#include "dataplane/core/arrival_clock.h"
#include "dataplane/core/latency_meter.h"
#include "dataplane/core/subscribers.h"
#include "dataplane/link/outbox.h"
#include "dataplane/pipeline/pipeline.h"
#include "dataplane/port/port.h"

/* For a notification's JSON, and then for one datagram in any encoding. */
#define CORE_SCRATCH_BYTES (OUTBOX_MAX_BYTES + PACKET_MAX_PAYLOAD)
/* The most that a helper encodes of one match. Its JSON then fits a datagram. */
#define CORE_ENCODED_BYTES (8 * KIB)

/* For outage_watch.h. Zeroed at first. */
struct outage_watch {
    bool has_begun;
    nanos looked_at;     /* it looks at the drop counters every millisecond */
    nanos losses_from;   /* a drop that it finds next may be as old as this */
    nanos earlier_clock; /* the lane's, at its last look */
    nanos delayed_until; /* the end of the last delay that it reported */
    nanos offset;        /* of the arrival clock */
    nanos injected_at, refused_at;
    bool has_received; /* since its last look */
    uint64_t port_drops, shared_drops, unfilled_gaps, lasting_gaps;

    /* The last step that a publisher waits to hear of, and since when it has heard of none; 0 when none waits. */
    int64_t awaited, committed;
    nanos unanswered_since;

    /* For a port with no time stamps. */
    nanos polled_at, empty_at;
    size_t taken; /* since `empty_at` */
};

struct core {
    struct dataplane *dataplane;
    unsigned index;
    bool is_lane;
    bool paused; /* it left input in the port on its last turn */
    struct pipeline_core *pipeline;
    const struct port_methods *port;
    struct port_queue *queue;
    struct core_counters *counters;
    struct arrival_clock clock;
    char *scratch;
    struct parsed_match read_back;
    struct arena read_back_values;

    struct outbox outbox;  /* when there is a link */
    struct intake *intake; /* for a lane, when there is a link */
    struct ring *injected; /* for lane 0, when there is a link */
    bool injected_in_flight;
    _Atomic nanos input_time; /* a lane has taken all that was received before this */
    struct outage_watch watch;
    nanos ticked_at;
    bool has_forwarded;  /* something of the present burst */
    uint32_t generation; /* of the rules that a lane matches */
    counter busy_turns;
    struct latency_meter latency_meter;

    /* What other cores read. */
    CACHE_ALIGNED atomic_bool congested;
    atomic_bool *asleep, own_asleep;
    int wake_fd;
    struct handover *_Atomic handover; /* set until the core has taken its part */

    struct json_last_event last_event;
};

enum stage {
    STAGE_LOADING,
    STAGE_HELD,
    STAGE_RUNNING, /* the only one in which lanes take input */
    STAGE_FINISHING,
    STAGE_STOPPED,
};

struct dataplane {
    struct dataplane_settings settings;
    struct link_server *link;
    struct port *port;
    struct pipeline *pipeline;
    struct subscribers subscribers;
    struct publishers *publishers; /* when there is a link */
    struct rte_rcu_qsbr *readers;  /* NULL when one thread does everything */
    struct core_counters *counters, *control_counters;
    unsigned core_count;
    bool busy_poll;
    bool shares_sequences; /* several threads number a subscriber's notifications */
    _Atomic enum stage stage;
    _Atomic nanos clock_offset, wall_skew;
    _Atomic nanos clock_limit; /* where the lanes' clocks stand while they take no input; otherwise NANOS_MAX */
    struct core cores[];
};

struct pipeline_sink core_sink(struct core *core);

/* The injected message that a datagram is, or NULL when it came from the port. */
static inline const struct injected_message *core_injected(const struct core *core, const struct datagram *datagram)
{
    const struct ring *ring = core->injected;
    return ring && (uintptr_t)datagram->handle - (uintptr_t)ring->bytes < ring->capacity ? datagram->handle : NULL;
}

/* The step (dataplane/link/journal.h) of a point in the input. */
static inline int64_t core_step(const struct core *core, struct pipeline_progress point)
{
    return core->dataplane->settings.clock == CLOCK_KIND_ARRIVAL ? point.time
                                                                 : (int64_t)LESSER(point.datagrams, INT64_MAX);
}

void core_wake(struct core *core);
void core_hand_over(struct core *core);
/* Takes the lane's next input, and moves its `input_time`. False when there was none. */
bool lane_take_input(struct core *lane, nanos now);

/* For the control thread. Returns once every core has ended a turn. */
void dataplane_synchronize(void *context);
/* Enters a stage that takes no input, with every lane's clock just past the last burst of any. */
void dataplane_stop_input(struct dataplane *dataplane, enum stage stage);
