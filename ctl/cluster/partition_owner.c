#include "ctl/cluster/partition_owner.h"

#include "ctl/cluster/feed.h"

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
#define TRIM_PERIOD (2 * BUS_APPEND_PATIENCE)

struct tenure {
    const struct fabric *fabric;
    struct timeline *timeline;
    struct watermarks *watermarks;
    unsigned partition;
    char key[24]; /* of its output, and of its checkpoint */
    uint64_t id;
    struct task task;
    atomic_bool ended;

    /* The thread's own. */
    struct feed feed;
    struct complaint complaint, checkpoint_complaint;
    struct buffer matches, record;
    uint64_t fence;   /* the sequence number of the partition's last record in the output */
    uint64_t emitted; /* what earlier owners wrote, as a position in the input */
    uint64_t checkpoint_revision, checkpoint_position, trim_limit;
    nanos next_checkpoint, next_trim;
    uint64_t last_written; /* the position of what it last added to the input */
    bool fenced;
    nanos behind_since; /* the timeline; 0 when it is not */
    bool had_parts;     /* the last checkpoint may have */

    pthread_mutex_t matching; /* held while the engine is in use */
    struct engine *engine;
    pthread_mutex_t lock;
    struct tenure_status status;
};

/* Returns whether to try again. */
static bool endure(struct tenure *tenure, const struct error *error)
{
    fabric_complain(tenure->fabric, &tenure->complaint, "cannot run a partition", error);
    pause_for(tenure->task.stopping ? 0 : BUS_RETRY_PERIOD);
    return !tenure->task.stopping;
}

/* ---- Output ---- */

/* Moves the fence to the partition's last record. The header is zeroed when there is none. */
static bool read_last_output(struct tenure *tenure, struct output_header *header, struct error *error)
{
    const struct fabric *fabric = tenure->fabric;
    struct bus_message last = {0};
    enum bus_result result = bus_get_last(fabric->bus, &fabric->output, tenure->key, &last, error);
    struct fields in = {buffer_text(&last.data)};
    bool read = result == BUS_ABSENT || (result == BUS_OK && fabric_read_format(&in, "a notification", error));
    *header = (struct output_header){0};
    if (read && result == BUS_OK && field_get_number(&in) == OUTPUT_MATCHES)
        *header = output_get_header(&in);
    if (read)
        tenure->fence = last.sequence;
    buffer_free(&last.data);
    return read;
}

static enum bus_result append_output(struct tenure *tenure, uint64_t through, struct error *error)
{
    struct buffer *record = &tenure->record;
    buffer_clear(record);
    output_put_header(record, &(struct output_header){tenure->partition, tenure->id, through, clock_wall()});
    buffer_add_text(record, buffer_text(&tenure->matches));
    if (record->failed) {
        error_format(error, 0, "out of memory");
        return BUS_FAILED;
    }
    struct bus_receipt receipt;
    enum bus_result result = bus_append(tenure->fabric->bus, &tenure->fabric->output, tenure->key, buffer_text(record),
                                        (struct bus_guard){GUARD_KEY, tenure->fence}, &receipt, error);
    if (result == BUS_OK)
        tenure->fence = receipt.sequence;
    return result;
}

/* An empty record, after which no earlier owner can write. */
static bool claim(struct tenure *tenure, struct error *error)
{
    struct output_header last;
    while (!read_last_output(tenure, &last, error) || append_output(tenure, last.through, error) != BUS_OK)
        if (!endure(tenure, error))
            return false;
    tenure->emitted = last.through;
    return true;
}

static bool write_matches(struct tenure *tenure, uint64_t through, struct error *error)
{
    for (enum bus_result result; (result = append_output(tenure, through, error)) != BUS_OK;) {
        struct output_header last;
        /* The last record may be this very one, stored unheard; or retention may have deleted it. */
        bool looked = result == BUS_CONFLICT && read_last_output(tenure, &last, error);
        tenure->fenced = looked && last.tenure && last.tenure != tenure->id;
        if (looked && !tenure->fenced && last.through == through)
            break;
        if (tenure->fenced || !endure(tenure, error))
            return false;
    }
    buffer_clear(&tenure->matches);
    return true;
}

