/* Bytes to text. The character set is the one that a byte order mark states, or else the one that the user named, or
 * else UTF-8; nothing is guessed. What is not valid in its set becomes CHARSET_BAD_BYTE, which UTF-8 never has, so a
 * reader checks only that its text is UTF-8, whatever the set was. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <iconv.h>

#define CHARSET_NAME_MAX_BYTES 47
#define CHARSET_BAD_BYTE '\xff'

/* Whether `iconv --list` has the name. */
bool charset_check(struct text name, struct error *error);

/* Takes any byte order mark off `bytes`, and returns the set that they are in. `named` may be NULL. */
const char *charset_choose(struct text *bytes, const char *named);

/* Appends all of `bytes` as UTF-8. Fails only when the set is unknown; `out` says whether it had room. */
bool charset_decode(struct text bytes, const char *named, struct buffer *out, struct error *error);

/* The same, with converters that the calling thread keeps until it ends. Once the thread has called `charset_prepare`
 * with the name, this neither allocates, given a fixed buffer, nor locks. */
bool charset_decode_often(struct text bytes, const char *named, struct buffer *out, struct error *error);
bool charset_prepare(const char *name, struct error *error);

/* For bytes that come a piece at a time. One thread owns it. */
struct converter {
    iconv_t iconv;
    size_t unit; /* the bytes of the shortest character; 0 when it is not open */
};

bool converter_open(struct converter *converter, const char *name, struct error *error);
void converter_close(struct converter *converter);
/* Takes bytes off `in` and appends their text, until `out` is full. Unless these are the `last`, it leaves a character
 * that is cut short. */
void converter_run(struct converter *converter, struct text *in, bool last, struct buffer *out);
/* Appends any last character that was waiting for an accent. */
void converter_finish(struct converter *converter, struct buffer *out);
