#include "matcher/rete/state.h"

#include "matcher/aggregate/closing.h"
#include "matcher/rete/depths.h"
#include "matcher/rete/prefetch.h"
#include "matcher/sequence/sequence.h"
#include "matcher/view.h"

#define KEY_ROOM_BYTES (32 * MIB)
#define CANDIDATE_BYTES (256 * MIB)
#define FOUND_BYTES (256 * MIB)
#define EXPIRY_ROUNDS 32 /* a node's expired groups and silences are freed in this many batches */
#define RECLAIM_STEPS 256
#define DEPTH_WHEELS_BYTES ((CHAIN_MAX_DEPTH + 1) * sizeof(struct wheel))

struct shard *shard_create(const struct shard_options *options, struct error *error)
{
    struct shard *shard = calloc(1, sizeof *shard);
    char *key_room = memory_reserve(KEY_ROOM_BYTES, false);
    if (!shard || !key_room) {
        memory_release(key_room, KEY_ROOM_BYTES);
        free(shard);
        error_no_memory(error);
        return NULL;
    }
    shard->options = *options;
    shard->state_offset = (options->index + 1) * sizeof(struct node_state);
    shard->now = NANOS_MIN;
    shard->key_room = buffer_fixed(key_room, KEY_ROOM_BYTES);
    size_t most = options->is_unused ? SHARD_LEAST_POOL_BYTES : SIZE_MAX;
    size_t capacity = GREATER(LESSER(options->limits.total_state / options->count, most), SHARD_LEAST_POOL_BYTES);
    shard->sorted_until = NANOS_MIN;
    shard->depth_wheels = memory_reserve(DEPTH_WHEELS_BYTES, false);
    if ((shard->depth_wheels || error_no_memory(error)) && pool_init(&shard->pool, capacity, error) &&
        records_init(&shard->records, capacity / CACHE_LINE, error) &&
        arena_init(&shard->candidates, LESSER(CANDIDATE_BYTES, most), error) &&
        arena_init(&shard->found, LESSER(FOUND_BYTES, most), error))
        return shard;
    shard_destroy(shard);
    return NULL;
}

void shard_destroy(struct shard *shard)
{
    if (!shard)
        return;
    pool_destroy(&shard->pool);
    records_destroy(&shard->records);
    arena_destroy(&shard->candidates);
    arena_destroy(&shard->found);
    memory_release(shard->key_room.data, KEY_ROOM_BYTES);
    memory_release(shard->depth_wheels, DEPTH_WHEELS_BYTES);
    free(shard);
}

size_t shard_bytes_used(const struct shard *shard)
{
    return shard->pool.pages_used * POOL_PAGE_BYTES;
}

nanos shard_next_due(const struct shard *shard)
{
    return wheel_earliest(&shard->wheel);
}

void shard_add_outage(struct shard *shard, const struct outage *outage)
{
    outages_add(&shard->outages, outage);
}

static void drop_entry(struct shard *shard, struct node *node, struct entry *entry)
{
    if (node->outlet.kind == OUTLET_AGGREGATE)
        group_drop(shard, node, entry);
    else if (node->outlet.kind == OUTLET_CLOSING)
        closing_drop(shard, node, entry);
    else if (node->outlet.kind == OUTLET_COUNTER)
        counter_drop(shard, node, (struct token *)entry);
    else if (node->outlet.kind == OUTLET_TERMINAL)
        silence_drop(shard, node, entry);
    else
        token_drop(shard, node, (struct token *)entry);
}

/* Only frees memory: whatever reads an entry checks its time for itself. */
static void expire_entries(struct shard *shard, struct node *node, nanos due)
{
    struct node_state *state = state_of(shard, node);
    while (state->oldest && state->oldest->due <= due) {
        __builtin_prefetch(state->oldest->newer, 1);
        if (node->outlet.kind == OUTLET_AGGREGATE)
            group_expire(shard, node, state->oldest, due + 1);
        else
            drop_entry(shard, node, state->oldest);
    }
    wheel_cancel(&state->timer);
    if (state->oldest)
        wheel_add(&shard->wheel, &state->timer,
                  GREATER(state->oldest->due, nanos_add(due, node->within / EXPIRY_ROUNDS)));
}

