/* A node that is new, or has been away for longer than the stream keeps, starts from a mark: a copy of another node's
 * place, written into the stream. The stream is only ever trimmed up to a mark. */
#include "ctl/cluster/output_reader.h"

#include "base/alloc.h"
#include "base/scope.h"
#include "base/vector.h"
#include "ctl/cluster/stream_reader.h"
#include "storage/replica.h"

#define COMMIT_BYTES (2 * MIB)
#define POLL_PERIOD (100 * MILLISECOND)
#define MARK_PERIOD (5 * SECOND)

struct output_reader {
    const struct cluster_env *env;
    new_matches_fn *announce;
    void *context;
    struct thread thread;
    atomic_bool trims;

    /* The thread's own. */
    struct stream_reader stream;
    struct failure_log failures;
    struct output_mark stored, read;
    struct buffer fresh; /* the matches between those two */
    uint64_t marked_position;
    uint64_t trimmed, trim_due; /* where the stream is to start, and that again until it has been purged */
    nanos next_mark;

    pthread_mutex_t lock;
    pthread_cond_t progress;
    uint64_t reached;
};

/* ---- Copying ---- */

static bool commit(struct output_reader *reader, struct store_batch *batch, struct error *error)
{
    SCOPED(buffer) place = {0};
    output_put_mark(&place, &reader->read, reader->env->settings.partitions);
    replica_put(batch, REPLICA_PLACE, buffer_text(&place));
    if (!place.failed)
        return store_commit(batch, error);
    store_batch_free(batch);
    return error_no_memory(error);
}

static bool store_fresh(struct output_reader *reader, struct error *error)
{
    size_t count = reader->read.position - reader->stored.position;
    if (!count)
        return true;
    struct output_match *matches = calloc(count, sizeof *matches);
    struct store_batch *batch = matches ? store_batch_create(reader->env->store) : NULL;
    struct byte_reader in = {buffer_text(&reader->fresh)};
    for (size_t i = 0; batch && i < count; i++) {
        matches[i] = output_get_match(&in);
        matches[i].made = (nanos)bytes_get_varint(&in);
        store_add_notification(batch, &matches[i].stored);
    }
    bool stored = batch ? commit(reader, batch, error) : error_no_memory(error);
    if (stored)
        reader->announce(reader->context, reader->stored.position, matches, count);
    free(matches);
    return stored;
}

/* The first mark that was made at `sequence` or later. */
static bool find_mark(struct output_reader *reader, uint64_t sequence, struct output_mark *place, struct error *error)
{
    const struct cluster_env *env = reader->env;
    SCOPED(bus_message) mark = {.sequence = sequence};
    bool found;
    do
        found = bus_get_next(env->bus, &env->output, OUTPUT_MARK_KEY, mark.sequence + 1, &mark, error) == BUS_OK &&
                output_read_mark(buffer_text(&mark.data), place, env->settings.partitions, error);
    while (found && place->sequence < sequence);
    return found;
}

static bool skip_to_mark(struct output_reader *reader, struct error *error)
{
    const struct cluster_env *env = reader->env;
    struct bus_extent extent;
    if (bus_extent(env->bus, &env->output, &extent, error) != BUS_OK ||
        !find_mark(reader, GREATER(GREATER(extent.first, 1) - 1, reader->stored.sequence + 1), &reader->read, error))
        return false;
    if (reader->read.position == reader->stored.position)
        return true;
    struct store_batch *batch = store_batch_create(env->store);
    if (!batch)
        return error_no_memory(error);
    replica_skip_to(batch, reader->read.position);
    return commit(reader, batch, error);
}

static bool copy_some(struct output_reader *reader, struct error *error)
{
    struct stream_reader *stream = &reader->stream;
    enum bus_result result = BUS_OK;
    for (nanos wait = POLL_PERIOD; result == BUS_OK && reader->fresh.length < COMMIT_BYTES; wait = 0) {
        struct text record;
        result = stream_reader_next(stream, wait, &record, error);
        if (stream->skipped || stream->incomplete)
            return skip_to_mark(reader, error);
        if (result == BUS_OK && !output_read_new(record, &reader->read, &reader->fresh, error))
            return false;
        reader->read.sequence = stream->next - 1;
    }
    return (result != BUS_FAILED || reader->read.sequence > reader->stored.sequence) && store_fresh(reader, error);
}

