/* Where trawld's Delta queries get their edges: from its own log, or from the logs of all the nodes of its cluster. */
#pragma once

#include "ctl/api/api.h"
#include "ctl/delta/delta.h"
#include "ctl/recovery/time_range.h"

/* Takes the place of loading and of `delta_evaluate`. `edges` is what `delta_select` was given. */
bool api_evaluate_delta(struct api *api, struct delta *delta, struct text edges, struct time_range range,
                        struct error *error);

/* A `replica_answer_fn` for the frontiers that the nodes send to this one. The context is the api. */
bool api_answer_delta(void *context, struct text question, struct buffer *answer, struct error *error);
