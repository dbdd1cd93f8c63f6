#include "ctl/registry/tables/tables.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/scope.h"

/* Long enough for a cluster's partitions to get past a load. */
#define PREVIOUS_KEPT (30 * SECOND)
/* A new dataplane also gets the span before the last, if it is this small, for the held events that look back to it. */
#define SMALL_SPAN_BYTES (16 * MIB)

/* Applies the span's edits for as long as they are needed for `generation`, or share a store with those that are. */
static bool build(struct tables *tables, uint32_t id, const struct table_span *span, uint32_t generation,
                  struct table_loan *loan, uint64_t *bytes, struct error *error)
{
    SCOPED(buffer) edits = {0};
    *loan = (struct table_loan){.until = span->until};
    bool going = store_read_table_span(tables->store, id, span, &edits, error);
    *bytes = edits.length;
    for (struct text rest = buffer_text(&edits); going && rest.length;) {
        struct table_edit edit;
        struct table_version next;
        going =
            table_edit_read(&rest, &edit, error) && table_apply(&loan->version, &edit, edit.generation, &next, error);
        if (!going)
            break;
        if (loan->version.store && next.store != loan->version.store && edit.generation > generation) {
            loan->until = edit.generation;
            table_release(&next);
            break;
        }
        table_release(&loan->version);
        loan->version = next;
    }
    loan->from = loan->version.first;
    if (!going)
        table_release(&loan->version);
    return going;
}

static bool open_table(struct tables *tables, const struct declaration *first, struct error *error)
{
    struct table_span span;
    if (!store_find_table_span(tables->store, first->index, UINT32_MAX, &span, error))
        return false;
    if (!span.first)
        return true;
    struct live_table *table = NEW(struct live_table, error, first->index, .base_bytes = span.base_bytes);
    struct table_loan loan = {0};
    if (!table || !build(tables, table->id, &span, UINT32_MAX, &loan, &table->edit_bytes, error) ||
        !(tables_add(tables, table, first->source.name) || error_no_memory(error))) {
        table_release(&loan.version);
        free(table);
        error_prefix(error, "cannot load the table '%.*s'", BRIEFLY(first->source.name));
        return false;
    }
    table->version = loan.version;
    table->edit_bytes -= span.base_bytes;
    tables->memory += table_version_memory(&table->version);
    return true;
}

struct tables *tables_open(struct store *store, const struct catalog *catalog, uint32_t generation, struct error *error)
{
    struct tables *tables = NEW(struct tables, error, store, TABLE_DEFAULT_MEMORY, .reached = generation,
                                .lock = PTHREAD_MUTEX_INITIALIZER);
    for (size_t i = 0; tables && i < catalog_count(catalog); i++) {
        const struct declaration *declared = catalog_at(catalog, i);
        if (declared->source.table && declared->version == 1 && !open_table(tables, declared, error)) {
            tables_free(tables);
            return NULL;
        }
    }
    return tables;
}

void tables_free(struct tables *tables)
{
    if (!tables)
        return;
    for (size_t i = 0; i < tables->all.count; i++) {
        struct live_table *table = tables->all.items[i];
        table_release(&table->version);
        table_release(&table->previous);
        free(table->expiring.heap.items);
        free(table);
    }
    free(tables->all.items);
    table_free(&tables->by_name);
    free(tables);
}

static bool has_name(const void *item, const void *name)
{
    return text_equal(table_name(&((const struct live_table *)item)->version), *(const struct text *)name);
}

struct live_table *tables_find(const struct tables *tables, struct text name)
{
    return table_find(&tables->by_name, hash_text(name), has_name, &name);
}

bool tables_add(struct tables *tables, struct live_table *table, struct text name)
{
    return VECTOR_RESERVE(&tables->all, 1) && table_add(&tables->by_name, hash_text(name), table) &&
           VECTOR_ADD(&tables->all, table);
}

size_t tables_memory(const struct tables *tables, const struct live_table *except)
{
    return tables->memory - (except ? table_version_memory(&except->version) : 0);
}

