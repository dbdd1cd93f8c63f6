/* Everything stored but notifications. A reader ignores fields after those it knows, so that a record can grow. */
#include "storage/internal.h"

#include "base/bounds.h"
#include "storage/store.h"

#include <stdlib.h>

bool store_get(struct store *store, struct key key, struct buffer *out, struct error *error)
{
    size_t length = 0;
    char *failure = NULL, *value = rocksdb_get(store->db, store->reading, key.bytes, sizeof key, &length, &failure);
    buffer_clear(out);
    if (value)
        buffer_add(out, value, length);
    rocksdb_free(value);
    return store_check(failure, "read the store", error) && (!out->failed || error_no_memory(error));
}

void store_put_scratch(struct store_batch *batch, struct key key)
{
    batch->out_of_memory |= batch->scratch.failed;
    rocksdb_writebatch_put(batch->writes, key.bytes, sizeof key, batch->scratch.data, batch->scratch.length);
    buffer_clear(&batch->scratch);
}

void store_delete_key(struct store_batch *batch, struct key key)
{
    rocksdb_writebatch_delete(batch->writes, key.bytes, sizeof key);
}

bool store_walk(struct store *store, struct key first, size_t most, record_fn *visit, void *context,
                struct error *error)
{
    rocksdb_iterator_t *iterator = rocksdb_create_iterator(store->db, store->reading);
    bool going = true;
    for (rocksdb_iter_seek(iterator, first.bytes, sizeof first); going && rocksdb_iter_valid(iterator);
         rocksdb_iter_next(iterator)) {
        size_t key_length;
        const char *key = rocksdb_iter_key(iterator, &key_length);
        if (key_length != sizeof first || key[0] != first.bytes[0])
            break;
        struct byte_reader fields = {0};
        fields.rest.data = rocksdb_iter_value(iterator, &fields.rest.length);
        uint64_t id;
        memcpy(&id, key + 1, sizeof id);
        going = visit(context, be64toh(id), &fields, error);
        if (!--most)
            break;
    }
    char *failure = NULL;
    rocksdb_iter_get_error(iterator, &failure);
    rocksdb_iter_destroy(iterator);
    return store_check(failure, "read the store", error) && going;
}

static bool each_record(struct store *store, enum key_kind kind, record_fn *visit, void *context, struct error *error)
{
    return store_walk(store, key_of(kind, 0), SIZE_MAX, visit, context, error);
}

/* ---- Numbers and the catalog ---- */

void store_put_number(struct store_batch *batch, enum store_number which, uint64_t value)
{
    bytes_put_varint(&batch->scratch, value);
    store_put_scratch(batch, key_of(KEY_NUMBER, which));
}

bool store_get_counter(struct store *store, struct key key, uint64_t *number, struct error *error)
{
    struct buffer value = {0};
    bool read = store_get(store, key, &value, error);
    struct byte_reader fields = {buffer_text(&value)};
    if (value.length)
        *number = bytes_get_varint(&fields);
    buffer_free(&value);
    return read && (!fields.failed || store_damaged("a counter is unreadable", error));
}

bool store_get_number(struct store *store, enum store_number which, uint64_t *value, struct error *error)
{
    *value = 0;
    return store_get_counter(store, key_of(KEY_NUMBER, which), value, error);
}

void store_put_catalog(struct store_batch *batch, const struct catalog *catalog)
{
    catalog_write(&batch->scratch, catalog);
    store_put_scratch(batch, key_of(KEY_CATALOG, 0));
}

struct catalog *store_get_catalog(struct store *store, struct error *error)
{
    struct buffer value = {0};
    struct catalog *catalog = NULL;
    if (store_get(store, key_of(KEY_CATALOG, 0), &value, error))
        catalog = value.length ? catalog_read(buffer_text(&value), error) : catalog_copy(NULL, error);
    buffer_free(&value);
    return catalog;
}

/* ---- Rules ---- */

