/* What the targets for a cluster's records share. Their seeds are what real nodes sent to NATS. */
#pragma once

#include "ctl/cluster/engine.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool condition)
{
    if (!condition)
        abort();
}

/* Frees both, which must be the same. */
void require_same(struct buffer *first, struct buffer *second);

/* The only partition of a cluster whose second generation has a few rules with state. */
struct engine *rig_engine(bool event_clock, struct text checkpoint, struct error *error);
/* Requires that a checkpoint of it can be loaded, and that all it still matches can be read. Then frees it. */
void rig_finish(struct engine *engine, bool event_clock);
void require_matches(const struct buffer *matches);

/* An empty store, which lasts until the program ends. */
struct store *rig_store(void);
