#include "rdl/lexer.h"

#include "base/utf8.h"
#include "base/value.h"
#include "rdl/pattern_flags.h"

#include <pthread.h>

/* PCRE2 has Unicode's tables, which libc offers only through the locale. */
static pcre2_code *letter, *mark_or_digit;

static pcre2_code *compile_class(const char *set)
{
    int code;
    PCRE2_SIZE offset;
    return pcre2_compile((PCRE2_SPTR)set, PCRE2_ZERO_TERMINATED, PCRE2_UTF, &code, &offset, NULL);
}

static void compile_classes(void)
{
    letter = compile_class("\\p{L}");
    mark_or_digit = compile_class("[\\p{M}\\p{Nd}]");
}

static bool in_class(const pcre2_code *set, const char *character, size_t length)
{
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    bool found = set && match && pcre2_match(set, (PCRE2_SPTR)character, length, 0, 0, match, NULL) >= 0;
    pcre2_match_data_free(match);
    return found;
}

/* `at` starts a valid character, so no more than its own bytes are read. */
static size_t decode(const char *at, uint32_t *point)
{
    return utf8_decode((struct text){at, 4}, point);
}

static NO_INLINE size_t wide_word_character(const char *at, bool first)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile_classes);
    uint32_t point;
    size_t length = decode(at, &point);
    return in_class(letter, at, length) || (!first && in_class(mark_or_digit, at, length)) ? length : 0;
}

/* The length of the character at `at` if a word may have it, or else 0. */
static inline size_t word_character(const char *at, bool first)
{
    char lower = (char)(*at | 0x20);
    if ((lower >= 'a' && lower <= 'z') || *at == '_' || (!first && ascii_is_digit(*at)))
        return 1;
    return *at & 0x80 ? wide_word_character(at, first) : 0;
}

bool lexer_is_word(struct text name)
{
    if (!name.length || !utf8_valid(name))
        return false;
    for (size_t at = 0, length; at < name.length; at += length) {
        length = word_character(name.data + at, at == 0);
        if (!length)
            return false;
    }
    return true;
}

static bool is_line_break(uint32_t point)
{
    return point == '\n' || point == 0x85 || point == 0x2028 || point == 0x2029;
}

/* What word processors and web pages put in place of a space. */
static bool is_wide_space(uint32_t point)
{
    return point == 0xa0 || (point >= 0x2000 && point <= 0x200b) || point == 0x202f || point == 0x205f ||
           point == 0x3000 || point == 0xfeff || is_line_break(point);
}

static const char *skip_comment(const char *at)
{
    for (;;) {
        uint32_t point = 0;
        size_t length = decode(at, &point);
        if (!point || is_line_break(point))
            return at;
        at += length;
    }
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        uint32_t point = 0;
        size_t length = *at & 0x80 ? decode(at, &point) : 1;
        if (ascii_is_space(*at) || (point && is_wide_space(point)))
            at += length;
        else if (*at == '#' || (*at == '/' && at[1] == '/'))
            at = skip_comment(at);
        else
            return at;
    }
}

static const char *skip_word(const char *at)
{
    for (size_t length; (length = word_character(at, false));)
        at += length;
    return at;
}

/* Takes all that looks like part of the number, so that "1.2.3" and "5kg" are refused whole. */
static const char *skip_number(const char *at)
{
    for (at = skip_word(at);; at = skip_word(at + 1)) {
        bool signed_exponent = (*at == '+' || *at == '-') && ascii_lower(at[-1]) == 'e' && ascii_is_digit(at[1]);
        if (*at != '.' && !signed_exponent)
            return at;
    }
}

/* From the opening delimiter to its twin on the same line. */
static struct token delimited(const char *source, uint32_t start, enum token_kind kind)
{
    uint32_t at = start + 1;
    for (; source[at] != source[start]; at++) {
        if (source[at] == '\\' && kind != TOKEN_BACKTICKED && kind != TOKEN_RAW_STRING)
            at++;
        if (!source[at] || source[at] == '\n')
            return (struct token){TOKEN_INVALID, start, at};
    }
    return (struct token){kind, start, at + 1};
}

