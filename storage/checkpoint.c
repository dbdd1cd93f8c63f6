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

static void put_header(struct store_batch *batch, const struct checkpoint *checkpoint,
                       const struct state_location *location)
{
    const struct log_cut *cut = &checkpoint->cut;
    const struct clock_settings *settings = &checkpoint->settings;
    const uint64_t numbers[] = {FORMAT,
                                cut->epoch,
                                cut->position,
                                (uint64_t)cut->clock,
                                checkpoint->generation,
                                location->slot,
                                location->length,
                                location->hash,
                                settings->event_clock,
                                (uint64_t)settings->lateness,
                                (uint64_t)settings->max_ahead};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        bytes_put_varint(&batch->scratch, numbers[i]);
    bytes_put_text(&batch->scratch, text_of(settings->time_path));
    watermark_settings_put(&batch->scratch, &settings->watermarks);
    bytes_put_varint(&batch->scratch, cut->unlogged);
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
    checkpoint->cut.epoch = (uint32_t)bytes_get_varint(&fields);
    checkpoint->cut.position = bytes_get_varint(&fields);
    checkpoint->cut.clock = (nanos)bytes_get_varint(&fields);
    checkpoint->generation = (uint32_t)bytes_get_varint(&fields);
    location->slot = bytes_get_varint(&fields);
    location->length = bytes_get_varint(&fields);
    location->hash = bytes_get_varint(&fields);
    checkpoint->cut.event_clock = settings->event_clock = bytes_get_varint(&fields);
    settings->lateness = (nanos)bytes_get_varint(&fields);
    settings->max_ahead = (nanos)bytes_get_varint(&fields);
    struct text path = bytes_get_text(&fields);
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
    struct buffer value = {0};
    bool read = store_get(store, key_of(KEY_CHECKPOINT, subject), &value, error) &&
                (!value.length || parse_header(&value, checkpoint, location, error));
    buffer_free(&value);
    return read;
}

static bool read_state(struct store *store, const struct state_location *location, struct buffer *state,
                       struct error *error)
{
    struct buffer part = {0};
    bool read = buffer_reserve(state, location->length) || error_no_memory(error);
    for (uint64_t offset = 0; read && offset < location->length; offset += PART_BYTES) {
        read = store_get(store, part_key(location, offset), &part, error);
        buffer_add_text(state, buffer_text(&part));
    }
    buffer_free(&part);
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
    *clock = (nanos)bytes_get_varint(fields);
    *state = bytes_get_text(fields);
    *location = (struct state_location){OF_RULES, FIRST_SEED_SLOT + version};
    if (!state->length) {
        location->length = bytes_get_varint(fields);
        location->hash = bytes_get_varint(fields);
    }
    return !fields->failed;
}

struct sweep {
    struct store_batch *batch;
    uint32_t generation;
};

static bool sweep_seed(void *context, uint64_t version, struct byte_reader *fields, UNUSED struct error *error)
{
    const struct sweep *sweep = context;
    if (version > sweep->generation)
        return true;
    struct state_location location;
    bytes_get_varint(fields); /* the format */
    if (parse_seed(fields, version, &(nanos){0}, &(struct text){0}, &location))
        delete_parts(sweep->batch, &location);
    store_delete_key(sweep->batch, key_of(KEY_SEED, version));
    return true;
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
    if (!store_walk(batch->store, key_of(KEY_SEED, 0), SIZE_MAX, sweep_seed,
                    &(struct sweep){batch, checkpoint->generation}, error)) {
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
    bytes_put_varint(&batch->scratch, FORMAT);
    bytes_put_varint(&batch->scratch, (uint64_t)clock);
    bytes_put_text(&batch->scratch, TEXT(""));
    bytes_put_varint(&batch->scratch, location.length);
    bytes_put_varint(&batch->scratch, location.hash);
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

void store_put_catalog_mark(struct store_batch *batch, struct catalog_mark mark)
{
    bytes_put_varint(&batch->scratch, mark.count);
    store_put_scratch(batch, key_of(KEY_CATALOG_MARK, mark.generation));
}

static bool take_mark(void *marks, uint64_t generation, struct byte_reader *fields, struct error *error)
{
    struct catalog_mark mark = {(uint32_t)generation, bytes_get_varint(fields)};
    buffer_add(marks, &mark, sizeof mark);
    return !fields->failed || store_damaged("the history of the declarations is unreadable", error);
}

bool store_get_catalog_marks(struct store *store, struct buffer *marks, struct error *error)
{
    return store_walk(store, key_of(KEY_CATALOG_MARK, 0), SIZE_MAX, take_mark, marks, error) &&
           (!marks->failed || error_no_memory(error));
}