/* ---- Trimming the stream ---- */

static void mark_and_trim(struct output_reader *reader)
{
    const struct cluster_env *env = reader->env;
    SCOPED(buffer) mark = {0};
    struct output_mark start;
    uint64_t retained;
    reader->next_mark = clock_monotonic() + MARK_PERIOD;
    output_put_mark(&mark, &reader->stored, env->settings.partitions);
    if (reader->marked_position != reader->stored.position && !mark.failed &&
        bus_append(env->bus, &env->output, OUTPUT_MARK_KEY, buffer_text(&mark), UNGUARDED, &(struct bus_receipt){0},
                   IGNORE_ERROR) == BUS_OK)
        reader->marked_position = reader->stored.position;
    if (!bus_find_retained(env->bus, &env->output, env->retention.retain_age, env->retention.retain_bytes, &retained,
                           IGNORE_ERROR))
        return;
    /* A round later, so that every node has time to read a notification, however short the retention. */
    uint64_t due = reader->trim_due;
    reader->trim_due = 0;
    if (due)
        bus_purge(env->bus, &env->output, NULL, due, IGNORE_ERROR);
    if (retained > GREATER(reader->trimmed, 1) && find_mark(reader, retained - 1, &start, IGNORE_ERROR))
        reader->trimmed = reader->trim_due = start.sequence + 1;
}

static void run_reader(void *argument)
{
    struct output_reader *reader = argument;
    while (!reader->thread.stopping) {
        struct error error;
        bool copied = bus_check_trusted(reader->env->bus, &error) && copy_some(reader, &error);
        *(copied ? &reader->stored : &reader->read) = copied ? reader->read : reader->stored;
        reader->stream.next = reader->stored.sequence + 1;
        reader->stream.must_check |= !copied || reader->stream.skipped || reader->stream.incomplete;
        reader->stream.skipped = reader->stream.incomplete = false;
        buffer_clear(&reader->fresh);
        pthread_mutex_lock(&reader->lock);
        reader->reached = reader->stored.sequence;
        pthread_cond_broadcast(&reader->progress);
        pthread_mutex_unlock(&reader->lock);
        log_lasting_failure(reader->env, &reader->failures, "cannot copy the notifications", copied ? NULL : &error);
        if (!copied)
            pause_for(BUS_RETRY_PERIOD);
        else if (reader->trims && clock_monotonic() >= reader->next_mark)
            mark_and_trim(reader);
    }
}

struct output_reader *output_reader_start(const struct cluster_env *env, new_matches_fn *announce, void *context,
                                          struct error *error)
{
    struct output_reader *reader = NEW(struct output_reader, error, env, announce, context,
                                       .lock = PTHREAD_MUTEX_INITIALIZER, .progress = PTHREAD_COND_INITIALIZER);
    if (!reader)
        return NULL;
    SCOPED(buffer) saved = {0};
    bool loaded =
        replica_get(env->store, REPLICA_PLACE, &saved, error) &&
        (!saved.length || output_read_mark(buffer_text(&saved), &reader->stored, env->settings.partitions, error));
    reader->read = reader->stored;
    if (loaded && stream_reader_open(&reader->stream, env->bus, &env->output, reader->stored.sequence + 1, error) &&
        thread_start(&reader->thread, "output", run_reader, reader, error))
        return reader;
    output_reader_free(reader);
    return NULL;
}

void output_reader_free(struct output_reader *reader)
{
    if (!reader)
        return;
    thread_stop(&reader->thread);
    stream_reader_close(&reader->stream);
    buffer_free(&reader->fresh);
    free(reader);
}

void output_reader_set_trimming(struct output_reader *reader, bool trims)
{
    reader->trims = trims;
}

uint64_t output_reader_reached(struct output_reader *reader)
{
    HOLD_LOCK(&reader->lock);
    return reader->reached;
}

bool output_reader_await(struct output_reader *reader, uint64_t sequence, nanos deadline)
{
    HOLD_LOCK(&reader->lock);
    while (reader->reached < sequence && condition_wait_until(&reader->progress, &reader->lock, deadline))
        continue;
    return reader->reached >= sequence;
}
