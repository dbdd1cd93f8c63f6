/* A node that is new, or has been away for longer than the stream keeps, starts from a mark: a copy of another node's
 * place, written into the stream. The stream is only ever trimmed up to a mark. */
#include "ctl/cluster/mirror.h"

#include "base/vector.h"
#include "ctl/cluster/feed.h"
#include "storage/replica.h"

#define WHAT "a notification"
#define COMMIT_BYTES (2 * MIB)
#define POLL_PERIOD (100 * MILLISECOND)
#define MARK_PERIOD (5 * SECOND)

struct place {
    uint64_t sequence;                    /* of the last message read */
    uint64_t position;                    /* how many notifications there have been */
    uint64_t through[MATCHER_PARTITIONS]; /* each partition's input whose matches are among them */
};

struct mirror {
    const struct fabric *fabric;
    mirror_fn *announce;
    void *context;
    struct task task;
    atomic_bool keeps;

    /* The thread's own. */
    struct feed feed;
    struct complaint complaint;
    struct place stored, read;
    struct buffer fresh; /* the matches between those two */
    uint64_t marked_position;
    uint64_t trimmed, trim_due; /* where the stream is to start, and that again until it has been purged */
    nanos next_mark;

    pthread_mutex_t lock;
    pthread_cond_t progress;
    uint64_t reached;
};

static void put_place(struct buffer *out, const struct place *place, unsigned partitions)
{
    field_put_number(out, CLUSTER_FIRST_FORMAT);
    field_put_number(out, OUTPUT_MARK);
    field_put_number(out, place->sequence);
    field_put_number(out, place->position);
    for (unsigned i = 0; i < partitions; i++)
        field_put_number(out, place->through[i]);
}

static bool get_place(struct text record, struct place *place, unsigned partitions, struct error *error)
{
    struct fields in = {record};
    if (!fabric_read_format(&in, WHAT, error))
        return false;
    in.damaged |= field_get_number(&in) != OUTPUT_MARK;
    *place = (struct place){field_get_number(&in)};
    place->position = field_get_number(&in);
    for (unsigned i = 0; i < partitions; i++)
        place->through[i] = field_get_number(&in);
    return !in.damaged || fabric_damaged("a mark among the notifications", error);
}

/* ---- Copying ---- */

static bool take_record(struct mirror *mirror, struct fields in, struct error *error)
{
    if (!fabric_read_format(&in, WHAT, error))
        return false;
    if (field_get_number(&in) != OUTPUT_MATCHES)
        return true;
    struct output_header header = output_get_header(&in);
    if (in.damaged)
        return fabric_damaged(WHAT, error);
    uint64_t *through = &mirror->read.through[header.partition];
    while (in.rest.length && !in.damaged) {
        struct output_match match = output_get_match(&in);
        if (match.position > *through) {
            output_put_match(&mirror->fresh, &match);
            field_put_number(&mirror->fresh, (uint64_t)header.made);
            mirror->read.position++;
        }
    }
    *through = GREATER(*through, header.through);
    return in.damaged ? fabric_damaged(WHAT, error) : !mirror->fresh.failed || error_no_memory(error);
}

static bool commit(struct mirror *mirror, struct store_batch *batch, struct error *error)
{
    struct buffer place = {0};
    put_place(&place, &mirror->read, mirror->fabric->charter.partitions);
    replica_put(batch, REPLICA_PLACE, buffer_text(&place));
    bool whole = !place.failed || error_no_memory(error);
    buffer_free(&place);
    if (!whole)
        store_batch_free(batch);
    return whole && store_commit(batch, error);
}

static bool store_fresh(struct mirror *mirror, struct error *error)
{
    size_t count = mirror->read.position - mirror->stored.position;
    if (!count)
        return true;
    struct output_match *matches = calloc(count, sizeof *matches);
    struct store_batch *batch = matches ? store_batch_create(mirror->fabric->store) : NULL;
    struct fields in = {buffer_text(&mirror->fresh)};
    for (size_t i = 0; batch && i < count; i++) {
        matches[i] = output_get_match(&in);
        matches[i].made = (nanos)field_get_number(&in);
        store_add_notification(batch, &matches[i].stored);
    }
    bool stored = batch ? commit(mirror, batch, error) : error_no_memory(error);
    if (stored)
        mirror->announce(mirror->context, mirror->stored.position, matches, count);
    free(matches);
    return stored;
}

/* The first mark that was made at `sequence` or later. */
static bool find_mark(struct mirror *mirror, uint64_t sequence, struct place *place, struct error *error)
{
    const struct fabric *fabric = mirror->fabric;
    struct bus_message mark = {.sequence = sequence};
    bool found;
    do
        found =
            bus_get_next(fabric->bus, &fabric->output, OUTPUT_MARK_KEY, mark.sequence + 1, &mark, error) == BUS_OK &&
            get_place(buffer_text(&mark.data), place, fabric->charter.partitions, error);
    while (found && place->sequence < sequence);
    buffer_free(&mark.data);
    return found;
}

static bool skip_to_mark(struct mirror *mirror, struct error *error)
{
    const struct fabric *fabric = mirror->fabric;
    struct bus_extent extent;
    if (bus_extent(fabric->bus, &fabric->output, &extent, error) != BUS_OK ||
        !find_mark(mirror, GREATER(GREATER(extent.first, 1) - 1, mirror->stored.sequence + 1), &mirror->read, error))
        return false;
    if (mirror->read.position == mirror->stored.position)
        return true;
    struct store_batch *batch = store_batch_create(fabric->store);
    if (!batch)
        return error_no_memory(error);
    replica_skip_to(batch, mirror->read.position);
    return commit(mirror, batch, error);
}

