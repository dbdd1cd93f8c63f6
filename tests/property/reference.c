/* The five kinds of rule by brute force: one rule at a time, over every event it saw, with no state but that list. */
#include "tests/property/model.h"

#include <stdlib.h>

struct match {
    struct binding binding;
    nanos time;
    size_t trigger; /* the position of the event that completed it; 0 for an absence */
    size_t positions[MAX_VARIABLES];
    uint64_t ids[MAX_VARIABLES];
    struct value group[2];
};

struct search {
    struct world *world;
    const struct rule *rule;
    unsigned positives;
    const struct sample *events[MAX_EVENTS];
    size_t count;
    nanos final_clock;

    size_t trigger, chosen[MAX_VARIABLES];
    struct binding binding;
    struct buffer matches;
};

static bool mentions(const struct term *term, unsigned variable)
{
    for (unsigned i = 0; i < term->count; i++)
        if (mentions(term->operands[i], variable))
            return true;
    return (term->op == EXPR_ATTRIBUTE || term->op == EXPR_TIME) && term->variable == variable;
}

/* Tests either the conjuncts that mention the negated variable, or the others. */
static bool passes(const struct search *search, bool negated)
{
    const struct rule *rule = search->rule;
    for (unsigned i = 0; i < rule->conjunct_count; i++)
        if (mentions(rule->conjuncts[i], search->positives) == negated && !holds(rule->conjuncts[i], &search->binding))
            return false;
    return true;
}

static bool fits(const struct search *search, size_t position, unsigned variable)
{
    return type_is_a(search->events[position]->type, search->rule->variables[variable].type);
}

static bool same_key(const struct search *search, unsigned variable, size_t first, size_t second)
{
    const struct rule *rule = search->rule;
    const struct sample *a = search->events[first], *b = search->events[second];
    const char *by = rule->variables[variable].by;
    if (by)
        return values_match(sample_get(a, by), sample_get(b, by));
    for (unsigned i = 0; i < rule->conjunct_count; i++) {
        const struct term *test = rule->conjuncts[i], *left = test->operands[0], *right = test->operands[1];
        if (test->op != EXPR_COMPARE || strcmp(test->word, "==") != 0 || left->op != EXPR_ATTRIBUTE ||
            right->op != EXPR_ATTRIBUTE || left->variable == right->variable || !mentions(test, variable))
            continue;
        const char *path = left->variable == variable ? left->word : right->word;
        if (!values_match(sample_get(a, path), sample_get(b, path)))
            return false;
    }
    return true;
}

/* An unknown key does not even equal itself. */
static bool is_held(const struct search *search, size_t position, unsigned variable)
{
    for (size_t later = position + 1; later <= search->trigger; later++)
        if (fits(search, later, variable) && same_key(search, variable, position, later))
            return false;
    return same_key(search, variable, position, position);
}

/* A variable holds its events if another can fire the rule. */
static bool would_displace_newer(const struct search *search, size_t position)
{
    const struct rule *rule = search->rule;
    for (unsigned variable = 0; variable < rule->variable_count; variable++) {
        bool holds_events = false;
        for (unsigned other = 0; other < rule->variable_count; other++)
            holds_events |= other != variable && !rule->variables[other].latest;
        for (size_t held = 0; holds_events && fits(search, position, variable) && held < position; held++)
            if (fits(search, held, variable) && search->events[held]->stamp > search->events[position]->stamp &&
                same_key(search, variable, held, position))
                return true;
    }
    return false;
}

static bool may_choose(const struct search *search, size_t position, unsigned variable)
{
    const struct rule *rule = search->rule;
    if (!fits(search, position, variable))
        return false;
    for (unsigned i = 0; i < variable; i++)
        if (search->chosen[i] == position || (rule->ordered && search->chosen[i] > position))
            return false;
    if (rule->kind == RULE_CURRENT)
        return is_held(search, position, variable) &&
               !(position == search->trigger && rule->variables[variable].latest);
    return position == search->trigger ||
           search->events[search->trigger]->time - search->events[position]->time <= rule->within;
}

static bool is_cancelled(struct search *search, nanos deadline)
{
    for (size_t later = search->trigger + 1; later < search->count && search->events[later]->time <= deadline;
         later++) {
        search->binding.events[search->positives] = search->events[later];
        if (fits(search, later, search->positives) && passes(search, true))
            return true;
    }
    return false;
}

static bool same_group(const struct rule *rule, const struct match *a, const struct match *b)
{
    for (unsigned i = 0; i < rule->group_count; i++)
        if (!values_match(a->group[i], b->group[i]))
            return false;
    return true;
}

/* For a rule with `prev` and no window, whose matches so far are the events that entered. */
static bool follows_newer(const struct search *search, const struct match *match)
{
    const struct match *entered = (const struct match *)search->matches.data;
    for (size_t i = 0; i < search->matches.length / sizeof *match; i++)
        if (same_group(search->rule, &entered[i], match) &&
            entered[i].binding.events[0]->stamp > match->binding.events[0]->stamp)
            return true;
    return false;
}

