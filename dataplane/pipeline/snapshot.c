#include "dataplane/pipeline/snapshot.h"

#include "dataplane/pipeline/core.h"
#include "matcher/rete/snapshot.h"

#include <sys/mman.h>
#include <unistd.h>

#define LEAST_OUTPUT_BYTES MIB

/* The places of the lane's fragments, whose section is 0. Each begins with what precedes the text of that part. */
enum lane_place {
    PLACE_WATERMARKS,
    PLACE_WAITING,
};

struct pipeline_snapshot {
    struct snapshot *shards;
    atomic_bool lane_is_done;

    /* The reader's. */
    unsigned cores_read;
    size_t bytes_read;

    struct {
        CACHE_ALIGNED struct buffer out; /* over address space that becomes memory only as it is written */
    } cores[PIPELINE_MAX_CORES];
};

/* ---- The control thread ---- */

static bool is_written(const struct pipeline_snapshot *snapshot)
{
    return snapshot->lane_is_done && snapshot_stage(snapshot->shards) == SNAPSHOT_DONE;
}

void pipeline_drop_snapshot(struct pipeline *pipeline)
{
    struct pipeline_snapshot *snapshot = pipeline->snapshot;
    if (!snapshot)
        return;
    for (unsigned i = 0; i < pipeline->options.cores; i++)
        memory_release(snapshot->cores[i].out.data, snapshot->cores[i].out.capacity);
    snapshot_free(snapshot->shards);
    memory_release(snapshot, sizeof *snapshot);
    pipeline->snapshot = NULL;
}

static bool reserve_output(struct pipeline *pipeline)
{
    size_t most = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    for (unsigned i = 0; i < pipeline->options.cores; i++) {
        char *memory;
        while (!(memory = memory_reserve(most, false))) /* address space may be rationed */
            if ((most /= 2) < LEAST_OUTPUT_BYTES)
                return false;
        pipeline->snapshot->cores[i].out = buffer_fixed(memory, most);
        madvise(memory, most, MADV_NOHUGEPAGE); /* finding and clearing a huge page would be a pause */
    }
    return true;
}

bool pipeline_prepare_snapshot(struct pipeline *pipeline, struct error *error)
{
    while (pipeline->snapshot && !is_written(pipeline->snapshot))
        pipeline_let_cores_run(pipeline);
    pipeline_drop_snapshot(pipeline);
    size_t pool_bytes = pipeline->options.limits.total_state / pipeline->options.shards + SHARD_LEAST_POOL_BYTES;
    pipeline->snapshot = memory_reserve(sizeof *pipeline->snapshot, false);
    if (pipeline->snapshot && reserve_output(pipeline) &&
        (pipeline->snapshot->shards = snapshot_create(pipeline->ruleset, ++pipeline->snapshots, pool_bytes, error)))
        return true;
    pipeline_drop_snapshot(pipeline);
    return error_no_memory(error);
}

void snapshot_before_change(struct pipeline *pipeline)
{
    while (pipeline->snapshot && snapshot_stage(pipeline->snapshot->shards) == SNAPSHOT_STARTING)
        pipeline_let_cores_run(pipeline);
}

void snapshot_before_unlinking(struct pipeline *pipeline)
{
    if (pipeline->snapshot)
        snapshot_forget_nodes(pipeline->snapshot->shards, ruleset_dead_nodes(pipeline->ruleset));
}

bool pipeline_read_snapshot(struct pipeline *pipeline, size_t most, struct buffer *fragments, bool *ended,
                            struct error *error)
{
    struct pipeline_snapshot *snapshot = pipeline->snapshot;
    *ended = false;
    if (!snapshot)
        return error_set(error, "no snapshot is being taken");
    if (!is_written(snapshot))
        return true;
    struct buffer *out = &snapshot->cores[snapshot->cores_read].out;
    bool whole = !out->failed;
    size_t length = LESSER(most, out->length - snapshot->bytes_read);
    buffer_add(fragments, out->data + snapshot->bytes_read, length);
    snapshot->bytes_read += length;
    if (snapshot->bytes_read == out->length) {
        snapshot->bytes_read = 0;
        *ended = ++snapshot->cores_read == pipeline->options.cores;
    }
    if (*ended || !whole)
        pipeline_drop_snapshot(pipeline);
    return whole || error_set(error, "a snapshot of the rules' state does not fit in this machine's memory");
}

/* ---- The cores ---- */

static struct buffer *output_of(const struct pipeline_core *core)
{
    return &core->pipeline->snapshot->cores[core->number].out;
}

static void save_source(void *lane, size_t place, const struct tracked_source *source)
{
    struct buffer *out = output_of(lane);
    size_t fragment = fragment_open(out, (struct fragment){0, PLACE_WATERMARKS, place});
    watermarks_save_source(source, out);
    fragment_close(out, fragment);
}

void pipeline_mark_snapshot(struct pipeline_core *lane)
{
    struct ordering *ordering = &lane->lane->ordering;
    struct buffer *out = output_of(lane);
    size_t fragment = fragment_open(out, (struct fragment){0, PLACE_WATERMARKS});
    lane_save_clock(out, lane->lane);
    fragment_close(out, fragment);
    fragment = fragment_open(out, (struct fragment){0, PLACE_WATERMARKS});
    watermarks_save_times(&ordering->marks, out);
    fragment_close(out, fragment);
    fragment = fragment_open(out, (struct fragment){0, PLACE_WAITING});
    bytes_put_u64(out, PART_WAITING);
    fragment_close(out, fragment);
    source_table_begin_snapshot(&ordering->marks.table, save_source, lane);
    ordering->unsaved = ordering->reorder.oldest;
    ordering->unsaved_end = ordering->reorder.arrivals;
    lane->saves_lane = lane->in_snapshot = true;
    lane->lane->last_snapshot = lane->pipeline->snapshots;
    exchange_mark_snapshot(lane);
}

