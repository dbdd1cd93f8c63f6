/* Giving a new dataplane the stored rules, tables and subscriptions. It takes about as long to install the rules as
 * recovery takes to do the same for its replay, so the two go on at once. The caller holds `changing` throughout. */
#pragma once

#include "base/thread.h"
#include "ctl/registry/recompiler.h"
#include "ctl/registry/registry.h"

/* Set the first two fields, and zero the rest. */
struct loading {
    struct registry *registry;
    struct link *link;

    struct recompiler compiled; /* others may read its `installs`, which are all the rules */
    struct buffer table_edits;
    struct thread sender;
    bool is_loaded;
    struct error failure;
};

/* Compiles the rules, and starts to send them. The first call also fills the registry's index of rules. */
bool loading_begin(struct loading *loading, struct error *error);
/* Waits until the dataplane has everything. No other command may be sent before that. It may be called again. */
bool loading_wait(struct loading *loading, struct error *error);
void loading_free(struct loading *loading);
