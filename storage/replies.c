#include "storage/replies.h"

#include "storage/internal.h"

void store_put_reply(struct store_batch *batch, const struct stored_reply *reply)
{
    PUT_RECORD(batch, key_of(KEY_REPLY, reply->id), reply->leads, reply->posted, reply->url, reply->body,
               reply->caller);
}

void store_delete_reply(struct store_batch *batch, uint64_t id)
{
    store_delete_key(batch, key_of(KEY_REPLY, id));
}

bool store_each_reply(struct store *store, stored_reply_fn *visit, void *context, struct error *error)
{
    SCOPED(scan) scan = scan_from(store, key_of(KEY_REPLY, 0));
    while (scan_next(&scan)) {
        struct stored_reply reply = {scan.id};
        if (!GET_FIELDS(&scan.fields, reply.leads, reply.posted, reply.url, reply.body) ||
            (scan.fields.rest.length && !GET_FIELDS(&scan.fields, reply.caller)))
            return store_damaged("a reply to an agent is unreadable", error);
        if (!visit(context, &reply, error))
            return false;
    }
    return scan_succeeded(&scan, error);
}