bool pipeline_is_writing_snapshot(const struct pipeline_core *core)
{
    return core->in_snapshot;
}

void snapshot_begin_shards(struct pipeline_core *core)
{
    for (unsigned i = 0; i < core->shard_count; i++)
        shard_begin_snapshot(core->shards[i], core->pipeline->snapshot->shards, output_of(core));
    core->in_snapshot = true;
}

void snapshot_keep_waiting(struct pipeline_core *lane, const struct waiting_event *waiting)
{
    struct ordering *ordering = &lane->lane->ordering;
    if (waiting->arrival < ordering->unsaved->arrival || waiting->arrival >= ordering->unsaved_end)
        return;
    struct buffer *out = output_of(lane);
    size_t fragment = fragment_open(out, (struct fragment){0, PLACE_WAITING, waiting->arrival});
    lane_save_waiting(out, waiting);
    fragment_close(out, fragment);
    if (waiting == ordering->unsaved)
        ordering->unsaved = waiting->newer && waiting->newer->arrival < ordering->unsaved_end ? waiting->newer : NULL;
}

static void save_lane(struct pipeline_core *lane)
{
    struct ordering *ordering = &lane->lane->ordering;
    const struct buffer *out = output_of(lane);
    size_t end = out->length + SLICE_BYTES;
    source_table_continue_snapshot(&ordering->marks.table, SLICE_STEPS);
    for (unsigned i = 0; i < SLICE_STEPS && ordering->unsaved && out->length < end; i++)
        snapshot_keep_waiting(lane, ordering->unsaved);
    lane->saves_lane = ordering->unsaved || ordering->marks.table.save;
    if (!lane->saves_lane)
        lane->pipeline->snapshot->lane_is_done = true;
}

/* The lane and the shards take turns, so that a change of rules does not wait for any of them to finish. */
void snapshot_poll(struct pipeline_core *core)
{
    for (unsigned tried = 0; tried <= core->shard_count; tried++) {
        unsigned turn = core->snapshot_turn = (core->snapshot_turn + 1) % (core->shard_count + 1);
        if (turn < core->shard_count && shard_continue_snapshot(core->shards[turn]))
            return;
        if (turn == core->shard_count && core->saves_lane) {
            save_lane(core);
            return;
        }
    }
    core->in_snapshot = false;
}

/* ---- Putting the fragments in order ---- */

struct located {
    struct fragment key;
    const char *bytes;
};

static int compare_keys(const struct fragment *a, const struct fragment *b)
{
    if (a->section != b->section)
        return a->section < b->section ? -1 : 1;
    if (a->place != b->place)
        return a->place < b->place ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

static int by_key_then_age(const void *first, const void *second)
{
    const struct located *a = first, *b = second;
    int order = compare_keys(&a->key, &b->key);
    return order ? order : (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

/* Each returns the first fragment that they have not used. */
static const struct located *put_record(struct buffer *out, const struct located *first, const struct located *end)
{
    size_t head = 2 * sizeof(uint64_t);
    buffer_add(out, first->bytes, head);
    size_t body = bytes_open_text64(out);
    const struct located *next = first;
    for (; next < end && !compare_keys(&next->key, &first->key); next++, head = 0)
        buffer_add(out, next->bytes + head, next->key.length - head);
    bytes_close_text64(out, body);
    return next;
}

static const struct located *put_lane_part(struct buffer *out, const struct located *first, const struct located *end)
{
    buffer_add(out, first->bytes, first->key.length);
    size_t part = bytes_open_text64(out);
    const struct located *next = first + 1;
    for (; next < end && !next->key.section && next->key.place == first->key.place; next++)
        buffer_add(out, next->bytes, next->key.length);
    bytes_close_text64(out, part);
    return next;
}

static const struct located *put_section(struct buffer *out, const struct located *next, const struct located *end)
{
    size_t whole = bytes_open_text64(out);
    for (uint32_t section = next->key.section; next < end && next->key.section == section;) {
        if (!section) {
            next = put_lane_part(out, next, end);
        } else if (next->key.serial != FRAGMENT_VERBATIM) {
            next = put_record(out, next, end);
        } else {
            buffer_add(out, next->bytes, next->key.length);
            next++;
        }
    }
    bytes_close_text64(out, whole);
    return next;
}

bool snapshot_assemble(struct text fragments, struct buffer *state, struct error *error)
{
    VECTOR(struct located) all = {0};
    bool listed = buffer_reserve(state, fragments.length);
    for (size_t at = 0; listed && at < fragments.length;) {
        struct located one = {.bytes = fragments.data + at + sizeof one.key};
        memcpy(&one.key, fragments.data + at, sizeof one.key);
        at += sizeof one.key + one.key.length;
        listed = VECTOR_ADD(&all, one);
    }
    if (listed && all.count) {
        qsort(all.items, all.count, sizeof *all.items, by_key_then_age);
        for (const struct located *next = all.items, *end = next + all.count; next < end;)
            next = put_section(state, next, end);
    }
    free(all.items);
    return (listed && !state->failed) || error_no_memory(error);
}
