/* The thread that ends subscriptions whose leases have run out, and raises and lowers the rules' flags. Both can wait
 * for a change, which the supervisor must never do. */
#pragma once

#include "base/thread.h"
#include "ctl/registry/registry.h"

struct maintenance {
    struct registry *registry;
    struct thread thread; /* `thread_stop` stops it */
};

/* On a single appliance, the leases that ran out while it was down have ended when this returns. */
bool maintenance_start(struct maintenance *maintenance, struct registry *registry, struct error *error);
