#include "matcher/stages.h"

#include "matcher/network_nodes.h"

static XXH128_hash_t identify(const struct chain_link *link)
{
    XXH128_hash_t identity = XXH3_128bits_withSeed(link->emits.data, link->emits.length, (uint64_t)link->span);
    for (unsigned i = 0; i < link->read_count; i++)
        identity = lineage_of_pair(identity, XXH3_128bits(link->reads[i].data, link->reads[i].length));
    return identity;
}

static bool has_identity(const void *stage, const void *identity)
{
    return XXH128_isEqual(((const struct chain_stage *)stage)->identity, *(const XXH128_hash_t *)identity);
}

static struct chain_stage *require_stage(struct rete *network, const struct chain_link *link)
{
    XXH128_hash_t identity = lineage_of_pair(identify(link), (XXH128_hash_t){link->unlisted, 0});
    struct chain_stage *stage = table_find(&network->stages, identity.low64, has_identity, &identity);
    if (stage || !(stage = malloc(sizeof *stage)))
        return stage;
    *stage = (struct chain_stage){chain_link_copy(link), .identity = identity};
    if (stage->link && table_add(&network->stages, identity.low64, stage))
        return stage;
    free(stage->link);
    free(stage);
    return NULL;
}

struct emitter *emitter_create(struct rete *network, const struct rule *rule, const struct rule_install *install)
{
    const struct program *program = install->program;
    const struct expr *first = expr_next(program_first(program, program->emit)), *end = first;
    for (uint32_t i = 1; i < program->emit.count; i++)
        end = expr_next(end);
    size_t names = (size_t)(end - first) * sizeof *first;
    size_t head = sizeof(struct emitter) + network->shard_count * sizeof(struct emitter_use);
    struct chain_link link = program_chain_link(program, (struct text){rule->name, rule->name_length});
    struct emitter *emitter =
        aligned_alloc(CACHE_LINE, round_up(head + names + program->emit.count * sizeof *emitter->fitted, CACHE_LINE));
    struct chain_stage *stage = emitter ? require_stage(network, &link) : NULL;
    if (!stage) {
        free(emitter);
        return NULL;
    }
    memset(emitter, 0, head);
    emitter->stage = stage;
    emitter->rule = rule;
    emitter->attributes = memcpy((char *)emitter + head, first, names);
    emitter->fitted = (struct fitted_attribute *)((char *)emitter + head + names);
    emitter->is_only = program->emit_only || install->only_emits;
    stage->users++;
    stage->live++;
    return emitter;
}

void emitter_set_ended(struct emitter *emitter, bool has_ended)
{
    if (!emitter || emitter->has_ended == has_ended)
        return;
    emitter->has_ended = has_ended;
    emitter->stage->live += has_ended ? SIZE_MAX : 1;
}

void emitter_free(struct rete *network, struct emitter *emitter)
{
    if (!emitter)
        return;
    struct chain_stage *stage = emitter->stage;
    emitter_set_ended(emitter, true);
    free(emitter);
    if (--stage->users)
        return;
    table_remove(&network->stages, stage->identity.low64, stage);
    free(stage->link);
    free(stage);
}

static void take_depths(struct rete *network, const struct chain_graph *chain, unsigned side)
{
    struct chain_stage *stage;
    TABLE_EACH (stage, &network->stages)
        stage->depths[side] = stage->live ? (uint8_t)stage->link->depth : 0;
    struct event_type *type;
    TABLE_EACH (type, &network->types) {
        const struct chain_feed *feed = chain_feed_of(chain, type->name);
        atomic_store_explicit(&type->feed_reach, feed ? feed->reach : 0, memory_order_relaxed);
    }
}

bool stages_find_depths(struct rete *network, const struct catalog *catalog, struct chain_shape *shape,
                        struct error *error)
{
    shape->depth = 0;
    if (!network->stages.count)
        return true;
    VECTOR(struct chain_link *) links = {0};
    if (!VECTOR_RESERVE(&links, network->stages.count))
        return error_no_memory(error);
    const struct chain_stage *stage;
    TABLE_EACH (stage, &network->stages)
        if (stage->live)
            links.items[links.count++] = stage->link;
    struct chain_graph chain = {catalog};
    bool solved = chain_solve(&chain, links.items, links.count, error);
    if (solved)
        take_depths(network, &chain, shape->side);
    shape->depth = (uint8_t)chain.depth;
    chain_free(&chain);
    free(links.items);
    return solved;
}
