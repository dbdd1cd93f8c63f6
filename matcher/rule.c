#include "matcher/rule.h"

bool rule_group_is_known(struct rule *rule, const struct scope *scope)
{
    uint64_t hash;
    if (eval_key_hash(scope, rule->output->group_by, &hash))
        return true;
    atomic_fetch_add_explicit(&rule->skipped, !scope->evaluator->faulted, memory_order_relaxed);
    return false;
}

static void drop_transport(struct value *event, struct arena *scratch)
{
    uint32_t count = event->length;
    for (uint32_t i = 0; i < event->length; i++)
        if (UNLIKELY(attribute_is_transport(&event->members[i])))
            count--;
    struct member *kept = count < event->length ? arena_alloc(scratch, (count + 1) * sizeof *kept) : NULL;
    if (!kept)
        return;
    for (uint32_t i = 0, next = 0; i < event->length; i++)
        if (!attribute_is_transport(&event->members[i]))
            kept[next++] = event->members[i];
    *event = value_object(kept, count);
}

static ALWAYS_INLINE void evaluate_items(const struct output *output, const struct scope *scope, struct member *members)
{
    const struct expr *name = output->names + 1, *item = output->items + 1;
    for (uint32_t i = 0; i < output->item_count; i++, name = expr_next(name), item = expr_next(item)) {
        /* In place, since copying a member that was just written in parts stalls the processor. */
        struct text text = expr_text(name);
        members[i].name = text.data;
        members[i].name_length = (uint32_t)text.length;
        members[i].field = MEMBER_UNDECLARED;
        if (LIKELY(item->op == CODE_SLOT))
            members[i].value = scope->rows[code_variable(item)][item->detail];
        else
            members[i].value = eval_operation(scope, item);
    }
    for (uint32_t i = 0; output->whole_events && i < output->item_count; i++)
        drop_transport(&members[i].value, &scope->evaluator->scratch);
}

static ALWAYS_INLINE void describe(struct rule *rule, const struct member *members, struct notification *match)
{
    const struct output *output = rule->output;
    match->rule = (struct text){rule->name, rule->name_length};
    match->rule_id = rule->id;
    match->rule_version = rule->version;
    match->tag = atomic_load_explicit(&rule->tag, memory_order_acquire);
    match->data = value_object(members, output->item_count);
    match->labels = output->labels;
    match->is_one_event = output->whole_events && rule->outlet.kind == OUTLET_FILTER;
}

bool rule_try_describe(struct rule *rule, const struct scope *scope, struct notification *match,
                       struct member members[static RULE_MAX_ITEMS])
{
    const struct output *output = rule->output;
    if (output->needs_budget || output->fixed_work || output->group_by->words > 1)
        return false;
    evaluator_begin_free(scope->evaluator);
    evaluate_items(output, scope, members);
    describe(rule, members, match);
    bool has_trouble = evaluator_has_trouble(scope->evaluator);
    evaluator_take_fault(scope->evaluator);
    return !has_trouble;
}

bool rule_notify(struct rule *rule, const struct scope *scope, struct notification *match,
                 const struct match_sink *sink)
{
    _Atomic uint64_t *matches = rule_match_count(rule, sink);
    __builtin_prefetch(matches);
    const struct output *output = rule->output;
    struct arena *scratch = &scope->evaluator->scratch;
    size_t mark = scratch->used;
    struct member members[RULE_MAX_ITEMS];
    if (LIKELY(!output->fixed_work) || evaluator_charge(scope->evaluator, output->fixed_work))
        evaluate_items(output, scope, members);
    if (report_fault(scope->evaluator, &rule->outlet, sink)) {
        arena_rewind(scratch, mark);
        return false;
    }
    describe(rule, members, match);
    sink->notify(sink->context, match);
    tally(matches, 1);
    arena_rewind(scratch, mark);
    return true;
}
