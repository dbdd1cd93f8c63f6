#include "ctl/cluster/partition_owner.h"

#include "base/alloc.h"
#include "base/scope.h"
#include "ctl/cluster/stream_reader.h"

#include <stdio.h>
#include <stdlib.h>

#define OUTPUT_BYTES (256 * KIB)
#define MAX_RECORDS_AT_ONCE 256
#define POLL_PERIOD (50 * MILLISECOND)
/* How often it looks at the cluster's clock while something waits for that. */
#define ARRIVAL_CLOCK_POLL_PERIOD MILLISECOND
#define EVENT_CLOCK_POLL_PERIOD (20 * MILLISECOND)
/* The node that makes a change writes it to the partitions, once all nodes have it. This is in case it dies first. */
#define CHANGE_GRACE (10 * SECOND)
#define CHECKPOINT_PERIOD (5 * SECOND)
/* Checkpoints take at most about one part in this many of the time. */
#define REST_FACTOR 10
#define TRIM_PERIOD (2 * BUS_APPEND_TIMEOUT)

struct partition_owner {
    const struct cluster_env *env;
    struct timeline *timeline;
    struct watermarks *watermarks;
    unsigned partition;
    char key[24]; /* of its output, and of its checkpoint */
    uint64_t id;
    struct thread thread;
    atomic_bool ended;

    /* The thread's own. */
    struct stream_reader input;
    struct failure_log failures, checkpoint_failures;
    struct buffer matches, record;
    uint64_t fence;   /* the sequence number of the partition's last record in the output */
    uint64_t emitted; /* what earlier owners wrote, as a position in the input */
    uint64_t checkpoint_revision, checkpoint_position, trim_limit;
    nanos next_checkpoint, next_trim;
    uint64_t last_written; /* the position of what it last added to the input */
    bool fenced;
    nanos behind_since; /* the timeline; 0 when it is not */
    bool had_parts;     /* the last checkpoint may have */
    struct handoff_channel handoff;
    VECTOR(uint32_t) handoffs_taken; /* their generations, until a checkpoint has the state */

    pthread_mutex_t matching; /* held while the engine is in use */
    struct engine *engine;
    pthread_mutex_t lock;
    struct owner_status status;
};

/* Returns whether to try again. */
static bool pause_to_retry(struct partition_owner *owner, const struct error *error)
{
    log_lasting_failure(owner->env, &owner->failures, "cannot run a partition", error);
    pause_for(owner->thread.stopping ? 0 : BUS_RETRY_PERIOD);
    return !owner->thread.stopping;
}

/* ---- Output ---- */

/* Moves the fence to the partition's last record. The header is zeroed when there is none. */
static bool read_last_output(struct partition_owner *owner, struct output_header *header, struct error *error)
{
    const struct cluster_env *env = owner->env;
    SCOPED(bus_message) last = {0};
    enum bus_result result = bus_get_last(env->bus, &env->output, owner->key, &last, error);
    struct byte_reader in = {buffer_text(&last.data)};
    *header = (struct output_header){0};
    bool read = result == BUS_ABSENT || (result == BUS_OK && output_read_header(&in, header, error));
    if (read)
        owner->fence = last.sequence;
    return read;
}

static enum bus_result append_output(struct partition_owner *owner, uint64_t through, struct error *error)
{
    struct buffer *record = &owner->record;
    buffer_clear(record);
    output_put_header(record, &(struct output_header){owner->partition, owner->id, through, clock_wall()});
    buffer_add_text(record, buffer_text(&owner->matches));
    if (record->failed)
        return bus_fail(error, "out of memory");
    struct bus_receipt receipt;
    enum bus_result result = bus_append(owner->env->bus, &owner->env->output, owner->key, buffer_text(record),
                                        (struct bus_guard){GUARD_KEY, owner->fence}, &receipt, error);
    if (result == BUS_OK)
        owner->fence = receipt.sequence;
    return result;
}

/* An empty record, after which no earlier owner can write. */
static bool claim(struct partition_owner *owner, struct error *error)
{
    struct output_header last;
    while (!read_last_output(owner, &last, error) || append_output(owner, last.through, error) != BUS_OK)
        if (!pause_to_retry(owner, error))
            return false;
    owner->emitted = last.through;
    return true;
}

static bool write_matches(struct partition_owner *owner, uint64_t through, struct error *error)
{
    for (enum bus_result result; (result = append_output(owner, through, error)) != BUS_OK;) {
        struct output_header last;
        /* The last record may be this very one, stored unheard; or retention may have deleted it. */
        bool looked = result == BUS_CONFLICT && read_last_output(owner, &last, error);
        owner->fenced = looked && last.owner && last.owner != owner->id;
        if (looked && !owner->fenced && last.through == through)
            break;
        if (owner->fenced || !pause_to_retry(owner, error))
            return false;
    }
    buffer_clear(&owner->matches);
    return true;
}

