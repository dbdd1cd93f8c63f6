#include "storage/replies.h"

#include "storage/internal.h"

void store_put_reply(struct store_batch *batch, const struct stored_reply *reply)
{
    bytes_put_varint(&batch->scratch, reply->leads);
    bytes_put_varint(&batch->scratch, (uint64_t)reply->posted);
    bytes_put_text(&batch->scratch, reply->url);
    bytes_put_text(&batch->scratch, reply->body);
    bytes_put_text(&batch->scratch, reply->caller);
    store_put_scratch(batch, key_of(KEY_REPLY, reply->id));
}

void store_delete_reply(struct store_batch *batch, uint64_t id)
{
    store_delete_key(batch, key_of(KEY_REPLY, id));
}

struct walk {
    stored_reply_fn *visit;
    void *context;
};

static bool visit_reply(void *context, uint64_t id, struct byte_reader *fields, struct error *error)
{
    const struct walk *walk = context;
    struct stored_reply reply = {id};
    reply.leads = bytes_get_varint(fields);
    reply.posted = (nanos)bytes_get_varint(fields);
    reply.url = bytes_get_text(fields);
    reply.body = bytes_get_text(fields);
    if (fields->rest.length)
        reply.caller = bytes_get_text(fields);
    return (!fields->failed || store_damaged("a reply to an agent is unreadable", error)) &&
           walk->visit(walk->context, &reply, error);
}

bool store_each_reply(struct store *store, stored_reply_fn *visit, void *context, struct error *error)
{
    return store_walk(store, key_of(KEY_REPLY, 0), SIZE_MAX, visit_reply, &(struct walk){visit, context}, error);
}
