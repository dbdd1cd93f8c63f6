#include "matcher/explain/counted.h"

#include "base/utf8.h"
#include "matcher/sequence/span_plan.h"

void say_bounds(const struct explainer *explainer, unsigned variable)
{
    uint32_t least = explainer->program->variables[variable].least, most = explainer->program->variables[variable].most;
    if (!most || (!least && most == PROGRAM_UNBOUNDED))
        buffer_add_string(explainer->out, most ? "any number" : "none");
    else if (most == PROGRAM_UNBOUNDED || least == most)
        buffer_printf(explainer->out, "%s %u", least == most ? "exactly" : "at least", least);
    else
        buffer_printf(explainer->out, "from %u to %u", least, most);
}

static void say_name(const struct explainer *explainer, const char *before, unsigned variable)
{
    buffer_add_string(explainer->out, before);
    utf8_write_printable(explainer->out, program_variable_name(explainer->program, variable));
}

static void say_place(const struct explainer *explainer, const struct span_plan *span)
{
    unsigned later = span->plan->plain & ~span->earlier;
    if (span->earlier)
        say_name(explainer, " after ", 31U - (unsigned)__builtin_clz(span->earlier));
    if (later)
        say_name(explainer, span->earlier ? " and before " : " before ", (unsigned)__builtin_ctz(later));
    else
        buffer_add_string(explainer->out, ", at the deadline");
}

static void say_aggregates(const struct explainer *explainer, const struct span_plan *span)
{
    const struct expr *aggregates[RULE_MAX_AGGREGATES];
    for (unsigned i = 0, count = span_plan_aggregates(explainer->program, aggregates); i < count; i++) {
        unsigned op = aggregates[i]->op;
        if (aggregates[i]->variable != span->variable || op == EXPR_COUNT || op == EXPR_FIRST || op == EXPR_LAST)
            continue;
        buffer_add_string(explainer->out, span_plan_slides(span, aggregates[i]) ? "  Kept running: "
                                                                                : "  Worked out from each event: ");
        say_expr(explainer, aggregates[i]);
        buffer_add_char(explainer->out, '\n');
    }
}

void say_span(const struct explainer *explainer, unsigned variable)
{
    const struct plan *plan = &explainer->plan;
    struct buffer *out = explainer->out;
    struct span_plan span;
    span_plan_make(&span, plan, variable);
    nanos within = plan->program->within;
    buffer_add_string(out, "  Held: each event that passes, for ");
    duration_write(out, !span.earlier && program_has_deadlines(plan->program) ? nanos_add(within, within) : within);
    buffer_add_string(out, span.keys.count ? ", by the key " : ", with no key");
    say_exprs(explainer, span.keys.sought, span.keys.count);
    buffer_add_string(out, ".\n  Counted: ");
    say_bounds(explainer, variable);
    say_place(explainer, &span);
    buffer_add_string(out, span.keys.count ? ", by hash on " : "");
    say_keys(explainer, &span.keys);
    buffer_add_string(out, span.test_count ? ".\n" : ", without visiting the events.\n");
    for (size_t i = 0; i < plan->conjuncts.count; i++) {
        if (!span_plan_tests(&span, &plan->conjuncts.items[i]))
            continue;
        buffer_add_string(out, "  Tested on each event of the span: ");
        say_expr(explainer, plan->conjuncts.items[i].test);
        buffer_add_char(out, '\n');
    }
    say_aggregates(explainer, &span);
    if (span.cuts_off)
        buffer_add_string(out, "  Dropped: each partial match that too many of these have followed.\n");
    if (!span.earlier && plan->program->variables[variable].most != PROGRAM_UNBOUNDED)
        buffer_add_string(out, "  Warming up: matches are withheld until the rule has seen a whole span.\n");
}

bool span_lacks_key(const struct plan *plan, unsigned variable)
{
    struct span_plan span;
    span_plan_make(&span, plan, variable);
    return span.test_count && !span.keys.count;
}

void say_consumed(const struct explainer *explainer)
{
    unsigned consumed = explainer->program->consumed;
    for (unsigned left = consumed; left; left &= left - 1)
        say_name(explainer, left == consumed ? "Consumed: the events of " : ", ", (unsigned)__builtin_ctz(left));
    if (consumed)
        buffer_add_string(explainer->out, ", by the oldest match first. The rule's memories are its own.\n");
}
