/* The messages from lanes to shards, for the files that read them: exchange.c, parcel.c and rounds.c. */
#pragma once

#include "dataplane/pipeline/core.h"

#define MESSAGES_PER_POLL 256

/* Its rows, activations and values follow it. Lanes and shards are in one process, so its pointers hold. */
struct message {
    struct arrival arrival;
    unsigned shard;
    nanos received;
};

/* In place of a shard, for a message to all of a core's shards. */
enum notice_kind {
    END_OF_BURST = PIPELINE_MAX_SHARDS, /* the burst whose last datagram has the stamp's number has ended */
    MARK,                               /* likewise, as a place where a round may end */
    OUTAGE,
    SNAPSHOT, /* they begin one */
    CHANGE,   /* of rules, when some emit before or after it */
    PARCEL,   /* of events for any of them; see parcel.h */
};

/* What follows the message of an OUTAGE, SNAPSHOT or CHANGE. */
union notice {
    struct outage outage;
    struct chain_shape shape;
};

size_t message_size(const struct arrival *arrival);
void message_write(struct message *message, unsigned shard, const struct arrival *arrival);

/* To every core that has a ring from the lane. */
void exchange_send_notice(struct pipeline_core *lane, enum notice_kind kind, const struct stamp *stamp,
                          const union notice *notice);
/* Likewise, after all that the lane has finished, and to the shards that it calls directly too. */
void exchange_tell_shards(struct pipeline_core *lane, enum notice_kind kind, const union notice *notice);
void exchange_take_notice(struct pipeline_core *core, const struct message *message);

/* The next message in the merged order of the lanes, or NULL until that is known. `*lane` is whose it is. */
const struct message *exchange_peek(struct pipeline_core *core, unsigned *lane);
