#include "perf/peers/facts.h"

#include <stdlib.h>

bool facts_refuse_rule(const struct facts *facts, const struct rdl_rule *rule, struct error *error)
{
    error_prefix(error, "rule %.*s (line %u) cannot be given to %s", TEXT_ARGS(rule->name), rule->line, facts->peer);
    return false;
}

static bool make_schema(struct facts *facts, struct error *error)
{
    const struct rdl_unit *unit = facts->workload->unit;
    for (const struct rdl_rule *rule = unit->rules; rule < unit->rules + unit->rule_count; rule++) {
        bool has_clock = rule->program->kind != RULE_WINDOW || facts->workload->time_path ||
                         error_set(error, "its window needs events with a time; name the attribute with --time");
        if (!has_clock || !templates_add_rule(&facts->schema, rule->program, error))
            return facts_refuse_rule(facts, rule, error);
    }
    for (size_t i = 0; i < catalog_count(unit->catalog); i++)
        for (const struct declaration *type = catalog_at(unit->catalog, i)->parent; type; type = type->parent)
            if (templates_find(&facts->schema, type->source.name) >= 0)
                return error_set(error, "the rules on %.*s cannot be given to %s, since subtypes are not translated",
                                 TEXT_ARGS(type->source.name), facts->peer);
    return true;
}

static bool prepare_slots(struct facts *facts, size_t index, const struct event *event, struct error *error)
{
    struct fact *prepared = &facts->events[index];
    struct fact_type *type = &facts->schema.templates[prepared->type];
    struct value *slots = prepared->slots = arena_alloc(&facts->values, slot_total(type) * sizeof *slots);
    if (!slots)
        return error_no_memory(error);
    for (unsigned i = 0; i < type->slot_count; i++) {
        slots[i] = slot_take(&type->slots[i], event);
        facts->schema.fractions |= slots[i].kind == VALUE_DOUBLE;
        if (slots[i].kind != VALUE_STRING)
            continue;
        char *terminated = arena_alloc(&facts->values, slots[i].length + 1);
        if (!terminated)
            return error_no_memory(error);
        snprintf(terminated, slots[i].length + 1, "%.*s", TEXT_ARGS(value_text(&slots[i])));
        slots[i].string = terminated;
    }
    if (type->timed) {
        slots[type->slot_count] = value_int((int64_t)index);
        slots[type->slot_count + 1] = value_int(prepared->time);
    }
    return true;
}

static bool prepare_events(struct facts *facts, struct arena *scratch, struct error *error)
{
    const struct workload *workload = facts->workload;
    struct decoder decoder = {.catalog = workload->unit->catalog, .arena = scratch};
    nanos clock = NANOS_MIN;
    for (size_t i = 0; i < workload->event_count; i++, arena_rewind(scratch, 0)) {
        struct event event;
        decoder_start(&decoder, workload_message(workload, i));
        if (decoder_next(&decoder, &event, error) != DECODE_EVENT)
            return false;
        const struct value *stamp = workload->time_path ? event_find(&event, text_of(workload->time_path)) : NULL;
        nanos time = 0;
        bool accepted = !workload->time_path || (stamp && timestamp_from_value(stamp, &time));
        if (accepted)
            clock = GREATER(clock, time);
        facts->events[i] = (struct fact){accepted ? templates_find(&facts->schema, event.type) : -1, clock};
        if (facts->events[i].type >= 0 && !prepare_slots(facts, i, &event, error))
            return false;
    }
    return true;
}

static bool prepare(struct facts *facts, struct error *error)
{
    facts->events = calloc(facts->workload->event_count, sizeof *facts->events);
    if (!facts->events)
        return error_no_memory(error);
    struct arena scratch;
    if (!arena_init(&facts->values, 16 * GIB, error) || !arena_init(&scratch, DECODE_ARENA_BYTES, error))
        return false;
    bool ok = prepare_events(facts, &scratch, error);
    arena_destroy(&scratch);
    return ok;
}

struct facts *facts_create(const struct workload *workload, const char *peer, struct error *error)
{
    struct facts *facts = calloc(1, sizeof *facts);
    if (!facts) {
        error_no_memory(error);
        return NULL;
    }
    facts->workload = workload;
    facts->peer = peer;
    if (make_schema(facts, error) && prepare(facts, error))
        return facts;
    facts_destroy(facts);
    return NULL;
}

void facts_destroy(struct facts *facts)
{
    if (facts->values.base)
        arena_destroy(&facts->values);
    free(facts->events);
    free(facts);
}
