/* The thread that ends subscriptions whose leases have run out, removes rows that have expired, and raises and lowers
 * the rules' flags. All can wait for a change, which the supervisor must never do. */
#pragma once

#include "base/thread.h"
#include "ctl/registry/registry.h"

struct maintenance {
    struct registry *registry;
    struct thread thread;        /* `thread_stop` stops it */
    uint32_t earlier_generation; /* when it last looked for old rows to delete */
    bool was_failing;
};

/* On a single appliance, the leases that ran out while it was down have ended when this returns. */
bool maintenance_start(struct maintenance *maintenance, struct registry *registry, struct error *error);
/* What its thread does for tables. Call it before the first dataplane starts, so that no event meets an expired row. */
void maintenance_expire_rows(struct registry *registry);
