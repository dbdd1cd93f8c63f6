#include "ctl/delta/tokens.h"

#include "base/utf8.h"
#include "codec/json.h"

static uint32_t skip_blanks(struct text source, uint32_t at)
{
    for (bool comment = false; at < source.length; at++) {
        comment = source.data[at] == '#' || (comment && source.data[at] != '\n' && source.data[at] != '\r');
        if (!comment && !ascii_is_space(source.data[at]))
            break;
    }
    return at;
}

/* A string is written as in JSON. */
static void read_string(struct syntax *syntax, struct query_token *token)
{
    struct text source = syntax->source;
    while (token->end < source.length && source.data[token->end] != '"' && source.data[token->end] != '\n')
        token->end += source.data[token->end] == '\\' ? 2 : 1;
    if (token->end >= source.length || source.data[token->end++] != '"')
        syntax_fail(syntax, token->offset, "this string has no closing quote");
    struct text quoted = {source.data + token->offset, token->end - token->offset};
    size_t size = round_up(quoted.length, 8) + 64;
    struct arena arena = {budget_keep(syntax->graph->budget, size), 0, size};
    struct value value;
    struct error error;
    if (!json_parse(quoted, &arena, &value, &error))
        syntax_fail(syntax, token->offset, "write this string as in JSON, with \\\\ for a backslash: %s",
                    error.message);
    token->text = value_text(&value);
}

static _Noreturn void refuse_character(struct syntax *syntax, uint32_t offset)
{
    struct text rest = text_after(syntax->source, offset);
    if (rest.data[0] == '\'')
        syntax_fail(syntax, offset, "strings take double quotes");
    syntax_fail(syntax, offset, "unexpected '%.*s'; a name or label with such characters goes in double quotes",
                (int)GREATER(utf8_decode(rest, &(uint32_t){0}), 1), rest.data);
}

struct query_token query_token_at(struct syntax *syntax, uint32_t offset)
{
    struct text source = syntax->source;
    uint32_t start = skip_blanks(source, offset);
    if (start == source.length)
        return (struct query_token){QUERY_END, offset, offset};
    struct query_token token = {QUERY_SIGN, start, start + 1};
    char first = source.data[start], second = token.end < source.length ? source.data[token.end] : '\0';
    if (first == '"') {
        token.kind = QUERY_STRING;
        read_string(syntax, &token);
        return token;
    }
    if (ascii_is_word(first)) {
        token.kind = ascii_is_digit(first) ? QUERY_STRING : QUERY_WORD;
        for (; token.end < source.length && ascii_is_word(source.data[token.end]); token.end++)
            if (token.kind == QUERY_STRING && !ascii_is_digit(source.data[token.end]))
                syntax_fail(syntax, start, "put this name in double quotes");
    } else if ((first == '!' || first == '=') && second == '=') {
        token.end++;
    } else if (!first || !strchr("{}()<>,:;.|&+=", first)) {
        refuse_character(syntax, start);
    }
    token.text = (struct text){source.data + start, first == '=' ? 1 : token.end - start};
    return token;
}
