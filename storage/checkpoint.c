/* A checkpoint's state is written in parts, so that other writes get their turn, into whichever of two slots is free.
 * Its header then makes that slot the valid one. */
#include "storage/checkpoint.h"

#include "base/hash.h"
#include "storage/internal.h"

#include <inttypes.h>

#define FORMAT 1
#define PART_BYTES MIB
#define FIRST_SEED_SLOT 16

/* The number in a header's key. Each has two slots, from twice this. */
enum subject {
    OF_RULES,
    OF_FEEDS,
};

static const char *const unreadable[] = {"the checkpoint of rule state is unreadable",
                                         "the checkpoint of the feeds' sequence numbers is unreadable"};
static const char *const altered[] = {"part of the checkpoint of rule state is missing or altered",
                                      "part of the checkpoint of the feeds' sequence numbers is missing or altered"};

/* Where the state is, and what it must be. */
struct state_location {
    enum subject subject;
    uint64_t slot, length, hash;
};

bool log_cut_update(struct store *store, struct log_cut *cut, struct error *error)
{
    struct logged_epoch epoch;
    for (uint32_t from = cut->epoch; event_log_epoch(store, from, &epoch, error); from = epoch.number + 1) {
        if (!epoch.number)
            return true;
        nanos clock = epoch.event_clock == cut->event_clock ? GREATER(cut->clock, epoch.clock) : epoch.clock;
        bool passed_gap = cut->passed_gap || epoch.unlogged > (epoch.number == cut->epoch ? cut->unlogged : 0);
        *cut =
            (struct log_cut){epoch.number, epoch.event_clock, GREATER(cut->position, epoch.end), clock, epoch.unlogged,
                             passed_gap,   epoch.ends_in_gap};
    }
    return false;
}

static struct key part_key(const struct state_location *location, uint64_t offset)
{
    return key_of(KEY_STATE_PART, location->slot << 32 | offset / PART_BYTES);
}

static void add_hash(struct buffer *value)
{
    bytes_put_u64(value, XXH3_64bits(value->data, value->length));
}

/* The fields after the format and before the hash. */
static bool open_value(const struct buffer *value, const char *damage, struct byte_reader *fields, struct error *error)
{
    if (value->length <= sizeof(uint64_t))
        return store_damaged(damage, error);
    *fields = (struct byte_reader){{value->data, value->length - sizeof(uint64_t)}};
    if (le_load(value->data + fields->rest.length, sizeof(uint64_t)) !=
        XXH3_64bits(fields->rest.data, fields->rest.length))
        return store_damaged(damage, error);
    uint64_t format = bytes_get_varint(fields);
    return format == FORMAT ||
           error_set(error,
                     "the stored rule state is in format %" PRIu64 ", and this release reads only %d; run the "
                     "release that wrote it",
                     format, FORMAT);
}

/* After the format, and before the rest of the settings. */
#define HEADER_FIELDS(checkpoint, location)                                                                            \
    (checkpoint)->cut.epoch, (checkpoint)->cut.position, (checkpoint)->cut.clock, (checkpoint)->generation,            \
        (location)->slot, (location)->length, (location)->hash, (checkpoint)->settings.event_clock,                    \
        (checkpoint)->settings.lateness, (checkpoint)->settings.max_ahead

static void put_header(struct store_batch *batch, const struct checkpoint *checkpoint,
                       const struct state_location *location)
{
    PUT_FIELDS(&batch->scratch, FORMAT, HEADER_FIELDS(checkpoint, location), text_of(checkpoint->settings.time_path));
    watermark_settings_put(&batch->scratch, &checkpoint->settings.watermarks);
    bytes_put_varint(&batch->scratch, checkpoint->cut.unlogged);
    add_hash(&batch->scratch);
    store_put_scratch(batch, key_of(KEY_CHECKPOINT, location->subject));
}

static bool parse_header(const struct buffer *value, struct checkpoint *checkpoint, struct state_location *location,
                         struct error *error)
{
    const char *damage = unreadable[location->subject];
    struct clock_settings *settings = &checkpoint->settings;
    struct byte_reader fields = {0};
    if (!open_value(value, damage, &fields, error))
        return false;
    struct text path;
    GET_FIELDS(&fields, HEADER_FIELDS(checkpoint, location), path);
    checkpoint->cut.event_clock = settings->event_clock;
    watermark_settings_get(&fields, &settings->watermarks);
    checkpoint->cut.unlogged = fields.rest.length ? bytes_get_varint(&fields) : 0;
    if (fields.failed || path.length >= sizeof settings->time_path)
        return store_damaged(damage, error);
    if (path.length)
        memcpy(settings->time_path, path.data, path.length);
    return true;
}

