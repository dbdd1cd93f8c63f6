#include "ctl/cluster/engine.h"

#include "base/alloc.h"
#include "base/fields.h"
#include "base/scope.h"
#include "codec/stored_match.h"
#include "ctl/cluster/reorder_queue.h"
#include "ctl/registry/tables/follower.h"
#include "dataplane/pipeline/resume.h"

#include <stdlib.h>

#define WHAT "a partition's checkpoint"

struct engine {
    struct counters counters;
    struct engine_options options;
    struct pipeline *pipeline;
    struct pipeline_core *core;
    struct table_follower tables;
    struct dedup dedup;
    struct reorder_queue waiting;
    struct arena arena;
    struct engine_status status;
    uint32_t last_ending;
    bool is_restoring;
    struct buffer *out, record;
};

static void take_notification(void *context, const struct notification *notification)
{
    struct engine *engine = context;
    if (!engine->out)
        return;
    buffer_clear(&engine->record);
    match_record_write(&engine->record, notification);
    engine->out->failed |= engine->record.failed;
    output_put_match(engine->out, &(struct output_match){engine->status.position,
                                                         0,
                                                         {notification->rule_id, notification->rule_version,
                                                          timeline_owner(notification), buffer_text(&engine->record)}});
}

static bool await_timeline(struct engine *engine, uint32_t generation, struct error *error)
{
    while (timeline_reached(engine->options.timeline) < generation) {
        if (!engine->options.wait(engine->options.context))
            return error_set_code(error, ENGINE_ERROR_BEHIND, "this node has yet to read the latest rules");
    }
    return true;
}

static bool reach_tables(struct engine *engine, uint32_t generation, struct error *error)
{
    const struct tables *tables = engine->tables.tables;
    while (tables && pipeline_reads_tables(engine->pipeline) && tables->reached < generation)
        if (!engine->options.wait(engine->options.context))
            return error_set_code(error, ENGINE_ERROR_BEHIND, "this node has yet to read the latest tables");
    return table_follower_reach(&engine->tables, engine->pipeline, engine->core, generation, error);
}

static bool reach(struct engine *engine, uint32_t generation, struct error *error)
{
    struct timeline *timeline = engine->options.timeline;
    uint32_t from = engine->status.generation;
    if (generation <= from)
        return true;
    if (!await_timeline(engine, generation, error))
        return false;
    engine->status.generation = generation;
    engine->status.announced = GREATER(engine->status.announced, generation);
    engine->last_ending = timeline_last_ending(timeline, generation);
    return timeline_apply(timeline, engine->pipeline, engine->core, from, generation,
                          engine->is_restoring ? NULL : engine->options.handoff, error) &&
           reach_tables(engine, GREATER(engine->tables.last, generation), error);
}

/* ---- Time ---- */

static nanos clock_of(const struct engine *engine)
{
    return pipeline_progress(engine->core).time;
}

static size_t share_of_state(const struct cluster_env *env)
{
    return env->limits.total_state / env->settings.partitions;
}

/* Marks the matches that rest on the time from the clock's until `end`. */
static void note_loss(struct engine *engine, nanos end)
{
    nanos clock = clock_of(engine);
    pipeline_add_outage(engine->core, &(struct outage){clock, GREATER(clock, end), OUTAGE_LOSS});
}

static void take_outage(struct engine *engine, struct outage outage)
{
    /* What was lost may have had any time that is still open. */
    if (engine->options.env->settings.event_clock && outage.kind & OUTAGE_LOSS)
        note_loss(engine, GREATER(outage.end, engine->status.latest));
    /* The time that the clock has passed stays as it was counted. */
    if (outage.kind & OUTAGE_DELAY)
        outage.start = GREATER(outage.start, clock_of(engine));
    if (outage.start == NANOS_MIN)
        outage.start = reorder_queue_earliest(&engine->waiting);
    pipeline_add_outage(engine->core, &outage);
}

