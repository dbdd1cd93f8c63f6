/* A snapshot of a running pipeline: all that `pipeline_save` would write at one place in the input, taken while the
 * cores go on matching (matcher/rete/snapshot.h says how).
 *
 * Lane 0 picks the place, between two bursts, and sends a marker to the shards. They merge the lanes in one order, so
 * the marker divides the input in the same way for all of them, and for the event log. Each poll then writes a slice.
 *
 *     pipeline_prepare_snapshot, pipeline_mark_snapshot, pipeline_read_snapshot until it has ended, snapshot_assemble
 */
#pragma once

#include "dataplane/pipeline/options.h"

/* For the control thread. It waits for the last snapshot, if that is unfinished, and drops it. The rules must not
 * change until the place has been marked, or the snapshot is dropped. */
bool pipeline_prepare_snapshot(struct pipeline *pipeline, struct error *error);
/* For one that was never marked, or when no core runs. */
void pipeline_drop_snapshot(struct pipeline *pipeline);

/* For lane 0's thread. The place is after all that the lane has finished, at the time `pipeline_clock`. */
void pipeline_mark_snapshot(struct pipeline_core *lane);

/* For a core's own thread. Its polls may report that it is idle meanwhile, but it should not rest. */
bool pipeline_is_writing_snapshot(const struct pipeline_core *core);

/* For the control thread. Appends up to `most` bytes of fragments, and none while the cores are still writing. The call
 * that sets `*ended` frees the snapshot. */
bool pipeline_read_snapshot(struct pipeline *pipeline, size_t most, struct buffer *fragments, bool *ended,
                            struct error *error);

/* For any thread or process. Turns all the fragments into what `pipeline_restore` takes. */
bool snapshot_assemble(struct text fragments, struct buffer *state, struct error *error);
