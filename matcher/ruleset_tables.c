#include "matcher/ruleset_tables.h"

#include "matcher/ruleset_inside.h"

/* For lookups that look back: how many superseded stores are kept, and how much all but the last of them may take. */
#define MOST_PAST_STORES 8
#define MOST_PAST_BYTES (256 * MIB)

static struct linked_tables *tables_of(struct ruleset *ruleset)
{
    return &ruleset->network.linker.tables;
}

const struct named_table *ruleset_table_at(const struct ruleset *ruleset, size_t place)
{
    const struct linked_tables *linked = &ruleset->network.linker.tables;
    return place < linked->tables.count ? linked->tables.items[place] : NULL;
}

/* A copy without its first versions, and with `added` unless that is NULL. */
static struct table_history *history_copy(const struct table_history *old, size_t skipped,
                                          const struct table_version *added)
{
    size_t count = old ? old->count : 0;
    struct table_history *history = malloc(sizeof *history + (count + 1) * sizeof *history->versions);
    if (!history)
        return NULL;
    history->count = 0;
    const struct table_version *shown = added;
    for (size_t i = skipped; i < count; i++) {
        const struct table_version *version = &old->versions[i];
        bool is_replaced = shown && shown->first <= version->first && version->first <= shown->last;
        if (added && added->first <= version->first) {
            history->versions[history->count++] = table_retain(added);
            added = NULL;
        }
        if (!is_replaced)
            history->versions[history->count++] = table_retain(version);
    }
    if (added)
        history->versions[history->count++] = table_retain(added);
    return history;
}

static struct table_update *update_of(struct table_updates *updates, struct named_table *table)
{
    if (!table)
        return NULL;
    if (table->update_place >= updates->all.count || updates->all.items[table->update_place].table != table) {
        if (!VECTOR_ADD(&updates->all, (struct table_update){table}))
            return NULL;
        table->update_place = updates->all.count - 1;
    }
    return &updates->all.items[table->update_place];
}

static const struct table_history *history_so_far(const struct table_update *update)
{
    return update->history ? update->history : update->table->history;
}

static bool revise(struct table_update *update, size_t skipped, const struct table_version *added)
{
    struct table_history *history = update ? history_copy(history_so_far(update), skipped, added) : NULL;
    if (history) {
        table_history_free(update->history);
        update->history = history;
    }
    return history;
}

bool table_updates_prepare(struct table_updates *updates, struct ruleset *ruleset, struct text edits,
                           uint32_t generation, struct error *error)
{
    for (struct table_edit edit; edits.length;) {
        if (!table_edit_read(&edits, &edit, error))
            return false;
        struct table_update *update = update_of(updates, linked_tables_require(tables_of(ruleset), edit.name));
        if (!update)
            return error_no_memory(error);
        const struct table_history *history = history_so_far(update);
        struct table_version next, last = history ? history->versions[history->count - 1] : (struct table_version){0};
        if (!table_apply(&last, &edit, edit.generation ? edit.generation : generation, &next, error))
            return false;
        bool revised = revise(update, 0, &next);
        table_release(&next);
        if (!revised)
            return error_no_memory(error);
    }
    return true;
}

void table_updates_commit(struct table_updates *updates, struct ruleset *ruleset)
{
    for (size_t i = 0; i < updates->all.count; i++) {
        struct table_update *update = &updates->all.items[i];
        ruleset_discard(ruleset, (struct garbage){GARBAGE_TABLE_HISTORY, update->table->history});
        atomic_store_explicit(&update->table->history, update->history, memory_order_release);
        update->history = NULL;
    }
}

void table_updates_free(struct table_updates *updates)
{
    for (size_t i = 0; i < updates->all.count; i++)
        table_history_free(updates->all.items[i].history);
    free(updates->all.items);
}

/* A new view has the old histories freed once no reader can be in them. */
static bool publish(struct table_updates *updates, struct ruleset *ruleset, struct error *error)
{
    struct view *view = view_create(ruleset, ruleset->catalog, ruleset->generation, error);
    if (view) {
        table_updates_commit(updates, ruleset);
        view_publish(ruleset, view);
    }
    return view;
}

bool ruleset_share_table(struct ruleset *ruleset, const struct table_version *version, struct error *error)
{
    struct table_updates updates = {0};
    struct named_table *table = linked_tables_require(tables_of(ruleset), table_name(version));
    bool shared =
        revise(update_of(&updates, table), 0, version) ? publish(&updates, ruleset, error) : error_no_memory(error);
    table_updates_free(&updates);
    return shared;
}

static size_t count_unneeded(const struct named_table *table, uint32_t generation)
{
    const struct table_history *history = table->history;
    size_t count = 0, bytes = 0;
    while (history && count + 1 < history->count && history->versions[count + 1].first <= generation)
        count++;
    for (size_t kept = 0; table->looks_back && count && kept < MOST_PAST_STORES; kept++, count--) {
        const struct table_version *past = &history->versions[count - 1];
        bytes += table_memory(table_columns(past)->key, past->rows, past->end);
        if (kept && bytes > MOST_PAST_BYTES)
            break;
    }
    return count;
}

bool ruleset_trim_tables(struct ruleset *ruleset, uint32_t generation)
{
    struct linked_tables *linked = tables_of(ruleset);
    struct table_updates updates = {0};
    bool going = true; /* keeping too much is safe */
    for (size_t i = 0; going && i < linked->tables.count; i++) {
        size_t unneeded = count_unneeded(linked->tables.items[i], generation);
        going = !unneeded || revise(update_of(&updates, linked->tables.items[i]), unneeded, NULL);
    }
    bool trimmed = going && updates.all.count && publish(&updates, ruleset, &(struct error){0});
    table_updates_free(&updates);
    return trimmed;
}
