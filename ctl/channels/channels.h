/* Channels own the tree of named filters that clients browse and subscribe to (docs/channels.md). One thread shows the
 * policies a sample of the rules and of the event log, prunes the tree and stores it. Any other thread may lock the
 * tree to read or edit it. A channel with subscriptions is also a rule in the registry (channel_rules.h). */
#pragma once

#include "ctl/channels/policy.h"

struct channel_options {
    unsigned policies; /* as `policies_parse` gives them */
    uint32_t limit, busy;
    nanos idle;
};

#define CHANNEL_DEFAULT_OPTIONS ((struct channel_options){(1U << POLICY_COUNT) - 1, 1000, 500, 600 * SECOND})

struct channels;
struct registry;

/* Reads the stored tree. The thread starts later, once the rules are loaded. */
struct channels *channels_create(struct registry *registry, struct channel_options options, struct error *error);
bool channels_start(struct channels *channels, struct error *error);
void channels_free(struct channels *channels);

/* The tree is the caller's until `channels_unlock`. The caller must hold none of the registry's locks. */
struct channel_tree *channels_lock(struct channels *channels);
/* Stores the tree. If that fails, the tree goes back to what is stored, so none of its channels may be used again. */
bool channels_commit(struct channels *channels, struct error *error);
void channels_unlock(struct channels *channels);
