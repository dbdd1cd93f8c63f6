/* The parts of trawld, and how they are wired together. */
#pragma once

#include "ctl/api/api.h"
#include "ctl/daemon/options.h"
#include "ctl/delivery/scheduler.h"
#include "ctl/recovery/checkpointer.h"
#include "ctl/recovery/collector.h"
#include "ctl/registry/registry.h"

struct daemon {
    struct options options;
    struct store *store;
    struct registry *registry;
    struct collector *collector;
    struct pusher *pusher;
    struct courier *courier;
    struct thinner *thinner; /* NULL without --retain-type */
    struct checkpointer *checkpointer;
    struct cluster *cluster; /* NULL on a single appliance, like the next */
    struct channels *channels;
    struct auth auth;
    struct api api;

    struct letters letters;        /* to agents, which go if the change under way is made */
    uint64_t stateless_generation; /* the latest that was found to have no rule with state */
};

/* `daemon` is zeroed but for its options. Opens the store, and reads all that is in it but the rules, which come when
 * the dataplane starts. Call `daemon_close` whether or not this fails. */
bool daemon_open(struct daemon *daemon, struct error *error);
void daemon_close(struct daemon *daemon);

/* ---- hooks.c ---- */

void daemon_add_hooks(struct daemon *daemon);
/* Has the notifications of these rules stored with their owners. */
bool daemon_set_owners(struct daemon *daemon, const struct rule_index *rules, struct error *error);
