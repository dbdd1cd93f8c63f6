/* Any text as the token of a notification, of the event log and of a history query. What is accepted must mean the same
 * when it is written again. */
#include "ctl/recovery/history_token.h"
#include "storage/event_log.h"
#include "storage/internal.h"
#include "storage/reader.h"

#include <stdlib.h>

#define SEAL 7

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* The store is empty, so only its first position may pass. */
static void check_store_tokens(struct text text)
{
    static struct store *store;
    struct error error;
    store = store ? store : store_create(&STORE_DEFAULT_OPTIONS, &error);
    require(store);
    struct store_place place;
    uint64_t position;
    if (store_parse_place(store, text, &place, &error))
        require(!place.position && !place.accepted && !store_token_is_ahead(store, text) &&
                text_starts_with(text, text_of(store_token(store, 0).text)));
    else
        require(error.code == STORE_BAD_TOKEN);
    uint32_t identity;
    if (text.length && store_read_token(text, text.data[0], &identity, &position))
        require(memcmp(store_write_token(text.data[0], identity, position).text, text.data, text.length) == 0);
}

static bool cuts_equal(struct log_cut a, struct log_cut b)
{
    return a.position == b.position && a.event_clock == b.event_clock && (!a.event_clock || a.clock == b.clock);
}

/* Hardly any input has the right check, but every input fills in the token, which is then written with one. */
static void check_history_token(struct text text)
{
    struct history_token token = {0}, again;
    struct error error;
    require(history_token_parse(text, SEAL, &token, &error) || error.code == STORE_BAD_TOKEN);
    struct buffer written = {0};
    history_token_write(&written, &token, SEAL);
    require(history_token_parse(buffer_text(&written), SEAL, &again, &error));
    require(again.range.since == token.range.since && again.range.until == token.range.until &&
            again.skip == token.skip && cuts_equal(again.anchor, token.anchor) &&
            (!token.end.event_clock || cuts_equal(again.end, token.end)));
    written.length--;
    require(!history_token_parse(buffer_text(&written), SEAL, &again, &error));
    buffer_free(&written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text text = {(const char *)data, size};
    check_store_tokens(text);
    check_history_token(text);
    return 0;
}
