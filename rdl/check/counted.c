/* Sequences with a repetition or `not`. */
#include "rdl/check/check.h"

static bool check_neighbours(struct checker *checker)
{
    const struct rule_syntax *rule = checker->rule;
    const struct variable_syntax *repeated = NULL; /* since the last plain variable */
    for (unsigned i = 0; i < rule->variable_count; i++) {
        const struct variable_syntax *variable = &rule->variables[i];
        if (variable_is_negated(variable))
            continue;
        if (variable->counted_start && repeated)
            return report(checker->diagnostics, variable->counted_start,
                          "'%.*s' and '%.*s' are both repeated with no plain variable between them, so nothing says "
                          "where one ends; put a plain one between, as in: A a+ -> B first -> B rest*",
                          QUOTED(repeated->name.text), QUOTED(variable->name.text));
        repeated = variable->counted_start ? variable : NULL;
    }
    return true;
}

static bool check_conjunct(struct checker *checker, const struct node *conjunct)
{
    unsigned mentioned = node_variables(conjunct) & checker->rule->counted, others = mentioned & (mentioned - 1);
    return !others || report(checker->diagnostics, conjunct->start,
                             "this condition mentions the counted variables '%.*s' and '%.*s'; test each apart, "
                             "against a plain variable, and join the tests with 'and'",
                             QUOTED(checker_variable(checker, mentioned)), QUOTED(checker_variable(checker, others)));
}

bool check_counted(struct checker *checker)
{
    const struct rule_syntax *rule = checker->rule;
    const struct variable_syntax *first = &rule->variables[__builtin_ctz(rule->counted)];
    bool negated = variable_is_negated(first);
    if (rule->variable_count > 1 && !rule->arrow_start)
        return report(checker->diagnostics, first->counted_start,
                      "%s stands only in a sequence; join the variables with '->', as in: onEvent %s",
                      negated ? "'not'" : "a repetition",
                      negated ? "Order o -> not Payment p" : "Failure f{5,} -> Success s");
    if (rule->counted == (1U << rule->variable_count) - 1)
        return report(checker->diagnostics, first->counted_start,
                      "a sequence needs a plain variable, with no repetition or 'not'; %s",
                      negated
                          ? "for a silence, write: onEvent Ping a -> not Ping b"
                          : "to count events alone, remove the repetition and write: within 1m having count() >= 5");
    const struct node *where = rule->where.first;
    for (const struct node *conjunct = where && where->op == EXPR_AND ? where->first : where; conjunct;
         conjunct = conjunct->next)
        if (!check_conjunct(checker, conjunct))
            return false;
    return check_neighbours(checker);
}