void store_put_rule(struct store_batch *batch, const struct stored_rule *rule)
{
    bytes_put_varint(&batch->scratch, rule->version);
    bytes_put_text(&batch->scratch, rule->name);
    bytes_put_text(&batch->scratch, rule->owner);
    bytes_put_text(&batch->scratch, rule->source);
    bytes_put_varint(&batch->scratch, rule->seeded);
    if (rule->start.generation) {
        bytes_put_varint(&batch->scratch, rule->start.generation);
        bytes_put_varint(&batch->scratch, (uint64_t)rule->start.since);
    }
    store_put_scratch(batch, key_of(KEY_RULE, rule->id));
}

bool store_parse_rule(uint64_t id, struct byte_reader *fields, struct stored_rule *rule, struct error *error)
{
    rule->id = id;
    rule->version = (uint32_t)bytes_get_varint(fields);
    rule->name = bytes_get_text(fields);
    rule->owner = bytes_get_text(fields);
    rule->source = bytes_get_text(fields);
    rule->seeded = fields->rest.length && bytes_get_varint(fields);
    rule->start = (struct rule_start){rule->version, rule->seeded ? NANOS_MIN : NANOS_MAX};
    if (fields->rest.length) {
        rule->start.generation = (uint32_t)bytes_get_varint(fields);
        rule->start.since = (nanos)bytes_get_varint(fields);
    }
    return !fields->failed || store_damaged("a rule is missing or unreadable", error);
}

static struct buffer former_name_key(char room[static 1 + NAME_MAX_BYTES], struct text name)
{
    struct buffer key = buffer_fixed(room, 1 + NAME_MAX_BYTES);
    buffer_add_char(&key, KEY_FORMER_NAME);
    buffer_add_text(&key, name);
    return key;
}

void store_delete_rule(struct store_batch *batch, const struct stored_rule *rule)
{
    char room[1 + NAME_MAX_BYTES];
    struct buffer key = former_name_key(room, rule->name);
    store_delete_key(batch, key_of(KEY_RULE, rule->id));
    if (!rule->owner.length && !key.failed)
        rocksdb_writebatch_put(batch->writes, key.data, key.length, "", 0);
}

bool store_had_rule(struct store *store, struct text name)
{
    char room[1 + NAME_MAX_BYTES], *failure = NULL;
    struct buffer key = former_name_key(room, name);
    rocksdb_pinnableslice_t *value =
        key.failed ? NULL : rocksdb_get_pinned(store->db, store->reading, key.data, key.length, &failure);
    bool had = value;
    rocksdb_pinnableslice_destroy(value);
    rocksdb_free(failure);
    return had;
}

bool store_get_rule(struct store *store, uint64_t id, struct buffer *copy, struct stored_rule *rule,
                    struct error *error)
{
    *rule = (struct stored_rule){0};
    return store_get(store, key_of(KEY_RULE, id), copy, error) &&
           (!copy->length || store_parse_rule(id, &(struct byte_reader){buffer_text(copy)}, rule, error));
}

bool store_get_source(struct store *store, uint64_t rule, struct buffer *out, struct error *error)
{
    struct buffer value = {0};
    struct stored_rule stored;
    bool read = store_get(store, key_of(KEY_RULE, rule), &value, error) &&
                store_parse_rule(rule, &(struct byte_reader){buffer_text(&value)}, &stored, error);
    if (read)
        buffer_add_text(out, stored.source);
    buffer_free(&value);
    return read && (!out->failed || error_no_memory(error));
}

struct walk {
    struct store *store;
    stored_rule_fn *visit_rule;
    stored_subscription_fn *visit_subscription;
    void *context;
};

static bool visit_rule(void *context, uint64_t id, struct byte_reader *fields, struct error *error)
{
    struct walk *walk = context;
    struct stored_rule rule;
    return store_parse_rule(id, fields, &rule, error) && walk->visit_rule(walk->context, &rule, error);
}

bool store_each_rule(struct store *store, stored_rule_fn *visit, void *context, struct error *error)
{
    return each_record(store, KEY_RULE, visit_rule, &(struct walk){.visit_rule = visit, .context = context}, error);
}

/* ---- Subscriptions ---- */

