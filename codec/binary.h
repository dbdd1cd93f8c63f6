/* Trawl's own binary events, laid out as docs/events.md says; private to codec/. */
#pragma once

#include "codec/decoder.h"

/* No UTF-8 text starts with a byte from 0xB0 to 0xBF. Those up to 0xB7 are kept for versions of this layout, and the
 * rest for envelopes, such as one with a publisher's id and sequence number. */
#define BINARY_VERSION_1 0xb1

static inline bool binary_is_reserved(char first)
{
    return ((unsigned char)first & 0xf0) == 0xb0;
}

/* Whether the value is of the field's kind as it stands, and not null. */
static inline bool field_holds(enum field_kind kind, const struct value *value)
{
    static const uint8_t held[] = {
        [FIELD_INT] = 1 << VALUE_INT,
        [FIELD_NUMBER] = 1 << VALUE_INT | 1 << VALUE_DOUBLE,
        [FIELD_STRING] = 1 << VALUE_STRING,
        [FIELD_BOOL] = 1 << VALUE_BOOL,
    };
    return held[kind] >> value->kind & 1;
}

/* Reads the event at the message's cursor, and moves the cursor past all that it accepts or rejects. */
enum decode_result binary_decode(struct decoder *decoder, struct event *event, struct error *error);

/* `extra`, which may be NULL, is one more attribute. */
bool binary_encode(struct buffer *out, const struct event *event, const struct member *extra, struct error *error);
