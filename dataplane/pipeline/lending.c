#include "dataplane/pipeline/lending.h"

#include "base/cpu.h"

#define POOL PIPELINE_BURSTS_IN_FLIGHT
/* A smaller burst is done sooner on the spot than on a helper. */
#define LEAST_LENT_BURST 16
/* Fetching what a helper has made of a hit takes about as long as decoding and searching this many bytes. */
#define BYTES_PER_HIT 40
/* A hit for a shard also keeps the helpers busy, and may have to cross back. */
#define BYTES_PER_ACTIVATION 200

bool lending_init(struct lending *lending, unsigned helpers, const struct pipeline_options *options,
                  struct error *error)
{
    size_t count = (size_t)(helpers + 1) * POOL;
    if (!(lending->batches = memory_reserve(count * sizeof *lending->batches, false)))
        return error_no_memory(error);
    lending->pool_count = helpers + 1;
    lending->pays = helpers > 0;
    for (size_t i = 0; i < count; i++)
        if (!batch_init(&lending->batches[i], options, error))
            return false;
    return true;
}

void lending_destroy(struct lending *lending)
{
    size_t count = (size_t)lending->pool_count * POOL;
    for (size_t i = 0; i < count; i++)
        batch_destroy(&lending->batches[i]);
    memory_release(lending->batches, count * sizeof *lending->batches);
}

/* The next helper's pool that has room, or else the lane's. */
static unsigned choose_pool(struct lending *lending)
{
    for (unsigned tried = 1; tried < lending->pool_count; tried++) {
        lending->next_helper = lending->next_helper + 1 < lending->pool_count ? lending->next_helper + 1 : 1;
        if (lending->pools[lending->next_helper].used < POOL)
            return lending->next_helper;
    }
    return 0;
}

static struct batch **place_in_queue(struct lending *lending, unsigned place)
{
    return &lending->queue[(lending->oldest + place) % COUNT_OF(lending->queue)];
}

struct batch *lending_add(struct lending *lending, const struct datagram *datagrams, size_t count, bool must_wait)
{
    unsigned pool = 0;
    if (count >= LEAST_LENT_BURST) {
        size_t bytes = 0;
        for (size_t i = 0; i < LEAST_LENT_BURST; i++)
            bytes += datagrams[i].length;
        lending->datagram_bytes = bytes / LEAST_LENT_BURST;
        pool = lending->pays ? choose_pool(lending) : 0;
    }
    if (!pool && !lending->count && !must_wait)
        return NULL;
    struct batch *batch = &lending->batches[pool * POOL + lending->pools[pool].next];
    lending->pools[pool].next = (lending->pools[pool].next + 1) % POOL;
    lending->pools[pool].used++;
    return *place_in_queue(lending, lending->count++) = batch;
}

static size_t pool_of(const struct lending *lending, const struct batch *batch)
{
    return (size_t)(batch - lending->batches) / POOL;
}

static bool fetch_lent(struct batch *batch)
{
    if (atomic_load_explicit(&batch->turn, memory_order_acquire) != BATCH_PREPARED)
        return false;
    prefetch_range_to_write(batch, offsetof(struct batch, options));
    for (unsigned i = 0; i < batch->result_line_count; i++)
        __builtin_prefetch(batch->result_lines[i]);
    return true;
}

void lending_look_ahead(const struct lending *lending)
{
    for (unsigned place = lending->fetched, lent = 0; place < lending->count && lent < 2; place++) {
        const struct batch *batch = lending->queue[(lending->oldest + place) % COUNT_OF(lending->queue)];
        if (lending_is_lent(lending, batch) && ++lent)
            prefetch_range(&batch->turn, (size_t)4 * CACHE_LINE);
    }
}

void lending_fetch(struct lending *lending, struct evaluator *evaluator, struct prefilter_stats *stats)
{
    for (; lending->fetched < lending->count; lending->fetched++) {
        struct batch *batch = *place_in_queue(lending, lending->fetched);
        if (lending_is_lent(lending, batch)) {
            if (!fetch_lent(batch))
                break;
            continue;
        }
        enum batch_turn turn = atomic_load_explicit(&batch->turn, memory_order_acquire);
        if (turn == BATCH_UNCHECKED)
            return;
        if (turn == BATCH_QUEUED)
            batch_prepare(batch, evaluator, stats, SEARCH_MAX_EVENTS);
    }
}

