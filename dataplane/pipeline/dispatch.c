/* A lane's last step for a burst: it gives each event that has hits its time, and takes it to its rules. */
#include "dataplane/pipeline/core.h"

static ALWAYS_INLINE nanos move_event_clock(struct pipeline_core *core, nanos time)
{
    struct lane *lane = core->lane;
    if (UNLIKELY(time < lane->clock)) {
        counter_add(&core->counters->events_late, 1);
        return nanos_add(lane->clock, -time);
    }
    lane->clock = time;
    if (time > core->next_due && core_calls_own_shards(core))
        core_advance_shards(core, time);
    return 0;
}

static NO_INLINE nanos move_for_new_rules(struct pipeline_core *core, nanos time)
{
    lane_begin_rules(core, GREATER(time, core->lane->clock));
    return move_event_clock(core, time);
}

nanos lane_move_event_clock(struct pipeline_core *core, nanos time)
{
    return UNLIKELY(core->lane->has_new_rules) ? move_for_new_rules(core, time) : move_event_clock(core, time);
}

/* The arrival has its stamp. A shard of the lane's own core reads the row where it lies. */
static ALWAYS_INLINE void route_event(struct pipeline_core *core, const struct search *search,
                                      const struct planned_event *planned, struct arrival *arrival, bool calls_shards)
{
    struct lane *lane = core->lane;
    if (!planned->activation_count) {
        router_dispatch(&lane->router, search, planned->first_hit, &arrival->stamp);
        return;
    }
    unsigned number = planned_arrival(planned, arrival);
    if (calls_shards && lane->called_directly[number]) {
        counter_add(&core->counters->shard_messages, 1);
        nanos due = shard_match(lane->called_directly[number], arrival);
        core->next_due = LESSER(core->next_due, due);
    } else {
        lane->router.deliver(lane->router.context, number, arrival);
        if (UNLIKELY(lane->router.after_delivery))
            lane->router.after_delivery(lane->router.context);
    }
}

/* Fetches for some more activations once the event's turn has reached the first that is `unfetched`. */
static ALWAYS_INLINE const struct activation *prefetch_for(const struct lane *lane, const struct planned_event *planned,
                                                           const struct activation *unfetched)
{
    if (LIKELY(planned->activations < unfetched))
        return unfetched;
    const struct burst_plan *plan = &lane->plan;
    size_t left = (size_t)(plan->activations + plan->activation_count - planned->activations);
    return planned->activations + shards_prefetch_some(lane->called_directly, planned->activations, left);
}

static void advance_for_run(void *context, nanos time)
{
    core_advance_shards(context, time);
}

/* How many events from this one have one activation each, and are not late. This one is such an event. */
static size_t count_lone_events(const struct pipeline_core *core, const struct planned_event *planned,
                                const struct event_origin *origins)
{
    size_t count = 0;
    while (planned[count].activation_count == 1)
        count++;
    if (core->pipeline->options.clock == CLOCK_KIND_ARRIVAL)
        return count;
    size_t punctual = planned->event, last = planned[count - 1].event;
    while (punctual < last && origins[punctual + 1].time >= origins[punctual].time)
        punctual++;
    while (planned[count - 1].event > punctual)
        count--;
    return count;
}

/* Takes as many events from this one as can go together, and returns how many that was. The lane's clock has reached
 * the first. */