void store_put_subscription(struct store_batch *batch, const struct stored_subscription *subscription)
{
    struct buffer *out = &batch->scratch;
    bytes_put_varint(out, subscription->rule_count);
    for (uint32_t i = 0; i < subscription->rule_count; i++)
        bytes_put_varint(out, subscription->rules[i]);
    bytes_put_text(out, subscription->target);
    bytes_put_text(out, subscription->encoding);
    bytes_put_varint(out, subscription->address);
    bytes_put_varint(out, (uint64_t)subscription->lease);
    bytes_put_varint(out, (uint64_t)subscription->expires);
    bytes_put_varint(out, subscription->start);
    bytes_put_text(out, subscription->agent);
    bytes_put_text(out, subscription->addressee);
    bytes_put_text(out, subscription->conversation);
    bytes_put_text(out, subscription->reply_with);
    bytes_put_text(out, subscription->principal);
    bytes_put_text(out, subscription->globs);
    bytes_put_text(out, subscription->glob_owner);
    bytes_put_text(out, subscription->headers);
    bytes_put_text(out, subscription->recipient);
    bytes_put_text(out, subscription->own_address);
    bytes_put_varint(out, subscription->node);
    bytes_put_varint(out, subscription->accepted);
    store_put_scratch(batch, key_of(KEY_SUBSCRIPTION, subscription->id));
}

void store_put_cursor(struct store_batch *batch, uint64_t subscription, uint64_t position)
{
    bytes_put_varint(&batch->scratch, position);
    store_put_scratch(batch, key_of(KEY_CURSOR, subscription));
}

void store_delete_subscription(struct store_batch *batch, uint64_t id)
{
    store_delete_key(batch, key_of(KEY_SUBSCRIPTION, id));
    store_delete_key(batch, key_of(KEY_CURSOR, id));
}

static bool visit_subscription(void *context, uint64_t id, struct byte_reader *fields, struct error *error)
{
    struct walk *walk = context;
    uint64_t rule_count = bytes_get_varint(fields);
    if (rule_count > fields->rest.length)
        return store_damaged("a subscription is unreadable", error);
    uint64_t *rules = calloc(rule_count + 1, sizeof *rules);
    if (!rules)
        return error_no_memory(error);
    for (uint64_t i = 0; i < rule_count; i++)
        rules[i] = bytes_get_varint(fields);
    struct stored_subscription subscription = {.id = id, .rules = rules, .rule_count = (uint32_t)rule_count};
    subscription.target = bytes_get_text(fields);
    subscription.encoding = bytes_get_text(fields);
    subscription.address = (uint32_t)bytes_get_varint(fields);
    subscription.lease = (nanos)bytes_get_varint(fields);
    subscription.expires = (nanos)bytes_get_varint(fields);
    subscription.start = bytes_get_varint(fields);
    subscription.agent = bytes_get_text(fields);
    subscription.addressee = bytes_get_text(fields);
    subscription.conversation = bytes_get_text(fields);
    subscription.reply_with = bytes_get_text(fields);
    if (fields->rest.length) {
        subscription.principal = bytes_get_text(fields);
        subscription.globs = bytes_get_text(fields);
        subscription.glob_owner = bytes_get_text(fields);
        subscription.headers = bytes_get_text(fields);
    }
    if (fields->rest.length) {
        subscription.recipient = bytes_get_text(fields);
        subscription.own_address = bytes_get_text(fields);
    }
    if (fields->rest.length)
        subscription.node = (uint8_t)bytes_get_varint(fields);
    if (fields->rest.length)
        subscription.accepted = bytes_get_varint(fields);
    uint64_t cursor = subscription.start;
    bool going = (!fields->failed || store_damaged("a subscription is unreadable", error)) &&
                 store_get_counter(walk->store, key_of(KEY_CURSOR, id), &cursor, error) &&
                 walk->visit_subscription(walk->context, &subscription, cursor, error);
    free(rules);
    return going;
}

bool store_visit_subscription(struct store *store, uint64_t id, struct byte_reader *fields,
                              stored_subscription_fn *visit, void *context, struct error *error)
{
    return visit_subscription(&(struct walk){store, .visit_subscription = visit, .context = context}, id, fields,
                              error);
}

bool store_each_subscription(struct store *store, stored_subscription_fn *visit, void *context, struct error *error)
{
    struct walk walk = {.store = store, .visit_subscription = visit, .context = context};
    return each_record(store, KEY_SUBSCRIPTION, visit_subscription, &walk, error);
}
