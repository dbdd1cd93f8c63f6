/* Recovery: works out the state of the live rules at the log's last commit, from the checkpoint and the log after it.
 * The replay's matches are dropped, because they are stored already. */
#pragma once

#include "ctl/registry/loading.h"

struct rebuild_facts {
    uint64_t replayed; /* events */
    bool is_stored;    /* as the checkpoint, with this position and size */
    uint64_t position, bytes;
};

/* With `changing` held, for a dataplane that is being loaded and has not begun: gives it that state and the feeds'
 * sequence numbers, and stores them as the checkpoint. With the log off, it stores that there is no state.
 * `cleaner` is left freeing the replay's rules, and the caller stops it in the end. */
bool rebuild_state(struct loading *loading, struct thread *cleaner, struct rebuild_facts *facts, struct error *error);

bool has_layout_listener(const struct dataplane_settings *settings);
