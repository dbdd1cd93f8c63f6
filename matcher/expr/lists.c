/* The operations that go through the members of a list. */
#include "matcher/expr/operations.h"

#include "base/events/path.h"

static enum truth find_member(struct evaluator *evaluator, const struct value *list, member_test_fn *test,
                              const void *context, unsigned steps)
{
    if (!charge_steps(evaluator, (uint64_t)list->length * steps))
        return TRUTH_UNKNOWN;
    for (const struct value *member = list->items; member < list->items + list->length; member++) {
        enum truth truth = member->kind == VALUE_LIST ? find_member(evaluator, member, test, context, steps)
                                                      : test(evaluator, member, context);
        if (truth == TRUTH_TRUE)
            return truth;
    }
    return TRUTH_FALSE;
}

enum truth test_members(struct evaluator *evaluator, const struct value *list, member_test_fn *test,
                        const void *context, unsigned steps)
{
    begin_steps(evaluator);
    return find_member(evaluator, list, test, context, steps);
}

/* One run of an `any` or `all` through its list. */
struct iteration {
    struct value whole;
    const struct value *members;
    uint32_t count;
    bool repeated;
};

/* False when the list is unknown. */
static bool begin_iteration(const struct scope *scope, const struct expr *code, struct iteration *iteration)
{
    struct evaluator *evaluator = scope->evaluator;
    iteration->whole = eval_value(scope, code + 1);
    if (iteration->whole.kind == VALUE_UNKNOWN)
        return false;
    bool is_list = iteration->whole.kind == VALUE_LIST;
    iteration->members = is_list ? iteration->whole.items : &iteration->whole;
    iteration->count = is_list ? iteration->whole.length : 1;
    iteration->repeated = evaluator->repeats;
    begin_steps(evaluator);
    evaluator->quantifiers++;
    evaluator->repeats |= iteration->count > 1;
    return true;
}

/* False after a fault, when there is no point in going on. */
static bool take_member(struct evaluator *evaluator, const struct expr *code, const struct value *member)
{
    evaluator->members[code->variable] = member;
    return charge_steps(evaluator, (uint64_t)code->detail * (STEPS_PER_UNIT / CODE_NODES_PER_WORK)) &&
           !evaluator->faulted;
}

static void end_iteration(struct evaluator *evaluator, const struct iteration *iteration)
{
    evaluator->quantifiers--;
    evaluator->repeats = iteration->repeated;
}

enum truth test_quantifier(const struct scope *scope, const struct expr *code)
{
    struct evaluator *evaluator = scope->evaluator;
    struct iteration each;
    if (!begin_iteration(scope, code, &each))
        return TRUTH_UNKNOWN;
    enum truth deciding = code->op == EXPR_ANY, result = !deciding;
    size_t mark = evaluator->scratch.used;
    for (uint32_t i = 0; i < each.count && result != deciding && take_member(evaluator, code, &each.members[i]); i++) {
        enum truth truth = eval_test(scope, expr_next(code + 1));
        arena_rewind(&evaluator->scratch, mark);
        if (truth == deciding || truth == TRUTH_UNKNOWN)
            result = truth;
    }
    end_iteration(evaluator, &each);
    return result;
}

static struct value map_members(const struct scope *scope, const struct expr *code)
{
    struct evaluator *evaluator = scope->evaluator;
    struct iteration each;
    if (!begin_iteration(scope, code, &each))
        return value_unknown();
    struct value *results = scratch_alloc(evaluator, each.count * sizeof *results);
    uint32_t done = 0;
    for (; results && done < each.count && take_member(evaluator, code, &each.members[done]); done++)
        results[done] = eval_value(scope, expr_next(code + 1));
    end_iteration(evaluator, &each);
    return value_list(results, done);
}

static struct value follow(struct evaluator *evaluator, const struct value *start, struct text path)
{
    if (!path.length)
        return *start;
    struct path_result found = path_follow(start, path, &evaluator->scratch);
    evaluator->faulted |= found.out_of_room;
    begin_steps(evaluator);
    charge_steps(evaluator, found.visited);
    return found.value;
}

static struct value member_at(const struct scope *scope, const struct expr *code)
{
    struct value list = eval_value(scope, code + 1), index = operand_value(scope, expr_next(code + 1));
    if (list.kind != VALUE_LIST || index.kind != VALUE_INT)
        return refuse(scope->evaluator, &index);
    int64_t position = index.integer < 0 ? index.integer + list.length : index.integer;
    return position >= 0 && position < list.length ? list.items[position] : value_unknown();
}

struct value eval_part(const struct scope *scope, const struct expr *code)
{
    if (code->op == EXPR_MEMBER)
        return follow(scope->evaluator, scope->evaluator->members[code->variable], expr_text(code));
    if (code->op == EXPR_INDEX)
        return member_at(scope, code);
    if (code->op == CODE_EACH)
        return map_members(scope, code);
    struct value start = eval_value(scope, code + 1);
    return follow(scope->evaluator, &start, expr_text(expr_next(code + 1)));
}
