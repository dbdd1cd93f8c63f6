/* Runs code, and so decides what an expression means. The indexes narrow the search, and stand in for it only where
 * they prove plain equalities and ranges (matcher/alpha/index.h). */
#pragma once

#include "base/arena.h"
#include "matcher/expr/code.h"
#include "matcher/expr/extract.h"
#include "matcher/expr/work.h"

/* What one evaluation may cost when no budget pays, beside a pass over each text. */
#define EVAL_FREE_WORK 128

/* One for each core. */
struct evaluator {
    struct arena scratch;               /* holds computed strings and lists until the caller rewinds it */
    hs_scratch_t *_Atomic scan_scratch; /* the ruleset's writer swaps in a larger one when patterns need it */
    struct extractor *extractor;
    struct work_turn turn;
    struct work_budget *payer; /* for work on text and lists; with none, `unpaid` counts it */
    uint64_t unpaid;
    bool repeats; /* the code may run many times for one event, so even its linear work is charged in full */
    /* Something could not be evaluated for lack of work or memory, so no result since can be trusted. Whoever reports
     * it clears it. */
    bool faulted;
    uint8_t quantifiers;    /* how many of `any` and `all` are running */
    uint8_t steps;          /* of work on lists, that make less than a unit */
    uint32_t misused_lists; /* how often a list stood where one value was wanted, since that was last reported */
    const struct value *members[RULE_MAX_QUANTIFIERS];
} CACHE_ALIGNED;

bool evaluator_init(struct evaluator *evaluator, struct work_terms terms, struct error *error);
void evaluator_destroy(struct evaluator *evaluator);

static inline hs_scratch_t *evaluator_scan_scratch(struct evaluator *evaluator)
{
    return atomic_load_explicit(&evaluator->scan_scratch, memory_order_acquire);
}

static inline void evaluator_take_turn(struct evaluator *evaluator, nanos now, uint32_t event, bool on_lane)
{
    evaluator->turn.now = now;
    evaluator->turn.event = event;
    evaluator->turn.on_lane = on_lane;
    evaluator->repeats = false;
}

/* Starts an evaluation that nothing pays for. It faults if it is not cheap. */
static inline void evaluator_begin_free(struct evaluator *evaluator)
{
    evaluator->payer = NULL;
    evaluator->unpaid = 0;
    evaluator->repeats = false;
}

/* False, and faulted, when the work is not allowed. */
bool evaluator_charge(struct evaluator *evaluator, uint64_t work);

/* Call this for a value that is of no use because it is not a single one. */
static inline void evaluator_want_one(struct evaluator *evaluator, const struct value *value)
{
    evaluator->misused_lists += value->kind == VALUE_LIST;
}

/* Whether there is anything to report to the rule. */
static inline bool evaluator_has_trouble(const struct evaluator *evaluator)
{
    return evaluator->faulted | evaluator->misused_lists;
}

/* For an evaluation that is not reported to any rule. */
static inline bool evaluator_take_fault(struct evaluator *evaluator)
{
    evaluator->misused_lists = 0;
    if (LIKELY(!evaluator->faulted))
        return false;
    evaluator->faulted = false;
    return true;
}

/* What the variables stand for. Only the parts that the code mentions need be set. */
struct scope {
    struct evaluator *evaluator;
    const struct value *aggregates;
    const struct value *rows[RULE_MAX_VARIABLES];
    nanos times[RULE_MAX_VARIABLES];
};

struct value eval_operation(const struct scope *scope, const struct expr *code);

static inline struct value eval_value(const struct scope *scope, const struct expr *code)
{
    if (LIKELY(code->op == CODE_SLOT))
        return scope->rows[code_variable(code)][code->detail];
    return eval_operation(scope, code);
}

/* Likewise where a list is of no use. */
static inline struct value eval_one(const struct scope *scope, const struct expr *code)
{
    struct value value = eval_value(scope, code);
    evaluator_want_one(scope->evaluator, &value);
    return value;
}

/* Whether every test in a list is true. Leaves nothing in the scratch arena. */
bool eval_all(const struct scope *scope, const struct expr *tests);

bool eval_key_hash_of_any(const struct scope *scope, const struct expr *keys, uint64_t *hash);

/* Hashes a list of key expressions. False when one is unknown, a list or an object; the hash is set even so. */
static ALWAYS_INLINE bool eval_key_hash(const struct scope *scope, const struct expr *keys, uint64_t *hash)
{
    if (keys->words != 2 || keys[1].op != CODE_SLOT)
        return eval_key_hash_of_any(scope, keys, hash);
    const struct value *value = &scope->rows[code_variable(&keys[1])][keys[1].detail];
    *hash = value_hash(value);
    if (LIKELY(value_is_scalar(value)))
        return true;
    evaluator_want_one(scope->evaluator, value);
    return false;
}

/* The same hash, for finding the shard. What is wrong with the key is counted there. */
static ALWAYS_INLINE uint64_t eval_routing_hash(const struct scope *scope, const struct expr *keys)
{
    if (keys->words == 2 && keys[1].op == CODE_SLOT)
        return value_hash(&scope->rows[code_variable(&keys[1])][keys[1].detail]);
    uint64_t hash;
    eval_key_hash_of_any(scope, keys, &hash);
    scope->evaluator->misused_lists = 0;
    return hash;
}

/* Adds one more value to the hash of a key, which starts at 0. */
static inline uint64_t key_hash_add(uint64_t hash, const struct value *value)
{
    return hash * 0x9e3779b97f4a7c15U + value_hash(value);
}
