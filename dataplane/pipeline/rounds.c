/* Rules that feed rules, on several cores.
 *
 * The lanes put marks among their messages, which every core with shards meets in the same order. The core of shard 0
 * leads: it takes all the marks that have come as a round, so rounds grow with the load. The cores then pass over the
 * round's messages once for each depth, and last for the rules that do not emit. When all have finished a pass, that
 * depth's watermark has reached the round's end, and the leader routes what was emitted for the passes to come.
 *
 * No core waits: one that has nothing to pass over goes on with its other work. Nothing here can fill up and block,
 * since emissions have a budget and a lane always has room for a mark. */
#include "dataplane/pipeline/exchange.h"
#include "dataplane/pipeline/pipeline.h"

#define ROUND_MAX_MARKS 128
#define DELIVERY_BYTES (8 * GIB) /* of address space */
#define LOSS_ROOM_BYTES GIB      /* of that, which only arrivals with no rows may use */
#define MARK_BYTES (INBOX_BYTES / 8)
/* With what a ring wastes as it wraps, twice this must leave room for a mark. */
#define MOST_UNMARKED_BYTES (3 * MARK_BYTES)
#define IDLE_MARK_PERIOD (50 * MILLISECOND)

/* An emitted event on its way to a shard. */
struct delivery {
    struct delivery *next;
    uint32_t segment;
    struct message message;
};

/* The part of a round up to one of its marks. */
struct segment {
    uint64_t datagrams; /* of lane 0, that were finished before it */
    nanos received;
};

/* The leader writes all this between two passes. */
struct rounds {
    _Atomic uint64_t pass;
    unsigned depth, marks;
    bool is_open;
    struct segment segments[ROUND_MAX_MARKS + 1];
    struct arena deliveries;
};

bool rounds_create(struct pipeline *pipeline, struct error *error)
{
    struct pipeline_core *first = &pipeline->cores[0];
    if (!(pipeline->rounds = memory_reserve(sizeof *pipeline->rounds, false)))
        return error_no_memory(error);
    if (!arena_init(&pipeline->rounds->deliveries, DELIVERY_BYTES, error))
        return false;
    if (pipeline->options.lanes > 1 || !first->shard_count)
        return true;
    void *memory = memory_reserve(ring_footprint(INBOX_BYTES), true);
    first->own_inbox = memory ? ring_init(memory, INBOX_BYTES) : NULL;
    return memory || error_no_memory(error);
}

void rounds_destroy(struct pipeline *pipeline)
{
    if (!pipeline->rounds)
        return;
    struct pipeline_core *first = &pipeline->cores[0];
    if (first->own_inbox)
        first->inboxes[0] = NULL;
    memory_release(first->own_inbox, ring_footprint(INBOX_BYTES));
    arena_destroy(&pipeline->rounds->deliveries);
    memory_release(pipeline->rounds, sizeof *pipeline->rounds);
    pipeline->rounds = NULL;
}

/* ---- The lanes ---- */

static void send_mark(struct pipeline_core *core, nanos time, uint64_t datagrams)
{
    struct marking *marking = &core->lane->marking;
    exchange_send_notice(core, MARK, &(struct stamp){{datagrams}, time, .generation = core->lane->view->generation},
                         &(union notice){0});
    memset(marking->unmarked, 0, core->pipeline->options.cores * sizeof *marking->unmarked);
    marking->has_unmarked = marking->is_due = false;
    marking->time = time;
    marking->datagrams = datagrams;
}

/* Only lane 0 marks the time, since its messages come first among those of one time. A commit needs the clock to be
 * past the last burst. */
static bool time_matters(const struct pipeline_core *core, nanos time)
{
    const struct pipeline *pipeline = core->pipeline;
    nanos marked = core->lane->marking.time;
    if (core->number || time <= marked)
        return false;
    if (pipeline->options.clock == CLOCK_KIND_EVENT || time > nanos_add(marked, IDLE_MARK_PERIOD))
        return true;
    for (unsigned i = 0; i < pipeline->options.lanes; i++)
        if (atomic_load_explicit(&pipeline->cores[i].lane->marking.worked_at, memory_order_relaxed) >= marked)
            return true;
    nanos due = pipeline_earliest_due(pipeline);
    return due >= marked && due < time;
}