/* Every event meets the rules of its time, whichever its node had. It reads the tables that its node did, which chose
 * its partition by them. */
static bool match_event(struct engine *engine, struct stamp stamp, struct text bytes, struct error *error)
{
    struct event event;
    arena_rewind(&engine->arena, 0);
    if (!event_restore(bytes, &engine->arena, &event)) {
        engine->status.rejected++;
        return true;
    }
    if (!reach_tables(engine, stamp.generation, error))
        return false;
    if (pipeline_take_beginning(engine->core, &event, &stamp))
        return true;
    engine->status.events++;
    engine->status.outdated += stamp.generation < engine->last_ending;
    engine->status.late += stamp.time < clock_of(engine);
    stamp.generation = engine->status.generation;
    pipeline_take_forwarded(engine->core, &event, &stamp);
    return true;
}

/* Whether the filter is the rule's present version, but for changes from one filter to another, which need no clock.
 * Several changes may be waiting, so it is not enough that the rule has no state now. */
static bool is_in_effect(const struct engine *engine, const struct stored_notification *match)
{
    uint32_t now = engine->status.generation;
    return !timeline_has_state(engine->options.timeline, match->rule_id, LESSER(now, match->rule_version),
                               GREATER(now, match->rule_version));
}

/* While a filter replaces a rule with state, or the reverse, nodes run both. The filter's match counts unless the
 * partitions have another version at its time. */
static bool settle_match(struct engine *engine, uint8_t node, struct text bytes, struct error *error)
{
    struct output_match match = {engine->status.position, node, match_get(&(struct byte_reader){bytes})};
    if (!await_timeline(engine, match.stored.rule_version, error))
        return false;
    if (engine->out && is_in_effect(engine, &match.stored))
        output_put_match(engine->out, &match);
    return true;
}

static bool advance(struct engine *engine, nanos time, struct error *error)
{
    if (engine->status.lacks_a_node && time > clock_of(engine))
        note_loss(engine, time);
    bool going = true;
    for (struct queued *next; going && (next = reorder_queue_take(&engine->waiting, time)); free(next)) {
        struct text bytes = {next->bytes, next->length};
        if (next->kind == QUEUED_EVENT) {
            going = match_event(engine, next->stamp, bytes, error);
        } else if (next->kind == QUEUED_MATCH) {
            going = settle_match(engine, next->stamp.id.node, bytes, error);
        } else {
            pipeline_advance(engine->core, next->stamp.time);
            going = reach(engine, next->stamp.generation, error);
        }
    }
    pipeline_advance(engine->core, time);
    return going;
}

/* Has it wait for its time, unless that has come. */
static bool schedule(struct engine *engine, enum queued_kind kind, const struct stamp *stamp, struct text bytes,
                     struct error *error)
{
    engine->status.latest = GREATER(engine->status.latest, stamp->time);
    if (!reorder_queue_add(&engine->waiting, kind, stamp, bytes))
        return error_no_memory(error);
    bool going = stamp->time > clock_of(engine) || advance(engine, clock_of(engine), error);
    while (going && engine->waiting.bytes > share_of_state(engine->options.env)) {
        nanos earliest = reorder_queue_earliest(&engine->waiting);
        uint64_t before = engine->status.events;
        note_loss(engine, earliest);
        going = advance(engine, earliest, error);
        engine->status.released_early += engine->status.events - before;
    }
    return going;
}

/* ---- Input ---- */

static bool begin_group(void *context, const struct input_group *group, struct error *error)
{
    return group->kind != GROUP_AT_ONCE || reach(context, group->generation, error);
}

/* Under a single event clock a late event is matched at the clock's time. A node that a publisher has only just come
 * to, or that has just started, does not know that time; the partition does. */