/* ---- Checkpoints ---- */

/* Whoever waits for `matching` may hold a lock that the rules need on their way here. */
static bool wait_for_rules(void *context)
{
    struct tenure *tenure = context;
    if (tenure->engine)
        pthread_mutex_unlock(&tenure->matching);
    pause_for(MILLISECOND);
    if (tenure->engine)
        pthread_mutex_lock(&tenure->matching);
    return !tenure->task.stopping;
}

static bool load_checkpoint(struct tenure *tenure, struct error *error)
{
    const struct fabric *fabric = tenure->fabric;
    struct bus_message saved = {0};
    enum bus_result result;
    while ((result = bus_get_last(fabric->bus, &fabric->state, tenure->key, &saved, error)) == BUS_FAILED &&
           endure(tenure, error))
        continue;
    struct engine_options options = {fabric, tenure->timeline, tenure->partition, wait_for_rules, tenure};
    struct engine *engine = result == BUS_FAILED ? NULL : engine_create(&options, buffer_text(&saved.data), error);
    buffer_free(&saved.data);
    if (!engine)
        return false;
    tenure->checkpoint_revision = saved.sequence;
    tenure->checkpoint_position = engine_facts(engine).position;
    tenure->next_checkpoint = clock_monotonic() + CHECKPOINT_PERIOD;
    pthread_mutex_lock(&tenure->matching);
    tenure->engine = engine;
    pthread_mutex_unlock(&tenure->matching);
    struct bus_stream input = fabric_input(fabric, tenure->partition);
    return feed_open(&tenure->feed, fabric->bus, &input, tenure->checkpoint_position + 1, error);
}

/* Any owner's checkpoint is a true one, so one that has come between is simply followed. */
static void find_checkpoint_revision(struct tenure *tenure)
{
    struct bus_message found = {0};
    struct error error;
    if (bus_get_next(tenure->fabric->bus, &tenure->fabric->state, tenure->key, 1, &found, &error) == BUS_OK)
        tenure->checkpoint_revision = found.sequence;
    buffer_free(&found.data);
}

/* Only when every match so far is in the output, and the fence shows that nobody has read further. */
static void take_checkpoint(struct tenure *tenure)
{
    const struct fabric *fabric = tenure->fabric;
    nanos start = clock_monotonic();
    struct output_header last;
    struct error error;
    uint64_t position = engine_facts(tenure->engine).position;
    if (position == tenure->checkpoint_position)
        return;
    tenure->next_checkpoint = start + CHECKPOINT_PERIOD;
    uint64_t fence = tenure->fence;
    bool looked = read_last_output(tenure, &last, &error);
    tenure->fenced = looked && last.tenure && last.tenure != tenure->id;
    if (!looked || tenure->fenced) {
        tenure->fence = fence;
        return;
    }
    struct buffer saved = {0};
    pthread_mutex_lock(&tenure->matching);
    engine_save(tenure->engine, &saved);
    pthread_mutex_unlock(&tenure->matching);
    struct bus_receipt receipt;
    error_format(&error, 0, "out of memory");
    enum bus_result result =
        saved.failed ? BUS_FAILED
                     : bus_append(fabric->bus, &fabric->state, tenure->key, buffer_text(&saved),
                                  (struct bus_guard){GUARD_KEY, tenure->checkpoint_revision}, &receipt, &error);
    buffer_free(&saved);
    fabric_complain(fabric, &tenure->checkpoint_complaint, "cannot take a partition's checkpoint",
                    result == BUS_OK ? NULL : &error);
    tenure->had_parts |= result != BUS_OK;
    if (result == BUS_CONFLICT)
        find_checkpoint_revision(tenure);
    if (result != BUS_OK)
        return;
    tenure->checkpoint_revision = receipt.sequence;
    tenure->checkpoint_position = position;
    if (receipt.first != receipt.sequence || tenure->had_parts)
        bus_purge(fabric->bus, &fabric->state, tenure->key, receipt.first, &error);
    tenure->had_parts = receipt.first != receipt.sequence;
    nanos now = clock_monotonic();
    tenure->next_checkpoint = now + GREATER(CHECKPOINT_PERIOD, REST_FACTOR * (now - start));
}

