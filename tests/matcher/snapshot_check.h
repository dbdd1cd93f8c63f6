/* Compares the snapshots of a pipeline of one core with what `pipeline_save` wrote at the same moment. */
#pragma once

#include "dataplane/pipeline/snapshot.h"

struct snapshot_check {
    bool running;
    struct buffer expected, fragments;
};

void snapshot_check_begin(struct snapshot_check *check, struct pipeline *pipeline, struct pipeline_core *core);
/* Once the snapshot has ended, it is no longer `running`. False when it differs. */
bool snapshot_check_read(struct snapshot_check *check, struct pipeline *pipeline);
