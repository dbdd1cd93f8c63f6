/* Which of the old rules' nodes hand their entries to which of the new rules' nodes. */
#pragma once

#include "base/table.h"
#include "matcher/rete/transfer.h"
#include "matcher/takeover.h"

/* A node of the new rules that can have entries. Nodes with one content are one target. */
struct target {
    uint64_t content;
    const struct node *node;
    size_t edit;  /* the first that uses it */
    bool covered; /* for each of its rules, an old node has all the entries that it should have */
    const struct handoff *first;
    const struct takeover_replay *replay; /* that it is rebuilt from, or NULL */
    uint64_t kept, rebuilt, incomplete, dropped;
};

/* One old node's entries, on their way to a target. */
struct handoff {
    struct handoff *next; /* of the same old node */
    struct target *target;
    uint32_t version;   /* events from before this were held only for other rules */
    bool lacks;         /* some attribute that the target's rules read */
    bool misleads;      /* and one of them asks whether that attribute exists */
    nanos shift;        /* of `suppress` times */
    int partition;      /* that they move to, or -1 */
    nanos consumed_for; /* the old node's `within`, if `consume` took events out of it; otherwise 0 */
    nanos reach; /* how far back a COUNTER has all the events that the target should; NANOS_MAX for all the way */
};

/* A node of the old rules that can have entries. */
struct old_node {
    uint64_t content;
    const struct node *node;
    size_t edit; /* the first that used it */
    struct handoff *handoffs;
    uint64_t entries;
};

struct takeover {
    struct rule_edit *edits;
    size_t count;
    bool *needs_replay;
    struct ruleset *before, *after;
    struct table old_nodes, targets; /* by content */
};

/* Both start with their content. NULL when there is none. */
void *find_by_content(const struct table *table, uint64_t content);
/* NULL for a rule that has no state. */
const struct node *terminal_of(const struct ruleset *ruleset, uint64_t id);