static struct timer *next_timer(struct shard *shard, struct wheel *wheel, nanos end)
{
    if (UNLIKELY(wheel != &shard->wheel))
        depths_sort_timers(shard);
    return wheel_pop(wheel, end);
}

void shard_fire(struct shard *shard, struct wheel *wheel, nanos end)
{
    shard->in_deadlines = true;
    for (struct timer *timer; (timer = next_timer(shard, wheel, end));) {
        struct node *node = timer->owner;
        if (timer->due > shard->now) {
            terminal_flush(shard);
            shard->now = timer->due;
        }
        shard_take_turn(shard);
        if (!node)
            expiry_fire(shard, timer);
        else if (node->outlet.kind == OUTLET_PENDING)
            pending_fire(shard, node, timer);
        else if (node->outlet.kind == OUTLET_CLOSING)
            closing_fire(shard, node, timer->due);
        else if (node->outlet.kind == OUTLET_COUNTER)
            counter_expire(shard, node, timer->due);
        else
            expire_entries(shard, node, timer->due);
    }
    terminal_flush(shard);
    shard->in_deadlines = false;
}

static ALWAYS_INLINE void advance(struct shard *shard, nanos now, uint32_t generation)
{
    shard->generation = generation;
    if (UNLIKELY(now > wheel_earliest(&shard->wheel)))
        shard_fire(shard, &shard->wheel, now);
    shard->now = GREATER(shard->now, now);
}

void shard_advance(struct shard *shard, nanos now, uint32_t generation)
{
    advance(shard, now, generation);
}

static ALWAYS_INLINE void pass_tuple(struct shard *shard, struct node *from, const struct tuple *tuple)
{
    CHAIN_EACH (outlet, &from->outlets) {
        struct node *node = node_of(outlet);
        if (!node_sees(shard, node, tuple->generation))
            continue;
        /* These two alternate at random, and a mispredicted branch costs less than a mispredicted jump by a table. */
        if (outlet->kind == OUTLET_FEEDER) {
            feeder_take(shard, node, tuple);
            continue;
        }
        if (outlet->kind == OUTLET_PROBER) {
            prober_take(shard, node, tuple);
            continue;
        }
        switch (outlet->kind) {
        case OUTLET_LATEST:
            latest_take(shard, node, tuple);
            break;
        case OUTLET_WALK:
            walk_start(shard, node, tuple);
            break;
        case OUTLET_AGGREGATE:
            aggregate_take(shard, node, tuple);
            break;
        case OUTLET_CLOSING:
            closing_take(shard, node, tuple);
            break;
        case OUTLET_FAMILY:
            walk_family(shard, node, tuple);
            break;
        case OUTLET_COUNTER:
            counter_take(shard, node, tuple);
            break;
        case OUTLET_PENDING:
            if (terminal_accepts(node->target, tuple) && !predates_rule(shard, node->target))
                pending_take(shard, node, tuple);
            break;
        default:
            if (terminal_accepts(node, tuple))
                terminal_take(shard, node, tuple, NULL);
        }
    }
}

void emit_tuple(struct shard *shard, struct node *from, const struct tuple *tuple)
{
    fetch_below(shard, from);
    pass_tuple(shard, from, tuple);
}

/* Absences and aggregates stay silent for as long as the event could have changed their results. */
static NO_INLINE void lose_event(struct shard *shard, const struct activation *activation)
{
    const struct lineage *lineage = shard->stamp->lineage;
    nanos until = lineage && !lineage->event_count ? lineage->lost_until : shard->now;
    CHAIN_EACH (outlet, &activation->source->outlets) {
        if (!outlet_is_live(outlet, shard->generation))
            continue;
        note_loss_until(shard, node_of(outlet), until);
        if (outlet->kind == OUTLET_LATEST)
            latest_forget(shard, node_of(outlet), activation->lost ? ALL_PARTITIONS : activation->partition);
    }
}