void rounds_mark(struct pipeline_core *lane, nanos time, uint64_t datagrams)
{
    struct marking *marking = &lane->lane->marking;
    bool worked = marking->has_unmarked || datagrams != marking->datagrams;
    if (worked)
        atomic_store_explicit(&marking->worked_at, time, memory_order_relaxed);
    if (worked || time_matters(lane, time))
        send_mark(lane, time, datagrams);
}

void rounds_mark_if_due(void *context)
{
    struct pipeline_core *core = context;
    struct marking *marking = &core->lane->marking;
    if (LIKELY(!marking->is_due))
        return;
    send_mark(core, core->lane->clock, marking->datagrams);
    marking->has_unmarked = true; /* so that the burst's end counts as work */
}

bool rounds_admit(struct marking *marking, unsigned core, size_t size, bool is_lost)
{
    marking->has_unmarked = true;
    if (marking->unmarked[core] + size > MOST_UNMARKED_BYTES + (is_lost ? MARK_BYTES / 2 : 0))
        return false;
    marking->unmarked[core] += size + sizeof(uint64_t);
    marking->is_due |= marking->unmarked[core] > MARK_BYTES;
    return true;
}

/* ---- A pass ---- */

void rounds_enter_segment(struct pipeline_core *core, uint32_t segment)
{
    const struct segment *facts = &core->pipeline->rounds->segments[segment];
    core->progress.datagrams = facts->datagrams;
    core->received = facts->received;
}

static void note_ring_starts(struct pipeline_core *core)
{
    for (unsigned lane = 0; lane < core->pipeline->options.lanes; lane++)
        core->chaining->ring_starts[lane] = ring_tell(core->inboxes[lane]);
}

static void rewind_rings(struct pipeline_core *core)
{
    for (unsigned lane = 0; lane < core->pipeline->options.lanes; lane++)
        ring_rewind(core->inboxes[lane], core->chaining->ring_starts[lane]);
}

static void begin_pass(struct pipeline_core *core, unsigned depth)
{
    struct chaining *chaining = core->chaining;
    if (depth == 1) {
        emissions_clear(&chaining->emissions);
        note_ring_starts(core);
        for (unsigned i = 0; i < core->shard_count; i++)
            chaining->shard_starts[i] = shard_clock(core->shards[i]);
    } else {
        rewind_rings(core);
        for (unsigned i = 0; i < core->shard_count; i++)
            shard_rewind(core->shards[i], chaining->shard_starts[i]);
    }
    for (unsigned i = 1; i <= chaining->depth; i++)
        chaining->undelivered[i] = chaining->deliveries[i];
    chaining->emissions.segment = 0;
}

/* Gives the event to the rules of this depth. */
static void match_at_depth(struct pipeline_core *core, const struct message *message, unsigned depth)
{
    struct chaining *chaining = core->chaining;
    struct arrival arrival = message->arrival;
    struct activation *picked = (struct activation *)chaining->picked.base;
    uint32_t count = 0;
    for (uint32_t i = 0; i < arrival.activation_count; i++)
        if (depth_of(arrival.activations[i].source, chaining->emissions.side) == depth)
            picked[count++] = arrival.activations[i];
    if (!count)
        return;
    arrival.activations = picked;
    arrival.activation_count = count;
    struct shard *shard = core->pipeline->shards[message->shard];
    counter_add(&core->counters->shard_messages, 1);
    shard_fire_depth(shard, depth, arrival.stamp.time, core->generation);
    shard_match(shard, &arrival);
}

static bool step_precedes(const struct message *a, const struct message *b)
{
    const struct stamp *first = &a->arrival.stamp, *second = &b->arrival.stamp;
    return first->time != second->time ? first->time < second->time : event_id_compare(&first->id, &second->id) < 0;
}