static NO_INLINE size_t dispatch_run(struct pipeline_core *core, const struct planned_event *planned,
                                     const struct event_origin *origins, const struct stamp *stamp)
{
    struct lane *lane = core->lane;
    size_t count =
        activation_suits_run(planned->activations, stamp->generation) ? count_lone_events(core, planned, origins) : 0;
    if (count < LEAST_RUN)
        return 0;
    bool have_times = core->pipeline->options.clock == CLOCK_KIND_EVENT;
    burst_set own = burst_before(count);
    uint8_t cores[BURST_SET_SIZE] = {0};
    if (core->shard_count < core->pipeline->options.shards) {
        for (size_t i = 0; i < count; i++)
            cores[i] = lane->core_of_shard[planned[i].activations->shard];
        own &= burst_tagged(cores, (uint8_t)core->number);
        BURST_EACH (i, own)
            prefetch_first_below(planned[i].activations->source);
    }
    struct run run = {.events = planned,
                      .chosen = own,
                      .origins = origins,
                      .time = lane->clock,
                      .have_times = have_times,
                      .generation = stamp->generation,
                      .arrived_in = stamp->arrived_in,
                      .next_due = &core->next_due,
                      .advance = have_times ? advance_for_run : NULL,
                      .context = core};
    size_t end = own ? shards_match_run(lane->called_directly, &run) : count;
    count = LESSER(count, end);
    counter_add(&core->counters->shard_messages, (unsigned)__builtin_popcountll(own & burst_before(count)));
    for (burst_set left = ~own & burst_before(count), set; left; left &= ~set) {
        uint8_t other = cores[burst_first(left)];
        set = left & burst_tagged(cores, other);
        exchange_deliver_run(core, other, &run, set);
    }
    return count;
}

size_t lane_dispatch(struct pipeline_core *core, const struct search *search, const struct event_origin *origins,
                     size_t searched)
{
    struct lane *lane = core->lane;
    const struct burst_plan *plan = &lane->plan;
    struct arrival arrival = {
        {.time = lane->clock, .generation = lane->generation, .arrived_in = lane->ordering.arrived_in}, .row_count = 1};
    struct stamp *stamp = &arrival.stamp;
    if (UNLIKELY(!searched))
        counter_add(&core->counters->event_too_costly, 1);
    router_plan(&lane->router, search, stamp->generation, &lane->plan);
    bool calls_shards = core_calls_own_shards(core);
    bool prefetches = plan->activation_count && calls_shards && core->shard_count && shard_is_large(core->shards[0]);
    const struct activation *unfetched = plan->activations + (prefetches ? 0 : ROUTER_PLANNED_ACTIVATIONS);
    calls_shards &= !lane->router.after_delivery; /* where rules emit, `deliver` must see each event */
    /* Once a run has come out short, the rest of the burst is unlikely to have a long one. */
    bool tries_runs = calls_shards && !core->pipeline->options.partitions && plan->activation_count >= LEAST_RUN;
    size_t count = GREATER(searched, 1);
    const struct planned_event *planned = plan->events;
    if (core->pipeline->options.clock == CLOCK_KIND_ARRIVAL) {
        while (planned->event < count) {
            if (tries_runs && planned->activation_count == 1) {
                size_t length = dispatch_run(core, planned, origins, stamp);
                tries_runs = length >= LEAST_RUN;
                planned += length;
                continue;
            }
            stamp->id = origins[planned->event].id;
            stamp->identity = origins[planned->event].identity;
            unfetched = prefetch_for(lane, planned, unfetched);
            route_event(core, search, planned++, &arrival, calls_shards);
        }
        return count;
    }
    for (size_t event = 0; event < count; event++) {
        nanos time = origins[event].time;
        stamp->lateness = UNLIKELY(lane->has_new_rules) ? move_for_new_rules(core, time) : move_event_clock(core, time);
        if (planned->event != event)
            continue;
        if (tries_runs && planned->activation_count == 1 && !stamp->lateness) {
            size_t length = dispatch_run(core, planned, origins, stamp);
            tries_runs = length >= LEAST_RUN;
            if (length) {
                planned += length;
                event = planned[-1].event;
                move_event_clock(core, origins[event].time);
                continue;
            }
        }
        stamp->id = origins[event].id;
        stamp->identity = origins[event].identity;
        stamp->time = lane->clock;
        unfetched = prefetch_for(lane, planned, unfetched);
        route_event(core, search, planned++, &arrival, calls_shards);
    }
    return count;
}
