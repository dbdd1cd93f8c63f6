#include "matcher/network_nodes.h"

#include "matcher/aggregate/aggregation.h"
#include "matcher/stages.h"

#define USES_AT_ONCE 4

static const struct expr empty_list = {.op = EXPR_AND, .words = 1};

XXH128_hash_t lineage_of_pair(XXH128_hash_t first, XXH128_hash_t second)
{
    const XXH128_hash_t both[] = {first, second};
    return XXH3_128bits(both, sizeof both);
}

struct node node_draft(struct construction *construction, enum outlet_kind kind)
{
    linker_begin(construction->linker);
    construction->content_end = SIZE_MAX;
    return (struct node){
        .outlet = {.since = construction->network->generation, .until = GENERATION_NEVER, .kind = kind},
        .version = construction->rule->version,
        .stage = construction->emitter ? construction->emitter->stage : NULL};
}

struct node node_draft_below(struct construction *construction, enum outlet_kind kind, const struct node *parent)
{
    struct node draft = node_draft(construction, kind);
    draft.width = parent->width;
    draft.shape = parent->shape;
    memcpy(draft.types, parent->types, sizeof draft.types);
    return draft;
}

void link_exprs(struct linker *linker, const struct expr *const *exprs, size_t count)
{
    size_t list = linker_open(linker, EXPR_AND, 0);
    for (size_t i = 0; i < count; i++)
        linker_add(linker, exprs[i]);
    linker_close(linker, list);
}

void node_end_content(struct construction *construction)
{
    struct linker *linker = construction->linker;
    construction->content_end = linker->spelling.length;
    unsigned lists = 0;
    for (size_t at = 0; !linker->failed && at < linker->code.length; lists++)
        at += expr_size((const struct expr *)(linker->code.data + at));
    for (; lists < 3; lists++)
        linker_close(linker, linker_open(linker, EXPR_AND, 0));
}

static void identify(const struct construction *construction, struct node *draft, const XXH128_hash_t *lineage)
{
    const struct buffer *spelling = &construction->linker->spelling;
    XXH128_hash_t own = {construction->rule->id, construction->rule->version};
    XXH128_hash_t traits = {(uint64_t)draft->within, draft->outlet.kind | (unsigned)draft->probes_from_left << 8};
    XXH128_hash_t spelled = XXH3_128bits(spelling->data, LESSER(spelling->length, construction->content_end));
    XXH128_hash_t content = lineage_of_pair(lineage_of_pair(lineage ? *lineage : own, traits), spelled);
    draft->shape = lineage_of_pair(lineage_of_pair(draft->shape, (XXH128_hash_t){0, traits.high64}), spelled);
    draft->content = content.low64;
    if (construction->content_end < spelling->length)
        content =
            lineage_of_pair(lineage_of_pair(content, draft->identity), XXH3_128bits(spelling->data, spelling->length));
    draft->identity = draft->host ? lineage_of_pair(content, draft->host->identity) : content;
    draft->shared = lineage;
}

static bool has_identity(const void *item, const void *key)
{
    return XXH128_isEqual(((const struct node *)item)->identity, *(const XXH128_hash_t *)key);
}

static bool needs_states(enum outlet_kind kind)
{
    return kind != OUTLET_SOURCE && kind != OUTLET_ARM;
}

static void note_argument_slots(struct aggregation *aggregation, const struct expr *arguments)
{
    struct measure *measure = aggregation->measures;
    aggregation->takes_attributes = true;
    OPERAND_EACH (argument, arguments) {
        aggregation->takes_attributes &= argument->op == CODE_SLOT;
        measure++->slot = argument->detail;
    }
}

