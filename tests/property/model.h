/* Random rules and events, and what docs/rdl.md says they must give. Rules are trees of the test's own, which reach
 * the product only as text, so the compiler is checked along with the matcher. Values come from a tiny range, so that
 * keys collide and bounds are met all the time. */
#pragma once

#include "base/arena.h"
#include "base/events/event.h"
#include "rdl/program.h"

#define MAX_VARIABLES 4
#define MAX_OPERANDS 12
#define MAX_CONJUNCTS 12
#define MAX_ITEMS 4
#define MAX_EVENTS 200
#define START_TIME (1700000000 * SECOND)

enum flavour {
    FLAVOUR_MIXED, /* a few rules of every kind */
    FLAVOUR_WIDE,  /* hundreds of filters, for a deep index */
    FLAVOUR_TEXT,  /* every variable needs some text, so that the pre-filter has work */
    FLAVOUR_DENSE, /* long windows, few keys, inequalities and `suppress`, so that joins use their indexes */
};

/* One round's randomness and memory. */
struct world {
    uint64_t state;
    struct arena arena;
    enum flavour flavour;
    unsigned span; /* how many whole numbers are in use */
    bool extreme;  /* some numbers are at the edges of what integers and doubles hold */
    bool costly;   /* some patterns backtrack on some texts, and the limits are tight */
    unsigned max_variables;
    unsigned first_type, type_count;
};

static inline unsigned below(struct world *world, unsigned limit)
{
    return (unsigned)(hash_word(world->state += 0x9e3779b97f4a7c15U) % limit);
}

static inline bool one_in(struct world *world, unsigned odds)
{
    return below(world, odds) == 0;
}

#define PICK(world, array) ((array)[below(world, COUNT_OF(array))])

/* Zeroed, and freed with the round. */
void *world_alloc(struct world *world, size_t size);
char *world_keep(struct world *world, struct text text);

/* The first two are declared by DECLARATIONS, and the second extends the first. */
enum type {
    TYPE_BASE,
    TYPE_SUB,
    TYPE_U,
    TYPE_V,
    TYPE_W,
    TYPE_COUNT
};
#define DECLARATIONS                                                                                                   \
    "event Sub as sub extends Base (y number)\n"                                                                       \
    "event Base as base (ts int, k int, j int, x number, s string, ok bool, ip string)\n"

/* Its name, or sometimes its alias. */
const char *random_type_name(struct world *world, enum type type);

static inline bool type_is_a(enum type type, enum type wanted)
{
    return type == wanted || (type == TYPE_SUB && wanted == TYPE_BASE);
}

struct value random_number(struct world *world);
struct value random_string(struct world *world);

struct sample {
    enum type type;
    struct event sent;
    struct value attributes; /* as rules see them */
    uint64_t id;             /* rises in the order of sending */
    nanos stamp;             /* its `ts`, or when it arrived */
    nanos time;              /* the clock when it was matched */
};

void random_event(struct world *world, nanos stamp, struct sample *sample);

/* A pattern or network, as RDL and as a POSIX extended expression that accepts the same text. */
struct shape {
    const char *rdl, *posix;
    bool caseless;
};

struct term {
    enum expr_op op;
    unsigned variable;
    const char *word; /* an attribute's path, or a comparison's sign */
    struct value literal;
    const struct shape *shape;
    unsigned count;
    const struct term *operands[MAX_OPERANDS];
};

struct rule {
    enum rule_kind kind;
    bool ordered;
    unsigned variable_count, conjunct_count, group_count, item_count; /* no items means `*` */
    struct {
        enum type type;
        bool latest;
        const char *by;
    } variables[MAX_VARIABLES];
    const struct term *conjuncts[MAX_CONJUNCTS], *groups[2], *items[MAX_ITEMS], *having;
    nanos within, suppress; /* or PROGRAM_NO_DURATION */
};

void random_rule(struct world *world, struct rule *rule);
/* Leaves it the same, or changes its end, so that the matcher has something to share. */
void vary_rule(struct world *world, struct rule *rule);
void write_rule(struct world *world, struct buffer *out, unsigned id, const struct rule *rule);

/* ---- For the rule generator. Terms read the variables from `first` to `last`. ---- */

struct scope {
    struct world *world;
    const struct rule *rule;
    unsigned first, last;
};

struct term *term_new(struct world *world, enum expr_op op, const struct term *left, const struct term *right);
const struct term *term_attribute(struct world *world, unsigned variable, const char *path);
const struct term *term_literal(struct world *world, struct value value);
/* A NULL sign is chosen at random. */
const struct term *term_compare(struct world *world, const struct term *left, const char *sign,
                                const struct term *right);
const struct term *random_numeric(struct scope scope, unsigned depth);
const struct term *random_textual(struct scope scope);
/* Bounds `variable` by those before it, on one side or on two. */
const struct term *random_inequality(struct scope scope, unsigned variable, unsigned depth);
const struct term *random_text_test(struct scope scope);
const struct term *random_condition(struct scope scope, unsigned depth);
/* An attribute against literals: what an index can hold. */
const struct term *random_simple_test(struct scope scope);

/* ---- The naive evaluator. ---- */

struct binding {
    struct world *world;
    const struct sample *events[MAX_VARIABLES];
    const struct sample *const *window; /* for aggregates: oldest first, ending in the entering event */
    size_t window_count;
};

struct value evaluate(const struct term *term, const struct binding *binding);
bool holds(const struct term *term, const struct binding *binding);
struct value sample_get(const struct sample *sample, const char *path);
/* Whether both are scalars of one kind, and equal. */
bool values_match(struct value a, struct value b);

/* What one rule saw while it was installed. */
struct lifetime {
    const struct sample *const *events; /* in the order they were matched */
    size_t count;
    nanos final_clock;
};

typedef void expect_fn(void *context, nanos time, const uint64_t *ids, size_t count, struct value data);
void reference_run(struct world *world, const struct rule *rule, struct lifetime lifetime, expect_fn *expect,
                   void *context);