static bool copy_some(struct mirror *mirror, struct error *error)
{
    struct feed *feed = &mirror->feed;
    enum bus_result result = BUS_OK;
    for (nanos wait = POLL_PERIOD; result == BUS_OK && mirror->fresh.length < COMMIT_BYTES; wait = 0) {
        struct text record;
        result = feed_next(feed, wait, &record, error);
        if (feed->skipped || feed->incomplete)
            return skip_to_mark(mirror, error);
        if (result == BUS_OK && !take_record(mirror, (struct fields){record}, error))
            return false;
        mirror->read.sequence = feed->next - 1;
    }
    return (result != BUS_FAILED || mirror->read.sequence > mirror->stored.sequence) && store_fresh(mirror, error);
}

/* ---- Keeping the stream ---- */

static void mark_and_trim(struct mirror *mirror)
{
    const struct fabric *fabric = mirror->fabric;
    struct buffer mark = {0};
    struct error error;
    struct place start;
    uint64_t retained;
    mirror->next_mark = clock_monotonic() + MARK_PERIOD;
    put_place(&mark, &mirror->stored, fabric->charter.partitions);
    if (mirror->marked_position != mirror->stored.position && !mark.failed &&
        bus_append(fabric->bus, &fabric->output, OUTPUT_MARK_KEY, buffer_text(&mark), UNGUARDED,
                   &(struct bus_receipt){0}, &error) == BUS_OK)
        mirror->marked_position = mirror->stored.position;
    buffer_free(&mark);
    if (!bus_find_retained(fabric->bus, &fabric->output, fabric->retention.retain_age, fabric->retention.retain_bytes,
                           &retained, &error))
        return;
    /* A round later, so that every node has time to read a notification, however short the retention. */
    uint64_t due = mirror->trim_due;
    mirror->trim_due = 0;
    if (due)
        bus_purge(fabric->bus, &fabric->output, NULL, due, &error);
    if (retained > GREATER(mirror->trimmed, 1) && find_mark(mirror, retained - 1, &start, &error))
        mirror->trimmed = mirror->trim_due = start.sequence + 1;
}

static void *run_mirror(void *argument)
{
    struct mirror *mirror = argument;
    while (!mirror->task.stopping) {
        struct error error;
        bool copied = bus_check_trusted(mirror->fabric->bus, &error) && copy_some(mirror, &error);
        *(copied ? &mirror->stored : &mirror->read) = copied ? mirror->read : mirror->stored;
        mirror->feed.next = mirror->stored.sequence + 1;
        mirror->feed.must_check |= !copied || mirror->feed.skipped || mirror->feed.incomplete;
        mirror->feed.skipped = mirror->feed.incomplete = false;
        buffer_clear(&mirror->fresh);
        pthread_mutex_lock(&mirror->lock);
        mirror->reached = mirror->stored.sequence;
        pthread_cond_broadcast(&mirror->progress);
        pthread_mutex_unlock(&mirror->lock);
        fabric_complain(mirror->fabric, &mirror->complaint, "cannot copy the notifications", copied ? NULL : &error);
        if (!copied)
            pause_for(BUS_RETRY_PERIOD);
        else if (mirror->keeps && clock_monotonic() >= mirror->next_mark)
            mark_and_trim(mirror);
    }
    return NULL;
}

struct mirror *mirror_start(const struct fabric *fabric, mirror_fn *announce, void *context, struct error *error)
{
    struct mirror *mirror = malloc(sizeof *mirror);
    if (!mirror) {
        error_format(error, 0, "out of memory");
        return NULL;
    }
    *mirror = (struct mirror){fabric, announce, context, .lock = PTHREAD_MUTEX_INITIALIZER,
                              .progress = PTHREAD_COND_INITIALIZER};
    struct buffer saved = {0};
    bool loaded = replica_get(fabric->store, REPLICA_PLACE, &saved, error) &&
                  (!saved.length || get_place(buffer_text(&saved), &mirror->stored, fabric->charter.partitions, error));
    buffer_free(&saved);
    mirror->read = mirror->stored;
    if (loaded && feed_open(&mirror->feed, fabric->bus, &fabric->output, mirror->stored.sequence + 1, error) &&
        task_start(&mirror->task, "mirror", run_mirror, mirror, error))
        return mirror;
    mirror_free(mirror);
    return NULL;
}

void mirror_free(struct mirror *mirror)
{
    if (!mirror)
        return;
    task_stop(&mirror->task);
    feed_close(&mirror->feed);
    buffer_free(&mirror->fresh);
    free(mirror);
}

void mirror_set_keeper(struct mirror *mirror, bool keeps)
{
    mirror->keeps = keeps;
}

uint64_t mirror_reached(struct mirror *mirror)
{
    pthread_mutex_lock(&mirror->lock);
    uint64_t reached = mirror->reached;
    pthread_mutex_unlock(&mirror->lock);
    return reached;
}

bool mirror_await(struct mirror *mirror, uint64_t sequence, nanos deadline)
{
    pthread_mutex_lock(&mirror->lock);
    while (mirror->reached < sequence && wait_until(&mirror->progress, &mirror->lock, deadline))
        continue;
    bool reached = mirror->reached >= sequence;
    pthread_mutex_unlock(&mirror->lock);
    return reached;
}
