/* Runs a workload through CLIPS, the classic Rete engine. */
#include "perf/clips/translation.h"
#include "perf/common/figures.h"
#include "perf/peers/peers.h"

struct peer {
    struct facts *facts;
    struct engine *engine;
    void *templates[MAX_TEMPLATES];
    nanos longest_hold;
};

static bool build_template(struct peer *peer, unsigned index, struct buffer *source, struct error *error)
{
    const struct fact_type *type = &peer->facts->schema.templates[index];
    char name[16];
    snprintf(name, sizeof name, "t%u", index);
    buffer_printf(source, "(deftemplate %s", name);
    for (unsigned slot = 0; slot < type->slot_count; slot++)
        buffer_printf(source, " (slot s%u)", slot);
    buffer_add_string(source, type->timed ? " (slot order) (slot time))" : ")");
    if (!engine_build(peer->engine, buffer_string(source), error))
        return false;
    peer->templates[index] = engine_find_template(peer->engine, name);
    peer->longest_hold = GREATER(peer->longest_hold, type->hold);
    return true;
}

static bool build(struct peer *peer, struct error *error)
{
    const struct rdl_unit *unit = peer->facts->workload->unit;
    struct buffer source = {0};
    struct translation translation = {
        .schema = &peer->facts->schema, .engine = peer->engine, .out = &source, .error = error};
    bool ok = true;
    for (unsigned i = 0; ok && i < peer->facts->schema.count; i++, buffer_clear(&source))
        ok = build_template(peer, i, &source, error);
    for (size_t i = 0; ok && i < unit->rule_count; i++, buffer_clear(&source)) {
        translation.program = unit->rules[i].program;
        ok = (translate_rule(&translation, i) && engine_build(peer->engine, buffer_string(&source), error)) ||
             facts_refuse_rule(peer->facts, &unit->rules[i], error);
    }
    buffer_free(&source);
    return ok;
}

/* The timed region. A fact is retracted at once, unless a window may want it later. */
static size_t feed(struct peer *peer, nanos deadline)
{
    struct fact *oldest = peer->facts->events, *event = peer->facts->events,
                *end = event + peer->facts->workload->event_count;
    for (; event < end; event++) {
        if ((event - peer->facts->events) % 64 == 63 && clock_monotonic() > deadline)
            break;
        for (; oldest < event && (!oldest->held || nanos_add(oldest->time, peer->longest_hold) < event->time); oldest++)
            if (oldest->held)
                engine_retract(peer->engine, oldest->held);
        if (event->type < 0)
            continue;
        const struct fact_type *type = &peer->facts->schema.templates[event->type];
        void *fact = engine_assert(peer->engine, peer->templates[event->type], event->slots, slot_total(type));
        if (type->hold == PROGRAM_NO_DURATION)
            engine_retract(peer->engine, fact);
        else
            event->held = fact;
    }
    return event - peer->facts->events;
}

static bool load_and_feed(struct peer *peer, double time_limit, struct peer_run *run, struct error *error)
{
    progress("loading the rules into CLIPS, then running it for up to %g s", time_limit);
    nanos start = clock_monotonic();
    if (!build(peer, error))
        return false;
    run->load_seconds = seconds_since(start);
    start = clock_monotonic();
    run->events = feed(peer, start + (nanos)(time_limit * SECOND));
    run->seconds = seconds_since(start);
    run->notifications = engine_notifications(peer->engine);
    return true;
}

bool clips_run(struct facts *facts, double time_limit, struct peer_run *run, struct error *error)
{
    struct peer peer = {facts, engine_create(error)};
    if (!peer.engine)
        return false;
    bool ok = load_and_feed(&peer, time_limit, run, error);
    engine_destroy(peer.engine);
    return ok;
}
