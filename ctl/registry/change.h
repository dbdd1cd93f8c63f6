/* A change to rules, types, tables and subscriptions, which takes effect whole or not at all. There is one at a time.
 *
 *     change_begin(&change, registry);
 *     bool done = change_remove_rule(&change, rule, error) && change_commit(&change, error);
 *     change_end(&change);
 *
 * A commit takes the same steps on an appliance and on a cluster's node. The hooks prepare it; the store and the
 * dataplane are asked whether they would take it; the cluster, if there is one, records it; it goes to the dataplane,
 * to the store and into memory; and the hooks are told.
 *
 * The dataplane gets a change before the store does, so that nothing is ever stored that it would refuse to load. The
 * cost of a change follows its own size, and not the number of live rules. */
#pragma once

#include "base/alloc.h"
#include "base/vector.h"

#include "ctl/registry/chains.h"
#include "ctl/registry/registry.h"
#include "ctl/registry/tables/changes.h"

#define CHANGE_MAX_DIAGNOSTICS 20
#define CHANGE_MAX_LOSSES 20

struct state_loss {
    struct text rule, owner;
    struct error why;
};

/* Counts of replaced rules that had state. */
struct state_report {
    size_t kept, rebuilt, lost;
    struct state_loss losses[CHANGE_MAX_LOSSES]; /* the first */
};

/* For rules that go live with a past: those added with --since, and those that replace a rule with state. */
struct catch_up {
    bool wanted; /* the change may have such a rule */
    bool has_since;
    nanos since;
    /* May be NULL. With `wanted`, it is called once `state` is known, and before the change takes effect. */
    bool (*before_sending)(void *context, struct error *error);
    void *context;

    /* What came of it. */
    uint64_t matches;
    uint64_t repeats; /* past matches that an earlier version of their rule had made, and so were left out */
    bool after_gap, limited;
    struct state_report state;
};

enum change_outcome {
    CHANGE_UNSENT, /* the dataplane has not been asked */
    CHANGE_MADE,
    CHANGE_REFUSED,
    CHANGE_ABANDONED, /* a dataplane that is on its way out may have matched under rules that will never be stored */
};

/* What a rule file does to whether its rules are enabled. */
enum switching {
    SWITCH_NONE,
    SWITCH_ON,
    SWITCH_OFF,
};

struct change {
    struct registry *registry;
    struct catch_up catch_up; /* set before rules are added */
    enum switching switching; /* likewise */
    /* May be NULL. It is told of each rule in the file whose text is new or differs. `before` is empty for a new one.
     */
    void (*note_text)(void *context, struct text name, struct text before, struct text after);
    void *note_context;

    /* What became of a rule file. */
    struct rdl_unit *unit;
    struct rdl_unit *stand_ins; /* these have taken the places of its disabled rules */
    struct text *own_texts;     /* with those, one for each of its rules; empty unless it is disabled */
    struct text owner;
    struct chain_plan chains;
    size_t added, replaced, unchanged;
    struct buffer diagnostics; /* of `struct rdl_diagnostic`, after a failure */

    bool keeps_start;   /* set by the caller when a new subscription's draft says where it starts */
    bool opens_channel; /* the rule that it adds is a channel's */
    bool by_agent;      /* set by the caller when an agent ends its own subscriptions, and so needs no telling */

    /* What it does, for hooks to read. */
    bool is_adopted; /* another node has made it already */
    enum change_outcome outcome;
    struct store_batch *batch;
    uint32_t generation; /* on an appliance, 0 until rules are added or it is sent */
    bool new_catalog, grows;
    struct rule_index new_rules;
    struct rule_index doomed, rewritten; /* these borrow live rules */
    VECTOR(struct rule_install) installs;
    VECTOR(struct rule_update) updates; /* one for each install */
    struct recompiler recompiler;
    VECTOR(uint16_t) homes;                   /* of the rules that an adopted change is compiling */
    struct stored_subscription *subscription; /* to add, or to put in the place of `previous` */
    struct stored_subscription *previous;     /* this and those in `ended` last until `change_end` */
    struct table ended;
    struct table_changes tables;

    bool holds_changing, is_finished;
};

struct rule_update {
    struct rule *rule;
    struct rule_digest digest;
    bool seeded;
    struct rule_start start;
    nanos since; /* from when its past matches are wanted, or NANOS_MAX */
    uint16_t home;
};

void change_begin(struct change *change, struct registry *registry);
/* For one that is in the cluster's configuration already. */
void change_begin_adopted(struct change *change, struct registry *registry, uint32_t generation);
bool change_commit(struct change *change, struct error *error);
void change_end(struct change *change);

/* A rule file is compiled, which sets `unit`, and then added. At most one for each change. */
bool change_compile(struct change *change, struct text source, bool replace_types, struct error *error);
bool change_compile_files(struct change *change, const struct rdl_file *files, size_t count, bool replace_types,
                          struct error *error);
bool change_add_rules(struct change *change, struct text owner, bool replace, struct error *error);
/* Enables or disables live rules of one owner, in place of those two calls. The index borrows them. */
bool change_switch_rules(struct change *change, const struct rule_index *rules, struct text owner, bool enable,
                         struct error *error);
/* The id of a rule that is live, or that this change adds. */
uint64_t change_rule_id(const struct change *change, struct text name, struct text owner);

/* Remove rules before adding any. A subscription ends with the last of its rules, and an agent's rules end with its
 * subscription. */
bool change_remove_rule(struct change *change, struct rule *rule, struct error *error);
bool change_unsubscribe(struct change *change, struct stored_subscription *subscription, struct error *error);

/* At most one for each change. Starts its lease, and gives it an id and a start unless it has an id already. Returns a
 * copy that lasts until `change_end`. */
const struct stored_subscription *change_subscribe(struct change *change, const struct stored_subscription *draft,
                                                   struct error *error);

/* At most one of these for each change. An edit's rows must have been checked. */
bool change_edit_table(struct change *change, const struct table_edit *edit, struct error *error);
bool change_drop_table(struct change *change, struct text name, struct error *error);
/* Removes the rows whose time is up, if there are any, and lowers `*next` to when the next one's is. */
bool change_expire_rows(struct change *change, nanos now, nanos *next, struct error *error);

/* ---- For hooks ---- */

/* Fixes `generation`, for what has to name it before the change is sent. */
void change_take_generation(struct change *change);
/* Adds edits that cannot be refused, such as another node's. */
bool change_adopt_table_edits(struct change *change, struct text edits, struct error *error);
/* Adds the edits that the new catalog calls for. */
bool change_follow_table_declarations(struct change *change, struct error *error);

/* Adds a version of a rule, which is live or among `new_rules`. */
bool change_install(struct change *change, struct rule_update update, const struct program *program,
                    struct error *error);

/* The rules that have gone, or that never came to be. */
static inline struct rule_index *change_discarded_rules(struct change *change)
{
    return change->outcome == CHANGE_MADE ? &change->doomed : &change->new_rules;
}

/* What is on disk cannot be taken back, so memory must follow it. Without enough, this ends trawld. */
static inline void change_require_memory(bool had_enough)
{
    require_memory(had_enough, "every change is on disk");
}
