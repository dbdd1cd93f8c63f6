/* Rules are worked out by the rank of what they read, so that all their events are known by then. */
#include "tests/property/layers.h"

#include <stdio.h>
#include <stdlib.h>

struct emitted {
    struct sample sample;
    unsigned turn;  /* the depth of its rule in that step, or 0 for an input event */
    unsigned depth; /* of the match that made it */
    char rule[16];
    size_t number;
};

struct run {
    const struct past *past;
    const struct installed *rule;
    struct buffer events; /* of struct emitted * */
    void (*expect)(void *context, const struct expected *match);
    void *context;
};

static bool is_after(struct step step, struct moment moment)
{
    return step.deadline ? step.time >= moment.clock : step.position >= moment.position;
}

static bool is_live(const struct installed *rule, struct step step)
{
    return is_after(step, rule->added) && !is_after(step, rule->removed);
}

static unsigned depth_in(const struct past *past, const struct rule *rule, struct step step)
{
    unsigned depth = 1;
    for (const struct installed *other = past->rules; other < past->rules + past->rule_count; other++) {
        bool feeds = false;
        for (unsigned i = 0; other->rule.emits && i < rule->variable_count; i++)
            feeds |= type_is_a(other->rule.emitted, rule->variables[i].type);
        unsigned above = feeds && is_live(other, step) ? depth_in(past, &other->rule, step) : 0;
        depth = GREATER(depth, above + 1);
    }
    return depth;
}

static struct emitted *add_event(struct run *run, const struct sample *sample, struct step step)
{
    const struct table_change *version = run->past->tables + run->past->table_count - 1;
    while (version > run->past->tables && !is_after(step, version->since))
        version--;
    struct emitted *event = world_alloc(run->past->world, sizeof *event);
    *event = (struct emitted){*sample, .number = run->events.length};
    event->sample.step = step;
    event->sample.tables = &version->tables;
    buffer_add(&run->events, &event, sizeof event);
    return event;
}

static void on_match(void *context, struct step step, struct span events, struct value data)
{
    struct run *run = context;
    struct world *world = run->past->world;
    const struct rule *rule = &run->rule->rule;
    struct expected match = {run->rule, step.time, .data = data};
    size_t room = 0;
    for (size_t i = 0; i < events.count; i++)
        room += events.events[i]->id_count;
    uint64_t *ids = world_alloc(world, room * sizeof *ids);
    for (size_t i = 0; i < events.count; i++) {
        memcpy(ids + match.id_count, events.events[i]->ids, events.events[i]->id_count * sizeof *ids);
        match.id_count += events.events[i]->id_count;
        match.depth = GREATER(match.depth, ((const struct emitted *)events.events[i])->depth + 1);
    }
    match.ids = ids;
    if (!rule->emits_only)
        run->expect(run->context, &match);
    struct sample sample;
    if (!rule->emits || !emitted_event(world, rule->emitted, data, &sample))
        return;
    sample.stamp = sample.time = step.time;
    sample.ids = ids;
    sample.id_count = match.id_count;
    struct emitted *event = add_event(run, &sample, step);
    event->turn = depth_in(run->past, rule, step);
    event->depth = match.depth;
    snprintf(event->rule, sizeof event->rule, "r%u", run->rule->id);
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int matching_order(const void *first, const void *second)
{
    const struct emitted *a = *(struct emitted *const *)first, *b = *(struct emitted *const *)second;
    struct step x = a->sample.step, y = b->sample.step;
    const int orders[] = {ORDER(x.time, y.time),   ORDER(x.deadline, y.deadline), ORDER(x.position, y.position),
                          ORDER(a->turn, b->turn), strcmp(a->rule, b->rule),      ORDER(a->number, b->number)};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static void run_rule(struct run *run, size_t count)
{
    const struct installed *rule = run->rule;
    const struct sample **seen = world_alloc(run->past->world, count * sizeof *seen);
    struct lifetime lifetime = {seen, 0, rule->first_clock, rule->removed.clock};
    for (size_t i = 0; i < count; i++) {
        const struct emitted *event = ((struct emitted **)run->events.data)[i];
        if (is_live(rule, event->sample.step))
            seen[lifetime.count++] = &event->sample;
    }
    reference_run(run->past->world, &rule->rule, lifetime, on_match, run);
}

void layers_run(const struct past *past, void (*expect)(void *context, const struct expected *match), void *context)
{
    struct run run = {past, .expect = expect, .context = context};
    for (size_t i = 0; i < past->event_count; i++) {
        struct sample *sample =
            &add_event(&run, past->events[i], (struct step){past->events[i]->time, false, i})->sample;
        sample->ids = &sample->id;
        sample->id_count = 1;
    }
    for (unsigned rank = 0; past->event_count && rank < COUNT_OF(past->world->emitters); rank++) {
        size_t count = run.events.length / sizeof(struct emitted *);
        qsort(run.events.data, count, sizeof(struct emitted *), matching_order);
        for (run.rule = past->rules; run.rule < past->rules + past->rule_count; run.rule++)
            if (rule_rank(past->world, &run.rule->rule) == rank)
                run_rule(&run, count);
    }
    buffer_free(&run.events);
}
