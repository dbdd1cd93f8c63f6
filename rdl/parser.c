#include "rdl/parser.h"

#include "base/utf8.h"
#include "rdl/suggest.h"

bool parser_init(struct parser *parser, struct text source, struct diagnostics *diagnostics)
{
    *parser = (struct parser){.source = source, .diagnostics = diagnostics};
    /* No byte of a rule makes more than two nodes, and the size limits are checked as it is read. */
    size_t longest = LESSER(source.length, RULE_MAX_BYTES + RULE_MAX_LIST_BYTES);
    struct error error;
    return arena_init(&parser->arena, 64 * KIB + longest * 2 * sizeof(struct node), &error) ||
           report_no_memory(diagnostics);
}

void parser_destroy(struct parser *parser)
{
    arena_destroy(&parser->arena);
    buffer_free(&parser->scratch);
}

void parser_restart(struct parser *parser)
{
    parser->token = (struct token){0};
    parser_take(parser);
}

bool parser_has_more(struct parser *parser)
{
    while (parser->token.kind == TOKEN_END && parser->token.start < parser->source.length) {
        parser->token.end++;
        parser_take(parser);
    }
    return parser->token.kind != TOKEN_END;
}

static bool starts_line(const struct parser *parser)
{
    return memchr(parser->source.data + parser->taken_end, '\n', parser->token.start - parser->taken_end);
}

static bool at_statement(const struct parser *parser)
{
    bool rule = parser_at(parser, "rule");
    bool layout = parser_at(parser, "layout");
    if (!rule && !layout && !parser_at(parser, "event") && !parser_at(parser, "table"))
        return false;
    struct token name = parser_after(parser, parser->token), third = parser_after(parser, name);
    if (!token_is_name(name))
        return false;
    if (layout)
        return parser_is(parser, third, "bigEndian") || parser_is(parser, third, "littleEndian");
    if (rule)
        return parser_is(parser, third, "onEvent") || starts_line(parser);
    return starts_line(parser) &&
           (third.kind == TOKEN_OPEN || parser_is(parser, third, "as") || parser_is(parser, third, "extends"));
}

void parser_recover(struct parser *parser, uint32_t start)
{
    while (parser->token.kind != TOKEN_END && (parser->token.start <= start || !at_statement(parser)))
        parser_take(parser);
}

/* For habits from other languages. */
static const char *advice_for(const struct parser *parser)
{
    static const char *const advice[][2] = {
        {"like", "write contains, startsWith, endsWith or matches"},
        {"between", "write a >= low and a <= high"},
        {"is", "write == to compare, or 'exists e.x' to test for a value"},
        {"limit", "write 'suppress' to limit repeats, or top(x, n) for the most frequent values"},
        {"insert", "write 'emit Type' to feed other rules"},
        {"select", "a rule reads: rule NAME onEvent Type t getData t.x where ..."},
    };
    for (size_t i = 0; i < COUNT_OF(advice); i++)
        if (parser_at(parser, advice[i][0]))
            return advice[i][1];
    const char *at = parser->source.data + parser->token.start;
    bool touches = parser->token.start && parser->token.start == parser->taken_end;
    if ((at[0] == '/' && at[1] == '*') || (at[0] == '*' && touches && at[-1] == '/') || (at[0] == '-' && at[1] == '-'))
        return "a comment starts with # or //";
    if (at[0] == '[' || at[0] == '{')
        return "a list of values goes in parentheses, as in: e.x in (1, 2)";
    if (at[0] == '.' && touches && at[-1] == ')')
        return "a path goes inside the parentheses, as in: prev(e.geo.lat)";
    if (at[0] == ',' && touches && ascii_is_digit(at[-1]) && ascii_is_digit(at[1]))
        return "write a number with a decimal point and no commas";
    if (at[0] == '.' && !touches && ascii_is_digit(at[1]))
        return "write a 0 before the point";
    if ((at[0] == '-' || at[0] == '.') && touches && parser->token.kind != TOKEN_ARROW && !ascii_is_space(at[1]))
        return "a name with other characters than letters, digits and _ goes in backticks";
    return NULL;
}