struct token lexer_pattern(const char *source, uint32_t offset)
{
    return delimited(source, offset, TOKEN_PATTERN);
}

struct token lexer_raw_string(const char *source, struct token token)
{
    if (token.kind != TOKEN_WORD || token.end != token.start + 1 || ascii_lower(source[token.start]) != 'r' ||
        (source[token.end] != '"' && source[token.end] != '\''))
        return token;
    struct token quoted = delimited(source, token.end, TOKEN_RAW_STRING);
    quoted.start -= quoted.kind == TOKEN_RAW_STRING;
    return quoted;
}

static struct token comparison(const char *source, uint32_t start)
{
    char first = source[start], second = source[start + 1];
    uint32_t order = first == '<' ? ORDER_LESS : first == '>' ? ORDER_GREATER : 0;
    if (second == '=' && source[start + 2] == '=')
        return (struct token){TOKEN_INVALID, start, start + 3};
    if (second == '=')
        return (struct token){TOKEN_COMPARISON, start, start + 2,
                              first == '!' ? ORDER_LESS | ORDER_GREATER : order | ORDER_EQUAL};
    if (first == '!')
        return (struct token){TOKEN_BANG, start, start + 1};
    if ((first == '<' && second == '>') || (first == '=' && (second == '<' || second == '>' || second == '~')))
        return (struct token){TOKEN_INVALID, start, start + 2};
    return (struct token){order ? TOKEN_COMPARISON : TOKEN_INVALID, start, start + 1, order};
}

static struct token punctuation(const char *source, uint32_t start)
{
    static const unsigned char kinds[256] = {
        ['('] = TOKEN_OPEN,         [')'] = TOKEN_CLOSE,      [','] = TOKEN_COMMA,       ['.'] = TOKEN_DOT,
        ['+'] = TOKEN_PLUS,         ['-'] = TOKEN_MINUS,      ['*'] = TOKEN_STAR,        ['/'] = TOKEN_SLASH,
        ['%'] = TOKEN_PERCENT,      ['['] = TOKEN_OPEN_INDEX, [']'] = TOKEN_CLOSE_INDEX, ['{'] = TOKEN_OPEN_BOUNDS,
        ['}'] = TOKEN_CLOSE_BOUNDS,
    };
    const char *at = source + start;
    if (at[0] == '-' && at[1] == '>')
        return (struct token){TOKEN_ARROW, start, start + 2};
    if (kinds[(unsigned char)*at])
        return (struct token){kinds[(unsigned char)*at], start, start + 1};
    uint32_t point;
    size_t length = (*at == '&' || *at == '|') && at[1] == *at ? 2 : decode(at, &point);
    return (struct token){TOKEN_INVALID, start, start + (uint32_t)length};
}

struct token lexer_token(const char *source, uint32_t offset)
{
    const char *at = skip_blanks(source + offset);
    uint32_t start = (uint32_t)(at - source);
    if (word_character(at, true))
        return (struct token){TOKEN_WORD, start, (uint32_t)(skip_word(at) - source)};
    if (ascii_is_digit(*at))
        return (struct token){TOKEN_NUMBER, start, (uint32_t)(skip_number(at) - source)};
    switch (*at) {
    case '\0':
        return (struct token){TOKEN_END, start, start};
    case '"':
    case '\'':
        return delimited(source, start, TOKEN_STRING);
    case '`':
        return delimited(source, start, TOKEN_BACKTICKED);
    case '<':
    case '>':
    case '=':
    case '!':
        return comparison(source, start);
    default:
        return punctuation(source, start);
    }
}

static bool is_curly_quote(uint32_t point)
{
    return (point >= 0x2018 && point <= 0x201f) || point == 0xab || point == 0xbb || point == 0xb4;
}

static bool has_curly_quote(struct text text)
{
    uint32_t point = 0;
    for (size_t at = 0; at < text.length && !is_curly_quote(point);)
        at += decode(text.data + at, &point);
    return is_curly_quote(point);
}

static bool escapes_quote(struct text string)
{
    return memmem(string.data, string.length, (char[]){'\\', *string.data}, 2);
}