struct table_version tables_latest(struct tables *tables, struct text name)
{
    HOLD_LOCK(&tables->lock);
    const struct live_table *table = tables_find(tables, name);
    return table ? table_retain(&table->version) : (struct table_version){0};
}

/* If it fails, the loan's `until` is where memory begins, and `*id` is set. */
static bool borrow_from_memory(struct tables *tables, struct text name, uint32_t generation, struct table_loan *loan,
                               uint32_t *id)
{
    HOLD_LOCK(&tables->lock);
    const struct live_table *table = tables_find(tables, name);
    *loan = (struct table_loan){.until = GREATER(tables->reached, generation) + 1};
    if (!table)
        return true;
    const struct table_version *versions[] = {&table->version, &table->previous};
    for (size_t i = 0; i < COUNT_OF(versions) && versions[i]->store; i++) {
        if (versions[i]->first <= generation) {
            loan->version = table_retain(versions[i]);
            loan->from = table_has_past(versions[i]) ? versions[i]->first : 0;
            return true;
        }
        loan->until = versions[i]->first;
        if (!table_has_past(versions[i]))
            return true;
    }
    *id = table->id;
    return false;
}

bool tables_borrow(struct tables *tables, struct text name, uint32_t generation, struct table_loan *loan,
                   struct error *error)
{
    uint32_t id;
    if (borrow_from_memory(tables, name, generation, loan, &id))
        return true;
    uint32_t in_memory = loan->until;
    struct table_span span;
    if (!store_find_table_span(tables->store, id, generation, &span, error) ||
        !build(tables, id, &span, generation, loan, &(uint64_t){0}, error))
        return false;
    loan->until = LESSER(loan->until, in_memory);
    if (loan->from > generation) {
        loan->is_too_new = table_has_past(&loan->version);
        loan->from = 0;
    }
    return true;
}

static bool write_table(struct store *store, uint32_t id, struct buffer *edits, struct error *error)
{
    struct table_span last, before;
    if (!store_find_table_span(store, id, UINT32_MAX, &last, error) ||
        !store_find_table_span(store, id, last.first - 1, &before, error))
        return false;
    size_t length = edits->length;
    /* Retention may delete it meanwhile, and then nothing needs it. */
    if (before.first < last.first && before.base_bytes <= SMALL_SPAN_BYTES &&
        !store_read_table_span(store, id, &before, edits, error))
        edits->length = length;
    return store_read_table_span(store, id, &last, edits, error);
}

bool tables_write_all(struct tables *tables, struct buffer *edits, struct error *error)
{
    for (size_t i = 0; i < tables->all.count; i++)
        if (!write_table(tables->store, tables->all.items[i]->id, edits, error))
            return false;
    return true;
}

bool tables_forget_previous(struct tables *tables)
{
    HOLD_LOCK(&tables->lock);
    for (size_t i = 0; i < tables->all.count; i++)
        if (clock_monotonic() - tables->all.items[i]->superseded >= PREVIOUS_KEPT)
            table_release(&tables->all.items[i]->previous);
    return tables->all.count;
}

static bool id_at(struct tables *tables, size_t place, uint32_t *id)
{
    HOLD_LOCK(&tables->lock);
    if (place < tables->all.count)
        *id = tables->all.items[place]->id;
    return place < tables->all.count;
}

bool tables_delete_past(struct tables *tables, uint32_t generation, struct error *error)
{
    nanos superseded_by = nanos_add(clock_wall(), -tables->least_age);
    uint32_t id;
    for (size_t i = 0; id_at(tables, i, &id); i++) {
        struct table_span span = {0};
        uint32_t needed;
        do {
            needed = span.until;
            if (!store_find_table_span(tables->store, id, needed, &span, error))
                return false;
        } while (span.until != UINT32_MAX && span.until <= generation && span.ended <= superseded_by);
        if (needed && !store_delete_table_past(tables->store, id, needed, error))
            return false;
    }
    return true;
}
