/* The parenthesised syntax that ACL messages and their content share; private to codec/. As in JADE, \" is a string's
 * only escape, and #N" starts a string of N bytes. */
#pragma once

#include "codec/acl.h"
#include "codec/reader.h"

struct sl_token {
    struct text text;
    bool quoted;
};

/* Reads a word or a string. `expected` is for the error when there is neither. */
const char *sl_read_token(struct reader *reader, const char *at, struct sl_token *token, const char *expected);

/* `at` is on the ':', which the paper follows with a space. Skips the white space after the name too. */
const char *sl_read_name(struct reader *reader, const char *at, struct text *name);

/* Takes out the backslash before each quote. */
bool sl_unescape(struct reader *reader, struct text *text);

/* When `at` is on #N", the position of the N bytes, which may run past `end`; otherwise NULL. */
const char *sl_counted_string(const char *at, const char *end, size_t *length);

/* `at` is on the '('. Fills the event's type and members, and leaves it to be conformed. */
const char *sl_read_event(struct reader *reader, const char *at, const struct catalog *catalog, struct text forced_type,
                          struct event *event);

/* Whether `word` is `lower`, which starts with a letter, in any case. */
static ALWAYS_INLINE bool sl_is(struct text word, struct text lower)
{
    return word.length == lower.length && (word.data[0] | 0x20) == lower.data[0] &&
           (memcmp(word.data, lower.data, lower.length) == 0 || text_equal_caseless(word, lower));
}

static inline bool sl_is_list_word(const struct sl_token *head)
{
    return !head->quoted && (sl_is(head->text, TEXT("set")) || sl_is(head->text, TEXT("sequence")));
}

void sl_write_string(struct buffer *out, struct text text);
/* Without quotes where both Trawl and JADE read that as the same string. */
void sl_write_word(struct buffer *out, struct text text);

/* (heat :value 27), with `extra` (which may be NULL) as a last attribute. */
void sl_write_event(struct buffer *out, const struct event *event, const struct member *extra);
