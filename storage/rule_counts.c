#include "storage/rule_counts.h"

#include "base/events/match_record.h"
#include "base/id_table.h"
#include "base/scope.h"
#include "storage/internal.h"

/* Rule ids start at 1. */
#define POSITION_KEY key_of(KEY_RULE_COUNT, 0)
#define SAVING_INTERVAL SECOND
#define SAVING_INTERVAL_PER_RULE (100 * MICROSECOND)

struct entry {
    struct rule_count counted;
    bool is_unsaved;
};

static struct entry *require_entry(struct rule_counts *counts, uint64_t rule)
{
    struct entry *entry = id_table_find(&counts->by_rule, rule);
    if (entry || !(entry = malloc(sizeof *entry)))
        return entry;
    *entry = (struct entry){{rule, .latest = NANOS_MIN}};
    if (id_table_add(&counts->by_rule, entry))
        return entry;
    free(entry);
    return NULL;
}

/* Whether a later version of the rule goes on with the count. A match may come before the record of its version, and
 * if the rule was disabled until then, that version can only have enabled it. */
static bool goes_on_with(struct store *store, const struct rule_count *counted, uint32_t version)
{
    SCOPED(buffer) copy = {0};
    struct stored_rule rule;
    return counted->count && store_get_rule(store, counted->rule, &copy, &rule, IGNORE_ERROR) && rule.counted_from &&
           rule.counted_from <= counted->version && (rule.version >= version || rule.disabled_source.length);
}

/* With the lock held. */
static void add_count(struct store *store, struct rule_count more)
{
    struct entry *entry = require_entry(&store->rule_counts, more.rule);
    if (!entry || (!entry->is_unsaved && !VECTOR_ADD(&store->rule_counts.unsaved, more.rule)))
        return;
    struct rule_count *counted = &entry->counted;
    entry->is_unsaved = true;
    if (more.version > counted->version) {
        counted->count = goes_on_with(store, counted, more.version) ? counted->count : 0;
        counted->version = more.version;
        counted->is_added = more.is_added;
    }
    counted->count += more.version == counted->version ? more.count : 0;
    counted->latest = GREATER(counted->latest, more.latest);
}

static void count_records(struct store *store, struct text records, uint64_t skipped)
{
    HOLD_LOCK(&store->rule_counts.lock);
    for (struct byte_reader in = {records}; in.rest.length && !in.failed; skipped -= skipped > 0) {
        struct stored_notification match = notification_get(&in);
        if (!skipped && !in.failed && match.rule_id)
            add_count(store,
                      (struct rule_count){match.rule_id, match.rule_version, 1, match_record_time(match.record)});
    }
}

void store_add_rule_count(struct store *store, struct rule_count more)
{
    HOLD_LOCK(&store->rule_counts.lock);
    more.is_added = true;
    add_count(store, more);
    store->rule_counts.additions++;
}

bool rule_counts_have_additions(struct store *store)
{
    HOLD_LOCK(&store->rule_counts.lock);
    return store->rule_counts.additions != store->rule_counts.saved_additions;
}

void rule_counts_add(const struct store_batch *batch)
{
    if (batch->notification_count)
        count_records(batch->store, buffer_text(&batch->records), 0);
}

bool rule_counts_load(struct store *store, struct error *error)
{
    struct rule_counts *counts = &store->rule_counts;
    uint64_t position = UINT64_MAX;
    SCOPED(scan) scan = scan_from(store, POSITION_KEY);
    while (scan_next(&scan)) {
        struct entry *entry = scan.id ? require_entry(counts, scan.id) : NULL;
        if (entry)
            GET_FIELDS(&scan.fields, entry->counted.version, entry->counted.count, entry->counted.latest);
        else if (!scan.id)
            GET_FIELDS(&scan.fields, position);
        if (entry)
            entry->counted.is_added = scan.fields.rest.length && bytes_get_varint(&scan.fields);
    }
    /* A store from before there were counts begins them now, and is not read through. */
    counts->lacks_position = position > store->log.end.position;
    SCOPED(buffer) copy = {0};
    struct block block;
    /* Damage here is for the readers of matches to report. */
    for (position = GREATER(position, store->log.first.position);
         position < store->log.end.position && log_get_block(store, position, &copy, &block, IGNORE_ERROR);
         position = block.span.end.position)
        count_records(store, block.records, position - block.span.first.position);
    return scan_succeeded(&scan, error);
}

struct store_batch *rule_counts_to_save(struct store *store, bool closing)
{
    struct rule_counts *counts = &store->rule_counts;
    HOLD_LOCK(&counts->lock);
    nanos due = counts->saved_at + SAVING_INTERVAL + (nanos)counts->unsaved.count * SAVING_INTERVAL_PER_RULE;
    struct store_batch *batch =
        counts->lacks_position || (counts->unsaved.count && (closing || clock_monotonic() >= due))
            ? store_batch_create(store)
            : NULL;
    if (!batch)
        return NULL;
    for (size_t i = 0; i < counts->unsaved.count; i++) {
        const struct entry *entry = id_table_find(&counts->by_rule, counts->unsaved.items[i]);
        if (entry)
            PUT_RECORD(batch, key_of(KEY_RULE_COUNT, entry->counted.rule), entry->counted.version, entry->counted.count,
                       entry->counted.latest, entry->counted.is_added);
    }
    counts->saving_additions = counts->additions;
    PUT_RECORD(batch, POSITION_KEY, store->log.end.position);
    return batch;
}

void rule_counts_note_saved(struct store *store)
{
    struct rule_counts *counts = &store->rule_counts;
    HOLD_LOCK(&counts->lock);
    counts->saved_additions = counts->saving_additions;
    /* After an addition that the batch missed, they are all saved again. */
    while (counts->additions == counts->saved_additions && counts->unsaved.count) {
        struct entry *entry = id_table_find(&counts->by_rule, counts->unsaved.items[--counts->unsaved.count]);
        if (entry)
            entry->is_unsaved = false;
    }
    counts->lacks_position = false;
    counts->saved_at = clock_monotonic();
}

void rule_counts_free(struct rule_counts *counts)
{
    id_table_free_all(&counts->by_rule);
    free(counts->unsaved.items);
}

struct rule_count store_rule_count(struct store *store, uint64_t rule, uint32_t version)
{
    pthread_mutex_lock(&store->rule_counts.lock);
    const struct entry *entry = id_table_find(&store->rule_counts.by_rule, rule);
    struct rule_count counted = entry ? entry->counted : (struct rule_count){rule, .latest = NANOS_MIN};
    pthread_mutex_unlock(&store->rule_counts.lock);
    if (counted.version < version && !goes_on_with(store, &counted, version))
        counted.count = 0;
    return counted;
}

void store_forget_rule_count(struct store *store, uint64_t rule)
{
    HOLD_LOCK(&store->rule_counts.lock);
    struct entry *entry = id_table_find(&store->rule_counts.by_rule, rule);
    if (entry)
        id_table_remove(&store->rule_counts.by_rule, entry);
    free(entry);
}
