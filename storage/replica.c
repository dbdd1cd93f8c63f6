/* Exported writes are, for each: a key as a text, a number that is 1 for a put, and then a put's value as a text. */
#include "storage/replica.h"

#include "storage/internal.h"

void replica_put(struct store_batch *batch, enum replica_record which, struct text record)
{
    buffer_add_text(&batch->scratch, record);
    store_put_scratch(batch, key_of(KEY_REPLICA, which));
}

bool replica_get(struct store *store, enum replica_record which, struct buffer *record, struct error *error)
{
    return store_get(store, key_of(KEY_REPLICA, which), record, error);
}

void replica_adopt_identity(struct store *store, uint32_t identity)
{
    store->identity = identity;
}

void replica_skip_to(struct store_batch *batch, uint64_t position)
{
    batch->skip_to = position;
}

struct write {
    struct text key, value;
    bool is_put;
};

static bool is_shared(struct text key)
{
    static const char kinds[] = {KEY_CATALOG, KEY_CATALOG_MARK, KEY_RULE, KEY_SUBSCRIPTION, KEY_CURSOR};
    return key.length && (key.data[0] == KEY_FORMER_NAME ||
                          (key.length == sizeof(struct key) && memchr(kinds, key.data[0], sizeof kinds)));
}

struct export
{
    struct buffer *out;
    uint64_t subscription;
    bool has_more;
};

static void export_write(struct export *export, struct write write)
{
    if (!is_shared(write.key))
        return;
    PUT_FIELDS(export->out, write.key, write.is_put);
    if (write.is_put)
        bytes_put_text(export->out, write.value);
    uint64_t id =
        write.key.data[0] == KEY_SUBSCRIPTION || write.key.data[0] == KEY_CURSOR ? key_number(write.key.data) : 0;
    export->has_more |= !id || (export->subscription && export->subscription != id);
    export->subscription = id;
}

static void export_put(void *export, const char *key, size_t key_length, const char *value, size_t length)
{
    export_write(export, (struct write){{key, key_length}, {value, length}, true});
}

static void export_deletion(void *export, const char *key, size_t key_length)
{
    export_write(export, (struct write){{key, key_length}});
}

uint64_t replica_export(const struct store_batch *batch, struct buffer *writes)
{
    struct export export = {writes};
    rocksdb_writebatch_iterate(batch->writes, &export, export_put, export_deletion);
    writes->failed |= batch->out_of_memory;
    return export.has_more ? 0 : export.subscription;
}

static bool next_write(struct byte_reader *in, struct write *write)
{
    if (!in->rest.length)
        return false;
    GET_FIELDS(in, write->key, write->is_put);
    write->value = write->is_put ? bytes_get_text(in) : TEXT("");
    return bytes_require(in, is_shared(write->key));
}

void replica_import(struct store_batch *batch, struct text writes)
{
    struct write write;
    for (struct byte_reader in = {writes}; next_write(&in, &write);) {
        if (write.is_put)
            rocksdb_writebatch_put(batch->writes, write.key.data, write.key.length, write.value.data,
                                   write.value.length);
        else
            rocksdb_writebatch_delete(batch->writes, write.key.data, write.key.length);
    }
}

static bool visit_write(struct store *store, const struct write *write, const struct replica_visitor *visitor,
                        struct error *error)
{
    char kind = write->key.data[0];
    struct byte_reader value = {write->value};
    struct stored_rule rule;
    if (kind == KEY_CATALOG && write->is_put && visitor->catalog)
        return visitor->catalog(visitor->context, write->value, error);
    if (kind == KEY_RULE && write->is_put && visitor->rule)
        return store_parse_rule(key_number(write->key.data), &value, &rule, error) &&
               visitor->rule(visitor->context, &rule, error);
    if (kind == KEY_RULE && !write->is_put && visitor->rule_removed)
        return visitor->rule_removed(visitor->context, key_number(write->key.data), error);
    if (kind == KEY_SUBSCRIPTION && write->is_put && visitor->subscription)
        return store_visit_subscription(store, key_number(write->key.data), &value, visitor->subscription,
                                        visitor->context, error);
    if (kind == KEY_SUBSCRIPTION && !write->is_put && visitor->subscription_removed)
        return visitor->subscription_removed(visitor->context, key_number(write->key.data), error);
    return true;
}

bool replica_visit(struct store *store, struct text writes, const struct replica_visitor *visitor, struct error *error)
{
    struct byte_reader in = {writes};
    for (struct write write; next_write(&in, &write);)
        if (!visit_write(store, &write, visitor, error))
            return false;
    return !in.failed || error_set(error, "a change from another node is damaged, or is from a newer release");
}
