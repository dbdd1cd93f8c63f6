/* Everything stored but notifications. A reader ignores fields after those it knows, so that a record can grow. */
#include "storage/internal.h"

#include "base/bounds.h"
#include "base/events/origin.h"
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
    store_write(batch, (struct write){WRITE_PUT, key_text(&key), buffer_text(&batch->scratch)});
    buffer_clear(&batch->scratch);
}

void store_delete_key(struct store_batch *batch, struct key key)
{
    store_write(batch, (struct write){WRITE_DELETE, key_text(&key)});
}

struct scan scan_family(struct store *store, rocksdb_column_family_handle_t *family, struct key first)
{
    struct scan scan = {rocksdb_create_iterator_cf(store->db, store->reading, family), first.bytes[0]};
    rocksdb_iter_seek(scan.iterator, first.bytes, sizeof first);
    return scan;
}

bool scan_next(struct scan *scan)
{
    if (scan->has_begun)
        rocksdb_iter_next(scan->iterator);
    scan->has_begun = true;
    size_t length;
    const char *key = rocksdb_iter_valid(scan->iterator) ? rocksdb_iter_key(scan->iterator, &length) : NULL;
    if (!key || length != sizeof(struct key) || key[0] != scan->kind)
        return false;
    const char *value = rocksdb_iter_value(scan->iterator, &length);
    scan->id = key_number(key);
    scan->fields = (struct byte_reader){{value, length}};
    return true;
}

bool scan_succeeded(const struct scan *scan, struct error *error)
{
    char *failure = NULL;
    rocksdb_iter_get_error(scan->iterator, &failure);
    return store_check(failure, "read the store", error);
}

void scan_free(struct scan *scan)
{
    rocksdb_iter_destroy(scan->iterator);
}

/* ---- Numbers, the catalog and the channel tree ---- */

void store_put_number(struct store_batch *batch, enum store_number which, uint64_t value)
{
    PUT_RECORD(batch, key_of(KEY_NUMBER, which), value);
}

bool store_get_counter(struct store *store, struct key key, uint64_t *number, struct error *error)
{
    SCOPED(buffer) value = {0};
    if (!store_get(store, key, &value, error))
        return false;
    struct byte_reader fields = {buffer_text(&value)};
    return !value.length || GET_FIELDS(&fields, *number) || store_damaged("a counter is unreadable", error);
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
    SCOPED(buffer) value = {0};
    if (!store_get(store, key_of(KEY_CATALOG, 0), &value, error))
        return NULL;
    return value.length ? catalog_read(buffer_text(&value), error) : catalog_copy(NULL, error);
}

void store_put_channels(struct store_batch *batch, struct text record)
{
    buffer_add_text(&batch->scratch, record);
    store_put_scratch(batch, key_of(KEY_CHANNELS, 0));
}

bool store_get_channels(struct store *store, struct buffer *record, struct error *error)
{
    return store_get(store, key_of(KEY_CHANNELS, 0), record, error);
}

/* ---- Rules ---- */

void store_put_rule(struct store_batch *batch, const struct stored_rule *rule)
{
    PUT_FIELDS(&batch->scratch, rule->version, rule->name, rule->owner, rule->source, rule->seeded);
    bool has_tail = rule->disabled_source.length || rule->counted_from;
    if (rule->start.generation || has_tail)
        PUT_FIELDS(&batch->scratch, rule->start.generation, rule->start.since);
    if (rule->home || has_tail)
        bytes_put_varint(&batch->scratch, rule->home);
    if (has_tail)
        PUT_FIELDS(&batch->scratch, rule->disabled_source, rule->counted_from);
    store_put_scratch(batch, key_of(KEY_RULE, rule->id));
}

bool store_parse_rule(uint64_t id, struct byte_reader *fields, struct stored_rule *rule, struct error *error)
{
    rule->id = id;
    GET_FIELDS(fields, rule->version, rule->name, rule->owner, rule->source);
    rule->seeded = fields->rest.length && bytes_get_varint(fields);
    rule->start = (struct rule_start){rule->version, rule->seeded ? NANOS_MIN : NANOS_MAX};
    if (fields->rest.length)
        GET_FIELDS(fields, rule->start.generation, rule->start.since);
    uint64_t home = fields->rest.length ? bytes_get_varint(fields) : 0;
    bytes_require(fields, home <= UINT8_MAX + 1);
    rule->home = (uint16_t)home;
    rule->disabled_source = fields->rest.length ? bytes_get_text(fields) : TEXT("");
    rule->counted_from = fields->rest.length ? (uint32_t)bytes_get_varint(fields) : 0;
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
    store_delete_key(batch, key_of(KEY_RULE_COUNT, rule->id));
    if (!rule->owner.length && !key.failed)
        store_write(batch, (struct write){WRITE_PUT, buffer_text(&key), TEXT("")});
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
    SCOPED(buffer) value = {0};
    struct stored_rule stored;
    if (!store_get(store, key_of(KEY_RULE, rule), &value, error) ||
        !store_parse_rule(rule, &(struct byte_reader){buffer_text(&value)}, &stored, error))
        return false;
    buffer_add_text(out, stored.source);
    return !out->failed || error_no_memory(error);
}

