#include "ctl/recovery/match_set.h"

#include "base/hash.h"
#include "codec/stored_match.h"

static bool repeats_a_type(const struct program *program)
{
    for (unsigned i = 1; i < program->variable_count; i++)
        for (unsigned earlier = 0; earlier < i; earlier++)
            if (text_equal(program_type(program, i), program_type(program, earlier)))
                return true;
    return false;
}

uint64_t match_key(const struct program *program, uint64_t rule, const struct event_id *events, size_t count,
                   nanos time)
{
    uint64_t sum = program->window == WINDOW_HOPPING ? hash_word((uint64_t)time) : 0;
    bool places_matter = repeats_a_type(program);
    for (size_t i = 0; i < count; i++)
        sum += hash_combine(hash_bytes(&events[i], sizeof events[i]), places_matter ? i : 0);
    return hash_combine(rule, sum);
}

/* The table holds the keys themselves, which must not be NULL. */
static void *item_of(uint64_t key)
{
    return (void *)(uintptr_t)(key | 1); /* NOLINT(performance-no-int-to-ptr) */
}

static bool is_item(const void *item, const void *wanted)
{
    return item == wanted;
}

bool match_set_has(const struct match_set *set, uint64_t key)
{
    return table_find(&set->keys, key, is_item, item_of(key));
}

void match_set_add(struct match_set *set, uint64_t key)
{
    set->failed |= !match_set_has(set, key) && !table_add(&set->keys, key, item_of(key));
}

static void take_stored(struct match_set *set, const struct stored_notification *stored, const struct program *program,
                        bool is_oldest)
{
    struct stored_match match;
    const struct notification *read = &match.parsed.notification;
    bool is_whole = stored_match_read(&match, stored->record, IGNORE_ERROR);
    set->failed |= !is_whole;
    if (is_whole && is_oldest) {
        set->has_oldest = true;
        set->oldest = read->time;
    }
    if (is_whole && program)
        match_set_add(set, match_key(program, stored->rule_id, read->events, read->event_count, read->time));
    stored_match_free(&match);
}

bool match_set_read_store(struct match_set *set, struct store *store, wanted_rule_fn *wanted, const void *context,
                          struct error *error)
{
    struct store_reader *reader =
        store_reader_open(store, (struct store_place){set->position}, (struct store_filter){0}, error);
    bool going = reader;
    for (struct store_stats kept = store_stats(store); going && set->position < kept.end;) {
        struct stored_notification stored;
        enum store_read read = store_reader_next(reader, &stored, error);
        if (read == STORE_READ_FOUND) {
            const struct program *program = wanted(context, stored.rule_id);
            bool is_oldest = !set->has_oldest && store_reader_position(reader) > kept.first;
            if (program || is_oldest)
                take_stored(set, &stored, program, is_oldest);
        } else if (!read) {
            going = error->code == STORE_EXPIRED && store_reader_accept_loss(reader, error);
            kept.first = store_stats(store).first;
            set->has_oldest = false;
        }
        set->position = store_reader_position(reader);
    }
    store_reader_free(reader);
    return going && (!set->failed || error_no_memory(error));
}
