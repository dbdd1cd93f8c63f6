/* Writes or reads up to 16 fields of a record at once: a `struct text` as a text, and anything else as a varint. A
 * reader and a writer that share one list cannot disagree:
 *
 *     #define REPLY_FIELDS(reply) (reply)->posted, (reply)->url, (reply)->body
 *     PUT_FIELDS(out, REPLY_FIELDS(reply));
 *     if (!GET_FIELDS(in, REPLY_FIELDS(reply)))
 *
 * A number that is too large for its field is cut short, so check one that must be in range as a uint64_t. */
#pragma once

#include "base/bytes.h"

#define PUT_FIELDS(out, ...) (FIELDS_RESCAN(FIELDS_EACH(FIELD_PUT, out, __VA_ARGS__)))
/* False if the reader has failed, now or before. */
#define GET_FIELDS(in, ...) (FIELDS_RESCAN(FIELDS_EACH(FIELD_GET, in, __VA_ARGS__)), bytes_require(in, true))

/* The same with 64 bits for each number and for a text's length, as saved state has them. */
#define PUT_WORDS(out, ...) (FIELDS_RESCAN(FIELDS_EACH(WORD_PUT, out, __VA_ARGS__)))
#define GET_WORDS(in, ...) (FIELDS_RESCAN(FIELDS_EACH(WORD_GET, in, __VA_ARGS__)), bytes_require(in, true))

#define WORD_PUT(out, field) _Generic((field), struct text : bytes_put_text64, default : bytes_put_u64)(out, field)
#define WORD_GET(in, field) (field) = _Generic((field), struct text : bytes_get_text64, default : bytes_get_u64)(in)
#define FIELD_PUT(out, field) _Generic((field), struct text : bytes_put_text, default : bytes_put_varint)(out, field)
#define FIELD_GET(in, field) (field) = _Generic((field), struct text : bytes_get_text, default : bytes_get_varint)(in)

/* A macro cannot call itself, so each step leaves the call for the next field to a later scan. */
#define FIELDS_EACH(...) FIELDS_STEP(__VA_ARGS__)
#define FIELDS_STEP(act, bytes, field, ...)                                                                            \
    act(bytes, field) __VA_OPT__(, FIELDS_NEXT FIELDS_LATER(act, bytes, __VA_ARGS__))
#define FIELDS_NEXT() FIELDS_STEP
#define FIELDS_LATER ()
#define FIELDS_RESCAN(...) FIELDS_RESCAN_4(FIELDS_RESCAN_4(FIELDS_RESCAN_4(FIELDS_RESCAN_4(__VA_ARGS__))))
#define FIELDS_RESCAN_4(...) FIELDS_SCAN(FIELDS_SCAN(FIELDS_SCAN(__VA_ARGS__)))
#define FIELDS_SCAN(...) __VA_ARGS__
