#include "storage/rule_flags.h"

#include "storage/internal.h"

#define LEAST_LIMITS 4 /* a record may end after these */

void store_put_flag(struct store_batch *batch, const struct stored_flag *flag)
{
    bytes_put_varint(&batch->scratch, (uint64_t)flag->wall);
    bytes_put_varint(&batch->scratch, (uint64_t)flag->clock);
    for (size_t i = 0; i < COUNT_OF(flag->hits); i++)
        bytes_put_varint(&batch->scratch, flag->hits[i]);
    store_put_scratch(batch, key_of(KEY_RULE_FLAG, flag->rule));
}

void store_delete_flag(struct store_batch *batch, uint64_t rule)
{
    store_delete_key(batch, key_of(KEY_RULE_FLAG, rule));
}

struct flag_walk {
    stored_flag_fn *visit;
    void *context;
};

static bool visit_flag(void *context, uint64_t id, struct byte_reader *fields, struct error *error)
{
    const struct flag_walk *walk = context;
    struct stored_flag flag = {id, (nanos)bytes_get_varint(fields)};
    flag.clock = (nanos)bytes_get_varint(fields);
    for (size_t i = 0; i < COUNT_OF(flag.hits) && (i < LEAST_LIMITS || fields->rest.length); i++)
        flag.hits[i] = bytes_get_varint(fields);
    return (!fields->failed || store_damaged("a rule's flag is unreadable", error)) &&
           walk->visit(walk->context, &flag, error);
}

bool store_each_flag(struct store *store, stored_flag_fn *visit, void *context, struct error *error)
{
    return store_walk(store, key_of(KEY_RULE_FLAG, 0), SIZE_MAX, visit_flag, &(struct flag_walk){visit, context},
                      error);
}
