/* The log of notifications: packing them into blocks, and the records of the sparse run before those. */
#include "storage/internal.h"
#include "storage/store.h"

/* A block ends with the notification that takes it past this. */
#define BLOCK_BYTES (32 * KIB)

static void end_block(struct store_batch *batch)
{
    struct log_point end = {batch->notification_count, batch->records.length};
    buffer_add(&batch->block_ends, &end, sizeof end);
    batch->block_start = batch->records.length;
}

void notification_put(struct buffer *out, const struct stored_notification *notification)
{
    bytes_put_varint(out, notification->rule_id);
    bytes_put_varint(out, notification->rule_version);
    bytes_put_text(out, notification->owner);
    bytes_put_text(out, notification->record);
}

struct stored_notification notification_get(struct byte_reader *records)
{
    struct stored_notification notification = {.rule_id = bytes_get_varint(records)};
    notification.rule_version = (uint32_t)bytes_get_varint(records);
    notification.owner = bytes_get_text(records);
    notification.record = bytes_get_text(records);
    return notification;
}

void store_add_notification(struct store_batch *batch, const struct stored_notification *notification)
{
    notification_put(&batch->records, notification);
    batch->notification_count++;
    if (batch->records.length - batch->block_start >= BLOCK_BYTES)
        end_block(batch);
}

static void put_point(struct buffer *out, struct log_point point)
{
    bytes_put_varint(out, point.position);
    bytes_put_varint(out, point.offset);
}

static struct log_point get_point(struct byte_reader *fields)
{
    uint64_t position = bytes_get_varint(fields);
    return (struct log_point){position, bytes_get_varint(fields)};
}

/* The state of the log and the head of a block have one layout. */
static void put_span(struct buffer *out, const struct log_span *span)
{
    put_point(out, span->first);
    put_point(out, span->end);
    bytes_put_varint(out, (uint64_t)span->committed);
}

static struct log_span get_span(struct byte_reader *fields)
{
    struct log_span span = {.first = get_point(fields)};
    span.end = get_point(fields);
    span.committed = (nanos)bytes_get_varint(fields);
    return span;
}

void log_put_state(struct store_batch *batch, const struct log_span *log)
{
    put_span(&batch->scratch, log);
    store_put_scratch(batch, key_of(KEY_LOG, 0));
}

void sparse_put_span(struct store_batch *batch, const struct sparse_span *sparse)
{
    bytes_put_varint(&batch->scratch, sparse->start);
    bytes_put_varint(&batch->scratch, sparse->count);
    bytes_put_varint(&batch->scratch, sparse->bytes);
    store_put_scratch(batch, SPARSE_SPAN_KEY);
}

void sparse_put(struct store_batch *batch, struct key key, const struct sparse_record *record)
{
    bytes_put_varint(&batch->scratch, record->until);
    bytes_put_varint(&batch->scratch, (uint64_t)record->committed);
    bytes_put_text(&batch->scratch, record->notification);
    store_put_scratch(batch, key);
}

bool sparse_get(struct byte_reader *fields, struct sparse_record *record, struct stored_notification *notification,
                struct error *error)
{
    record->until = bytes_get_varint(fields);
    record->committed = (nanos)bytes_get_varint(fields);
    record->notification = bytes_get_text(fields);
    struct byte_reader inner = {record->notification};
    *notification = notification_get(&inner);
    return (!fields->failed && !inner.failed) || store_damaged("an older notification is unreadable", error);
}

bool log_load_state(struct store *store, struct error *error)
{
    struct buffer value = {0};
    bool read = store_get(store, key_of(KEY_LOG, 0), &value, error);
    struct byte_reader fields = {buffer_text(&value)};
    if (value.length)
        store->log = get_span(&fields);
    store->sparse = (struct sparse_span){store->log.first.position};
    if (read && (read = store_get(store, SPARSE_SPAN_KEY, &value, error)) && value.length) {
        fields.rest = buffer_text(&value);
        store->sparse.start = bytes_get_varint(&fields);
        store->sparse.count = bytes_get_varint(&fields);
        store->sparse.bytes = bytes_get_varint(&fields);
    }
    buffer_free(&value);
    return read && (!fields.failed || store_damaged("the extent of its notifications is unreadable", error));
}

void log_put_block(struct store_batch *batch, const struct log_span *span, struct text records)
{
    char room[64];
    struct buffer head = buffer_fixed(room, sizeof room);
    put_span(&head, span);
    struct key key = key_of(KEY_BLOCK, span->end.position);
    rocksdb_writebatch_putv_cf(batch->writes, batch->store->log_family, 1, (const char *[]){key.bytes},
                               (size_t[]){sizeof key}, 2, (const char *[]){head.data, records.data},
                               (size_t[]){head.length, records.length});
}

void log_append(struct store_batch *batch, struct log_span *log, nanos now)
{
    if (batch->block_start < batch->records.length)
        end_block(batch);
    batch->out_of_memory |= batch->block_ends.failed;
    const struct log_point base = log->end, *ends = (const struct log_point *)batch->block_ends.data;
    log->committed = GREATER(log->committed, now);
    for (size_t i = 0; i < batch->block_ends.length / sizeof *ends; i++) {
        struct log_point end = {base.position + ends[i].position, base.offset + ends[i].offset};
        log_put_block(
            batch, &(struct log_span){log->end, end, log->committed},
            (struct text){batch->records.data + (log->end.offset - base.offset), end.offset - log->end.offset});
        log->end = end;
    }
    log_put_state(batch, log);
}

bool log_get_block(struct store *store, uint64_t position, struct buffer *copy, struct block *block,
                   struct error *error)
{
    struct key key = key_of(KEY_BLOCK, position + 1);
    rocksdb_iterator_t *iterator = rocksdb_create_iterator_cf(store->db, store->reading, store->log_family);
    rocksdb_iter_seek(iterator, key.bytes, sizeof key);
    buffer_clear(copy);
    if (rocksdb_iter_valid(iterator)) {
        size_t length;
        const char *value = rocksdb_iter_value(iterator, &length);
        buffer_add(copy, value, length);
    }
    char *failure = NULL;
    rocksdb_iter_get_error(iterator, &failure);
    rocksdb_iter_destroy(iterator);
    if (!store_check(failure, "read stored notifications", error))
        return false;
    if (copy->failed)
        return error_no_memory(error);
    struct byte_reader fields = {buffer_text(copy)};
    block->span = get_span(&fields);
    block->records = fields.rest;
    if (fields.failed || position < block->span.first.position || position >= block->span.end.position)
        return store_damaged("a block of notifications is missing", error);
    return true;
}

/* Tombstones would make compaction rewrite the whole log, so expired blocks just stay, unread, until their file goes.
 */
void log_delete_before(struct store *store, rocksdb_column_family_handle_t *family, uint64_t position)
{
    struct key first = key_of(KEY_BLOCK, 0), last = key_of(KEY_BLOCK, position);
    char *failure = NULL;
    rocksdb_delete_file_in_range_cf(store->db, family, first.bytes, sizeof first, last.bytes, sizeof last, &failure);
    /* The next trim covers the same files. */
    rocksdb_free(failure);
}