bool store_each_rule(struct store *store, stored_rule_fn *visit, void *context, struct error *error)
{
    SCOPED(scan) scan = scan_from(store, key_of(KEY_RULE, 0));
    for (struct stored_rule rule; scan_next(&scan);)
        if (!store_parse_rule(scan.id, &scan.fields, &rule, error) || !visit(context, &rule, error))
            return false;
    return scan_succeeded(&scan, error);
}

/* ---- Subscriptions ---- */

/* After its rules. A record may end before any of the later groups. */
#define SUBSCRIPTION_FIELDS(s, ipv4)                                                                                   \
    (s)->target, (s)->encoding, ipv4, (s)->lease, (s)->expires, (s)->start, (s)->agent, (s)->addressee,                \
        (s)->conversation, (s)->reply_with
#define ACCESS_FIELDS(s) (s)->principal, (s)->globs, (s)->glob_owner, (s)->headers
#define SINK_FIELDS(s)                                                                                                 \
    (s)->batch, (s)->labels, (s)->template, (s)->content_type, (s)->config, (s)->ca, (s)->certificate, (s)->key

void store_put_subscription(struct store_batch *batch, const struct stored_subscription *subscription)
{
    struct buffer *out = &batch->scratch;
    bytes_put_varint(out, subscription->rule_count);
    for (uint32_t i = 0; i < subscription->rule_count; i++)
        bytes_put_varint(out, subscription->rules[i]);
    struct endpoint address = subscription->address;
    uint32_t ipv4 = address.is_ipv6 ? 0 : origin_at(address, 0).address;
    struct text ipv6 = {(const char *)address.bytes, address.is_ipv6 ? sizeof address.bytes : 0};
    PUT_FIELDS(out, SUBSCRIPTION_FIELDS(subscription, ipv4));
    PUT_FIELDS(out, ACCESS_FIELDS(subscription), subscription->recipient, subscription->own_address, subscription->node,
               subscription->accepted);
    PUT_FIELDS(out, SINK_FIELDS(subscription));
    PUT_FIELDS(out, subscription->language, subscription->ontology);
    PUT_FIELDS(out, ipv6);
    store_put_scratch(batch, key_of(KEY_SUBSCRIPTION, subscription->id));
}

void store_put_cursor(struct store_batch *batch, uint64_t subscription, uint64_t position)
{
    PUT_RECORD(batch, key_of(KEY_CURSOR, subscription), position);
}

void store_delete_subscription(struct store_batch *batch, uint64_t id)
{
    store_delete_key(batch, key_of(KEY_SUBSCRIPTION, id));
    store_delete_key(batch, key_of(KEY_CURSOR, id));
}

bool store_visit_subscription(struct store *store, uint64_t id, struct byte_reader *fields,
                              stored_subscription_fn *visit, void *context, struct error *error)
{
    uint64_t rule_count = bytes_get_varint(fields);
    if (rule_count > fields->rest.length)
        return store_damaged("a subscription is unreadable", error);
    uint64_t *rules = calloc(rule_count + 1, sizeof *rules);
    if (!rules)
        return error_no_memory(error);
    for (uint64_t i = 0; i < rule_count; i++)
        rules[i] = bytes_get_varint(fields);
    struct stored_subscription subscription = {.id = id, .rules = rules, .rule_count = (uint32_t)rule_count};
    uint32_t ipv4;
    GET_FIELDS(fields, SUBSCRIPTION_FIELDS(&subscription, ipv4));
    if (fields->rest.length)
        GET_FIELDS(fields, ACCESS_FIELDS(&subscription));
    if (fields->rest.length)
        GET_FIELDS(fields, subscription.recipient, subscription.own_address);
    if (fields->rest.length)
        subscription.node = (uint8_t)bytes_get_varint(fields);
    if (fields->rest.length)
        subscription.accepted = bytes_get_varint(fields);
    if (fields->rest.length)
        GET_FIELDS(fields, SINK_FIELDS(&subscription));
    if (fields->rest.length)
        GET_FIELDS(fields, subscription.language, subscription.ontology);
    struct text ipv6 = fields->rest.length ? bytes_get_text(fields) : TEXT("");
    subscription.address = ipv6.length && bytes_require(fields, ipv6.length == sizeof subscription.address.bytes)
                               ? endpoint_from_bytes((const uint8_t *)ipv6.data, true, 0)
                               : endpoint_ipv4(ipv4, 0);
    uint64_t cursor = subscription.start;
    bool going = (!fields->failed || store_damaged("a subscription is unreadable", error)) &&
                 store_get_counter(store, key_of(KEY_CURSOR, id), &cursor, error) &&
                 visit(context, &subscription, cursor, error);
    free(rules);
    return going;
}

bool store_each_subscription(struct store *store, stored_subscription_fn *visit, void *context, struct error *error)
{
    SCOPED(scan) scan = scan_from(store, key_of(KEY_SUBSCRIPTION, 0));
    while (scan_next(&scan))
        if (!store_visit_subscription(store, scan.id, &scan.fields, visit, context, error))
            return false;
    return scan_succeeded(&scan, error);
}
