/* Taking up where another pipeline left off: matching logged bursts again, and moving all that a pipeline remembers to
 * another. Each call is for a core's own thread. */
#pragma once

#include "dataplane/pipeline/pipeline.h"

/* What a lane gave a burst when it first came. */
struct burst_stamp {
    struct event_id first;
    nanos arrived;
    uint32_t generation;
};

/* As `pipeline_submit`, for a pipeline of one core. Only rules installed by the stamp's generation see the burst. */
void pipeline_replay(struct pipeline_core *core, const struct datagram *datagrams, size_t count,
                     const struct burst_stamp *stamp);

/* From now on, the event clock keeps holding the events after `time`, and does not run on past it. A replay thus never
 * gets ahead of the lane that it follows, whatever it knows of the sources. */
void pipeline_limit_release(struct pipeline_core *core, nanos time);

/* Moves either kind of clock on to `time`: matches what is held up to then, and fires the deadlines before it. */
void pipeline_advance(struct pipeline_core *core, nanos time);

enum saved_state {
    SAVE_RULES,      /* what the shards hold, to go beside the state of other rules in a running pipeline */
    SAVE_EVERYTHING, /* also the clock, the watermarks and what is held, for a pipeline that has had no input */
};

/* For core 0. What `pipeline_export` writes on any other cores must follow it. */
void pipeline_save(struct pipeline_core *core, enum saved_state what, struct buffer *out);

/* As `pipeline_export` for all partitions, but only of these rules. */
void pipeline_export_rules(struct pipeline_core *core, const uint64_t *ids, size_t count, struct buffer *out);

/* Every core takes its own part of the same bytes, while the rules stay as they are and no input comes. */
bool pipeline_restore(struct pipeline_core *core, struct text saved, struct error *error);

/* ---- In a cluster ---- */

void event_save(struct buffer *out, const struct event *event);
/* False when the bytes are damaged. The event borrows from them and from the arena, and has yet to be conformed. */
bool event_restore(struct text bytes, struct arena *arena, struct event *event);

/* A lane forwards an event with no type to say when new rules began. False, with nothing done, for any other. */
bool pipeline_take_beginning(struct pipeline_core *core, const struct event *event, const struct stamp *stamp);
/* For a pipeline with an `own_partition`: matches an event that another pipeline forwarded, at the stamp's time, or at
 * its own clock's if that is later. */
void pipeline_take_forwarded(struct pipeline_core *core, struct event *event, const struct stamp *stamp);

/* Nothing happens until the clock is past this. */
nanos pipeline_next_due(const struct pipeline_core *core);
