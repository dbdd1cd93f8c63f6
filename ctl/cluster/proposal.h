/* Changes on a cluster's node. A change is checked here, stored in the cluster's configuration, and only then made. The
 * other nodes make it from what was stored. */
#pragma once

#include "ctl/daemon/daemon.h"

struct change;
struct config_change;

struct proposal {
    bool is_open;  /* the change began on this node */
    uint64_t base; /* the revision of the configuration that it builds on; 0 when that cannot be known */
    struct error obstacle;
    uint64_t revision; /* once it is stored there */
};

/* Takes `changing`, once this node is up to date. */
void proposal_begin(struct proposal *proposal, struct daemon *daemon);
/* From then on the change is made, even if this node has to try again. Fails with FAILURE_RACED when another node's
 * change came first. */
bool proposal_make(struct change *change, struct error *error);
/* After `changing` is released: waits for the other nodes. */
void proposal_end(struct proposal *proposal, struct daemon *daemon);

/* An `apply` for `struct config_listener`; the context is the daemon. */
bool proposal_adopt(void *context, const struct config_change *record, struct error *error);
