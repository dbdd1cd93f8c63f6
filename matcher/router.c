#include "matcher/router.h"

/* `key` is the hash of the source's keys if it `spreads`, and otherwise 0. It is written in place, since copying an
 * activation that was just written in parts stalls the processor. */
static ALWAYS_INLINE void place_activation(const struct router *router, struct activation *activation,
                                           struct node *source, uint64_t key, bool spreads)
{
    uint8_t partition = spreads ? (uint8_t)(key >> 56) : source->source.lone_partition;
    activation->source = source;
    activation->key = key;
    activation->row = 0;
    activation->partition = partition;
    activation->shard = (uint8_t)shard_of_partition(partition, router->shard_count);
    activation->lost = false;
}

/* False when its key takes more than reading attributes, and so may cost work or fault. */
static ALWAYS_INLINE bool plan_activation(const struct router *router, struct node *source, const struct value *row,
                                          struct activation *activation)
{
    if (LIKELY(source->key_slot != NO_KEY_SLOT)) {
        place_activation(router, activation, source, value_hash(&row[source->key_slot]), true);
    } else if (!source->source.spreads) {
        place_activation(router, activation, source, 0, false);
    } else if (source->source.has_plain_keys && !source->needs_budget) {
        struct scope scope;
        scope.evaluator = router->evaluator;
        scope.rows[0] = row;
        place_activation(router, activation, source, eval_routing_hash(&scope, source->keys), true);
    } else {
        return false;
    }
    prefetch_first_below(source);
    return true;
}

/* Adds activations at `*next` for as long as it can, and returns whether those are all that the hit needs. */
static ALWAYS_INLINE bool plan_hit(const struct router *router, const struct hit *hit, uint32_t generation,
                                   const struct burst_plan *plan, struct activation **next)
{
    if (UNLIKELY(hit->untested))
        return false;
    CHAIN_EACH (outlet, &hit->alpha->outlets) {
        if (outlet->kind != OUTLET_SOURCE) {
            __builtin_prefetch(rule_match_count((struct rule *)outlet, router->sink));
            return false;
        }
        if (UNLIKELY(!outlet_is_live(outlet, generation)))
            continue;
        if (*next == plan->activations + ROUTER_PLANNED_ACTIVATIONS ||
            !plan_activation(router, node_of(outlet), hit->binding->row, *next))
            return false;
        ++*next;
    }
    return true;
}

/* The hit's source, if that is its only outlet, is live and has one attribute as its key. */
static ALWAYS_INLINE struct node *lone_source(const struct hit *hit, uint32_t generation)
{
    struct outlet *outlet = atomic_load_explicit(&hit->alpha->outlets, memory_order_acquire);
    bool is_lone = outlet && outlet->kind == OUTLET_SOURCE && !hit->untested &&
                   !atomic_load_explicit(&outlet->next, memory_order_relaxed) && outlet_is_live(outlet, generation) &&
                   node_of(outlet)->key_slot != NO_KEY_SLOT;
    return is_lone ? node_of(outlet) : NULL;
}

/* Plans events from the first for as long as each has one hit with a lone source, as most do where rules have state.
 * Returns how many. */
static NO_INLINE uint32_t plan_lone_sources(const struct router *router, const struct search *search,
                                            uint32_t generation, struct burst_plan *plan)
{
    _Static_assert(SEARCH_MAX_EVENTS <= ROUTER_PLANNED_ACTIVATIONS, "each event has room for an activation");
    struct planned_event *planned = plan->events;
    struct activation *activation = plan->activations;
    uint32_t count = 0, last_event = UINT32_MAX;
    for (const struct hit *hit = search->hits, *end = hit + search->hit_count; hit < end; hit++, count++) {
        const struct binding *binding = hit->binding;
        if (UNLIKELY(binding->event == last_event))
            return count - 1;
        struct node *source = lone_source(hit, generation);
        if (UNLIKELY(!source))
            break;
        place_activation(router, activation, source, value_hash(&binding->row[source->key_slot]), true);
        if (!router->is_far_from_shards)
            prefetch_first_below(source);
        planned->event = last_event = binding->event;
        planned->first_hit = count;
        planned->activation_count = 1;
        planned->activations = activation++;
        planned++->row = (struct row){binding->row, binding->binder->held, binding->binder->held_width};
    }
    return count;
}