/* When a checkpoint has all the input. The limit is an old one's position, since the parts of a record lie before the
 * record, and by now every record that began before that has ended. */
static void trim_input(struct tenure *tenure)
{
    const struct fabric *fabric = tenure->fabric;
    uint64_t retained;
    struct error error;
    if (tenure->trim_limit &&
        bus_find_retained(fabric->bus, &tenure->feed.stream, fabric->retention.event_age,
                          fabric->retention.event_bytes / fabric->charter.partitions, &retained, &error))
        bus_purge(fabric->bus, &tenure->feed.stream, NULL, LESSER(retained, tenure->trim_limit), &error);
    tenure->trim_limit = tenure->checkpoint_position;
    tenure->next_trim = clock_monotonic() + TRIM_PERIOD;
}

/* ---- Input ---- */

static void write_input(struct tenure *tenure, const struct input_group *group)
{
    char room[128];
    struct buffer record = buffer_fixed(room, sizeof room);
    input_put_header(&record, 0, 0);
    input_put_group(&record, group, TEXT(""));
    struct bus_receipt receipt;
    struct error error;
    if (bus_append(tenure->fabric->bus, &tenure->feed.stream, INPUT_KEY, buffer_text(&record), UNGUARDED, &receipt,
                   &error) == BUS_OK)
        tenure->last_written = receipt.sequence;
    else
        endure(tenure, &error);
}

/* Nothing but the stream moves the engine, so the passing of time is written there. A node's watermark is heard only
 * once its events are stored, so they lie before this record. */
static void write_watermark_if_due(struct tenure *tenure, const struct engine_facts *facts, bool has_read_all)
{
    if (tenure->feed.next <= tenure->last_written)
        return;
    /* The clock is read first. A change that is not seen here will be given a later time. */
    struct cluster_clock clock = watermarks_clock(tenure->watermarks);
    uint32_t changed = timeline_last_change(tenure->timeline);
    if (changed > facts->announced) {
        if (!tenure->behind_since || !bus_is_connected(tenure->fabric->bus))
            tenure->behind_since = clock_monotonic();
        if (has_read_all && clock_monotonic() - tenure->behind_since >= CHANGE_GRACE)
            write_input(tenure, &(struct input_group){GROUP_CHANGE, changed, facts->latest});
        return;
    }
    tenure->behind_since = 0;
    if (clock.time >= facts->next_due || (has_read_all && clock.lacks_a_node != facts->lacks_a_node))
        write_input(tenure,
                    &(struct input_group){GROUP_WATERMARK, .clock = clock.time, .lacks_a_node = clock.lacks_a_node});
    else if (!tenure->fabric->charter.event_clock && facts->next_due <= clock_wall())
        watermarks_hurry(tenure->watermarks);
}

/* How long to wait for input before looking at the clock again. */
static nanos poll_period(const struct tenure *tenure)
{
    nanos due = tenure->status.facts.next_due;
    if (tenure->fabric->charter.event_clock)
        return due == NANOS_MAX ? POLL_PERIOD : EVENT_CLOCK_POLL_PERIOD;
    nanos left = nanos_add(due, -clock_wall());
    return GREATER(LESSER(left, POLL_PERIOD), ARRIVAL_CLOCK_POLL_PERIOD);
}

static bool match_record(struct tenure *tenure, struct text record, struct error *error)
{
    uint64_t position = tenure->feed.next - 1;
    /* A record whose parts are gone is no loss: it came so late that its writer has sent it again. */
    if (tenure->feed.skipped)
        return error_set(error, "some of its input has been deleted");
    pthread_mutex_lock(&tenure->matching);
    bool taken =
        engine_take(tenure->engine, position, record, position > tenure->emitted ? &tenure->matches : NULL, error);
    pthread_mutex_unlock(&tenure->matching);
    return taken;
}