static bool read_header(struct store *store, enum subject subject, struct checkpoint *checkpoint,
                        struct state_location *location, struct error *error)
{
    *checkpoint = (struct checkpoint){LOG_CUT_START};
    *location = (struct state_location){subject, 2 * (uint64_t)subject};
    SCOPED(buffer) value = {0};
    return store_get(store, key_of(KEY_CHECKPOINT, subject), &value, error) &&
           (!value.length || parse_header(&value, checkpoint, location, error));
}

static bool read_state(struct store *store, const struct state_location *location, struct buffer *state,
                       struct error *error)
{
    SCOPED(buffer) part = {0};
    bool read = buffer_reserve(state, location->length) || error_no_memory(error);
    for (uint64_t offset = 0; read && offset < location->length; offset += PART_BYTES) {
        read = store_get(store, part_key(location, offset), &part, error);
        buffer_add_text(state, buffer_text(&part));
    }
    return read && (XXH3_64bits(state->data, state->length) == location->hash ||
                    store_damaged(altered[location->subject], error));
}

static bool read_checkpoint(struct store *store, enum subject subject, bool with_state, struct checkpoint *checkpoint,
                            struct error *error)
{
    struct state_location location;
    return read_header(store, subject, checkpoint, &location, error) &&
           (!with_state || !location.length || read_state(store, &location, &checkpoint->state, error));
}

bool checkpoint_read(struct store *store, bool with_state, struct checkpoint *checkpoint, struct error *error)
{
    return read_checkpoint(store, OF_RULES, with_state, checkpoint, error);
}

bool feed_checkpoint_read(struct store *store, bool with_state, struct checkpoint *checkpoint, struct error *error)
{
    return read_checkpoint(store, OF_FEEDS, with_state, checkpoint, error);
}

static void delete_parts(struct store_batch *batch, const struct state_location *location)
{
    for (uint64_t offset = 0; offset < location->length; offset += PART_BYTES)
        store_delete_key(batch, part_key(location, offset));
}

static void put_part(struct store_batch *batch, const struct state_location *location, const char *state,
                     uint64_t offset)
{
    buffer_add(&batch->scratch, state + offset, LESSER(PART_BYTES, location->length - offset));
    store_put_scratch(batch, part_key(location, offset));
}

/* All but the first part, which goes with the header. */
static bool write_later_parts(struct store *store, const struct state_location *location, const char *state,
                              struct error *error)
{
    if (location->length > PART_BYTES && !store_has_room(store, location->length, store->options.reserve, error))
        return false;
    for (uint64_t offset = PART_BYTES; offset < location->length; offset += PART_BYTES) {
        struct store_batch *batch = store_batch_create(store);
        if (!batch)
            return error_no_memory(error);
        put_part(batch, location, state, offset);
        if (!store_commit(batch, error))
            return false;
    }
    return true;
}

/* A seed's state is in parts too, since RocksDB decompresses the whole of a value to read any key beside it. One
 * without parts has its state in place of the empty text. */
static bool parse_seed(struct byte_reader *fields, uint64_t version, nanos *clock, struct text *state,
                       struct state_location *location)
{
    *location = (struct state_location){OF_RULES, FIRST_SEED_SLOT + version};
    return GET_FIELDS(fields, *clock, *state) &&
           (state->length || GET_FIELDS(fields, location->length, location->hash));
}

static bool delete_seeds(struct store_batch *batch, uint32_t generation, struct error *error)
{
    SCOPED(scan) scan = scan_from(batch->store, key_of(KEY_SEED, 0));
    while (scan_next(&scan) && scan.id <= generation) {
        struct state_location location;
        bytes_get_varint(&scan.fields); /* the format */
        if (parse_seed(&scan.fields, scan.id, &(nanos){0}, &(struct text){0}, &location))
            delete_parts(batch, &location);
        store_delete_key(batch, key_of(KEY_SEED, scan.id));
    }
    return scan_succeeded(&scan, error);
}

static bool delete_former_rules(struct store_batch *batch, uint32_t generation, struct error *error)
{
    SCOPED(scan) scan = scan_from(batch->store, key_of(KEY_FORMER_RULES, 0));
    while (scan_next(&scan) && scan.id <= generation)
        store_delete_key(batch, key_of(KEY_FORMER_RULES, scan.id));
    return scan_succeeded(&scan, error);
}

static bool commit_checkpoint(struct store_batch *batch, enum subject subject, const struct checkpoint *checkpoint,
                              struct error *error)
{
    struct store *store = batch->store;
    const struct buffer *state = &checkpoint->state;
    struct checkpoint last;
    struct state_location old;
    bool ready = (!state->failed || error_no_memory(error)) && read_header(store, subject, &last, &old, error);
    struct state_location location = {subject, ready ? old.slot ^ 1 : 0, state->length,
                                      XXH3_64bits(state->data, state->length)};
    if (!ready || !write_later_parts(store, &location, state->data, error)) {
        store_batch_free(batch);
        return false;
    }
    if (location.length)
        put_part(batch, &location, state->data, 0);
    put_header(batch, checkpoint, &location);
    delete_parts(batch, &old);
    store_batch_use_reserve(batch); /* on a full disk, moving the floor is what lets retention make room */
    return store_commit(batch, error);
}

