/* Matches a run of events that are all for joins. Most have no result: they are only stored, or they look for a partner
 * and find none that passes. Those are dealt with in short loops of their own, in which the processor overlaps their
 * cache misses and mispredicts little. The rest are then matched one by one, in order.
 *
 * Events that were routed by different keys never meet, so an event may go ahead of those that have other keys. */
#include "matcher/rete/prefetch.h"
#include "matcher/rete/run_event.h"
#include "matcher/rete/shard.h"

#define KEY_CELLS 1024
/* A round ends at an event that must wait for its turn. Where many must, as when keys are few, rounds do not pay. */
#define MOST_ROUNDS 6

struct progress {
    const struct run *run;
    burst_set stores, probes; /* that are yet to be matched */
    struct run_event events[BURST_SET_SIZE];
    /* By the low bits of a key: the position of the first probe with it, or BURST_SET_SIZE. */
    uint8_t first_with_key[KEY_CELLS];
};

/* NULL unless it is all that the source feeds, and has the source's key. */
static ALWAYS_INLINE struct node *lone_port(const struct node *source, uint32_t generation)
{
    _Static_assert(OUTLET_PROBER == OUTLET_FEEDER + 1, "one comparison tells both");
    struct node *node = first_below(source);
    bool is_lone = node && node->outlet.kind - (unsigned)OUTLET_FEEDER < 2 &&
                   !atomic_load_explicit(&node->outlet.next, memory_order_relaxed) &&
                   node->key_slot == source->key_slot && node->key_slot != NO_KEY_SLOT &&
                   node_sees_in(generation, node, generation);
    return LIKELY(is_lone) ? node : NULL;
}

bool activation_suits_run(const struct activation *activation, uint32_t generation)
{
    return lone_port(activation->source, generation);
}

/* Numbers the events, and starts to fetch for them. Returns the position of the first that does not suit. */
static NO_INLINE size_t take_events(struct progress *progress, struct shard *const *shards)
{
    const struct run run = *progress->run;
    burst_set stores = 0, left = run.chosen;
    for (; left; left &= left - 1) {
        size_t position = burst_first(left);
        const struct planned_event *planned = &run.events[position];
        const struct activation *activation = planned->activations;
        struct node *node = lone_port(activation->source, run.generation);
        if (UNLIKELY(!node || activation->lost || !value_is_scalar(&planned->row.values[node->key_slot])))
            break;
        struct run_event *event = &progress->events[position];
        struct shard *shard = event->shard = shards[activation->shard];
        event->node = node;
        event->planned = planned;
        event->origin = &run.origins[planned->event];
        event->time = run.have_times ? event->origin->time : run.time;
        event->key = activation->key;
        event->host = store_host(node);
        __builtin_prefetch(run_event_home(event).line, 1);
        __builtin_prefetch(state_of(shard, node), 1);
        event->sequence = ++shard->sequence;
        stores |= (burst_set)(node->outlet.kind == OUTLET_FEEDER) << position;
    }
    progress->stores = stores;
    progress->probes = run.chosen & ~left & ~stores;
    return burst_first(left);
}

static ALWAYS_INLINE uint8_t *key_cell(struct progress *progress, size_t position)
{
    return &progress->first_with_key[progress->events[position].key % KEY_CELLS];
}

/* Returns the probes that no earlier probe shares a key with. */
static NO_INLINE burst_set note_keys_of_probes(struct progress *progress)
{
    memset(progress->first_with_key, BURST_SET_SIZE, sizeof progress->first_with_key);
    burst_set firsts = 0;
    BURST_EACH (position, progress->probes) {
        uint8_t *first = key_cell(progress, position);
        firsts |= (burst_set)(*first == BURST_SET_SIZE) << position;
        *first = (uint8_t)LESSER(*first, position);
    }
    return firsts;
}

/* The first record with the key's tag is nearly always the one sought. This takes no branch, whose misprediction would
 * stop other misses from overlapping. */
static ALWAYS_INLINE void fetch_bucket(const struct run_event *event)
{
    struct record_home home = run_event_home(event);
    fetch_lines(home.line->slots[first_or_last_slot(home_candidates(home))], BUCKET_LINES);
}