static void pass_match_on(struct engine *engine, const struct input_group *group, const struct input_entry *entry)
{
    struct output_match match = {engine->status.position, group->id.node, entry->match};
    nanos clock = clock_of(engine);
    bool is_behind = group->kind == GROUP_AT_ONCE && engine->options.env->settings.event_clock && entry->time < clock;
    if (is_behind) {
        struct stored_match late;
        bool read = stored_match_read(&late, match.stored.record, &(struct error){0});
        late.parsed.notification.time = clock;
        buffer_clear(&engine->record);
        if (read)
            match_record_write(&engine->record, &late.parsed.notification);
        stored_match_free(&late);
        engine->out->failed |= !read || engine->record.failed;
        match.stored.record = buffer_text(&engine->record);
    }
    output_put_match(engine->out, &match);
}

static bool take_match(struct engine *engine, const struct input_group *group, const struct input_entry *entry,
                       struct error *error)
{
    if (!await_timeline(engine, entry->match.rule_version, error))
        return false;
    bool is_early = entry->match.rule_version > engine->status.generation && !is_in_effect(engine, &entry->match);
    if (!is_early && !entry->is_draining) {
        if (engine->out)
            pass_match_on(engine, group, entry);
        return true;
    }
    /* The node has not sent a draining filter's match to that rule's subscribers. */
    struct stamp stamp = {.id.node = entry->is_draining ? 0 : group->id.node,
                          .time = group->kind == GROUP_AT_ONCE ? NANOS_MIN : entry->time};
    SCOPED(buffer) match = {0};
    notification_put(&match, &entry->match);
    return match.failed ? error_no_memory(error) : schedule(engine, QUEUED_MATCH, &stamp, buffer_text(&match), error);
}

static bool take_entry(void *context, const struct input_group *group, const struct input_entry *entry,
                       struct error *error)
{
    struct engine *engine = context;
    if (entry->kind == FORWARD_MATCH)
        return take_match(engine, group, entry, error);
    if (entry->kind != FORWARD_EVENT)
        return true;
    struct stamp stamp = {.id = entry->event.id,
                          .time = entry->time,
                          .lateness = entry->event.lateness,
                          .identity = entry->event.identity,
                          .generation = group->generation};
    if (group->kind == GROUP_AT_ONCE) {
        return advance(engine, stamp.time, error) && match_event(engine, stamp, entry->event.bytes, error);
    }
    /* It is late only if the cluster's clock has passed it, which may be behind its node's. */
    stamp.time = nanos_add(stamp.time, -stamp.lateness);
    stamp.lateness = 0;
    /* Its node had been given up, so events that should have followed it have gone by. */
    if (!engine->options.env->settings.event_clock && stamp.time < clock_of(engine))
        note_loss(engine, NANOS_MIN);
    return schedule(engine, QUEUED_EVENT, &stamp, entry->event.bytes, error);
}

static bool end_group(void *context, const struct input_group *group, struct error *error)
{
    struct engine *engine = context;
    switch (group->kind) {
    case GROUP_AT_ONCE: /* under the arrival clock, only events and the owner moved the clock */
        return (!engine->options.env->settings.event_clock && group->id.node) || advance(engine, group->clock, error);
    case GROUP_WATERMARK:
        engine->status.lacks_a_node = group->lacks_a_node;
        return advance(engine, group->clock, error);
    case GROUP_CHANGE:
        engine->status.announced = GREATER(engine->status.announced, group->generation);
        return schedule(engine, QUEUED_CHANGE, &(struct stamp){.time = group->clock, .generation = group->generation},
                        TEXT(""), error);
    case GROUP_OUTAGE:
        take_outage(engine, group->outage);
        return true;
    default:
        return true;
    }
}

bool engine_take(struct engine *engine, uint64_t position, struct text record, struct buffer *out, struct error *error)
{
    struct input_visitor visitor = {engine, begin_group, take_entry, end_group};
    engine->status.position = position;
    engine->out = out;
    bool taken = input_read(record, &engine->dedup, &visitor, error);
    engine->out = NULL;
    engine->status.duplicates += visitor.duplicates;
    return taken && (!out || !out->failed || error_no_memory(error));
}