void router_plan(const struct router *router, const struct search *search, uint32_t generation, struct burst_plan *plan)
{
    const struct hit *hits = search->hits, *end = hits + search->hit_count;
    for (const struct hit *hit = hits; hit < end; hit++)
        __builtin_prefetch(atomic_load_explicit(&hit->alpha->outlets, memory_order_relaxed));
    uint32_t done = plan_lone_sources(router, search, generation, plan);
    struct planned_event *planned = plan->events + done;
    struct activation *next = plan->activations + done;
    for (const struct hit *hit = hits + done; hit < end; planned++) {
        const struct binding *binding = hit->binding;
        struct activation *first = next;
        planned->event = binding->event;
        planned->first_hit = (uint32_t)(hit - hits);
        bool is_whole = plan_hit(router, hit, generation, plan, &next);
        for (hit++; hit < end && UNLIKELY(hit->binding->event == binding->event); hit++)
            is_whole = plan_hit(router, hit, generation, plan, &next) && is_whole && hit->binding == binding;
        for (const struct activation *other = first + 1; UNLIKELY(other < next); other++)
            is_whole &= other->shard == first->shard;
        planned->row = (struct row){binding->row, binding->binder->held, binding->binder->held_width};
        planned->activations = first;
        planned->activation_count = is_whole ? (uint32_t)(next - first) : 0;
    }
    planned->event = UINT32_MAX;
    planned->activation_count = 0;
    plan->activation_count = (size_t)(next - plan->activations);
}

/* NULL, and a fault, when there is no room. */
static ALWAYS_INLINE struct activation *add_activation(struct router *router)
{
    struct activation *added = arena_alloc(&router->activations, sizeof *added);
    router->evaluator->faulted |= !added;
    return added;
}

static NO_INLINE bool charge_keys(struct evaluator *evaluator, struct node *source)
{
    evaluator->payer = source->source.budget;
    return !source->fixed_work || evaluator_charge(evaluator, source->fixed_work);
}

/* The event is lost to the source if its tests or its key faulted. With no key, every shard must hear of that. */
static void activate(struct router *router, struct node *source, const struct scope *scope, unsigned row, bool lost)
{
    struct evaluator *evaluator = router->evaluator;
    uint64_t key = 0;
    if (source->source.spreads && (LIKELY(!source->needs_budget) || charge_keys(evaluator, source)))
        key = eval_routing_hash(scope, source->keys); /* the shard deals with an unknown key */
    struct activation *added;
    if (UNLIKELY(evaluator->faulted)) {
        for (unsigned shard = 0; shard < router->shard_count && (added = add_activation(router)); shard++)
            *added = (struct activation){source, .shard = (uint8_t)shard, .lost = true};
    } else if ((added = add_activation(router))) {
        place_activation(router, added, source, key, source->source.spreads);
        added->row = (uint8_t)row;
        added->lost = lost;
    }
    evaluator->faulted |= lost;
}

/* Groups the activations by shard, with a counting sort. */
static NO_INLINE void deliver_to_many(struct router *router, struct arrival arrival)
{
    const struct activation *all = arrival.activations;
    uint32_t count = arrival.activation_count, ends[MATCHER_PARTITIONS + 1];
    struct activation *sorted = arena_alloc(&router->activations, count * sizeof *sorted);
    if (!sorted) {
        router_report_lost(&arrival);
        return;
    }
    memset(ends, 0, (router->shard_count + 1) * sizeof *ends);
    for (uint32_t i = 0; i < count; i++)
        ends[all[i].shard + 1]++;
    for (unsigned shard = 1; shard < router->shard_count; shard++)
        ends[shard] += ends[shard - 1];
    for (uint32_t i = 0; i < count; i++)
        sorted[ends[all[i].shard]++] = all[i];
    for (uint32_t shard = 0, start = 0; shard < router->shard_count; start = ends[shard++]) {
        arrival.activations = sorted + start;
        arrival.activation_count = ends[shard] - start;
        if (arrival.activation_count)
            router->deliver(router->context, shard, &arrival);
    }
}

