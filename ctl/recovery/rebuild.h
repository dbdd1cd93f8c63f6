/* Works out the state of the live rules at the log's latest commit: the last checkpoint, and then the log after it,
 * through a replayer whose matches are dropped because they are stored already. Checkpoints and recovery both do this.
 * Whoever does holds the checkpointer's turn throughout. */
#pragma once

#include "ctl/daemon/daemon.h"
#include "ctl/recovery/replayer.h"
#include "ctl/registry/recompiler.h"

struct rebuild {
    struct daemon *daemon;
    struct checkpoint checkpoint;
    struct log_cut end;
    bool has_state; /* if not, the plan has already moved `checkpoint` to the end, and there is nothing to replay */
    struct replayer *replayer;
    nanos replay_time;          /* spent on the log, rather than on rules and state */
    struct store_batch *output; /* once it is set, matches go there; `changing` must then be held */

    struct catalog *catalog;
    struct rule_index rules; /* copies */
    struct recompiler recompiler;
    struct buffer installs, record;
};

/* With `changing` held. Quick. Free the rebuild whether or not this fails. */
bool rebuild_plan(struct rebuild *rebuild, struct daemon *daemon, struct error *error);
/* Needs no lock. The context of `may_go_on` is the rebuild. */
bool rebuild_run(struct rebuild *rebuild, replay_check_fn *may_go_on, struct error *error);
void rebuild_free(struct rebuild *rebuild);

/* What the dataplane is started with. */
struct clock_settings daemon_clock_settings(const struct daemon *daemon);
/* For a replayer, whose one shard must have room for what all of the dataplane's hold. */
struct matcher_limits rebuild_limits(const struct dataplane_settings *settings);

/* Adds a replayer's match to the batch. `record` is scratch. */
void batch_add_match(struct store_batch *batch, const struct notification *match, struct text owner,
                     struct buffer *record);