void parser_report_expected(struct parser *parser, const char *what, const char *const *words)
{
    struct diagnostics *diagnostics = parser->diagnostics;
    struct token token = parser->token;
    struct text text = parser_text(parser, token);
    if (diagnostics->muted)
        return;
    if (token.kind == TOKEN_END) {
        diagnostics_add(diagnostics, parser->taken_end, "expected %s, but the text ends here", what);
        return;
    }
    if (token.kind == TOKEN_INVALID) {
        struct error error;
        lexer_explain(text, &error);
        diagnostics_add(diagnostics, token.start, "%s", error.message);
        return;
    }
    const char *advice = advice_for(parser);
    const char *near = words && token.kind == TOKEN_WORD ? suggest_word(text, words) : NULL;
    if (advice)
        diagnostics_add(diagnostics, token.start, "expected %s, not '%.*s'; %s", what, QUOTED(text), advice);
    else if (near && !parser_at(parser, near))
        diagnostics_add(diagnostics, token.start, "unexpected '%.*s'; did you mean '%s'?", QUOTED(text), near);
    else
        diagnostics_add(diagnostics, token.start, "expected %s, not '%.*s'", what, QUOTED(text));
}

static bool has_control(struct text text)
{
    uint32_t point = ' ';
    for (size_t at = 0; at < text.length && !utf8_is_control(point);)
        at += utf8_decode((struct text){text.data + at, text.length - at}, &point);
    return utf8_is_control(point);
}

bool parse_name(struct parser *parser, const char *what, struct name *name)
{
    struct token token = parser->token;
    *name = (struct name){parser_text(parser, token), token.start};
    if (token.kind == TOKEN_NUMBER || token.kind == TOKEN_STRING)
        return report(parser->diagnostics, token.start, "expected %s; a name %s", what,
                      token.kind == TOKEN_NUMBER
                          ? "that starts with a digit goes in backticks, and an index in brackets"
                          : "goes in backticks, not in quotes");
    if (!token_is_name(token))
        return parser_expected(parser, what, NULL);
    if (token.kind == TOKEN_BACKTICKED) {
        name->text = (struct text){name->text.data + 1, name->text.length - 2};
        if (!name->text.length || has_control(name->text))
            return report(parser->diagnostics, token.start,
                          "write a name between the backticks, with no control characters");
    }
    parser_take(parser);
    return true;
}

bool parse_short_name(struct parser *parser, const char *what, struct name *name)
{
    if (!parse_name(parser, what, name))
        return false;
    return name->text.length <= NAME_MAX_BYTES ||
           report(parser->diagnostics, name->start, "this name is longer than the limit of %d bytes; shorten it",
                  NAME_MAX_BYTES);
}

bool parser_check_size(struct parser *parser, uint32_t end)
{
    uint32_t list_bytes = parser->list_bytes + (parser->list_start ? end - parser->list_start : 0);
    if (list_bytes > RULE_MAX_LIST_BYTES)
        return report(parser->diagnostics, parser->rule->start,
                      "this rule's 'in' lists are larger than the limit of %zu MiB; split it into several rules",
                      RULE_MAX_LIST_BYTES / MIB);
    if (end - parser->rule->start - list_bytes > RULE_MAX_BYTES)
        return report(parser->diagnostics, parser->rule->start,
                      "this rule is larger than the limit of %zu MiB; split it, or move values into an 'in' list",
                      RULE_MAX_BYTES / MIB);
    return true;
}

static bool report_too_deep(struct parser *parser, uint32_t offset)
{
    return report(parser->diagnostics, offset, "this expression is deeper than the limit of %d levels; simplify it",
                  RULE_MAX_DEPTH);
}

bool parser_descend(struct parser *parser)
{
    return ++parser->depth <= RULE_MAX_DEPTH || report_too_deep(parser, parser->token.start);
}

void *parser_alloc(struct parser *parser, size_t size)
{
    void *memory = arena_alloc(&parser->arena, size);
    if (!memory)
        report_no_memory(parser->diagnostics);
    return memory;
}

struct node *parser_node(struct parser *parser, enum expr_op op, uint32_t start)
{
    struct node *node = parser_check_size(parser, parser->taken_end) ? parser_alloc(parser, sizeof *node) : NULL;
    if (node)
        *node = (struct node){.op = op, .start = start, .end = parser->taken_end};
    return node;
}

struct node *parser_text_node(struct parser *parser, enum expr_op op, struct name text)
{
    struct node *node = parser_node(parser, op, text.start);
    if (node)
        node->text = text.text;
    return node;
}

bool parser_attach(struct parser *parser, struct node *parent, struct node *operand)
{
    if (!parent || !operand)
        return false;
    bool flatten = operand->op == parent->op && (parent->op == EXPR_AND || parent->op == EXPR_OR);
    *(parent->last ? &parent->last->next : &parent->first) = flatten ? operand->first : operand;
    parent->last = flatten ? operand->last : operand;
    parent->height = (uint16_t)GREATER(parent->height, operand->height + !flatten);
    parent->end = parser->taken_end;
    return parent->height <= RULE_MAX_DEPTH || report_too_deep(parser, operand->start);
}
