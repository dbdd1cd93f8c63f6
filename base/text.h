/* A borrowed run of bytes. It need not end in NUL, and may hold NUL. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct text {
    const char *data;
    size_t length;
};

#define TEXT(literal) ((struct text){"" literal, sizeof(literal) - 1})
/* For "%.*s". */
#define TEXT_ARGS(text) (int)(text).length, ((text).data ? (text).data : "")

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static inline struct text text_between(const char *from, const char *to)
{
    return (struct text){from, (size_t)(to - from)};
}

static inline const char *text_end(struct text text)
{
    return text.data + text.length;
}

/* Without its first `length` bytes, which it must have. */
static inline struct text text_after(struct text text, size_t length)
{
    return (struct text){text.data + length, text.length - length};
}

/* At most `length` bytes of its start. */
static inline struct text text_first(struct text text, size_t length)
{
    return (struct text){text.data, LESSER(text.length, length)};
}

static ALWAYS_INLINE bool text_equal(struct text a, struct text b)
{
    if (a.length != b.length)
        return false;
    if (a.length > 16)
        return memcmp(a.data, b.data, a.length) == 0;
    /* Names and keys are short, and a call would cost more than two overlapping comparisons. */
    size_t length = a.length;
    if (length >= 8)
        return !memcmp(a.data, b.data, 8) && !memcmp(a.data + length - 8, b.data + length - 8, 8);
    if (length >= 4)
        return !memcmp(a.data, b.data, 4) && !memcmp(a.data + length - 4, b.data + length - 4, 4);
    return !length || (a.data[0] == b.data[0] && a.data[length / 2] == b.data[length / 2] &&
                       a.data[length - 1] == b.data[length - 1]);
}

static inline int text_compare(struct text a, struct text b)
{
    size_t common = a.length < b.length ? a.length : b.length;
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

static inline bool text_starts_with(struct text text, struct text prefix)
{
    return text.length >= prefix.length && text_equal((struct text){text.data, prefix.length}, prefix);
}

static inline bool text_ends_with(struct text text, struct text suffix)
{
    return suffix.length == 0 || (text.length >= suffix.length &&
                                  memcmp(text.data + text.length - suffix.length, suffix.data, suffix.length) == 0);
}

/* Takes `prefix` off `rest`, if it is there. */
static inline bool text_take(struct text *rest, struct text prefix)
{
    bool found = text_starts_with(*rest, prefix);
    if (found)
        *rest = text_after(*rest, prefix.length);
    return found;
}

static inline bool ascii_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool ascii_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline char ascii_lower(char c)
{
    return c >= 'A' && c <= 'Z' ? (char)(c + ('a' - 'A')) : c;
}

static inline bool ascii_is_letter(char c)
{
    return ascii_lower(c) >= 'a' && ascii_lower(c) <= 'z';
}

/* A letter, a digit or an underscore. */
static inline bool ascii_is_word(char c)
{
    return ascii_is_letter(c) || ascii_is_digit(c) || c == '_';
}

/* Ignores the case of ASCII letters only. */
static inline bool text_equal_caseless(struct text a, struct text b)
{
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++)
        if (ascii_lower(a.data[i]) != ascii_lower(b.data[i]))
            return false;
    return true;
}

static inline struct text text_trim(struct text text)
{
    while (text.length && ascii_is_space(text.data[0]))
        text.data++, text.length--;
    while (text.length && ascii_is_space(text.data[text.length - 1]))
        text.length--;
    return text;
}

/* ---- Off the hot path ---- */

bool text_contains(struct text text, const char *part);
/* Takes what comes before `separator` off `rest`, and the separator too; or everything when there is none. */
struct text text_take_until(struct text *rest, const char *separator);
/* `words` has a space between each two. */
bool text_is_among(struct text word, const char *words);
bool text_is_among_caseless(struct text word, const char *words);
/* The number that the text spells in digits alone, if that is at most `most`; otherwise -1. */
int text_parse_digits(struct text digits, int most);
