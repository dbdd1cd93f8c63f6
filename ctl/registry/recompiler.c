#include "ctl/registry/recompiler.h"

#include "base/alloc.h"
#include "base/events/rule_id.h"
#include "base/scope.h"
#include "base/thread.h"
#include "ctl/registry/failure.h"

#define CHUNK_BYTES (4 * MIB)

struct pending {
    struct rule *rule;
    size_t start, end; /* in `sources` */
};

struct chunk {
    const struct catalog *catalog;
    struct catalog *copy; /* for the thread, which may outlast the original if the caller gives up */
    struct buffer sources, pending;
    struct thread thread;
    struct rdl_unit *unit; /* what the thread made of it */
};

static bool take(struct recompiler *recompiler, struct rule *rule, const struct program *program, struct error *error)
{
    if (recompiler->take)
        return recompiler->take(recompiler->context, rule, program, error);
    return VECTOR_ADD(&recompiler->installs, rule_install_of(rule, program)) || error_no_memory(error);
}

static bool take_unit(struct recompiler *recompiler, struct rdl_unit *unit, const struct pending *rules,
                      struct error *error)
{
    if (!VECTOR_ADD(&recompiler->units, unit)) {
        rdl_unit_free(unit);
        return error_no_memory(error);
    }
    catalog_free(unit->catalog);
    unit->catalog = NULL;
    for (size_t i = 0; i < unit->rule_count; i++)
        if (!take(recompiler, rules[i].rule, unit->rules[i].program, error))
            return false;
    return true;
}

static struct rdl_unit *compile(const struct chunk *chunk, const struct pending *rules, size_t count)
{
    struct text source = {chunk->sources.data + rules[0].start, rules[count - 1].end - rules[0].start};
    return rdl_compile(source, &(struct rdl_options){.known = chunk->catalog, .without_warnings = true});
}

/* Takes the unit, which was compiled from these rules. */
static bool take_or_blame(struct recompiler *recompiler, const struct chunk *chunk, const struct pending *rules,
                          size_t count, struct rdl_unit *unit, struct error *error)
{
    if (!unit)
        return error_no_memory(error);
    if (!unit->diagnostic_count && unit->rule_count == count)
        return take_unit(recompiler, unit, rules, error);
    recompiler->broken = count == 1 ? rules->rule : NULL;
    if (count == 1 && rule_id_is_channel(rules->rule->id) && unit->diagnostic_count) {
        error_format(error, FAILURE_CONFLICT, "channel %.*s: %.250s", BRIEFLY(rule_name(rules->rule)),
                     unit->diagnostics[0].message);
    } else if (count == 1) {
        struct text owner = rule_owner(rules->rule);
        error_format(error, FAILURE_CONFLICT, "rule '%.*s'%s%.*s: %.250s", BRIEFLY(rule_name(rules->rule)),
                     owner.length ? " of agent " : "", BRIEFLY(owner),
                     unit->diagnostic_count ? unit->diagnostics[0].message : "its source is not one rule");
    }
    rdl_unit_free(unit);
    /* Halving finds the rule at fault, and parts rules of different owners that have one name. */
    size_t half = count / 2, rest = count - half;
    return half && take_or_blame(recompiler, chunk, rules, half, compile(chunk, rules, half), error) &&
           take_or_blame(recompiler, chunk, rules + half, rest, compile(chunk, rules + half, rest), error);
}

static void compile_chunk(void *context)
{
    struct chunk *chunk = context;
    chunk->unit =
        compile(chunk, (const struct pending *)chunk->pending.data, chunk->pending.length / sizeof(struct pending));
}

static void free_chunk(struct chunk *chunk)
{
    if (!chunk)
        return;
    thread_stop(&chunk->thread);
    rdl_unit_free(chunk->unit);
    catalog_free(chunk->copy);
    buffer_free(&chunk->sources);
    buffer_free(&chunk->pending);
    free(chunk);
}

/* Empties the place, which may be empty already. */
static bool finish_chunk(struct recompiler *recompiler, struct chunk **place, struct error *error)
{
    struct chunk *chunk = *place;
    if (!chunk)
        return true;
    *place = NULL;
    if (!chunk->thread.started)
        compile_chunk(chunk);
    thread_stop(&chunk->thread);
    bool taken = take_or_blame(recompiler, chunk, (const struct pending *)chunk->pending.data,
                               chunk->pending.length / sizeof(struct pending), chunk->unit, error);
    chunk->unit = NULL;
    free_chunk(chunk);
    return taken;
}

static bool start_chunk(struct recompiler *recompiler, struct error *error)
{
    struct chunk **place = &recompiler->started[recompiler->next_started++ % RECOMPILER_THREADS];
    if (!finish_chunk(recompiler, place, error))
        return false;
    struct chunk *chunk = *place = recompiler->filling;
    recompiler->filling = NULL;
    chunk->catalog = chunk->copy = catalog_copy(chunk->catalog, error);
    return chunk->copy && thread_start(&chunk->thread, "compiler", compile_chunk, chunk, error);
}

bool recompiler_flush(struct recompiler *recompiler, struct error *error)
{
    for (size_t i = 0; i < RECOMPILER_THREADS; i++)
        if (!finish_chunk(recompiler, &recompiler->started[(recompiler->next_started + i) % RECOMPILER_THREADS], error))
            return false;
    return finish_chunk(recompiler, &recompiler->filling, error);
}

bool recompiler_add(struct recompiler *recompiler, struct rule *rule, struct text source, struct error *error)
{
    if (!recompiler->filling && !(recompiler->filling = NEW(struct chunk, error, recompiler->catalog)))
        return false;
    struct chunk *chunk = recompiler->filling;
    struct pending pending = {rule, chunk->sources.length, chunk->sources.length + source.length};
    buffer_add(&chunk->pending, &pending, sizeof pending);
    buffer_add_text(&chunk->sources, source);
    buffer_add_char(&chunk->sources, '\n');
    if (chunk->sources.failed || chunk->pending.failed)
        return error_no_memory(error);
    return chunk->sources.length < CHUNK_BYTES || start_chunk(recompiler, error);
}

bool recompiler_add_stored(struct recompiler *recompiler, struct store *store, struct rule *rule, struct error *error)
{
    SCOPED(buffer) source = {0};
    return store_get_source(store, rule->id, &source, error) &&
           recompiler_add(recompiler, rule, buffer_text(&source), error);
}

bool recompiler_take_stored(struct recompiler *recompiler, struct store *store, const struct rule_index *rules,
                            struct error *error)
{
    SCOPED(buffer) copy = {0};
    struct stored_rule stored;
    struct rule *rule;
    bool going = true;
    TABLE_EACH (rule, &rules->by_id)
        going = going && store_get_rule(store, rule->id, &copy, &stored, error) &&
                (stored.version != rule->version || recompiler_add(recompiler, rule, stored.source, error));
    return going && recompiler_flush(recompiler, error);
}

void recompiler_free(struct recompiler *recompiler)
{
    for (size_t i = 0; i < recompiler->units.count; i++)
        rdl_unit_free(recompiler->units.items[i]);
    free(recompiler->units.items);
    free(recompiler->installs.items);
    free_chunk(recompiler->filling);
    for (size_t i = 0; i < RECOMPILER_THREADS; i++)
        free_chunk(recompiler->started[i]);
}
