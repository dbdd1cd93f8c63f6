/* Loads a query's edges from the event log, through the pipeline, so that they are the events that a rule would see. */
#pragma once

#include "ctl/delta/delta.h"
#include "ctl/recovery/replayer.h"

struct stored_edges;

/* After `delta_select`. Of the options, it uses the store, the types, the range and the limits, and it keeps no
 * pointer to the catalog. When retention has passed the range's start, the code is DELTA_EXPIRED. */
struct stored_edges *stored_edges_open(struct delta *delta, const struct replay_options *options, struct error *error);
void stored_edges_free(struct stored_edges *stored);

/* Reads one burst. */
enum replay_step stored_edges_step(struct stored_edges *stored, struct error *error);