void lending_remove(struct lending *lending)
{
    struct batch *batch = lending->queue[lending->oldest];
    size_t pool = pool_of(lending, batch);
    if (pool)
        prefetch_range_to_write(batch->kept, batch->datagram_count * sizeof *batch->kept);
    lending->pools[pool].used--;
    lending->oldest = (lending->oldest + 1) % COUNT_OF(lending->queue);
    lending->count--;
    lending->fetched--;
}

void lending_review(struct lending *lending, const struct batch *batch, size_t activations)
{
    if (lending->pool_count < 2 || batch->datagram_count < LEAST_LENT_BURST)
        return;
    /* Events that are held cross whether or not they have hits. The last search stands for any before it. */
    size_t cost = batch->event_count * BYTES_PER_ACTIVATION;
    if (!options_hold(batch->options) && batch->events_searched)
        cost = (batch->search->hit_count * BYTES_PER_HIT + activations * BYTES_PER_ACTIVATION) * batch->event_count /
               batch->events_searched;
    lending->pays = cost <= lending->datagram_bytes * batch->datagram_count;
}

/* ---- A helper ---- */

struct helper helper_of(const struct lending *lending, unsigned number)
{
    return (struct helper){lending->batches + (size_t)number * POOL};
}

static void list_range(struct batch *batch, const void *start, size_t size)
{
    const char *line = (const char *)start - (uintptr_t)start % CACHE_LINE, *end = (const char *)start + size;
    for (; line < end && batch->result_line_count < COUNT_OF(batch->result_lines); line += CACHE_LINE)
        batch->result_lines[batch->result_line_count++] = line;
}

/* The lane would otherwise find these one cache miss after another. */
static void list_results(struct batch *batch)
{
    const struct search *search = batch->search;
    bool reads_all_origins = batch->options->clock == CLOCK_KIND_EVENT;
    batch->result_line_count = 0;
    if (reads_all_origins)
        list_range(batch, batch->origins, LESSER(batch->event_count, SEARCH_MAX_EVENTS) * sizeof *batch->origins);
    if (options_reorder(batch->options))
        return;
    list_range(batch, search, offsetof(struct search, candidate_count));
    list_range(batch, search->hits, search->hit_count * sizeof *search->hits);
    for (size_t i = 0; i < search->hit_count && batch->result_line_count < COUNT_OF(batch->result_lines); i++) {
        const struct binding *binding = search->hits[i].binding;
        if (i && binding == search->hits[i - 1].binding)
            continue;
        list_range(batch, binding, sizeof *binding);
        list_range(batch, binding->row, binding->binder->width * sizeof *binding->row);
        if (!reads_all_origins)
            list_range(batch, &batch->origins[binding->event], sizeof *batch->origins);
    }
}

static void fetch_request(const struct batch *batch)
{
    prefetch_range_to_write(batch, offsetof(struct batch, options));
    prefetch_to_write(batch->search);
    prefetch_range(batch->kept, sizeof batch->kept);
}

bool helper_poll(struct helper *helper, struct evaluator *evaluator, struct prefilter_stats *stats)
{
    struct batch *batch = &helper->batches[helper->next];
    if (atomic_load_explicit(&batch->turn, memory_order_acquire) != BATCH_QUEUED)
        return false;
    helper->next = (helper->next + 1) % POOL;
    const struct batch *following = &helper->batches[helper->next];
    __builtin_prefetch(&following->turn);
    fetch_request(batch);
    for (size_t i = 0; i < batch->datagram_count; i++)
        __builtin_prefetch(batch->kept[i].bytes);
    for (unsigned i = 0; i < batch->result_line_count; i++) /* the lane has copies from last time */
        prefetch_to_write(batch->result_lines[i]);
    batch_prepare(batch, evaluator, stats, BATCH_MAX_EVENT_GOAL);
    if (atomic_load_explicit(&following->turn, memory_order_acquire) == BATCH_QUEUED)
        fetch_request(following);
    list_results(batch);
    atomic_store_explicit(&batch->turn, BATCH_PREPARED, memory_order_release);
    return true;
}