static const char *replacement_for(struct text token)
{
    static const char *const pairs[][2] = {
        {"=", "=="},   {"===", "=="}, {"!==", "!="}, {"<>", "!="}, {"=<", "<="},  {"=>", ">="},  {"=~", "matches"},
        {"&&", "and"}, {"||", "or"},  {"|", "or"},   {"≤", "<="},  {"≥", ">="},   {"≠", "!="},   {"→", "->"},
        {"−", "-"},    {"–", "-"},    {"—", "-"},    {"×", "*"},   {"<==", "<="}, {">==", ">="},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (text_equal(token, text_of(pairs[i][0])))
            return pairs[i][1];
    return NULL;
}

void lexer_explain(struct text token, struct error *error)
{
    uint32_t point = 0;
    decode(token.data, &point);
    const char *replacement = replacement_for(token);
    if (replacement)
        error_format(error, 0, "RDL has no '%.*s'; write '%s'", TEXT_ARGS(token), replacement);
    else if (point == '"' || point == '\'')
        error_format(error, 0, "this string does not end on its line; close it with %c%s", (char)point,
                     has_curly_quote(token) ? " (a curly quote does not close it)"
                     : escapes_quote(token) ? ", or write a raw string such as r\"C:\\\" if it ends in a backslash"
                                            : "");
    else if (point == '`' || point == '/')
        error_format(error, 0, "this %s does not end on its line; close it with %c", point == '`' ? "name" : "pattern",
                     (char)point);
    else if (is_curly_quote(point))
        error_format(error, 0, "%.*s is a curly quote, as word processors write; use straight quotes, \" or '",
                     TEXT_ARGS(token));
    else if (point == '&')
        error_format(error, 0, "RDL has no '&'; write 'and', or bitand(a, b) for bits");
    else if (point == ';')
        error_format(error, 0, "RDL has no ';'; remove it, since a rule ends where the next begins");
    else if (utf8_is_control(point))
        error_format(error, 0, "unexpected control character U+%04X; remove it", point);
    else
        error_format(error, 0,
                     "unexpected character '%.*s' (U+%04X); remove it, or put a name that has it in backticks",
                     TEXT_ARGS(token), point);
}

/* The value of "\uXXXX", or -1. */
static int32_t unicode_escape(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (size_t i = 2; i < 6; i++) {
        char c = ascii_lower(at[i]);
        if (!ascii_is_digit(c) && (c < 'a' || c > 'f'))
            return -1;
        unit = unit * 16 + (ascii_is_digit(c) ? c - '0' : c - 'a' + 10);
    }
    return unit;
}

/* The length of the escape at `at`, or 0 when it is not one. */
static size_t read_escape(const char *at, uint32_t *point)
{
    static const char written[] = "\"'\\/bfnrt", meant[] = "\"'\\/\b\f\n\r\t";
    const char *simple = memchr(written, at[1], sizeof written - 1);
    if (simple) {
        *point = (uint32_t)meant[simple - written];
        return 2;
    }
    int32_t high = unicode_escape(at);
    *point = (uint32_t)high;
    if (high < 0xd800 || high > 0xdfff)
        return high < 0 ? 0 : 6;
    int32_t low = unicode_escape(at + 6);
    if (high > 0xdbff || low < 0xdc00 || low > 0xdfff)
        return 0;
    *point = (uint32_t)(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00));
    return 12;
}

size_t lexer_unescape_string(struct text token, char *out, size_t *fault)
{
    size_t length = 0;
    *fault = 0;
    for (size_t at = 1; at < token.length - 1;) {
        if (token.data[at] != '\\') {
            out[length++] = token.data[at++];
            continue;
        }
        uint32_t point;
        size_t escape = read_escape(token.data + at, &point);
        if (!escape) {
            *fault = at;
            break;
        }
        length += utf8_encode(point, out + length);
        at += escape;
    }
    return length;
}

size_t lexer_unescape_pattern(struct text token, char *out)
{
    size_t length = 0;
    for (size_t at = 1; at < token.length - 1; at++) {
        if (token.data[at] == '\\' && token.data[++at] != '/')
            out[length++] = '\\';
        out[length++] = token.data[at];
    }
    return length;
}
