#include "ctl/recovery/match_set.h"

#include "base/hash.h"

#include <jansson.h>

static bool repeats_a_type(const struct program *program)
{
    for (unsigned i = 1; i < program->variable_count; i++)
        for (unsigned earlier = 0; earlier < i; earlier++)
            if (text_equal(program_type(program, i), program_type(program, earlier)))
                return true;
    return false;
}

static uint64_t add_event(uint64_t sum, const struct program *program, size_t place, struct text id)
{
    return sum + hash_combine(hash_text(id), repeats_a_type(program) ? place : 0);
}

uint64_t match_key(const struct program *program, uint64_t rule, const struct event_id *events, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        char room[64];
        struct buffer id = buffer_fixed(room, sizeof room);
        event_id_write(&id, &events[i]);
        sum = add_event(sum, program, i, buffer_text(&id));
    }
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

void match_set_free(struct match_set *set)
{
    table_free(&set->keys);
}

static struct text text_of_json(const json_t *string)
{
    return (struct text){json_string_value(string), json_string_length(string)};
}

/* Only the members before `data` are parsed, which is quicker and cannot fail on what a user's events hold. */
static json_t *parse_head(struct text json)
{
    static const char data[] = ",\"data\":";
    const char *end = memmem(json.data, json.length, data, sizeof data - 1);
    json_t *text = json_pack("s%+", json.data, end ? (size_t)(end - json.data) : 0, "}");
    json_t *head = text ? json_loads(json_string_value(text), 0, NULL) : NULL;
    json_decref(text);
    return head;
}

static void take_stored(struct match_set *set, const struct stored_notification *stored, const struct program *program,
                        bool is_oldest)
{
    json_t *head = parse_head(stored->json);
    const json_t *events = json_object_get(head, "events");
    set->failed |= !events;
    if (events && is_oldest)
        set->has_oldest = timestamp_parse(text_of_json(json_object_get(head, "time")), &set->oldest);
    uint64_t sum = 0;
    for (size_t i = 0; program && i < json_array_size(events); i++)
        sum = add_event(sum, program, i, text_of_json(json_array_get(events, i)));
    if (program)
        match_set_add(set, hash_combine(stored->rule_id, sum));
    json_decref(head);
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
