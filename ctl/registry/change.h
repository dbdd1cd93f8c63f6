/* A change to rules, types and subscriptions, which takes effect whole or not at all. There is one at a time.
 *
 *     change_begin(&change, daemon);
 *     bool done = change_remove_rule(&change, rule, error) && change_commit(&change, error);
 *     change_end(&change);
 *
 * The dataplane gets a change before the store does, so that nothing is ever stored that it would refuse to load. The
 * cost of a change follows its own size, and not the number of live rules. */
#pragma once

#include "ctl/cluster/proposal.h"
#include "ctl/recovery/catch_up.h"
#include "ctl/registry/recompiler.h"

#define CHANGE_MAX_DIAGNOSTICS 20

struct change {
    struct daemon *daemon;
    struct backdating backdating; /* set before rules are added */

    /* What became of a rule file. */
    struct rdl_unit *unit;
    size_t added, replaced, unchanged;
    struct buffer diagnostics; /* of `struct rdl_diagnostic`, after a failure */

    bool keeps_start;   /* set by the caller when a new subscription's draft says where it starts */
    bool opens_channel; /* the rule that it adds is a channel's */
    bool by_agent;      /* set by the caller when an agent ends its own subscriptions, and so needs no telling */

    /* The change's own. */
    struct proposal proposal; /* in a cluster */
    struct store_batch *batch;
    uint32_t generation;
    bool new_catalog, grows, committed;
    struct rulebook new_rules;
    struct rulebook doomed, rewritten; /* these borrow live rules */
    struct buffer installs, updates;   /* of `struct rule_install` and `struct rule_update` */
    struct recompiler recompiler;
    struct stored_subscription *subscription; /* to add, or to put in the place of the one with its id */
    struct table ended;                       /* borrows live subscriptions */
    struct letters letters;                   /* to agents, which go if the change is made */
};

struct rule_update {
    struct rule *rule;
    struct rule_digest digest;
    bool backdated;
    struct rule_start start;
    nanos since; /* from when its past matches are wanted, or NANOS_MAX */
};

void change_begin(struct change *change, struct daemon *daemon);
/* For one that is in the cluster's configuration already. */
void change_begin_adopted(struct change *change, struct daemon *daemon, uint32_t generation);
bool change_commit(struct change *change, struct error *error);
void change_end(struct change *change);

/* A rule file is compiled, which sets `unit`, and then added. At most one for each change. */
bool change_compile(struct change *change, struct text source, bool replace_types, struct error *error);
bool change_add_rules(struct change *change, struct text owner, bool replace, struct error *error);
/* The id of a rule that is live, or that this change adds. */
uint64_t change_rule_id(const struct change *change, struct text name, struct text owner);

/* A subscription ends with the last of its rules, and an agent's rules end with its subscription. */
bool change_remove_rule(struct change *change, struct rule *rule, struct error *error);
bool change_unsubscribe(struct change *change, struct stored_subscription *subscription, struct error *error);

/* At most one for each change. Starts its lease, and gives it an id and a start unless it has an id already. Returns a
 * copy that lasts until `change_end`. */
const struct stored_subscription *change_subscribe(struct change *change, const struct stored_subscription *draft,
                                                   struct error *error);
