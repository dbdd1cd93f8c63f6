/* Rules by brute force: one at a time, over every event it saw, with no state but that list. */
#include "tests/property/search.h"

#include <stdlib.h>

/* Tests the conjuncts whose counted variables are exactly those in the mask. */
static bool passes(const struct rule *rule, const struct binding *binding, unsigned counted)
{
    for (unsigned i = 0; i < rule->conjunct_count; i++)
        if ((term_variables(rule->conjuncts[i]) & ~plain_variables(rule)) == counted &&
            !holds(rule->conjuncts[i], binding))
            return false;
    return true;
}

static bool same_value(const struct search *search, const struct sample *a, const struct sample *b, const char *path)
{
    size_t mark = search->world->arena.used;
    bool same =
        values_match(path_get(search->world, a->attributes, path), path_get(search->world, b->attributes, path));
    arena_rewind(&search->world->arena, mark);
    return same;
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
        return same_value(search, a, b, by);
    for (unsigned i = 0; i < rule->conjunct_count; i++) {
        const struct term *test = rule->conjuncts[i], *left = test->operands[0], *right = test->operands[1];
        if (test->op != OP_COMPARE || strcmp(test->word, "==") != 0 || left->op != OP_ATTRIBUTE ||
            right->op != OP_ATTRIBUTE || left->variable == right->variable || !(term_variables(test) >> variable & 1))
            continue;
        const char *path = left->variable == variable ? left->word : right->word;
        if (!same_value(search, a, b, path))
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
        if (!rule->variables[i].counted &&
            (search->chosen[i] == position || (rule->ordered && search->chosen[i] > position)))
            return false;
    if (rule->kind == KIND_CURRENT)
        return is_held(search, position, variable) &&
               !(position == search->trigger && rule->variables[variable].latest);
    return position == search->trigger ||
           search->events[search->trigger]->time - search->events[position]->time <= rule->within;
}

bool same_group(const struct rule *rule, const struct match *a, const struct match *b)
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

static unsigned first_plain(const struct rule *rule)
{
    return (unsigned)__builtin_ctz(plain_variables(rule));
}

static void consider(struct search *search)
{
    const struct rule *rule = search->rule;
    if (!passes(rule, &search->binding, 0))
        return;
    struct match match = {search->binding, search->events[search->trigger]->step, search->trigger};
    memcpy(match.positions, search->chosen, sizeof match.positions);
    if (rule->variables[rule->variable_count - 1].counted) {
        match.step = (struct step){match.binding.events[first_plain(rule)]->time + rule->within, true};
        match.trigger = 0;
    }
    for (unsigned i = 0; i < rule->group_count; i++)
        match.group[i] = evaluate(rule->groups[i], &search->binding);
    bool keeps_previous = rule->kind == KIND_AGGREGATE && rule->within == NO_DURATION;
    if (same_group(rule, &match, &match) && !(keeps_previous && follows_newer(search, &match)))
        buffer_add(&search->matches, &match, sizeof match);
}

/* Tries every assignment to the plain variables that includes the trigger. */
static void assign(struct search *search, unsigned variable, bool has_trigger)
{
    unsigned left = plain_variables(search->rule) >> variable;
    if (!left) {
        consider(search);
        return;
    }
    variable += (unsigned)__builtin_ctz(left);
    bool last_chance = !has_trigger && __builtin_popcount(left) == 1;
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
    if (a->step.time != b->step.time)
        return a->step.time < b->step.time ? -1 : 1;
    if (a->trigger != b->trigger)
        return a->trigger < b->trigger ? -1 : 1;
    for (size_t i = 0; i < MAX_VARIABLES; i++)
        if (a->positions[i] != b->positions[i])
            return a->positions[i] < b->positions[i] ? -1 : 1;
    return 0;
}

/* Finds what a counted variable stands for, and returns whether that is within its bounds. */
static bool count_events(const struct search *search, struct match *match, unsigned counted)
{
    const struct rule *rule = search->rule;
    const struct variable *variable = &rule->variables[counted];
    size_t from = 0, to = search->count;
    nanos newest = NANOS_MIN;
    for (unsigned i = 0; i < rule->variable_count; i++) {
        if (rule->variables[i].counted)
            continue;
        newest = match->binding.events[i]->time;
        from = i < counted ? match->positions[i] + 1 : from;
        to = i > counted ? LESSER(to, match->positions[i]) : to;
    }
    nanos earliest = newest - rule->within, latest = match->binding.events[first_plain(rule)]->time + rule->within;
    if (counted < first_plain(rule) && variable->most != NO_BOUND && earliest < search->first_clock)
        return false;
    struct span span = {world_alloc(search->world, (to - from) * sizeof *span.events)};
    for (size_t position = from; position < to; position++) {
        const struct sample *event = match->binding.events[counted] = search->events[position];
        if (event->time >= earliest && event->time <= latest && fits(search, position, counted) &&
            !(search->used[position] && variable->most) && passes(rule, &match->binding, 1U << counted))
            span.events[span.count++] = event;
    }
    match->binding.spans[counted] = span;
    return span.count >= variable->least && span.count <= variable->most;
}

static bool stands(const struct search *search, struct match *match)
{
    const struct rule *rule = search->rule;
    for (unsigned i = 0; i < rule->variable_count; i++)
        if (rule->variables[i].counted ? !count_events(search, match, i) : search->used[match->positions[i]])
            return false;
    return !(match->step.deadline && match->step.time >= search->final_clock) &&
           (!rule->having || holds(rule->having, &match->binding));
}

static bool is_suppressed(const struct rule *rule, const struct match *const *sent, size_t count,
                          const struct match *match)
{
    while (count && match->step.time - sent[count - 1]->step.time < rule->suppress)
        if (same_group(rule, sent[--count], match))
            return true;
    return false;
}

static void consume(struct search *search, const struct match *match, unsigned variable)
{
    struct span span = match->binding.spans[variable];
    if (!search->rule->variables[variable].counted)
        search->used[match->positions[variable]] = true;
    for (size_t position = 0, i = 0; i < span.count; position++) {
        if (search->events[position] == span.events[i]) {
            search->used[position] = true;
            i++;
        }
    }
}

static void send_match(struct search *search, const struct match *match, expect_fn *expect, void *context)
{
    const struct rule *rule = search->rule;
    const struct sample *events[MAX_VARIABLES];
    struct member data[MAX_ITEMS];
    unsigned count = 0;
    for (unsigned i = 0; i < rule->variable_count; i++) {
        if (rule->variables[i].consumed)
            consume(search, match, i);
        if (rule->variables[i].counted)
            continue;
        data[count] = member_of((struct text){&"abcd"[i], 1}, match->binding.events[i]->attributes);
        events[count++] = match->binding.events[i];
    }
    for (unsigned i = 0; i < rule->item_count; i++)
        data[i] = member_of(text_of(item_name(rule, i)), evaluate(rule->items[i], &match->binding));
    expect(context, match->step, (struct span){events, count},
           value_object(data, rule->item_count ? rule->item_count : count));
}

static void send_matches(struct search *search, expect_fn *expect, void *context)
{
    struct match *matches = (struct match *)search->matches.data;
    size_t count = search->matches.length / sizeof *matches, sent_count = 0;
    const struct match **sent = world_alloc(search->world, count * sizeof *sent);
    if (count)
        qsort(matches, count, sizeof *matches, firing_order);
    for (size_t i = 0; i < count; i++) {
        size_t mark = search->world->arena.used;
        if (stands(search, &matches[i]) && !is_suppressed(search->rule, sent, sent_count, &matches[i]))
            send_match(search, sent[sent_count++] = &matches[i], expect, context);
        else
            arena_rewind(&search->world->arena, mark);
    }
}

/* Whether the rule takes the event that has just been put at the end of its list. */
static bool is_taken(const struct search *search)
{
    const struct rule *rule = search->rule;
    const struct sample *event = search->events[search->count];
    bool wanted = false;
    for (unsigned i = 0; i < rule->variable_count; i++)
        wanted |= fits(search, search->count, i);
    if (rule->kind == KIND_CURRENT)
        return wanted && !would_displace_newer(search, search->count);
    nanos tolerance = rule->kind == KIND_SESSION ? rule->period : rule->within;
    return wanted && (tolerance == NO_DURATION || event->time - event->stamp <= tolerance);
}

void reference_run(struct world *world, const struct rule *rule, struct lifetime lifetime, expect_fn *expect,
                   void *context)
{
    struct search search = {world,
                            rule,
                            world_alloc(world, lifetime.count * sizeof *search.events),
                            world_alloc(world, lifetime.count),
                            .first_clock = lifetime.first_clock,
                            .final_clock = lifetime.final_clock,
                            .binding = {world}};
    for (size_t i = 0; i < lifetime.count; i++) {
        search.events[search.count] = lifetime.events[i];
        search.count += is_taken(&search);
    }
    for (search.trigger = 0; search.trigger < search.count; search.trigger++)
        assign(&search, 0, false);
    if (kind_aggregates(rule->kind))
        find_windows(&search);
    send_matches(&search, expect, context);
    buffer_free(&search.matches);
}
