#include "rdl/check/check.h"

/* `latest` and `by` say how current values are held, and mean nothing elsewhere. */
static bool check_nothing_held(struct checker *checker, const char *advice)
{
    const struct rule_syntax *rule = checker->rule;
    for (unsigned i = 0; i < rule->variable_count; i++) {
        const struct variable_syntax *variable = &rule->variables[i];
        if (variable->latest_start || variable->by_start)
            return report(checker->diagnostics, variable->latest_start ? variable->latest_start : variable->by_start,
                          "'%s' is only for a rule on the current values of several variables; %s",
                          variable->latest_start ? "latest" : "by", advice);
    }
    return true;
}

static bool check_one_variable(struct checker *checker)
{
    struct rule_syntax *rule = checker->rule;
    uint32_t within = rule->clause_start[CLAUSE_WITHIN], having = rule->clause_start[CLAUSE_HAVING];
    bool closes = rule->clause_start[CLAUSE_EVERY] || rule->clause_start[CLAUSE_SESSION];
    rule->kind = checker->first_aggregate || closes ? RULE_AGGREGATE : RULE_FILTER;
    if (!check_nothing_held(checker, "remove it, or use 'groupBy'"))
        return false;
    if (rule->kind == RULE_FILTER && having)
        return report(checker->diagnostics, having,
                      "'having' needs an aggregate such as count(), or prev(); write 'where' for a test on one event");
    if (rule->kind == RULE_FILTER && within)
        return report(checker->diagnostics, within,
                      "'within' on one variable needs an aggregate, as in 'having count() >= 5'; to limit repeats, "
                      "write 'suppress'");
    return check_window(checker);
}

static bool are_related(const struct variable_syntax *a, const struct variable_syntax *b)
{
    if (!a->declaration || !b->declaration)
        return text_equal(a->type.text, b->type.text);
    return declaration_is_a(a->declaration, b->declaration) || declaration_is_a(b->declaration, a->declaration);
}

static bool check_current_values(struct checker *checker)
{
    const struct rule_syntax *rule = checker->rule;
    for (unsigned i = 1; i < rule->variable_count; i++) {
        const struct variable_syntax *later = &rule->variables[i];
        for (const struct variable_syntax *earlier = rule->variables; earlier < later; earlier++)
            if (are_related(earlier, later))
                return report(checker->diagnostics, later->type.start,
                              "'%.*s' and '%.*s' have the same or related types, so one event would be the current "
                              "value of both; add 'within' to pair different events, or use prev()",
                              QUOTED(earlier->name.text), QUOTED(later->name.text));
    }
    return true;
}

static enum rule_kind kind_with_time_limit(const struct checker *checker)
{
    const struct rule_syntax *rule = checker->rule;
    unsigned last = rule->variable_count - 1;
    if (!rule->counted)
        return RULE_WINDOW;
    bool is_absence = rule->counted == 1U << last && variable_is_negated(&rule->variables[last]);
    return is_absence && !checker->first_aggregate ? RULE_ABSENCE : RULE_COUNTED;
}

static bool check_several_variables(struct checker *checker)
{
    struct rule_syntax *rule = checker->rule;
    const uint32_t *starts = rule->clause_start;
    uint32_t window =
        rule->within_events ? starts[CLAUSE_WITHIN] : GREATER(starts[CLAUSE_EVERY], starts[CLAUSE_SESSION]);
    if (window)
        return report(checker->diagnostics, window,
                      "'every', 'session' and a count of events need a rule with one variable; write 'within' and a "
                      "duration, or 'emit' the matches and put the window in a second rule");
    if (checker->first_aggregate && !rule->counted)
        return report(checker->diagnostics, checker->first_aggregate->start,
                      "%s() needs a rule with one variable, or a counted one as in 'A a+ -> B b'; to aggregate these "
                      "matches, 'emit' them to a second rule",
                      syntax_function(checker->first_aggregate->op)->name);
    if (starts[CLAUSE_HAVING] && kind_with_time_limit(checker) != RULE_COUNTED)
        return report(checker->diagnostics, starts[CLAUSE_HAVING],
                      "'having' is only for a rule with an aggregate or a repetition; write 'where'");
    if (starts[CLAUSE_WITHIN]) {
        rule->kind = kind_with_time_limit(checker);
        return check_nothing_held(checker, "it cannot go with 'within', so remove one of them");
    }
    if (rule->arrow_start)
        return report(checker->diagnostics, rule->arrow_start,
                      "'->' needs a time limit; add 'within' and a duration, as in: within 10s");
    rule->kind = RULE_CURRENT;
    return check_current_values(checker);
}

static bool check_can_fire(struct checker *checker)
{
    const struct rule_syntax *rule = checker->rule;
    for (unsigned i = 0; i < rule->variable_count; i++)
        if (!rule->variables[i].latest_start)
            return true;
    return report(checker->diagnostics, rule->variables[0].latest_start,
                  "a rule with only 'latest' variables never fires; remove 'latest' from the one that should fire it");
}

static bool check_consume(struct checker *checker)
{
    struct rule_syntax *rule = checker->rule;
    uint32_t start = rule->clause_start[CLAUSE_CONSUME];
    for (unsigned i = 0; start && i < rule->variable_count; i++)
        for (unsigned j = 0; j < rule->variable_count; j++)
            rule->variables[i].related |= (unsigned)are_related(&rule->variables[i], &rule->variables[j]) << j;
    if (start && rule->variables[rule->variable_count - 1].counted_start)
        return report(checker->diagnostics, start,
                      "'consume' cannot go in a rule that waits for a deadline; remove it, or end the sequence with a "
                      "plain variable");
    return !start || rule->kind == RULE_WINDOW || rule->kind == RULE_COUNTED ||
           report(checker->diagnostics, start,
                  "'consume' needs several variables and 'within', as in: A a -> B b ... within 1m consume a; to limit "
                  "repeats, write 'suppress'");
}

bool check_rule(struct checker *checker, struct rule_syntax *rule)
{
    checker->rule = rule;
    checker->aggregate_count = 0;
    checker->first_aggregate = checker->first_windowed = checker->window_start = NULL;
    rule->uses_time = rule->within != PROGRAM_NO_DURATION || rule->suppress != PROGRAM_NO_DURATION ||
                      rule->every != PROGRAM_NO_DURATION || rule->session != PROGRAM_NO_DURATION;
    for (unsigned i = 0; i < rule->variable_count; i++) {
        struct variable_syntax *variable = &rule->variables[i];
        variable->declaration = catalog_find(checker->catalog, variable->type.text);
        if (variable->declaration)
            variable->type.text = variable->declaration->source.name;
    }
    const struct declaration *emitted =
        rule->emit.count ? catalog_find(checker->catalog, rule->emit.first->text) : NULL;
    if (emitted)
        rule->emit.first->text = emitted->source.name;
    bool sound = check_can_fire(checker) && (!rule->counted || check_counted(checker)) && check_expressions(checker) &&
                 (rule->variable_count == 1 ? check_one_variable(checker) : check_several_variables(checker)) &&
                 check_consume(checker);
    if (sound && checker->warnings)
        warn_of_rule(checker);
    return sound;
}
