#include "matcher/alpha/table_fill.h"

struct filling {
    struct evaluator *evaluator;
    struct arena *arena;
    uint32_t generation;
    const struct named_table *table; /* of the last probe */
    struct table_state state;

    size_t count;
    struct table_probe probes[TABLE_MAX_PROBES];
    const struct table_reading *readings[TABLE_MAX_PROBES];
    struct value *rows[TABLE_MAX_PROBES];
};

static void finish_probes(struct filling *filling)
{
    table_look_up(filling->probes, filling->count);
    for (size_t i = 0; i < filling->count; i++) {
        const struct table_reading *reading = filling->readings[i];
        for (size_t at = 0; at < reading->count; at++) {
            const struct table_slot *slot = reading->slots[at];
            struct value value;
            if (table_probe_value(&filling->probes[i], slot->result, slot->column, filling->arena, &value))
                filling->rows[i][slot->slot] = value.kind == VALUE_UNKNOWN ? table_slot_nothing() : value;
        }
    }
    filling->count = 0;
    arena_rewind(&filling->evaluator->scratch, 0);
}

/* False leaves the key to each rule, which then pays for it and counts the lists that it misuses. A held event cannot
 * wait for a mere count, since the table may have changed by then. */
static NO_INLINE bool compute_key(struct evaluator *evaluator, const struct table_reading *reading,
                                  const struct binding *binding, struct value *key)
{
    struct scope scope = {evaluator};
    for (size_t i = 0; i < COUNT_OF(scope.rows); i++)
        scope.rows[i] = binding->row;
    evaluator_begin_free(evaluator);
    *key = eval_operation(&scope, reading->slots[0]->key);
    bool has_count = evaluator->misused_lists, is_held = false;
    for (size_t i = 0; has_count && i < reading->count; i++)
        is_held |= binder_holds(binding->binder, reading->slots[i]->slot);
    return !evaluator_take_fault(evaluator) && (!has_count || (is_held && value_is_scalar(key)));
}

static void start_probe(struct filling *filling, const struct table_reading *reading, const struct binding *binding)
{
    struct value *row = binding->row;
    const struct table_slot *slot = reading->slots[0];
    struct table_probe *probe = &filling->probes[filling->count];
    if (LIKELY(slot->key->op == CODE_SLOT))
        probe->key = row[slot->key->detail];
    else if (!compute_key(filling->evaluator, reading, binding, &probe->key))
        return;
    if (UNLIKELY(probe->key.kind == VALUE_LIST)) /* each rule counts that for itself */
        return;
    /* If the event clock has held an event past the table that it arrived under, the next one will do. */
    if (slot->table != filling->table)
        named_table_as_of(filling->table = slot->table, filling->generation, &filling->state);
    probe->table = filling->state;
    filling->readings[filling->count] = reading;
    filling->rows[filling->count] = row;
    if (++filling->count == TABLE_MAX_PROBES)
        finish_probes(filling);
}

void table_slots_fill(struct binding *first, const struct binding *end, uint32_t generation,
                      struct evaluator *evaluator, struct arena *arena)
{
    struct filling filling;
    filling.evaluator = evaluator;
    filling.arena = arena;
    filling.generation = generation;
    filling.table = NULL;
    filling.count = 0;
    for (size_t round = 0, rounds = 1; round < rounds; round++) {
        for (struct binding *binding = first; binding < end; binding++) {
            const struct table_slots *slots = &binding->binder->tables;
            if (!round && slots->generation)
                binding->row[slots->generation->slot] = value_int(generation);
            if (round < slots->count)
                start_probe(&filling, &slots->readings[round], binding);
            rounds = GREATER(rounds, slots->count);
        }
        finish_probes(&filling);
    }
}
