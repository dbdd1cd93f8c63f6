/* Trawl's own binary events, laid out as docs/events.md says; private to codec/. */
#pragma once

#include "codec/decoder.h"

/* No UTF-8 text starts with a byte from 0xB0 to 0xBF. Those up to 0xB7 are kept for versions of this layout, and the
 * rest for envelopes, such as one with a publisher's id and sequence number. */
#define BINARY_VERSION_1 0xb1

enum number_form {
    NUMBER_INTEGER,
    NUMBER_DOUBLE,
    NUMBER_DECIMAL,
    NUMBER_NEGATIVE_DECIMAL,
};

/* A bit for each field, and one more for the extras. */
static inline size_t bitmap_size(const struct declaration *declaration)
{
    return declaration->field_count / 8 + 1;
}

static inline bool binary_is_reserved(char first)
{
    return ((unsigned char)first & 0xf0) == 0xb0;
}

/* Reads the event at the message's cursor, and moves the cursor past all that it accepts or rejects. */
enum decode_result binary_decode(struct decoder *decoder, struct event *event, struct error *error);

/* `extra`, which may be NULL, is one more attribute. */
bool binary_encode(struct buffer *out, const struct event *event, const struct member *extra, struct error *error);
