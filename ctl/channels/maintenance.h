/* Keeps the channel tree. Its thread shows the policies a sample of the rules and of the event log, prunes the tree
 * and stores it. */
#pragma once

#include "ctl/channels/policy.h"

struct channel_options {
    unsigned policies; /* as `policies_parse` gives them */
    uint32_t limit, busy;
    nanos idle;
};

#define CHANNEL_DEFAULT_OPTIONS ((struct channel_options){(1U << POLICY_COUNT) - 1, 1000, 500, 600 * SECOND})

struct daemon;
struct curator;

/* Reads the stored tree. The thread starts later, once the rules are loaded. */
struct curator *curator_create(struct daemon *daemon, struct error *error);
bool curator_start(struct curator *curator, struct error *error);
void curator_free(struct curator *curator);

/* The tree is the caller's until `curator_unlock`. The caller must hold neither of the daemon's locks. */
struct channel_tree *curator_lock(struct curator *curator);
/* Stores the tree. If that fails, the tree goes back to what is stored, so none of its channels may be used again. */
bool curator_commit(struct curator *curator, struct error *error);
void curator_unlock(struct curator *curator);