static NO_INLINE void count_late_event(struct shard *shard, struct node *source)
{
    CHAIN_EACH (outlet, &source->source.late_counters)
        if (outlet_is_live(outlet, shard->generation) && shard->lateness > node_of(outlet)->within)
            note_late(shard, node_of(outlet));
}

/* Member by member. An initializer would first clear it in overlapping parts, and a load that spans two stores waits
 * for both to reach the cache. */
static ALWAYS_INLINE void arrive(struct arriving *event, const struct row *row, const struct stamp *stamp,
                                 uint64_t sequence)
{
    struct held *held = &event->held;
    held->values = row->values;
    held->time = stamp->time;
    held->id = stamp->id;
    held->sequence = sequence;
    held->generation = stamp->generation;
    held->references = 0;
    held->width = (uint16_t)row->width;
    held->arriving = true;
    held->emitted = stamp->lineage;
    held->identity = stamp->identity;
    event->row = row;
    event->copy = NULL;
    event->lineage = stamp->lineage;
}

static ALWAYS_INLINE void match(struct shard *shard, const struct arrival *arrival, struct arriving *events,
                                uint32_t row_count, uint32_t activation_count)
{
    const struct stamp *stamp = &arrival->stamp;
    advance(shard, stamp->time, stamp->generation);
    shard->stamp = stamp;
    shard->lateness = stamp->lateness;
    shard->arrived_in = stamp->arrived_in;
    shard->sequence++;
    shard_take_turn(shard);

    for (uint32_t i = 0; i < row_count; i++)
        arrive(&events[i], &arrival->rows[i], stamp, shard->sequence);
    for (uint32_t i = 0; i < activation_count; i++) {
        const struct activation *activation = &arrival->activations[i];
        struct node *source = activation->source;
        if (UNLIKELY(activation->lost || !row_count)) {
            lose_event(shard, activation);
            continue;
        }
        if (UNLIKELY(shard->lateness))
            count_late_event(shard, source);
        struct tuple tuple;
        tuple.events[0] = &events[row_count == 1 ? 0 : activation->row].held;
        tuple.width = 1;
        tuple.generation = stamp->generation;
        shard->partition = activation->partition;
        shard->hashed = source->key_slot == NO_KEY_SLOT ? NULL : &tuple.events[0]->values[source->key_slot];
        shard->hash = activation->key;
        pass_tuple(shard, source, &tuple);
    }
    shard->hashed = NULL;
    shard->arrived_in = 0;
    if (shard->candidates.used || shard->queue)
        terminal_flush(shard);
    for (uint32_t i = 0; i < row_count; i++)
        if (events[i].copy)
            held_release(shard, events[i].copy);
}

static NO_INLINE void match_any(struct shard *shard, const struct arrival *arrival)
{
    struct arriving events[ROUTES_MAX];
    match(shard, arrival, events, arrival->row_count, arrival->activation_count);
}

nanos shard_match(struct shard *shard, const struct arrival *arrival)
{
    struct arriving event;
    /* A product, since two comparisons become one wide load, which waits for the two narrow stores. */
    if (LIKELY((uint64_t)arrival->row_count * arrival->activation_count == 1))
        match(shard, arrival, &event, 1, 1);
    else
        match_any(shard, arrival);
    return shard_next_due(shard);
}

bool shard_reclaim(struct shard *shard, struct node *dead_nodes)
{
    struct node *node = shard->reclaiming ? shard->reclaiming : dead_nodes;
    for (unsigned budget = RECLAIM_STEPS; node && budget; budget--) {
        struct node_state *state = node_has_states(node) ? state_of(shard, node) : NULL;
        if (state && state->oldest) {
            drop_entry(shard, node, state->oldest);
            continue;
        }
        if (node->outlet.kind == OUTLET_UNSEEN && node->host->outlet.until == GENERATION_NEVER &&
            latest_drop_unseen(shard, node->host, RECLAIM_STEPS) == RECLAIM_STEPS)
            break;
        if (state)
            wheel_cancel(&state->timer);
        node = node->next_dead;
    }
    shard->reclaiming = node;
    return !node;
}
