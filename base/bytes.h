/* The numbers and texts that stored and exchanged records are made of. A varint has seven bits in each byte,
 * lowest first. A number of fixed width is little-endian. A text is its length and then its bytes.
 *
 * A writer checks `failed` in its buffer once, at the end, and a reader does the same. */
#pragma once

#include "base/buffer.h"

#include <endian.h>
#include <stdint.h>

#define VARINT_MAX_BYTES 10

/* ---- In memory whose size the caller has checked. A width is at most 8 bytes, and a store returns its end. ---- */

static ALWAYS_INLINE char *le_store(char *at, uint64_t number, size_t width)
{
    number = htole64(number);
    memcpy(at, &number, width);
    return at + width;
}

static ALWAYS_INLINE uint64_t le_load(const char *at, size_t width)
{
    uint64_t number = 0;
    memcpy(&number, at, width);
    return le64toh(number);
}

static ALWAYS_INLINE char *varint_store(char *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    return at;
}

/* ---- Writing ---- */

/* For when the buffer has to grow, or has less room than the longest varint. */
void bytes_put_varint_near_end(struct buffer *out, uint64_t number);

static inline void bytes_put_varint(struct buffer *out, uint64_t number)
{
    if (UNLIKELY(out->capacity - out->length < VARINT_MAX_BYTES))
        bytes_put_varint_near_end(out, number);
    else
        out->length = (size_t)(varint_store(out->data + out->length, number) - out->data);
}

static ALWAYS_INLINE void bytes_put_uint(struct buffer *out, uint64_t number, size_t width)
{
    number = htole64(number);
    buffer_add(out, &number, width);
}

void bytes_put_u64(struct buffer *out, uint64_t number);

/* With a varint for its length. */
static inline void bytes_put_text(struct buffer *out, struct text text)
{
    bytes_put_varint(out, text.length);
    buffer_add_text(out, text);
}

/* Makes one such text of what has been written since `start`. */
void bytes_close_text(struct buffer *out, size_t start);

/* With 64 bits for its length. */
void bytes_put_text64(struct buffer *out, struct text text);

/* What is written between these two becomes one such text. */
size_t bytes_open_text64(struct buffer *out);
void bytes_close_text64(struct buffer *out, size_t opened);

/* ---- Reading ---- */

/* Reading past the end, or anything malformed, sets `failed`. From then on every read gives zero or an empty text, and
 * leaves nothing in `rest`. Texts point into the input. */
struct byte_reader {
    struct text rest;
    struct arena *arena; /* only for base/events/value_bytes.h */
    bool failed;
    unsigned format; /* the caller's: that of the whole record, for parts that differ between formats */
};

/* Fails the reader unless `condition` holds. False if it has failed, now or before. */
static inline bool bytes_require(struct byte_reader *in, bool condition)
{
    if (LIKELY(condition && !in->failed))
        return true;
    in->failed = true;
    in->rest.length = 0;
    return false;
}

static inline struct text bytes_get(struct byte_reader *in, uint64_t length)
{
    if (!bytes_require(in, length <= in->rest.length))
        return TEXT("");
    struct text taken = {in->rest.data, length};
    in->rest = (struct text){taken.data + length, in->rest.length - length};
    return taken;
}

static ALWAYS_INLINE uint64_t bytes_get_uint(struct byte_reader *in, size_t width)
{
    struct text bytes = bytes_get(in, width);
    return bytes.length ? le_load(bytes.data, width) : 0;
}

uint64_t bytes_get_u64(struct byte_reader *in);

/* For a varint of any length. */
uint64_t bytes_get_long_varint(struct byte_reader *in);

static inline uint64_t bytes_get_varint(struct byte_reader *in)
{
    return LIKELY(in->rest.length && !(in->rest.data[0] & 0x80)) ? bytes_get_uint(in, 1) : bytes_get_long_varint(in);
}

static inline struct text bytes_get_text(struct byte_reader *in)
{
    return bytes_get(in, bytes_get_varint(in));
}

struct text bytes_get_text64(struct byte_reader *in);

/* Fails the reader unless the text is valid UTF-8. */
struct text bytes_require_utf8(struct byte_reader *in, struct text text);