/* Which depth has the next emitted event of this segment, or 0 if none comes before the lane's message. */
static unsigned next_delivery(const struct chaining *chaining, const struct message *message)
{
    const struct message *first = message->shard < END_OF_BURST ? message : NULL;
    unsigned found = 0;
    for (unsigned depth = 1; depth <= chaining->depth; depth++) {
        const struct delivery *next = chaining->undelivered[depth];
        if (next && next->segment == chaining->emissions.segment && (!first || step_precedes(&next->message, first)))
            first = &next->message, found = depth;
    }
    return found;
}

static void end_round(struct pipeline_core *core, const struct message *last)
{
    const struct rounds *rounds = core->pipeline->rounds;
    core_advance_shards(core, last->arrival.stamp.time);
    core->progress = (struct pipeline_progress){last->arrival.stamp.time, rounds->segments[rounds->marks].datagrams};
    if (last->shard != MARK)
        exchange_take_notice(core, last);
    for (unsigned lane = 0; lane < core->pipeline->options.lanes; lane++)
        ring_release(core->inboxes[lane]);
}

/* Takes one message or emitted event. Returns the message if it is the round's last. */
static const struct message *take_next(struct pipeline_core *core, const struct message *message, unsigned lane)
{
    struct chaining *chaining = core->chaining;
    const struct rounds *rounds = core->pipeline->rounds;
    unsigned from = next_delivery(chaining, message);
    rounds_enter_segment(core, chaining->emissions.segment);
    if (from) {
        match_at_depth(core, &chaining->undelivered[from]->message, rounds->depth);
        chaining->undelivered[from] = chaining->undelivered[from]->next;
        return NULL;
    }
    ring_consume(core->inboxes[lane]);
    if (message->shard < END_OF_BURST) {
        match_at_depth(core, message, rounds->depth);
        return NULL;
    }
    for (unsigned i = 0; i < core->shard_count; i++)
        shard_fire_depth(core->shards[i], rounds->depth, message->arrival.stamp.time, core->generation);
    return ++chaining->emissions.segment == rounds->marks ? message : NULL;
}

static bool continue_pass(struct pipeline_core *core)
{
    struct chaining *chaining = core->chaining;
    const struct rounds *rounds = core->pipeline->rounds;
    uint64_t pass = atomic_load_explicit(&rounds->pass, memory_order_acquire), reported = core->progress.datagrams;
    if (pass == atomic_load_explicit(&chaining->finished, memory_order_relaxed))
        return false;
    if (chaining->begun != pass)
        begin_pass(core, rounds->depth);
    chaining->begun = pass;
    const struct message *message, *last = NULL;
    unsigned taken = 0, lane;
    for (; !last && taken < MESSAGES_PER_POLL && (message = exchange_peek(core, &lane)); taken++)
        last = take_next(core, message, lane);
    core->progress.datagrams = reported;
    if (last && rounds->depth == DEPTH_LAST)
        end_round(core, last);
    /* Release: the leader then finds all that this core has emitted. */
    if (last)
        atomic_store_explicit(&chaining->finished, pass, memory_order_release);
    return taken;
}

/* ---- The leader ---- */

void rounds_deliver(void *context, unsigned shard, const struct arrival *arrival)
{
    struct pipeline_core *leader = context;
    struct rounds *rounds = leader->pipeline->rounds;
    struct arrival lost;
    size_t size = offsetof(struct delivery, message) + message_size(arrival);
    if (UNLIKELY(arrival->row_count && rounds->deliveries.used + size > DELIVERY_BYTES - LOSS_ROOM_BYTES)) {
        counter_add(&leader->counters->event_too_costly, 1);
        router_report_lost(arrival);
        lost = *arrival;
        lost.row_count = 0;
        size = offsetof(struct delivery, message) + message_size(arrival = &lost);
    }
    struct delivery *delivery = arena_alloc(&rounds->deliveries, size);
    if (!delivery) {
        router_report_lost(arrival);
        return;
    }
    struct chaining *receiver = leader->pipeline->shard_owners[shard]->chaining;
    delivery->next = NULL;
    delivery->segment = leader->chaining->routed_segment;
    message_write(&delivery->message, shard, arrival);
    *receiver->delivery_ends[rounds->depth] = delivery;
    receiver->delivery_ends[rounds->depth] = &delivery->next;
}