static bool take_turn(struct tenure *tenure, struct error *error)
{
    enum bus_result result = BUS_OK;
    for (int count = 0; result == BUS_OK && count < MAX_RECORDS_AT_ONCE && tenure->matches.length < OUTPUT_BYTES &&
                        !(count && tenure->feed.must_check && tenure->matches.length);
         count++) {
        struct text record;
        result = feed_next(&tenure->feed, count ? 0 : poll_period(tenure), &record, error);
        if (result == BUS_OK && !match_record(tenure, record, error))
            return false;
    }
    if (result == BUS_FAILED)
        endure(tenure, error);
    else
        fabric_complain(tenure->fabric, &tenure->complaint, NULL, NULL);
    struct engine_facts facts = engine_facts(tenure->engine);
    if (tenure->matches.length && !write_matches(tenure, facts.position, error))
        return false;
    pthread_mutex_lock(&tenure->lock);
    tenure->status = (struct tenure_status){facts, tenure->feed.next - 1, tenure->fence};
    pthread_mutex_unlock(&tenure->lock);
    watermarks_note_partition(tenure->watermarks, facts.latest, facts.generation);
    if (result != BUS_FAILED)
        write_watermark_if_due(tenure, &facts, result == BUS_ABSENT);
    if (clock_monotonic() >= tenure->next_checkpoint || tenure->task.stopping)
        take_checkpoint(tenure);
    if (clock_monotonic() >= tenure->next_trim && !tenure->fenced && result == BUS_ABSENT &&
        tenure->checkpoint_position == facts.position)
        trim_input(tenure);
    return !tenure->fenced;
}

static void *run_tenure(void *argument)
{
    struct tenure *tenure = argument;
    struct error error;
    bool going = claim(tenure, &error) && load_checkpoint(tenure, &error);
    for (bool last = false; going && !last;) {
        last = tenure->task.stopping;
        going = take_turn(tenure, &error);
    }
    if (tenure->fenced)
        tenure->fabric->log("another node has taken partition %u", tenure->partition);
    else if (!going && !tenure->task.stopping)
        tenure->fabric->log("partition %u must start again: %s", tenure->partition, error.message);
    tenure->ended = true;
    return NULL;
}

struct tenure *tenure_start(const struct fabric *fabric, struct timeline *timeline, struct watermarks *watermarks,
                            unsigned partition, struct error *error)
{
    struct tenure *tenure = malloc(sizeof *tenure);
    if (!tenure) {
        error_format(error, 0, "out of memory");
        return NULL;
    }
    *tenure = (struct tenure){fabric,
                              timeline,
                              watermarks,
                              partition,
                              .id = random_id(),
                              .had_parts = true,
                              .status.facts.next_due = NANOS_MAX,
                              .matching = PTHREAD_MUTEX_INITIALIZER,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    snprintf(tenure->key, sizeof tenure->key, "partition.%u", partition);
    if (task_start(&tenure->task, "partition", run_tenure, tenure, error))
        return tenure;
    free(tenure);
    return NULL;
}

void tenure_release(struct tenure *tenure)
{
    tenure->task.stopping = true;
}

bool tenure_has_ended(const struct tenure *tenure)
{
    return tenure->ended;
}

void tenure_free(struct tenure *tenure)
{
    if (!tenure)
        return;
    task_stop(&tenure->task);
    feed_close(&tenure->feed);
    engine_free(tenure->engine);
    buffer_free(&tenure->matches);
    buffer_free(&tenure->record);
    free(tenure);
}

struct tenure_status tenure_status(struct tenure *tenure)
{
    pthread_mutex_lock(&tenure->lock);
    struct tenure_status status = tenure->status;
    pthread_mutex_unlock(&tenure->lock);
    return status;
}

void tenure_each_rule(struct tenure *tenure, rule_stats_fn *visit, void *context)
{
    pthread_mutex_lock(&tenure->matching);
    if (tenure->engine)
        ruleset_each_rule(engine_rules(tenure->engine), visit, context);
    pthread_mutex_unlock(&tenure->matching);
}