/* They skip the evaluator, and so are only for code that has no fixed cost to charge. */
static void add_shortcuts(struct node *node, size_t comparison_bytes)
{
    const struct expr *key = node->keys + 1;
    bool has_one_key = node->width == 1 && node->keys->words == 2 && key->op == CODE_SLOT && !code_variable(key) &&
                       (node->outlet.kind != OUTLET_SOURCE || node->source.spreads);
    node->key_slot = has_one_key && !node->fixed_work ? key->detail : NO_KEY_SLOT;
    struct comparison comparisons[COMPARISONS_MAX];
    node->comparison_count =
        comparison_bytes && !node->fixed_work ? (uint8_t)comparisons_make(node->tests, comparisons) : 0;
    memcpy(node + 1, comparisons, node->comparison_count * sizeof *comparisons);
    if (node_has_windows(node))
        note_argument_slots(node->aggregation, node->others);
}

static struct node *create_node(struct rete *network, const struct node *draft)
{
    const struct buffer *code = &network->linker.code;
    size_t state_bytes = needs_states(draft->outlet.kind) ? network->shard_count * sizeof(struct node_state) : 0;
    struct comparison comparisons[COMPARISONS_MAX];
    const struct expr *keys = (const struct expr *)code->data;
    bool has_tests = code->length && expr_size(keys) < code->length;
    size_t comparison_bytes = has_tests ? comparisons_make(expr_next(keys), comparisons) * sizeof *comparisons : 0;
    size_t head_bytes = round_up(sizeof *draft + comparison_bytes + code->length, CACHE_LINE);
    struct node *node = node_memory_alloc(&network->node_memory, head_bytes + state_bytes);
    if (!node || (draft->shared && !table_add(&network->nodes, draft->identity.low64, node))) {
        node_memory_free(&network->node_memory, node);
        return NULL;
    }
    memcpy(node, draft, sizeof *node);
    node->states = state_bytes ? memset((char *)node + head_bytes, 0, state_bytes) : NULL;
    char *own_code = (char *)(node + 1) + comparison_bytes;
    const struct expr *list = (const struct expr *)own_code, *end = list + code->length / sizeof *list;
    if (code->length)
        memcpy(own_code, code->data, code->length);
    const struct expr **lists[] = {&node->keys,  &node->tests, &node->others, &node->dimensions,
                                   &node->group, &node->known, &node->bounds};
    uint32_t work = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        *lists[i] = list < end ? list : &empty_list;
        code_retain(*lists[i]);
        work += code_fixed_work(*lists[i]);
        node->needs_budget |= code_needs_budget(*lists[i]);
        list = list < end ? expr_next(list) : end;
    }
    node->repeats = node->width != 1 || node->outlet.kind == OUTLET_PENDING;
    node->fixed_work = (uint16_t)LESSER(work, UINT16_MAX);
    add_shortcuts(node, comparison_bytes);
    return node;
}

struct node_use node_read_counters(struct node *node, unsigned shard_count)
{
    struct node_use use = {.node = node};
    for (unsigned shard = 0; node->states && shard < shard_count; shard++) {
        use.skipped += atomic_load_explicit(&node->states[shard].skipped, memory_order_relaxed);
        use.late += atomic_load_explicit(&node->states[shard].late, memory_order_relaxed);
        for (int limit = 0; limit < RULE_LIMIT_COUNT; limit++)
            use.limited[limit] += atomic_load_explicit(&node->states[shard].limited[limit], memory_order_relaxed);
    }
    use.limited[RULE_LIMIT_EVALUATION] += atomic_load_explicit(&node->outlet.faults, memory_order_relaxed);
    use.misused_lists = atomic_load_explicit(&node->outlet.misused_lists, memory_order_relaxed);
    return use;
}

static struct node_use *find_use(const struct node *terminal, const struct node *node)
{
    for (size_t i = 0; i < terminal->use_count; i++)
        if (terminal->uses[i].node == node)
            return &terminal->uses[i];
    return NULL;
}

/* The uses of a terminal, which may be NULL, with room for one more. If that fails they stay as they were. */
static struct node_use *make_room_for_use(struct rete *network, const struct node *terminal)
{
    size_t count = terminal ? terminal->use_count : 0;
    if (count % USES_AT_ONCE)
        return terminal->uses;
    struct node_use *uses =
        node_memory_alloc(&network->node_memory, round_up((count + USES_AT_ONCE) * sizeof *uses, CACHE_LINE));
    if (uses && count) {
        memcpy(uses, terminal->uses, count * sizeof *uses);
        node_memory_free(&network->node_memory, terminal->uses);
    }
    return uses;
}