static void start_pass(struct rounds *rounds, unsigned depth)
{
    rounds->depth = depth;
    /* Release: a core that sees the pass sees its round and its deliveries. */
    atomic_fetch_add_explicit(&rounds->pass, 1, memory_order_release);
}

/* Any notice but a mark ends a round, since it concerns the rules of all depths at once. */
static unsigned count_marks(struct pipeline_core *leader, struct segment *segments)
{
    unsigned marks = 0, lane;
    bool has_ended = false;
    segments[0].datagrams = leader->progress.datagrams;
    note_ring_starts(leader);
    for (const struct message *message; !has_ended && (message = exchange_peek(leader, &lane));) {
        ring_consume(leader->inboxes[lane]);
        if (message->shard < END_OF_BURST)
            continue;
        segments[marks++].received = message->received;
        segments[marks].datagrams =
            message->shard == MARK && !lane ? message->arrival.stamp.id.number : segments[marks - 1].datagrams;
        has_ended = message->shard != MARK || marks == ROUND_MAX_MARKS;
    }
    rewind_rings(leader);
    return marks;
}

static bool start_round(struct pipeline_core *leader)
{
    struct pipeline *pipeline = leader->pipeline;
    struct rounds *rounds = pipeline->rounds;
    rounds->marks = count_marks(leader, rounds->segments);
    rounds->is_open = rounds->marks;
    if (!rounds->is_open)
        return false;
    arena_rewind(&rounds->deliveries, 0);
    for (unsigned i = 0; i < pipeline->options.cores; i++) {
        struct chaining *chaining = pipeline->cores[i].chaining;
        for (unsigned depth = 1; chaining && depth <= leader->chaining->depth; depth++)
            *(chaining->delivery_ends[depth] = &chaining->deliveries[depth]) = NULL;
    }
    start_pass(rounds, 1);
    return true;
}

static void route_emissions(struct pipeline_core *leader, unsigned depth)
{
    struct pipeline *pipeline = leader->pipeline;
    struct emission *emissions = NULL;
    for (unsigned i = 0; i < pipeline->options.cores; i++)
        if (pipeline->cores[i].chaining)
            emissions = emissions_take(&pipeline->cores[i].chaining->emissions, depth, emissions);
    const struct view *view = ruleset_view(pipeline->ruleset);
    uint64_t reported = leader->progress.datagrams;
    chain_route(leader, view->generation == leader->generation ? view : view->before_change, depth, emissions);
    leader->progress.datagrams = reported;
}

static bool lead(struct pipeline_core *leader)
{
    struct pipeline *pipeline = leader->pipeline;
    struct rounds *rounds = pipeline->rounds;
    uint64_t pass = atomic_load_explicit(&rounds->pass, memory_order_relaxed);
    for (unsigned i = 0; rounds->is_open && i < pipeline->options.cores; i++) {
        const struct chaining *chaining = pipeline->cores[i].chaining;
        if (chaining && atomic_load_explicit(&chaining->finished, memory_order_acquire) != pass)
            return false;
    }
    if (!rounds->is_open || rounds->depth == DEPTH_LAST)
        return start_round(leader);
    route_emissions(leader, rounds->depth);
    start_pass(rounds, rounds->depth < leader->chaining->depth ? rounds->depth + 1 : DEPTH_LAST);
    return true;
}

bool rounds_poll(struct pipeline_core *core)
{
    bool led = core == core->pipeline->shard_owners[0] && lead(core);
    return continue_pass(core) || led;
}
