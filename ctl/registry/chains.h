/* What the registry does about rules that feed rules: it checks a change against the live ones, keeps what a replay
 * will need of those that end, and in a cluster gives each chain a partition. */
#pragma once

#include "base/events/chain.h"
#include "ctl/registry/recompiler.h"

struct change;

/* The chains as they will be after a change. Zeroed, there are none. */
struct chain_plan {
    struct chain_graph graph;
    struct chain_link *links; /* copies, which borrow from the live rules and the file */
    /* In a cluster. */
    struct table groups;    /* of the types that must have one home */
    struct recompiler live; /* the live rules that may be in a chain, and that the file leaves as they are */
};

/* Before any rule of the file is added, once `rewritten` is known. Refuses a cycle, and a chain past a limit. */
bool change_plan_chains(struct change *change, struct error *error);
void chain_plan_free(struct chain_plan *plan);

/* The `home` that the rule is to have with this program. */
uint16_t chain_plan_home(const struct chain_plan *plan, const struct rule *rule, const struct program *program);

/* Recovery replays the log since the last checkpoint, so it needs the rules that emitted in that time. */
bool change_keep_former_emitters(struct change *change, struct error *error);

/* Writes the names of the live rules that feed the program, and gives its depth. */
bool chains_describe(const struct rule_index *rules, const struct catalog *catalog, const struct program *program,
                     struct buffer *feeders, unsigned *depth, struct error *error);
