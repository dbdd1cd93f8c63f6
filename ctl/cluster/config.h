/* The bucket that holds the cluster's types, rules, tables and subscriptions, as the run of changes that made them. A
 * change is stored only if it follows the bucket's last message, so there is one order, and its generation is the next
 * revision. A thread reads them all, from the first, each time that trawld starts. */
#pragma once

#include "ctl/cluster/env.h"

struct config_change {
    uint32_t generation;
    uint64_t last_rule, last_subscription; /* the highest ids given out */
    struct text stateful;                  /* as fields: the ids of the rules with state that it installs, ascending */
    struct text writes;                    /* from `replica_export` */
    struct text table_edits;
    bool drops_state; /* it is in format 1, and so the rules that it replaces began with no state */
};

void config_change_write(struct buffer *out, const struct config_change *change);
/* The change borrows from the record. */
bool config_change_read(struct text record, struct config_change *change, struct error *error);

struct config_listener {
    void *context;
    /* After a failure it is called again with the same change. */
    bool (*apply)(void *context, const struct config_change *change, struct error *error);
    /* Between changes, several times a second. */
    void (*tend)(void *context);
};

struct config;

struct config *config_create(const struct cluster_env *env, struct error *error);
bool config_start(struct config *config, struct config_listener listener, struct error *error);
void config_stop(struct config *config);
void config_free(struct config *config);

/* The last revision that has been applied. */
uint64_t config_revision(struct config *config);
/* The latest monotonic time at which nothing was left to apply; 0 at first. */
nanos config_confirmed(struct config *config);
/* Why the last attempt to read failed. The message is empty if it did not. */
struct error config_problem(struct config *config);

/* False once the monotonic time `deadline` has passed. */
bool config_await(struct config *config, uint64_t revision, nanos deadline);
/* Waits until all that the bucket has now is applied. */
bool config_catch_up(struct config *config, struct error *error);

/* `change->generation` is one more than the revision that it builds on. A change to one `subscription` alone takes the
 * place of that one's last. BUS_CONFLICT when another change came first. */
enum bus_result config_propose(struct config *config, const struct config_change *change, uint64_t subscription,
                               uint64_t *revision, struct error *error);