static NO_INLINE void match_as_usual(const struct run *run, const struct run_event *event)
{
    struct shard *shard = event->shard;
    struct stamp stamp = run_stamp(run, event->origin);
    uint64_t last = shard->sequence;
    shard->sequence = event->sequence - 1;
    nanos due = shard_match(shard, &(struct arrival){stamp, &event->planned->row, event->planned->activations, 1, 1});
    shard->sequence = last;
    *run->next_due = LESSER(*run->next_due, due);
}

/* False when the node is near a limit, since an earlier probe may yet free what decides that. The clock is put back for
 * the earlier events. */
static bool store_as_usual(const struct run *run, const struct run_event *event)
{
    if (!state_may_grow(event->shard, event->node, row_copy_size(&event->planned->row) + POOL_PAGE_BYTES))
        return false;
    nanos now = event->shard->now;
    match_as_usual(run, event);
    event->shard->now = now;
    return true;
}

/* Stops at the first that must wait for its turn. The processor drops prefetches when too many are under way, so those
 * for the probes that are `unfetched` are spread among the stores. */
static NO_INLINE void store_early(struct progress *progress, burst_set unfetched)
{
    uint32_t generation = progress->run->generation;
    burst_set left = progress->stores;
    for (; left; left &= left - 1) {
        if (unfetched) {
            fetch_bucket(&progress->events[burst_first(unfetched)]);
            unfetched &= unfetched - 1;
        }
        size_t position = burst_first(left);
        const struct run_event *event = &progress->events[position];
        if (UNLIKELY(*key_cell(progress, position) < position || event->time > wheel_earliest(&event->shard->wheel) ||
                     event->node->consumer))
            break;
        if (UNLIKELY(!token_hold_early(event, generation)) && !store_as_usual(progress->run, event))
            break;
    }
    progress->stores = left;
    BURST_EACH (position, unfetched)
        fetch_bucket(&progress->events[position]);
}

static ALWAYS_INLINE void keep_up(const struct run *run, nanos time)
{
    if (UNLIKELY(time > *run->next_due) && run->advance)
        run->advance(run->context, time);
}

/* `screened` are those of the set's probes that nothing earlier in it can affect. */
static NO_INLINE void match_in_turn(const struct progress *progress, burst_set set, burst_set screened)
{
    const struct run *run = progress->run;
    struct node *joins[BURST_SET_SIZE];
    burst_set fruitless = probes_screen(progress->events, screened, run->generation, joins);
    BURST_EACH (position, set) {
        const struct run_event *event = &progress->events[position];
        struct shard *shard = event->shard;
        if (!(fruitless & burst_only(position))) {
            keep_up(run, event->time);
            match_as_usual(run, event);
        } else if (joins[position]) {
            evaluator_take_turn(shard->options.evaluator, event->time, ++shard->turns, false);
            work_step(shard, joins[position], 1);
        }
    }
}

size_t shards_match_run(struct shard *const *shards, const struct run *run)
{
    struct progress progress;
    progress.run = run;
    size_t end = take_events(&progress, shards);
    burst_set all = progress.stores | progress.probes, firsts = note_keys_of_probes(&progress);
    if (!all)
        return end;
    /* A new token is linked to the last, and a store that misses the cache holds up all that follow it. */
    BURST_EACH (position, progress.stores)
        __builtin_prefetch(state_of(progress.events[position].shard, progress.events[position].node)->newest, 1);
    for (unsigned round = 0; round < MOST_ROUNDS && (progress.stores | progress.probes); round++) {
        store_early(&progress, round ? 0 : progress.probes);
        burst_set waiting = progress.stores & -progress.stores, ready = progress.probes & (waiting - 1);
        match_in_turn(&progress, ready | waiting, ready & firsts);
        progress.probes ^= ready;
        progress.stores ^= waiting;
    }
    if (UNLIKELY(progress.stores | progress.probes))
        match_in_turn(&progress, progress.stores | progress.probes, 0);

    /* No shard may stay behind an event that it holds. */
    nanos last = progress.events[BURST_SET_SIZE - 1 - __builtin_clzll(all)].time;
    keep_up(run, last);
    bool has_one_shard = progress.events[burst_first(all)].shard->options.count == 1;
    BURST_EACH (position, has_one_shard ? all & -all : all) {
        struct shard *shard = progress.events[position].shard;
        if (shard->now < last) {
            shard_advance(shard, last, run->generation);
            *run->next_due = LESSER(*run->next_due, wheel_earliest(&shard->wheel));
        }
    }
    return end;
}
