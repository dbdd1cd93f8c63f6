#include "storage/rule_flags.h"

#include "storage/internal.h"

#define LEAST_LIMITS 4 /* a record may end after these */

void store_put_flag(struct store_batch *batch, const struct stored_flag *flag)
{
    PUT_FIELDS(&batch->scratch, flag->wall, flag->clock);
    for (size_t i = 0; i < COUNT_OF(flag->hits); i++)
        bytes_put_varint(&batch->scratch, flag->hits[i]);
    store_put_scratch(batch, key_of(KEY_RULE_FLAG, flag->rule));
}

void store_delete_flag(struct store_batch *batch, uint64_t rule)
{
    store_delete_key(batch, key_of(KEY_RULE_FLAG, rule));
}

bool store_each_flag(struct store *store, stored_flag_fn *visit, void *context, struct error *error)
{
    SCOPED(scan) scan = scan_from(store, key_of(KEY_RULE_FLAG, 0));
    while (scan_next(&scan)) {
        struct stored_flag flag = {scan.id};
        GET_FIELDS(&scan.fields, flag.wall, flag.clock);
        for (size_t i = 0; i < COUNT_OF(flag.hits) && (i < LEAST_LIMITS || scan.fields.rest.length); i++)
            flag.hits[i] = bytes_get_varint(&scan.fields);
        if (scan.fields.failed)
            return store_damaged("a rule's flag is unreadable", error);
        if (!visit(context, &flag, error))
            return false;
    }
    return scan_succeeded(&scan, error);
}
