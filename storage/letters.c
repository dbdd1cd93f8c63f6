#include "storage/letters.h"

#include "storage/internal.h"

void store_put_letter(struct store_batch *batch, const struct stored_letter *letter)
{
    bytes_put_varint(&batch->scratch, letter->leads);
    bytes_put_varint(&batch->scratch, (uint64_t)letter->posted);
    bytes_put_text(&batch->scratch, letter->url);
    bytes_put_text(&batch->scratch, letter->body);
    bytes_put_text(&batch->scratch, letter->caller);
    store_put_scratch(batch, key_of(KEY_LETTER, letter->id));
}

void store_delete_letter(struct store_batch *batch, uint64_t id)
{
    store_delete_key(batch, key_of(KEY_LETTER, id));
}

struct walk {
    stored_letter_fn *visit;
    void *context;
};

static bool visit_letter(void *context, uint64_t id, struct byte_reader *fields, struct error *error)
{
    const struct walk *walk = context;
    struct stored_letter letter = {id};
    letter.leads = bytes_get_varint(fields);
    letter.posted = (nanos)bytes_get_varint(fields);
    letter.url = bytes_get_text(fields);
    letter.body = bytes_get_text(fields);
    if (fields->rest.length)
        letter.caller = bytes_get_text(fields);
    return (!fields->failed || store_damaged("a reply to an agent is unreadable", error)) &&
           walk->visit(walk->context, &letter, error);
}

bool store_each_letter(struct store *store, stored_letter_fn *visit, void *context, struct error *error)
{
    return store_walk(store, key_of(KEY_LETTER, 0), SIZE_MAX, visit_letter, &(struct walk){visit, context}, error);
}
