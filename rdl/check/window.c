/* Which window an aggregate rule's `within`, `every` and `session` make. */
#include "rdl/check/check.h"

static bool check_by_count(struct checker *checker)
{
    struct rule_syntax *rule = checker->rule;
    const uint32_t *starts = rule->clause_start;
    rule->window = rule->every_events ? WINDOW_BATCH : WINDOW_LAST_EVENTS;
    enum clause own = rule->every_events ? CLAUSE_EVERY : CLAUSE_WITHIN;
    uint32_t other = GREATER(starts[CLAUSE_SESSION], starts[own == CLAUSE_EVERY ? CLAUSE_WITHIN : CLAUSE_EVERY]);
    return !other || report(checker->diagnostics, other,
                            "a window by count takes no other 'within', 'every' or 'session'; write either 'within "
                            "10 events' for the last ten, or 'every 10 events' for ten at a time");
}

static bool check_session(struct checker *checker)
{
    struct rule_syntax *rule = checker->rule;
    rule->window = WINDOW_SESSION;
    if (rule->clause_start[CLAUSE_EVERY])
        return report(
            checker->diagnostics, rule->clause_start[CLAUSE_EVERY],
            "'every' cannot go with 'session'; remove one, or write 'within' for a session's greatest length");
    return rule->session > 0 || report(checker->diagnostics, rule->clause_start[CLAUSE_SESSION],
                                       "a session's gap must be longer than 0, as in: session 30s");
}

static bool check_hopping(struct checker *checker)
{
    struct rule_syntax *rule = checker->rule;
    uint32_t within = rule->clause_start[CLAUSE_WITHIN];
    rule->window = WINDOW_HOPPING;
    if (!rule->every)
        return report(checker->diagnostics, rule->clause_start[CLAUSE_EVERY],
                      "'every' must be longer than 0, as in: every 1m");
    if (!within)
        rule->within = rule->every;
    if (!rule->within || rule->within % rule->every)
        return report(checker->diagnostics, within,
                      "'within' must be a multiple of 'every', as in: within 5m every 1m");
    return rule->within / rule->every <= RULE_MAX_PANES ||
           report(checker->diagnostics, within,
                  "'within' is longer than the limit of %d times 'every'; shorten it, or lengthen 'every'",
                  RULE_MAX_PANES);
}

bool check_window(struct checker *checker)
{
    const struct rule_syntax *rule = checker->rule;
    bool sound = rule->within_events || rule->every_events ? check_by_count(checker)
                 : rule->clause_start[CLAUSE_SESSION]      ? check_session(checker)
                                                      : !rule->clause_start[CLAUSE_EVERY] || check_hopping(checker);
    if (!sound)
        return false;
    if (checker->window_start && rule->window != WINDOW_HOPPING)
        return report(checker->diagnostics, checker->window_start->start,
                      "windowStart() needs 'every' with a duration, as in: every 1m; in other windows, write "
                      "first(time(%.*s))",
                      QUOTED(rule->variables[0].name.text));
    if (checker->first_windowed && rule->window == WINDOW_SLIDING && !rule->clause_start[CLAUSE_WITHIN])
        return report(
            checker->diagnostics, checker->first_windowed->start,
            "%s() needs a window; add one such as 'within 1m', 'every 1m', 'session 30s' or 'within 10 events'",
            syntax_function(checker->first_windowed->op)->name);
    return true;
}
