/* UTF-8, strictly: no overlong forms, surrogates or code points past U+10FFFF. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

#define BYTE_ORDER_MARK TEXT("\xef\xbb\xbf")

/* The length of the character that starts `text`, or 0 when that is not valid. */
size_t utf8_decode(struct text text, uint32_t *code_point);
/* Returns the length written. */
size_t utf8_encode(uint32_t code_point, char out[4]);

/* Whether a terminal would act on the character instead of showing it. */
bool utf8_is_control(uint32_t code_point);

/* How many bytes at the start of `text` are valid. */
size_t utf8_valid_length(struct text text);

static inline bool utf8_valid(struct text text)
{
    return utf8_valid_length(text) == text.length;
}

/* Writes any bytes so that a terminal shows them and obeys none: controls, direction overrides and broken UTF-8
 * become escapes such as \n, \x1b and \u202e. */
void utf8_write_printable(struct buffer *out, struct text text);

/* Writes U+FFFD, which takes 3 bytes, for each byte that is not UTF-8. */
void utf8_write_repaired(struct buffer *out, struct text text);