/* ---- Checkpoints ---- */

/* Whoever waits for `matching` may hold a lock that the rules need on their way here. */
static bool wait_for_rules(void *context)
{
    struct partition_owner *owner = context;
    if (owner->engine)
        pthread_mutex_unlock(&owner->matching);
    pause_for(MILLISECOND);
    if (owner->engine)
        pthread_mutex_lock(&owner->matching);
    return !owner->thread.stopping;
}

/* The keys of one handoff begin with this, and end with the giving partition. */
#define HANDOFF_KEY "handoff.%u.%u"
#define HANDOFF_RETRY_WAITS 10

static bool wait_for_handoff(struct partition_owner *owner, enum bus_result result, struct error *error)
{
    if (result == BUS_FAILED)
        log_lasting_failure(owner->env, &owner->failures, "cannot hand a rule's state to another partition", error);
    for (int i = 0; i < HANDOFF_RETRY_WAITS; i++)
        if (!wait_for_rules(owner))
            return error_set(error, "it was waiting for a rule's state to be handed over");
    return true;
}

static bool give_state(void *context, uint32_t generation, unsigned to, struct text state, struct error *error)
{
    struct partition_owner *owner = context;
    char key[48];
    snprintf(key, sizeof key, HANDOFF_KEY ".%u", generation, to, owner->partition);
    SCOPED(buffer) record = {0};
    bytes_put_varint(&record, CLUSTER_FORMAT);
    buffer_add_text(&record, state);
    if (record.failed)
        return error_no_memory(error);
    while (bus_append(owner->env->bus, &owner->env->state, key, buffer_text(&record), UNGUARDED,
                      &(struct bus_receipt){0}, error) != BUS_OK)
        if (!wait_for_handoff(owner, BUS_FAILED, error))
            return false;
    return true;
}

static bool take_state(void *context, uint32_t generation, unsigned from, struct buffer *state, struct error *error)
{
    struct partition_owner *owner = context;
    char key[48];
    snprintf(key, sizeof key, HANDOFF_KEY ".%u", generation, owner->partition, from);
    SCOPED(bus_message) given = {0};
    for (enum bus_result result;
         (result = bus_get_last(owner->env->bus, &owner->env->state, key, &given, error)) != BUS_OK;)
        if (!wait_for_handoff(owner, result, error))
            return false;
    struct byte_reader in = {buffer_text(&given.data)};
    if (!record_read_format(&in, "a rule's state from another partition", error))
        return false;
    buffer_add_text(state, in.rest);
    size_t noted = owner->handoffs_taken.count;
    return (noted && owner->handoffs_taken.items[noted - 1] == generation) ||
           VECTOR_ADD(&owner->handoffs_taken, generation) || error_no_memory(error);
}

static void delete_handoffs(struct partition_owner *owner)
{
    char key[48];
    for (; owner->handoffs_taken.count; owner->handoffs_taken.count--) {
        snprintf(key, sizeof key, HANDOFF_KEY, owner->handoffs_taken.items[owner->handoffs_taken.count - 1],
                 owner->partition);
        if (!bus_purge_keys(owner->env->bus, &owner->env->state, key, &(struct error){0}))
            return;
    }
}

static bool load_checkpoint(struct partition_owner *owner, struct error *error)
{
    const struct cluster_env *env = owner->env;
    struct bus_message saved = {0};
    enum bus_result result;
    while ((result = bus_get_last(env->bus, &env->state, owner->key, &saved, error)) == BUS_FAILED &&
           pause_to_retry(owner, error))
        continue;
    owner->handoff =
        (struct handoff_channel){owner->partition, env->settings.partitions, owner, give_state, take_state};
    struct engine_options options = {env, owner->timeline, owner->partition, wait_for_rules, owner, &owner->handoff};
    struct engine *engine = result == BUS_FAILED ? NULL : engine_create(&options, buffer_text(&saved.data), error);
    buffer_free(&saved.data);
    if (!engine)
        return false;
    owner->checkpoint_revision = saved.sequence;
    owner->checkpoint_position = engine_status(engine).position;
    owner->next_checkpoint = clock_monotonic() + CHECKPOINT_PERIOD;
    pthread_mutex_lock(&owner->matching);
    owner->engine = engine;
    pthread_mutex_unlock(&owner->matching);
    struct bus_stream input = env_input(env, owner->partition);
    return stream_reader_open(&owner->input, env->bus, &input, owner->checkpoint_position + 1, error);
}