static void deliver(struct router *router, const struct row *rows, uint32_t row_count, const struct stamp *stamp)
{
    const struct activation *activations = (const struct activation *)router->activations.base;
    struct arrival arrival = {*stamp, rows, activations, row_count,
                              (uint32_t)(router->activations.used / sizeof *activations)};
    uint32_t same = 1;
    while (same < arrival.activation_count && activations[same].shard == activations[0].shard)
        same++;
    if (same == arrival.activation_count)
        router->deliver(router->context, activations[0].shard, &arrival);
    else
        deliver_to_many(router, arrival);
    arena_rewind(&router->activations, 0);
    if (UNLIKELY(router->after_delivery))
        router->after_delivery(router->context);
}

static NO_INLINE void notify_of_emitted(struct router *router, struct rule *rule, const struct scope *scope,
                                        const struct stamp *stamp, struct notification *match)
{
    struct traced_match traced;
    match->rule_id = rule->id;
    match->rule_version = rule->version;
    lineage_trace(match, &stamp->lineage, false, &traced);
    rule_notify(rule, scope, match, router->sink);
}

static void notify_filter(struct router *router, struct rule *rule, const struct scope *scope,
                          const struct stamp *stamp)
{
    if (UNLIKELY(rule->output->needs_budget))
        router->evaluator->payer = rule->budget;
    if (rule->output->group_by->words > 1 && !rule_group_is_known(rule, scope))
        return;
    struct notification match = {
        .time = stamp->time, .events = &stamp->id, .identities = &stamp->identity, .event_count = 1};
    if (UNLIKELY(stamp->lineage))
        notify_of_emitted(router, rule, scope, stamp, &match);
    else
        rule_notify(rule, scope, &match, router->sink);
}

static NO_INLINE bool test_alpha(struct evaluator *evaluator, struct alpha *alpha, const struct scope *scope)
{
    evaluator_begin_free(evaluator);
    evaluator->payer = alpha_budget(alpha);
    return evaluator_charge(evaluator, alpha->fixed_work) && eval_all(scope, alpha->tests);
}

size_t router_dispatch(struct router *router, const struct search *search, size_t first, const struct stamp *stamp)
{
    uint32_t event = search->hits[first].binding->event, row_count = 0;
    struct row rows[ROUTES_MAX];
    struct scope scope;
    scope.evaluator = router->evaluator;
    scope.times[0] = stamp->time;
    evaluator_take_turn(router->evaluator, stamp->time, ++router->events, true);

    size_t next = first;
    for (; next < search->hit_count && search->hits[next].binding->event == event; next++) {
        struct hit hit = search->hits[next];
        /* A row with no slots starts where the next does, so only its binding tells it apart. */
        if (next == first || hit.binding != search->hits[next - 1].binding)
            rows[row_count++] =
                (struct row){hit.binding->row, hit.binding->binder->held, hit.binding->binder->held_width};
        scope.rows[0] = hit.binding->row;
        bool tested = false, passed = true, faulted = false;
        uint32_t misused_lists = 0;
        CHAIN_EACH (outlet, &hit.alpha->outlets) {
            if (!outlet_is_live(outlet, stamp->generation))
                continue;
            if (UNLIKELY(router->routing) && (outlet->kind == OUTLET_SOURCE) != (router->routing == ROUTE_STATE)) {
                router->passed_over = true;
                continue;
            }
            if (UNLIKELY(hit.untested)) {
                if (!tested) {
                    passed = test_alpha(router->evaluator, hit.alpha, &scope);
                    misused_lists = router->evaluator->misused_lists;
                    faulted = evaluator_take_fault(router->evaluator);
                    tested = true;
                }
                outlet_count_lists(outlet, misused_lists);
                if (!passed && !faulted)
                    continue;
            }
            if (outlet->kind == OUTLET_SOURCE)
                activate(router, node_of(outlet), &scope, row_count - 1, faulted);
            else if (LIKELY(!faulted))
                notify_filter(router, (struct rule *)outlet, &scope, stamp);
            else
                router->evaluator->faulted = true;
            report_fault(router->evaluator, outlet, router->sink);
        }
    }
    if (router->activations.used)
        deliver(router, rows, row_count, stamp);
    return next;
}

void router_report_lost(const struct arrival *arrival)
{
    for (uint32_t i = 0; i < arrival->activation_count; i++)
        outlet_count_fault(&arrival->activations[i].source->outlet);
}
