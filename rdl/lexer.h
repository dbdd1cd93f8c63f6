/* Source text to tokens. The lexer has no state, so looking ahead is just lexing from a later offset. The source is
 * valid UTF-8 and ends in its only NUL. Keywords are TOKEN_WORDs: only the parser knows where one is a name. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <stdint.h>

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_BACKTICKED,
    TOKEN_NUMBER, /* with any letters stuck to it, such as a unit */
    TOKEN_STRING,
    TOKEN_RAW_STRING, /* with its r */
    TOKEN_PATTERN,    /* without its flags */
    TOKEN_OPEN,
    TOKEN_CLOSE,
    TOKEN_OPEN_INDEX,
    TOKEN_CLOSE_INDEX,
    TOKEN_OPEN_BOUNDS,
    TOKEN_CLOSE_BOUNDS,
    TOKEN_COMMA,
    TOKEN_DOT,
    TOKEN_ARROW,
    TOKEN_BANG,
    TOKEN_PLUS,
    TOKEN_MINUS,
    TOKEN_STAR,
    TOKEN_SLASH,
    TOKEN_PERCENT,
    TOKEN_COMPARISON,
    TOKEN_INVALID,
};

struct token {
    enum token_kind kind;
    uint32_t start, end;
    uint32_t orders; /* for TOKEN_COMPARISON, the mask of `enum order`s */
};

/* The first token at or after `offset`. */
struct token lexer_token(const char *source, uint32_t offset);
/* The pattern whose opening slash is at `offset`. */
struct token lexer_pattern(const char *source, uint32_t offset);
/* The raw string that the word `token` starts, or else `token`. Only in an expression does an r start one. */
struct token lexer_raw_string(const char *source, struct token token);

/* Says what is wrong with a TOKEN_INVALID. */
void lexer_explain(struct text token, struct error *error);

/* These write what a whole token means, which is never longer than the token, and return its length. For a bad
 * escape, `lexer_unescape_string` sets `*fault` to its offset in the token; otherwise to 0. */
size_t lexer_unescape_string(struct text token, char *out, size_t *fault);
size_t lexer_unescape_pattern(struct text token, char *out);

/* Whether the name can be written without backticks. */
bool lexer_is_word(struct text name);