/* Any owner's checkpoint is a true one, so one that has come between is simply followed. */
static void find_checkpoint_revision(struct partition_owner *owner)
{
    SCOPED(bus_message) found = {0};
    struct error error;
    if (bus_get_next(owner->env->bus, &owner->env->state, owner->key, 1, &found, &error) == BUS_OK)
        owner->checkpoint_revision = found.sequence;
}

/* Only when every match so far is in the output, and the fence shows that nobody has read further. */
static void take_checkpoint(struct partition_owner *owner)
{
    const struct cluster_env *env = owner->env;
    nanos start = clock_monotonic();
    struct output_header last;
    struct error error;
    uint64_t position = engine_status(owner->engine).position;
    if (position == owner->checkpoint_position)
        return;
    owner->next_checkpoint = start + CHECKPOINT_PERIOD;
    uint64_t fence = owner->fence;
    bool looked = read_last_output(owner, &last, &error);
    owner->fenced = looked && last.owner && last.owner != owner->id;
    if (!looked || owner->fenced) {
        owner->fence = fence;
        return;
    }
    struct buffer saved = {0};
    pthread_mutex_lock(&owner->matching);
    engine_save(owner->engine, &saved);
    pthread_mutex_unlock(&owner->matching);
    struct bus_receipt receipt;
    enum bus_result result =
        saved.failed ? bus_fail(&error, "out of memory")
                     : bus_append(env->bus, &env->state, owner->key, buffer_text(&saved),
                                  (struct bus_guard){GUARD_KEY, owner->checkpoint_revision}, &receipt, &error);
    buffer_free(&saved);
    log_lasting_failure(env, &owner->checkpoint_failures, "cannot take a partition's checkpoint",
                        result == BUS_OK ? NULL : &error);
    owner->had_parts |= result != BUS_OK;
    if (result == BUS_CONFLICT)
        find_checkpoint_revision(owner);
    if (result != BUS_OK)
        return;
    owner->checkpoint_revision = receipt.sequence;
    owner->checkpoint_position = position;
    delete_handoffs(owner);
    if (receipt.first != receipt.sequence || owner->had_parts)
        bus_purge(env->bus, &env->state, owner->key, receipt.first, &error);
    owner->had_parts = receipt.first != receipt.sequence;
    nanos now = clock_monotonic();
    owner->next_checkpoint = now + GREATER(CHECKPOINT_PERIOD, REST_FACTOR * (now - start));
}

/* When a checkpoint has all the input. The limit is an old one's position, since the parts of a record lie before the
 * record, and by now every record that began before that has ended. */
static void trim_input(struct partition_owner *owner)
{
    const struct cluster_env *env = owner->env;
    uint64_t retained;
    struct error error;
    if (owner->trim_limit &&
        bus_find_retained(env->bus, &owner->input.stream, env->retention.event_age,
                          env->retention.event_bytes / env->settings.partitions, &retained, &error))
        bus_purge(env->bus, &owner->input.stream, NULL, LESSER(retained, owner->trim_limit), &error);
    owner->trim_limit = owner->checkpoint_position;
    owner->next_trim = clock_monotonic() + TRIM_PERIOD;
}

/* ---- Input ---- */

static void write_input(struct partition_owner *owner, const struct input_group *group)
{
    struct buffer record = LOCAL_BUFFER(128);
    input_put_header(&record, 0, 0);
    input_put_group(&record, group, TEXT(""));
    struct bus_receipt receipt;
    struct error error;
    if (bus_append(owner->env->bus, &owner->input.stream, INPUT_KEY, buffer_text(&record), UNGUARDED, &receipt,
                   &error) == BUS_OK)
        owner->last_written = receipt.sequence;
    else
        pause_to_retry(owner, &error);
}

/* Nothing but the stream moves the engine, so the passing of time is written there. A node's watermark is heard only
 * once its events are stored, so they lie before this record. */
static void write_watermark_if_due(struct partition_owner *owner, const struct engine_status *state, bool has_read_all)
{
    if (owner->input.next <= owner->last_written)
        return;
    /* The clock is read first. A change that is not seen here will be given a later time. */
    struct cluster_clock clock = watermarks_clock(owner->watermarks);
    uint32_t changed = timeline_last_change(owner->timeline);
    if (changed > state->announced) {
        if (!owner->behind_since || !bus_is_connected(owner->env->bus))
            owner->behind_since = clock_monotonic();
        if (has_read_all && clock_monotonic() - owner->behind_since >= CHANGE_GRACE)
            write_input(owner, &(struct input_group){GROUP_CHANGE, changed, state->latest});
        return;
    }
    owner->behind_since = 0;
    if (clock.time >= state->next_due || (has_read_all && clock.lacks_a_node != state->lacks_a_node))
        write_input(owner,
                    &(struct input_group){GROUP_WATERMARK, .clock = clock.time, .lacks_a_node = clock.lacks_a_node});
    else if (!owner->env->settings.event_clock && state->next_due <= clock_wall())
        watermarks_hurry(owner->watermarks);
}

