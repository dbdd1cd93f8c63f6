#include "storage/failed_matches.h"

#include "base/alloc.h"
#include "storage/internal.h"

#define SERIAL_BITS 32

struct entry {
    uint64_t position;
    uint32_t serial, bytes;
    bool is_due;
};

/* Of one subscription. */
struct list {
    struct list *next;
    uint64_t subscription;
    VECTOR(struct entry) entries; /* by position */
    size_t bytes;
    uint32_t last_serial;
};

struct failed_matches {
    struct store *store;
    pthread_mutex_t lock; /* guards all below */
    struct list *lists;   /* none is empty */
    uint64_t dropped;
};

void failed_match_put(struct buffer *out, const struct failed_match *failed)
{
    PUT_FIELDS(out, failed->position, failed->refused, failed->status);
    notification_put(out, &failed->match);
}

struct failed_match failed_match_get(struct byte_reader *in)
{
    struct failed_match failed;
    GET_FIELDS(in, failed.position, failed.refused, failed.status);
    failed.match = notification_get(in);
    in->failed |= !failed.match.record.length;
    return failed;
}

static struct key key_at(const struct list *list, size_t index)
{
    return key_of(KEY_FAILED_MATCH, list->subscription << SERIAL_BITS | list->entries.items[index].serial);
}

/* The link that points to its list, or to nothing. */
static struct list **find_list(struct failed_matches *all, uint64_t subscription)
{
    struct list **place = &all->lists;
    while (*place && (*place)->subscription != subscription)
        place = &(*place)->next;
    return place;
}

/* With room for another entry. */
static struct list *open_list(struct failed_matches *all, uint64_t subscription)
{
    struct list **place = find_list(all, subscription);
    if (!*place && (*place = calloc(1, sizeof **place)))
        (*place)->subscription = subscription;
    return *place && VECTOR_RESERVE(&(*place)->entries, 1) ? *place : NULL;
}

static void free_list(struct list **place)
{
    struct list *list = *place;
    *place = list->next;
    free(list->entries.items);
    free(list);
}

/* Of the first entry at the position or after it. */
static size_t index_of(const struct list *list, uint64_t position)
{
    size_t index = list->entries.count;
    while (index && list->entries.items[index - 1].position >= position)
        index--;
    return index;
}

static size_t insert(struct list *list, struct entry entry)
{
    size_t index = index_of(list, entry.position);
    struct entry *place = &list->entries.items[index];
    memmove(place + 1, place, (list->entries.count++ - index) * sizeof *place);
    *place = entry;
    list->bytes += entry.bytes;
    return index;
}

static void erase(struct list *list, size_t from, size_t end, struct store_batch *batch)
{
    struct entry *entries = list->entries.items;
    for (size_t i = from; i < end; i++) {
        store_delete_key(batch, key_at(list, i));
        list->bytes -= entries[i].bytes;
    }
    if (from < end)
        memmove(entries + from, entries + end, (list->entries.count - end) * sizeof *entries);
    list->entries.count -= end - from;
}

bool failed_matches_add(struct failed_matches *all, uint64_t subscription, const struct failed_match *failed,
                        struct store_batch *batch)
{
    HOLD_LOCK(&all->lock);
    struct list *list = open_list(all, subscription);
    if (!list)
        return false;
    erase(list, index_of(list, failed->position), index_of(list, failed->position + 1), batch);
    failed_match_put(&batch->scratch, failed);
    size_t index = insert(list, (struct entry){failed->position, ++list->last_serial, (uint32_t)batch->scratch.length});
    store_put_scratch(batch, key_at(list, index));
    for (; list->entries.count > FAILED_MAX_MATCHES || (list->bytes > FAILED_MAX_BYTES && list->entries.count > 1);
         all->dropped++)
        erase(list, 0, 1, batch);
    return true;
}