/* ---- Checkpoints ---- */

static bool open_pipeline(struct engine *engine, struct error *error)
{
    const struct cluster_env *env = engine->options.env;
    struct pipeline_options options = pipeline_default_options();
    engine->tables.tables = env->tables;
    options.clock = env->settings.event_clock ? CLOCK_KIND_EVENT : CLOCK_KIND_ARRIVAL;
    options.prefilter = false;
    options.limits = env->limits;
    options.limits.total_state = share_of_state(env);
    options.partitions = env->settings.partitions;
    options.own_partition = (int)engine->options.partition;
    engine->pipeline = pipeline_create(&options, error);
    if (engine->pipeline)
        engine->core =
            pipeline_attach(engine->pipeline, 0, &(struct pipeline_sink){engine, take_notification}, &engine->counters);
    return engine->pipeline && arena_init(&engine->arena, DECODE_ARENA_BYTES, error);
}

void engine_save(struct engine *engine, struct buffer *out)
{
    PUT_FIELDS(out, CLUSTER_FORMAT, engine->status.position, engine->status.generation);
    dedup_write(out, &engine->dedup);
    PUT_FIELDS(out, engine->status.announced, (uint64_t)engine->status.latest, engine->status.lacks_a_node);
    reorder_queue_write(out, &engine->waiting);
    pipeline_save(engine->core, SAVE_EVERYTHING, out);
}

static bool restore(struct engine *engine, struct byte_reader in, struct error *error)
{
    unsigned format = record_read_format(&in, WHAT, error);
    if (!format)
        return false;
    engine->status.position = bytes_get_varint(&in);
    uint32_t generation = (uint32_t)bytes_get_varint(&in);
    dedup_read(&in, &engine->dedup);
    if (format > CLUSTER_FIRST_FORMAT) {
        GET_FIELDS(&in, engine->status.announced, engine->status.latest, engine->status.lacks_a_node);
        if (!reorder_queue_read(&in, &engine->waiting))
            return error_no_memory(error);
    }
    if (in.failed || engine->dedup.failed)
        return in.failed ? record_damaged(WHAT, error) : error_no_memory(error);
    engine->is_restoring = true;
    if (!reach(engine, generation, error) || !pipeline_restore(engine->core, in.rest, error))
        return false;
    engine->is_restoring = false;
    pipeline_advance(engine->core, NANOS_MIN); /* which finds the next deadline */
    return true;
}

struct engine *engine_create(const struct engine_options *options, struct text checkpoint, struct error *error)
{
    struct engine *engine = NEW(struct engine, error, .options = *options, .status.latest = NANOS_MIN);
    if (!engine)
        return NULL;
    if (open_pipeline(engine, error) &&
        (!checkpoint.length || restore(engine, (struct byte_reader){checkpoint}, error)))
        return engine;
    engine_free(engine);
    return NULL;
}

void engine_free(struct engine *engine)
{
    if (!engine)
        return;
    pipeline_destroy(engine->pipeline);
    table_follower_free(&engine->tables);
    dedup_free(&engine->dedup);
    reorder_queue_free(&engine->waiting);
    arena_destroy(&engine->arena);
    buffer_free(&engine->record);
    free(engine);
}

struct engine_status engine_status(const struct engine *engine)
{
    struct engine_status status = engine->status;
    status.clock = clock_of(engine);
    status.next_due = LESSER(nanos_add(pipeline_next_due(engine->core), 1), reorder_queue_earliest(&engine->waiting));
    status.next_due = GREATER(status.next_due, nanos_add(status.clock, 1));
    status.rejected +=
        counter_read(&engine->counters.events_rejected) + counter_read(&engine->counters.event_too_costly);
    status.rule_limit = counter_read(&engine->counters.rule_limit);
    return status;
}

const struct ruleset *engine_rules(const struct engine *engine)
{
    return pipeline_ruleset(engine->pipeline);
}