/* How long to wait for input before looking at the clock again. */
static nanos poll_period(const struct partition_owner *owner)
{
    nanos due = owner->status.engine.next_due;
    if (owner->env->settings.event_clock)
        return due == NANOS_MAX ? POLL_PERIOD : EVENT_CLOCK_POLL_PERIOD;
    nanos left = nanos_add(due, -clock_wall());
    return GREATER(LESSER(left, POLL_PERIOD), ARRIVAL_CLOCK_POLL_PERIOD);
}

static bool match_record(struct partition_owner *owner, struct text record, struct error *error)
{
    uint64_t position = owner->input.next - 1;
    /* A record whose parts are gone is no loss: it came so late that its writer has sent it again. */
    if (owner->input.skipped)
        return error_set(error, "some of its input has been deleted");
    HOLD_LOCK(&owner->matching);
    return engine_take(owner->engine, position, record, position > owner->emitted ? &owner->matches : NULL, error);
}

static bool take_turn(struct partition_owner *owner, struct error *error)
{
    enum bus_result result = BUS_OK;
    for (int count = 0; result == BUS_OK && count < MAX_RECORDS_AT_ONCE && owner->matches.length < OUTPUT_BYTES &&
                        !(count && owner->input.must_check && owner->matches.length);
         count++) {
        struct text record;
        result = stream_reader_next(&owner->input, count ? 0 : poll_period(owner), &record, error);
        if (result == BUS_OK && !match_record(owner, record, error))
            return false;
    }
    if (result == BUS_FAILED)
        pause_to_retry(owner, error);
    else
        log_lasting_failure(owner->env, &owner->failures, NULL, NULL);
    struct engine_status state = engine_status(owner->engine);
    if (owner->matches.length && !write_matches(owner, state.position, error))
        return false;
    pthread_mutex_lock(&owner->lock);
    owner->status = (struct owner_status){state, owner->input.next - 1, owner->fence};
    pthread_mutex_unlock(&owner->lock);
    watermarks_note_partition(owner->watermarks, state.latest, state.generation);
    if (result != BUS_FAILED)
        write_watermark_if_due(owner, &state, result == BUS_ABSENT);
    if (clock_monotonic() >= owner->next_checkpoint || owner->thread.stopping)
        take_checkpoint(owner);
    if (clock_monotonic() >= owner->next_trim && !owner->fenced && result == BUS_ABSENT &&
        owner->checkpoint_position == state.position)
        trim_input(owner);
    return !owner->fenced;
}

static void run_owner(void *argument)
{
    struct partition_owner *owner = argument;
    struct error error;
    bool going = claim(owner, &error) && load_checkpoint(owner, &error);
    for (bool last = false; going && !last;) {
        last = owner->thread.stopping;
        going = take_turn(owner, &error);
    }
    if (owner->fenced)
        log_line("another node has taken partition %u", owner->partition);
    else if (!going && !owner->thread.stopping)
        log_line("partition %u must start again: %s", owner->partition, error.message);
    owner->ended = true;
}

struct partition_owner *partition_owner_start(const struct cluster_env *env, struct timeline *timeline,
                                              struct watermarks *watermarks, unsigned partition, struct error *error)
{
    struct partition_owner *owner = NEW(struct partition_owner, error, env, timeline, watermarks, partition,
                                        .id = random_id(), .had_parts = true, .status.engine.next_due = NANOS_MAX,
                                        .matching = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER);
    if (!owner)
        return NULL;
    snprintf(owner->key, sizeof owner->key, "partition.%u", partition);
    if (thread_start(&owner->thread, "partition", run_owner, owner, error))
        return owner;
    free(owner);
    return NULL;
}

void partition_owner_release(struct partition_owner *owner)
{
    thread_request_stop(&owner->thread);
}

bool partition_owner_has_ended(const struct partition_owner *owner)
{
    return owner->ended;
}

void partition_owner_free(struct partition_owner *owner)
{
    if (!owner)
        return;
    thread_stop(&owner->thread);
    stream_reader_close(&owner->input);
    engine_free(owner->engine);
    free(owner->handoffs_taken.items);
    buffer_free(&owner->matches);
    buffer_free(&owner->record);
    free(owner);
}

struct owner_status partition_owner_status(struct partition_owner *owner)
{
    HOLD_LOCK(&owner->lock);
    return owner->status;
}

void partition_owner_each_rule(struct partition_owner *owner, rule_stats_fn *visit, void *context)
{
    HOLD_LOCK(&owner->matching);
    if (owner->engine)
        ruleset_each_rule(engine_rules(owner->engine), visit, context);
}
