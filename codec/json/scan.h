/* JSON's strings and scalars, inline for the readers of members and of rows; private to codec/. */
#pragma once

#include "codec/json/internal.h"

static ALWAYS_INLINE block json_string_stops(block bytes)
{
    return (bytes == '"') | (bytes == '\\') | (bytes < ' ');
}

/* For a string that is not plain ASCII from `at` on. */
const char *json_finish_string(struct reader *reader, const char *first, const char *at, struct text *string);
/* Any value but a string. */
const char *json_read_other(struct reader *reader, const char *at, struct value *value);

/* `at` is on the opening quote. */
static ALWAYS_INLINE const char *json_read_string(struct reader *reader, const char *at, struct text *string)
{
    const char *stop = reader_scan(reader, ++at, json_string_stops);
    if (LIKELY(reader_sees(reader, stop, '"'))) {
        *string = text_between(at, stop);
        return stop + 1;
    }
    struct text unusual = {0}; /* apart from `string`, which can then stay in registers */
    stop = json_finish_string(reader, at, stop, &unusual);
    *string = unusual;
    return stop;
}

static ALWAYS_INLINE const char *json_read_value(struct reader *reader, const char *at, struct value *value)
{
    if (reader_sees(reader, at, '"')) {
        struct text string;
        at = json_read_string(reader, at, &string);
        *value = value_string(string);
        return at;
    }
    const char *after = reader_plain_integer(reader, at, value);
    return after ? after : json_read_other(reader, at, value);
}

/* Skips white space, `c`, and white space again. */
static ALWAYS_INLINE bool json_accept(const struct reader *reader, const char **at, char c)
{
    if (UNLIKELY(!reader_sees(reader, *at, c)) && !reader_sees(reader, *at = reader_skip_space(reader, *at), c))
        return false;
    *at = reader_skip_space(reader, *at + 1);
    return true;
}
