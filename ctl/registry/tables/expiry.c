#include "ctl/registry/tables/expiry.h"

static bool push(struct expiry_queue *queue, struct expiring_row row)
{
    if (!VECTOR_RESERVE(&queue->heap, 1))
        return false;
    struct expiring_row *heap = queue->heap.items;
    size_t at = queue->heap.count++;
    for (; at > 0 && row.time < heap[(at - 1) / 2].time; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = row;
    return true;
}

static void pop(struct expiry_queue *queue)
{
    struct expiring_row *heap = queue->heap.items, last = heap[--queue->heap.count];
    size_t at = 0, count = queue->heap.count;
    for (size_t child = 1; child < count; at = child, child = at * 2 + 1) {
        if (child + 1 < count && heap[child + 1].time < heap[child].time)
            child++;
        if (last.time <= heap[child].time)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
}

void table_forget_expired(struct live_table *table)
{
    table->expiring.heap.count = table->expiring.scanned = 0;
    table->expiring.store_first = table->version.first;
}

bool table_write_expired(struct live_table *table, nanos now, struct buffer *edit, nanos *next, struct error *error)
{
    struct expiry_queue *queue = &table->expiring;
    struct table_state state = table_latest(&table->version);
    if (queue->store_first != table->version.first)
        table_forget_expired(table);
    struct table_row row;
    for (uint64_t start; table_next_expiring(&state, &queue->scanned, &start, &row);)
        if (!push(queue, (struct expiring_row){row.expires, start}))
            return error_no_memory(error);

    struct table_editor editor = table_edit_begin(edit, table_name(&table->version), *state.columns, 0);
    for (; queue->heap.count && queue->heap.items[0].time <= now; pop(queue))
        if (table_row_at(&state, queue->heap.items[0].start, &row))
            table_edit_add_row(&editor, &(struct table_row){row.key, .removed = true});
    if (queue->heap.count)
        *next = LESSER(*next, queue->heap.items[0].time);
    if (!table_edit_end(&editor, error))
        return false;
    if (!editor.row_count)
        edit->length = editor.start;
    return true;
}
