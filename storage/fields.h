/* The fields that stored records are made of: numbers of variable length, and texts. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

/* Seven bits a byte, lowest first. */
static inline void field_put_number(struct buffer *out, uint64_t number)
{
    char *room = buffer_reserve(out, 10), *at = room;
    if (UNLIKELY(!room))
        return;
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    out->length += (size_t)(at - room);
}

static inline void field_put_text(struct buffer *out, struct text text)
{
    field_put_number(out, text.length);
    buffer_add_text(out, text);
}

/* Reading past the end, or anything malformed, sets `damaged` and gives zeros, so a reader checks once, at the end. */
struct fields {
    struct text rest;
    bool damaged;
};

uint64_t field_get_number(struct fields *fields);
struct text field_get_text(struct fields *fields);
