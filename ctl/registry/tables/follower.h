/* Gives a one-core pipeline the tables that its rules read, as they stood when each event arrived. Replays and a
 * cluster's partitions use it. One thread owns a follower, and frees it whenever it replaces its pipeline. */
#pragma once

#include "ctl/registry/tables/tables.h"
#include "dataplane/pipeline/pipeline.h"

struct generations {
    uint32_t from, until;
};

struct table_follower {
    struct tables *tables; /* the caller sets this, and zeroes the rest. With NULL, every table is empty */
    bool is_inexact;       /* some rows had been deleted, and later ones took their place */

    /* The generations for which the pipeline has each table, in the order of `ruleset_table_at`. */
    VECTOR(struct generations) had;
    uint32_t last;  /* that was followed */
    nanos trim_due; /* by the monotonic clock; 0 while the pipeline has nothing to spare */
};

/* Whether the pipeline has ever had a rule that reads a table. */
static inline bool pipeline_reads_tables(struct pipeline *pipeline)
{
    return ruleset_table_at(pipeline_ruleset(pipeline), 0);
}

/* Call it before the events of each generation, and after each change of rules. Generations may go back a little. */
bool table_follower_reach(struct table_follower *follower, struct pipeline *pipeline, struct pipeline_core *core,
                          uint32_t generation, struct error *error);
void table_follower_free(struct table_follower *follower);
