/* Saved state is a text for the lane, empty with SAVE_RULES, and then what `pipeline_export` writes. The lane's text is
 * LANE_MARK, LANE_FORMAT and its clock, and then parts, each a kind and a text. In format 1 it has no mark and no
 * parts: only its clock, the latest time stated, and the waiting events without their identity and routing. */
#include "dataplane/pipeline/resume.h"

#include "base/events/value_bytes.h"
#include "base/fields.h"
#include "dataplane/pipeline/core.h"

#define LANE_MARK (NANOS_MAX - 1) /* no clock reads this */
#define LANE_FORMAT 2
/* Beside a waiting event's routing: the generation of its tables is not `arrived_in`, and comes next. */
#define HAS_TABLES_AT 0x100

void pipeline_replay(struct pipeline_core *core, const struct datagram *datagrams, size_t count,
                     const struct burst_stamp *stamp)
{
    core->lane->replays = true;
    core->lane->next = stamp->first;
    core->lane->generation = stamp->generation;
    pipeline_submit(core, datagrams, count, stamp->arrived);
}

void pipeline_advance(struct pipeline_core *core, nanos time)
{
    struct lane *lane = core->lane;
    ordering_release(core, time);
    /* A partition is sent only some events, so for the rest its clock moves here. */
    if (UNLIKELY(lane->has_new_rules) && core->pipeline->options.own_partition >= 0 && time > lane->clock)
        lane_begin_rules(core, time);
    lane->clock = GREATER(lane->clock, time);
    exchange_publish(core, lane->clock, lane->next.number - 1);
}

void event_save(struct buffer *out, const struct event *event)
{
    struct value members = value_object(event->members, event->member_count);
    struct value acl = event->acl ? *event->acl : value_unknown();
    bytes_put_text64(out, event->type);
    bytes_put_value(out, &members);
    bytes_put_value(out, &acl);
}

static bool take_event(struct byte_reader *in, struct event *event)
{
    *event = (struct event){.type = bytes_get_text64(in)};
    struct value members = bytes_get_value(in), *acl = bytes_allocate(in, sizeof *acl);
    in->failed |= members.kind != VALUE_OBJECT;
    if (in->failed)
        return false;
    *acl = bytes_get_value(in);
    event->members = (struct member *)members.members;
    event->member_count = members.length;
    event->acl = acl->kind == VALUE_OBJECT ? acl : NULL;
    return !in->failed;
}

bool event_restore(struct text bytes, struct arena *arena, struct event *event)
{
    return take_event(&(struct byte_reader){bytes, arena}, event);
}

void lane_save_waiting(struct buffer *out, const struct waiting_event *waiting)
{
    bytes_put_event_id(out, &waiting->origin.id);
    PUT_WORDS(out, waiting->origin.time, waiting->origin.identity);
    unsigned flags = waiting->tables_at != waiting->arrived_in ? HAS_TABLES_AT : 0;
    bytes_put_u64(out, (uint64_t)waiting->arrived_in << 32 | flags | waiting->routing);
    if (flags)
        bytes_put_u64(out, waiting->tables_at);
    event_save(out, &waiting->event);
}

void lane_save_clock(struct buffer *out, const struct lane *lane)
{
    PUT_WORDS(out, LANE_MARK, LANE_FORMAT, lane->clock, PART_WATERMARKS);
}

static void put_lane(struct buffer *out, const struct lane *lane)
{
    lane_save_clock(out, lane);
    size_t part = bytes_open_text64(out);
    watermarks_save(&lane->ordering.marks, out);
    bytes_close_text64(out, part);
    bytes_put_u64(out, PART_WAITING);
    part = bytes_open_text64(out);
    for (const struct waiting_event *waiting = lane->ordering.reorder.oldest; waiting; waiting = waiting->newer)
        lane_save_waiting(out, waiting);
    bytes_close_text64(out, part);
}

void pipeline_save(struct pipeline_core *core, enum saved_state what, struct buffer *out)
{
    size_t opened = bytes_open_text64(out);
    if (what == SAVE_EVERYTHING)
        put_lane(out, core->lane);
    bytes_close_text64(out, opened);
    pipeline_export(core, ALL_PARTITIONS, out);
}

void pipeline_export_rules(struct pipeline_core *core, const uint64_t *ids, size_t count, struct buffer *out)
{
    for (unsigned i = 0; i < core->shard_count; i++) {
        size_t opened = bytes_open_text64(out);
        shard_export_rules(core->shards[i], core->pipeline->ruleset, ids, count, out);
        bytes_close_text64(out, opened);
    }
}

static bool take_waiting(struct lane *lane, struct byte_reader *in, struct error *error)
{
    while (in->rest.length && !in->failed) {
        arena_rewind(in->arena, 0);
        struct waiting_event waiting = {.origin = {bytes_get_event_id(in)}};
        waiting.origin.time = (nanos)bytes_get_u64(in);
        if (in->format > 1) {
            waiting.origin.identity = bytes_get_u64(in);
            uint64_t both = bytes_get_u64(in);
            waiting.routing = (uint8_t)both == ROUTE_STATE ? ROUTE_STATE : ROUTE_ALL;
            waiting.arrived_in = (uint32_t)(both >> 32);
            waiting.tables_at = both & HAS_TABLES_AT ? (uint32_t)bytes_get_u64(in) : waiting.arrived_in;
        }
        if (take_event(in, &waiting.event) && !reorder_hold(&lane->ordering.reorder, &waiting))
            return error_set(error, "there is no room for the events that the event clock held; raise --total-state");
    }
    return true;
}

static bool take_parts(struct pipeline_core *core, struct byte_reader *in, struct error *error)
{
    while (in->rest.length && !in->failed) {
        uint64_t kind = bytes_get_u64(in);
        struct byte_reader part = {bytes_get_text64(in), in->arena, .format = in->format};
        if (kind == PART_WATERMARKS)
            watermarks_restore(&core->lane->ordering.marks, &part);
        else if (kind != PART_WAITING)
            part.failed = true;
        else if (!take_waiting(core->lane, &part, error))
            return false;
        in->failed |= part.failed;
    }
    return true;
}

static bool restore_lane(struct pipeline_core *core, struct text saved, struct error *error)
{
    struct lane *lane = core->lane;
    struct byte_reader in = {saved, &lane->own.arena, .format = 1};
    nanos clock = (nanos)bytes_get_u64(&in);
    if (clock == LANE_MARK) {
        uint64_t format = bytes_get_u64(&in);
        if (format != LANE_FORMAT)
            return error_set(error, "the saved clock is in format %llu, and this release reads only up to %d",
                             (unsigned long long)format, LANE_FORMAT);
        in.format = LANE_FORMAT;
        clock = (nanos)bytes_get_u64(&in);
    } else {
        lane->ordering.marks.newest = (nanos)bytes_get_u64(&in);
        lane->ordering.marks.newest = GREATER(lane->ordering.marks.newest, clock);
    }
    lane->clock = GREATER(lane->clock, clock);
    bool taken = in.format > 1 ? take_parts(core, &in, error) : take_waiting(lane, &in, error);
    lane_show_oldest_tables(lane);
    return taken && (!in.failed || error_set(error, "the saved clock and waiting events are damaged"));
}

bool pipeline_restore(struct pipeline_core *core, struct text saved, struct error *error)
{
    struct byte_reader in = {saved};
    struct text of_lane = bytes_get_text64(&in);
    if (in.failed)
        return error_set(error, "the saved state is cut short");
    return (!of_lane.length || core->number > 0 || restore_lane(core, of_lane, error)) &&
           pipeline_import(core, in.rest, error);
}