void failed_matches_remove(struct failed_matches *all, uint64_t subscription, uint64_t from, uint64_t end)
{
    HOLD_LOCK(&all->lock);
    struct list **place = find_list(all, subscription), *list = *place;
    struct store_batch *batch = list ? store_batch_create(all->store) : NULL;
    if (batch) {
        erase(list, index_of(list, from), index_of(list, GREATER(from, end)), batch);
        if (!list->entries.count)
            free_list(place);
        /* With the lock held, since a new list gives out the same keys again. */
        store_submit_with_reserve(batch);
    }
}

bool failed_matches_read(struct failed_matches *all, uint64_t subscription, uint64_t from, size_t most_bytes,
                         struct buffer *out, struct error *error)
{
    store_settle(all->store);
    SCOPED(buffer) record = {0};
    bool read = true;
    HOLD_LOCK(&all->lock);
    const struct list *list = *find_list(all, subscription);
    for (size_t i = list ? index_of(list, from) : 0, bytes = 0; read && list && i < list->entries.count; i++) {
        if (bytes && bytes + list->entries.items[i].bytes > most_bytes)
            break;
        read = store_get(all->store, key_at(list, i), &record, error);
        buffer_add_text(out, buffer_text(&record));
        bytes += record.length;
    }
    return read && (!out->failed || error_no_memory(error));
}

size_t failed_matches_retry(struct failed_matches *all, uint64_t subscription)
{
    HOLD_LOCK(&all->lock);
    store_settle(all->store);
    struct list *list = *find_list(all, subscription);
    size_t count = list ? list->entries.count : 0;
    for (size_t i = 0; i < count; i++)
        list->entries.items[i].is_due = true;
    return count;
}

bool failed_matches_read_due(struct failed_matches *all, uint64_t subscription, struct buffer *out, struct error *error)
{
    bool read = true;
    buffer_clear(out);
    HOLD_LOCK(&all->lock);
    const struct list *list = *find_list(all, subscription);
    for (size_t i = 0; read && list && !out->length && i < list->entries.count; i++)
        if (list->entries.items[i].is_due)
            read = store_get(all->store, key_at(list, i), out, error);
    return read;
}

size_t failed_matches_count(struct failed_matches *all, uint64_t subscription)
{
    HOLD_LOCK(&all->lock);
    const struct list *list = *find_list(all, subscription);
    return list ? list->entries.count : 0;
}

uint64_t failed_matches_dropped(struct failed_matches *all)
{
    HOLD_LOCK(&all->lock);
    return all->dropped;
}

static bool load_lists(struct failed_matches *all, struct error *error)
{
    SCOPED(scan) scan = scan_from(all->store, key_of(KEY_FAILED_MATCH, 0));
    while (scan_next(&scan)) {
        uint32_t bytes = (uint32_t)scan.fields.rest.length;
        struct failed_match failed = failed_match_get(&scan.fields);
        if (scan.fields.failed)
            return store_damaged("a match that a subscriber refused is unreadable", error);
        struct list *list = open_list(all, scan.id >> SERIAL_BITS);
        if (!list)
            return error_no_memory(error);
        list->last_serial = (uint32_t)scan.id;
        insert(list, (struct entry){failed.position, list->last_serial, bytes});
    }
    return scan_succeeded(&scan, error);
}

/* A crash may have come between the end of a subscription and the removal of its list. */
static bool remove_orphans(struct failed_matches *all, struct error *error)
{
    SCOPED(buffer) record = {0};
    bool read = true;
    for (struct list *list = all->lists, *next; read && list; list = next) {
        next = list->next;
        read = store_get(all->store, key_of(KEY_SUBSCRIPTION, list->subscription), &record, error);
        if (read && !record.length)
            failed_matches_remove(all, list->subscription, 0, UINT64_MAX);
    }
    return read;
}

struct failed_matches *failed_matches_open(struct store *store, struct error *error)
{
    struct failed_matches *all = NEW(struct failed_matches, error, store, PTHREAD_MUTEX_INITIALIZER);
    if (all && load_lists(all, error) && remove_orphans(all, error))
        return all;
    failed_matches_free(all);
    return NULL;
}

void failed_matches_free(struct failed_matches *all)
{
    while (all && all->lists)
        free_list(&all->lists);
    free(all);
}
