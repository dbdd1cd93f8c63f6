/* Requests in FIPA's HTTP transport: a Content-Type on the first line, and then the body. */
#include "codec/mtp.h"
#include "base/utf8.h"
#include "tests/codec/properties.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A message means the same in the envelope that Trawl writes as it does bare. */
static const char *check_reply(const struct mtp_message *mtp, const struct acl_message *message, struct arena *arena)
{
    struct buffer payload = {0}, body = {0};
    acl_write(&payload, message);
    mtp_write(&body, &(struct mtp_message){mtp->to, mtp->from, buffer_text(&payload)}, 0);
    struct mtp_message again;
    struct acl_message bare, wrapped;
    struct error error;
    const char *failure = NULL;
    if (!mtp_read(text_of(mtp_type_of(buffer_text(&body)).string), buffer_text(&body), arena, &again, &error))
        failure = error.code == REJECT_OVER_LIMIT ? NULL : "what was written cannot be read";
    else if (!text_equal(text_trim(mtp->from.name), again.to.name))
        failure = "the name has changed";
    else if (acl_parse(buffer_text(&payload), arena, &bare, &error) &&
             !(acl_parse(again.payload, arena, &wrapped, &error) && text_equal(bare.content, wrapped.content)))
        failure = "the content has changed";
    buffer_free(&payload);
    buffer_free(&body);
    return failure;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *newline = size ? memchr(data, '\n', size) : NULL;
    if (!newline)
        return 0;
    struct text type = exact_copy((struct text){(const char *)data, (size_t)(newline - data)});
    struct text body = {(const char *)newline + 1, size - type.length - 1};
    struct arena *arena = scratch_arena();
    struct mtp_message mtp;
    struct acl_message message;
    struct error error;
    bool read = mtp_read(type, body, arena, &mtp, &error);
    require(utf8_valid(mtp.from.name) && utf8_valid(mtp.to.name) ? NULL : "a name is not UTF-8");
    if (read && acl_parse(mtp.payload, arena, &message, &error))
        require(check_reply(&mtp, &message, arena));
    free((char *)type.data);
    return 0;
}
