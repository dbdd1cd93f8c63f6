/* Deleting some of the datagrams in old blocks. Each leaves an empty place, so that ids and positions stay as they are.
 */
#include "base/events/control_message.h"
#include "storage/event_blocks.h"
#include "storage/event_log.h"
#include "storage/event_writing.h"
#include "storage/internal.h"
#include "storage/store.h"

#define ENTRIES_AT_ONCE 64

struct rewriting {
    const struct pruning *pruning;
    struct store_batch *batch;
    struct buffer block, packed;
    struct logged_epoch epoch; /* of the block */
};

static bool is_unwanted(const struct rewriting *rewriting, const struct datagram *datagram)
{
    return !datagram_is_control(datagram) &&
           rewriting->pruning->is_unwanted(rewriting->pruning->context, datagram,
                                           listener_format(&rewriting->epoch.formats, datagram->origin));
}

static bool prune_burst(struct rewriting *rewriting, struct stored_burst *burst, struct error *error)
{
    struct datagram datagrams[BURST_MAX_DATAGRAMS];
    size_t count = burst->head.count;
    if (!datagrams_unpack(burst->packed, datagrams, count))
        return store_damaged("a burst of events is unreadable", error);
    for (size_t i = 0; i < count; i++) {
        if (burst->deleted >> i & 1 || is_unwanted(rewriting, &datagrams[i])) {
            burst->deleted |= (uint64_t)1 << i;
            datagrams[i] = (struct datagram){.origin = i ? datagrams[i - 1].origin : (struct origin){0}};
        }
    }
    char *packed = buffer_reserve(&rewriting->packed, burst->packed.length + count * DATAGRAM_PACKING_BYTES);
    if (!packed)
        return error_no_memory(error);
    burst->packed = (struct text){packed, datagrams_pack(packed, datagrams, count)};
    return true;
}

static bool prune_bursts(struct rewriting *rewriting, struct text block, bool *changed, struct error *error)
{
    nanos read_up_to = 0, written_up_to = 0;
    buffer_clear(&rewriting->block);
    for (struct byte_reader rest = {block}; rest.rest.length;) {
        struct stored_burst burst = burst_get(&rest, &read_up_to);
        uint64_t deleted = burst.deleted;
        if (rest.failed)
            return store_damaged("a burst of events is unreadable", error);
        if (!prune_burst(rewriting, &burst, error))
            return false;
        *changed |= burst.deleted != deleted;
        burst_put(&rewriting->block, &burst, &written_up_to);
    }
    return !rewriting->block.failed || error_no_memory(error);
}

static bool prune_block(struct rewriting *rewriting, struct block_entry entry, struct error *error)
{
    struct text block;
    bool changed = false;
    if (entry.epoch != rewriting->epoch.number &&
        !event_log_require_epoch(rewriting->batch->store, entry.epoch, &rewriting->epoch, error))
        return false;
    bool read =
        block_get(rewriting->batch->store, &entry, &block, error) && prune_bursts(rewriting, block, &changed, error);
    free((char *)block.data);
    if (read && changed) {
        rewriting->batch->events.pruned = true;
        rewriting->batch->events.pruned_bytes += entry.bytes - rewriting->block.length;
        entry.bytes = rewriting->block.length;
        block_put(rewriting->batch, &entry, rewriting->block.data);
    }
    return read;
}

/* Leaves in `entries` the blocks that it is time to look at. */
static bool find_due(struct store *store, const struct pruning *pruning, struct block_entry *entries, size_t *count,
                     struct error *error)
{
    struct event_state state = events_state(store);
    uint64_t position = 0, limit = LESSER(state.end, state.floor);
    if (!store_get_counter(store, key_of(KEY_PRUNED, pruning->key), &position, error))
        return false;
    position = GREATER(position, state.first);
    size_t found = position < limit ? ENTRIES_AT_ONCE : 0;
    if (found && !entries_get(store, position, entries, &found, error))
        return position < events_state(store).first;
    while (*count < found && entries[*count].end <= limit && entries[*count].committed < pruning->before)
        ++*count;
    return true;
}

bool event_log_prune(struct store *store, const struct pruning *pruning, bool *more, struct error *error)
{
    struct block_entry entries[ENTRIES_AT_ONCE];
    size_t count = 0;
    *more = false;
    if (!find_due(store, pruning, entries, &count, error))
        return false;
    if (!count)
        return true;
    struct rewriting rewriting = {pruning, store_batch_create(store)};
    if (!rewriting.batch)
        return error_no_memory(error);
    bool done = true;
    for (size_t i = 0; done && i < count; i++)
        done = prune_block(&rewriting, entries[i], error);
    buffer_free(&rewriting.block);
    buffer_free(&rewriting.packed);
    rewriting.batch->events.pruned_from = entries[0].first;
    PUT_RECORD(rewriting.batch, key_of(KEY_PRUNED, pruning->key), entries[count - 1].end);
    if (done)
        done = store_commit(rewriting.batch, error);
    else
        store_batch_free(rewriting.batch);
    /* It is no failure when retention by age or size got there first. */
    *more = done || entries[0].first < events_state(store).first;
    return *more;
}