struct node *node_require(struct construction *construction, struct node *draft, const XXH128_hash_t *lineage,
                          struct outlet *_Atomic *parent)
{
    struct rete *network = construction->network;
    struct node *terminal = construction->terminal;
    if (construction->linker->failed)
        return NULL;
    identify(construction, draft, lineage);
    struct node *node =
        lineage ? table_find(&network->nodes, draft->identity.low64, has_identity, &draft->identity) : NULL;
    if (node && find_use(terminal, node))
        return node;

    struct node_use *uses = make_room_for_use(network, terminal);
    if (uses && terminal)
        terminal->uses = uses;
    if (uses && !node && (node = create_node(network, draft)) && parent)
        outlet_link(&node->outlet, parent);
    if (!uses || !node) {
        if (!terminal)
            node_memory_free(&network->node_memory, uses);
        construction->linker->failed = !error_no_memory(construction->linker->error);
        return NULL;
    }
    if (!terminal) {
        terminal = construction->terminal = node;
        terminal->uses = uses;
    }
    /* Rules that are loaded together at start-up were added at different times. No reader sees the node yet, unless it
     * is an UNSEEN, which only rules of one version share and so is never written here. */
    if (node->outlet.since == network->generation && draft->version < node->version)
        node->version = draft->version;
    node->users++;
    terminal->uses[terminal->use_count++] = node_read_counters(node, network->shard_count);
    return node;
}

void node_counts_skips(struct construction *construction, const struct node *node)
{
    if (node)
        find_use(construction->terminal, node)->counts_skips = true;
}

void network_release_nodes(struct rete *network, struct node *terminal)
{
    emitter_set_ended(terminal->terminal.emitter, true);
    for (size_t i = 0; i < terminal->use_count; i++) {
        struct node *node = terminal->uses[i].node;
        if (--node->users)
            continue;
        atomic_store_explicit(&node->outlet.until, network->generation, memory_order_relaxed);
        if (node->shared)
            table_remove(&network->nodes, node->identity.low64, node);
        if (node->outlet.kind == OUTLET_SOURCE)
            network_release_alpha(node->source.alpha);
        node->next_dead = network->dead_nodes;
        network->dead_nodes = node;
    }
}

void network_unlink_dead_nodes(struct rete *network)
{
    for (struct node *node = network->dead_nodes; node; node = node->next_dead) {
        outlet_unlink(&node->outlet);
        if (node->outlet.kind == OUTLET_COUNTER)
            outlet_unlink(&node->counter.listed);
        if (node->variable_states[0] && node_has_windows(node->variable_states[0]))
            windows_note_other_rules(&network->windows, node->variable_states[0]);
        if (node->outlet.kind == OUTLET_SOURCE)
            outlet_unlink(&node->source.of_type);
    }
    windows_index_rules(&network->windows);
}

void network_free_dead_nodes(struct rete *network)
{
    windows_free_old_indexes(&network->windows);
    while (network->dead_nodes) {
        struct node *node = network->dead_nodes;
        network->dead_nodes = node->next_dead;
        const struct expr *lists[] = {node->keys,       node->tests, node->others,
                                      node->dimensions, node->group, node->known};
        for (size_t i = 0; i < COUNT_OF(lists); i++)
            code_release(lists[i], &network->patterns);
        if (node_has_windows(node)) {
            free(node->aggregation->thresholds);
            free(node->aggregation);
        }
        if (node->outlet.kind == OUTLET_TERMINAL)
            emitter_free(network, node->terminal.emitter);
        else if (node->outlet.kind == OUTLET_COUNTER)
            free(node->counter.aggregation);
        else if (node->outlet.kind == OUTLET_FAMILY)
            free(node->family.table);
        node_memory_free(&network->node_memory, node->uses);
        node_memory_free(&network->node_memory, node);
    }
}
