/* Recovery owns what makes matching outlast a crash: commits, checkpoints, replay, and retention by type.
 *
 * - The collector's thread reads all that the dataplane reports, and commits it to the store (collector.h).
 * - The checkpointer's thread stores snapshots of the rules' state (checkpointer.h).
 * - With --retain-type, a third thread deletes old events of those types (type_retention.h).
 * - A replay runs on the thread that asks for it: the supervisor's to recover (rebuild.h), a change's to give a rule a
 *   past (catch_up.h), and a request's to read history (history.h). */
#pragma once

#include "ctl/recovery/checkpointer.h"
#include "ctl/recovery/type_retention.h"

struct recovery {
    struct registry *registry;
    const struct type_retention *type_retention;
    struct collector *collector;
    struct checkpointer *checkpointer;
    struct type_expiry *type_expiry; /* NULL without --retain-type */
    struct past *past;               /* of the change under way, if it has one */
};

/* Adds its hooks to the registry. `forwarding` is NULL outside a cluster. The arguments must outlast it. */
struct recovery *recovery_create(struct registry *registry, struct forwarding *forwarding,
                                 const struct type_retention *type_retention, uint64_t log_limit, struct error *error);
void recovery_free(struct recovery *recovery);

/* With `changing` held, after `collector_attach` and `loading_begin`: waits for that loading, and gives the
 * new dataplane its state. */
bool recovery_restore(struct recovery *recovery, struct loading *loading, struct error *error);