bool checkpoint_commit(struct store_batch *batch, const struct checkpoint *checkpoint, struct error *error)
{
    if (!delete_seeds(batch, checkpoint->generation, error) ||
        !delete_former_rules(batch, checkpoint->generation, error)) {
        store_batch_free(batch);
        return false;
    }
    event_log_put_floor(batch, checkpoint->cut.position);
    return commit_checkpoint(batch, OF_RULES, checkpoint, error);
}

bool feed_checkpoint_commit(struct store *store, const struct checkpoint *checkpoint, struct error *error)
{
    struct store_batch *batch = store_batch_create(store);
    return batch ? commit_checkpoint(batch, OF_FEEDS, checkpoint, error) : error_no_memory(error);
}

void store_put_seed(struct store_batch *batch, uint32_t version, nanos clock, struct text state)
{
    struct state_location location = {OF_RULES, FIRST_SEED_SLOT + (uint64_t)version, state.length,
                                      XXH3_64bits(state.data, state.length)};
    for (uint64_t offset = 0; offset < location.length; offset += PART_BYTES)
        put_part(batch, &location, state.data, offset);
    PUT_FIELDS(&batch->scratch, FORMAT, clock, TEXT(""), location.length, location.hash);
    add_hash(&batch->scratch);
    store_put_scratch(batch, key_of(KEY_SEED, version));
}

bool store_get_seed(struct store *store, uint32_t version, struct buffer *copy, nanos *clock, struct text *state,
                    struct error *error)
{
    static const char damage[] =
        "the state of a rule that was replaced, or added with --since, is missing or unreadable";
    struct byte_reader fields = {0};
    if (!store_get(store, key_of(KEY_SEED, version), copy, error) || !open_value(copy, damage, &fields, error))
        return false;
    struct state_location location;
    if (!parse_seed(&fields, version, clock, state, &location))
        return store_damaged(damage, error);
    if (state->length)
        return true;
    buffer_clear(copy);
    bool read = read_state(store, &location, copy, error);
    *state = buffer_text(copy);
    return read;
}

#define FORMER_RULE_FIELDS(rule) (rule)->id, (rule)->version, (rule)->name, (rule)->source, (rule)->seeded

void former_rule_put(struct buffer *rules, const struct stored_rule *rule)
{
    PUT_FIELDS(rules, FORMER_RULE_FIELDS(rule));
}

void store_put_former_rules(struct store_batch *batch, uint32_t ended, const struct catalog *catalog, struct text rules)
{
    SCOPED(buffer) types = {0};
    catalog_write(&types, catalog);
    batch->out_of_memory |= types.failed;
    PUT_RECORD(batch, key_of(KEY_FORMER_RULES, ended), buffer_text(&types), rules);
}

bool store_each_former_rule(struct store *store, uint32_t generation, former_rule_fn *visit, void *context,
                            struct error *error)
{
    static const char damage[] = "the earlier version of a rule that emits is unreadable";
    SCOPED(scan) scan = scan_from(store, key_of(KEY_FORMER_RULES, generation + 1ULL));
    bool going = true;
    while (going && scan_next(&scan)) {
        struct text types;
        struct byte_reader rules = {0};
        if (!GET_FIELDS(&scan.fields, types, rules.rest))
            return store_damaged(damage, error);
        struct catalog *catalog = catalog_read(types, error);
        going = catalog;
        for (struct stored_rule rule = {0}; going && rules.rest.length;)
            going = (GET_FIELDS(&rules, FORMER_RULE_FIELDS(&rule)) || store_damaged(damage, error)) &&
                    visit(context, &rule, (uint32_t)scan.id, catalog, error);
        catalog_free(catalog);
    }
    return going && scan_succeeded(&scan, error);
}

void store_put_catalog_mark(struct store_batch *batch, struct catalog_mark mark)
{
    PUT_RECORD(batch, key_of(KEY_CATALOG_MARK, mark.generation), mark.count);
}

bool store_get_catalog_marks(struct store *store, struct buffer *marks, struct error *error)
{
    SCOPED(scan) scan = scan_from(store, key_of(KEY_CATALOG_MARK, 0));
    while (scan_next(&scan)) {
        struct catalog_mark mark = {(uint32_t)scan.id};
        if (!GET_FIELDS(&scan.fields, mark.count))
            return store_damaged("the history of the declarations is unreadable", error);
        buffer_add(marks, &mark, sizeof mark);
    }
    return scan_succeeded(&scan, error) && (!marks->failed || error_no_memory(error));
}