static void consider(struct search *search)
{
    const struct rule *rule = search->rule;
    if (!passes(search, false))
        return;
    struct match match = {search->binding, search->events[search->trigger]->time, search->trigger};
    if (rule->kind == RULE_ABSENCE) {
        match.time = search->events[search->chosen[0]]->time + rule->within;
        match.trigger = 0;
        if (match.time >= search->final_clock || is_cancelled(search, match.time))
            return;
    }
    for (unsigned i = 0; i < search->positives; i++) {
        match.positions[i] = search->chosen[i];
        match.ids[i] = search->binding.events[i]->id;
    }
    for (unsigned i = 0; i < rule->group_count; i++)
        match.group[i] = evaluate(rule->groups[i], &search->binding);
    bool keeps_previous = rule->kind == RULE_AGGREGATE && rule->within == PROGRAM_NO_DURATION;
    if (same_group(rule, &match, &match) && !(keeps_previous && follows_newer(search, &match)))
        buffer_add(&search->matches, &match, sizeof match);
}

/* Tries every assignment that includes the trigger. */
static void assign(struct search *search, unsigned variable, bool has_trigger)
{
    if (variable == search->positives) {
        consider(search);
        return;
    }
    bool last_chance = !has_trigger && variable + 1 == search->positives;
    for (size_t position = last_chance ? search->trigger : 0; position <= search->trigger; position++) {
        if (may_choose(search, position, variable)) {
            search->chosen[variable] = position;
            search->binding.events[variable] = search->events[position];
            assign(search, variable + 1, has_trigger || position == search->trigger);
        }
    }
}

static int firing_order(const void *first, const void *second)
{
    const struct match *a = first, *b = second;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    if (a->trigger != b->trigger)
        return a->trigger < b->trigger ? -1 : 1;
    for (size_t i = 0; i < MAX_VARIABLES; i++)
        if (a->positions[i] != b->positions[i])
            return a->positions[i] < b->positions[i] ? -1 : 1;
    return 0;
}

/* For an aggregate, the matches are the events that entered a window. */
static void find_window(const struct search *search, const struct match *matches, struct match *match)
{
    const struct rule *rule = search->rule;
    const struct sample **window = world_alloc(search->world, (size_t)(match - matches + 1) * sizeof *window);
    match->binding.window = window;
    for (const struct match *other = matches; other <= match; other++)
        if (same_group(rule, other, match) &&
            (rule->within == PROGRAM_NO_DURATION || match->time - other->time <= rule->within))
            window[match->binding.window_count++] = other->binding.events[0];
}

static bool is_suppressed(const struct rule *rule, const struct match *const *sent, size_t count,
                          const struct match *match)
{
    while (count && match->time - sent[count - 1]->time < rule->suppress)
        if (same_group(rule, sent[--count], match))
            return true;
    return false;
}

static void send_matches(struct search *search, expect_fn *expect, void *context)
{
    const struct rule *rule = search->rule;
    struct match *matches = (struct match *)search->matches.data;
    size_t count = search->matches.length / sizeof *matches, sent_count = 0;
    const struct match **sent = world_alloc(search->world, count * sizeof *sent);
    if (count)
        qsort(matches, count, sizeof *matches, firing_order);
    for (size_t m = 0; m < count; m++) {
        struct match *match = &matches[m];
        if (rule->kind == RULE_AGGREGATE)
            find_window(search, matches, match);
        if ((rule->having && !holds(rule->having, &match->binding)) || is_suppressed(rule, sent, sent_count, match))
            continue;
        sent[sent_count++] = match;
        struct member data[MAX_ITEMS + MAX_VARIABLES];
        unsigned items = rule->item_count ? rule->item_count : search->positives;
        for (unsigned i = 0; i < items; i++)
            data[i] =
                member_of((struct text){&"abcd"[i], 1}, rule->item_count ? evaluate(rule->items[i], &match->binding)
                                                                         : match->binding.events[i]->attributes);
        expect(context, match->time, match->ids, search->positives, value_object(data, items));
    }
}

void reference_run(struct world *world, const struct rule *rule, struct lifetime lifetime, expect_fn *expect,
                   void *context)
{
    struct search search = {world, rule, rule->variable_count - (rule->kind == RULE_ABSENCE),
                            .final_clock = lifetime.final_clock, .binding = {world}};
    for (size_t i = 0; i < lifetime.count; i++) {
        const struct sample *event = lifetime.events[i];
        search.events[search.count] = event;
        if (rule->kind == RULE_CURRENT)
            search.count += !would_displace_newer(&search, search.count);
        else
            search.count += rule->within == PROGRAM_NO_DURATION || event->time - event->stamp <= rule->within;
    }
    for (search.trigger = 0; search.trigger < search.count; search.trigger++)
        assign(&search, 0, false);
    send_matches(&search, expect, context);
    buffer_free(&search.matches);
}
