/* Literals, attributes, lookups and indexes. */
#include "base/number.h"
#include "rdl/parser.h"
#include "rdl/suggest.h"

static const char *number_fault(struct text spelling)
{
    struct value number;
    nanos duration;
    if (number_scan(spelling, &number) == spelling.length)
        return "is too large for a number; the limit is about 1.8e308";
    if (duration_parse(spelling, &duration))
        return "is a duration, which only clauses such as 'within' take; time() counts in seconds, as a plain number";
    if (spelling.data[0] == '0' && ascii_is_digit(spelling.data[1]))
        return "has a leading zero; remove it, or put the value in quotes if it is text";
    return "is not a number; write one in decimal, as in 12, 0.5 or 1e6, or put text in quotes";
}

struct node *parse_number(struct parser *parser)
{
    uint32_t start = parser->token.start;
    bool negative = parser_accept(parser, TOKEN_MINUS);
    struct token token = parser->token;
    struct text spelling = parser_text(parser, token);
    parser_take(parser);
    struct node *node = parser_node(parser, EXPR_INT, start);
    char *with_sign = node ? parser_alloc(parser, spelling.length + 1) : NULL;
    if (!with_sign)
        return NULL;
    /* The least integer has no positive twin, so the sign is read with the digits. */
    with_sign[0] = '-';
    memcpy(with_sign + negative, spelling.data, spelling.length);
    if (!number_parse((struct text){with_sign, spelling.length + negative}, &node->number))
        return no_node(parser, token.start, "'%.*s' %s", QUOTED(spelling), number_fault(spelling));
    node->op = node->number.kind == VALUE_INT ? EXPR_INT : EXPR_DOUBLE;
    return node;
}

bool parse_whole_number(struct parser *parser, const char *what, uint32_t least, uint32_t most, uint32_t *count)
{
    struct value number;
    if (parser->token.kind != TOKEN_NUMBER || !number_parse(parser_text(parser, parser->token), &number) ||
        number.kind != VALUE_INT || number.integer < least || number.integer > most)
        return report(parser->diagnostics, parser->token.start, "%s must be written as a whole number from %u to %u",
                      what, least, most);
    *count = (uint32_t)number.integer;
    parser_take(parser);
    return true;
}

struct node *parse_string(struct parser *parser, const char *what)
{
    struct token token = parser->token = lexer_raw_string(parser->source.data, parser->token);
    struct text spelling = parser_text(parser, token);
    if (parser_accept(parser, TOKEN_RAW_STRING))
        return parser_text_node(parser, EXPR_STRING,
                                (struct name){{spelling.data + 2, spelling.length - 3}, token.start});
    if (!parser_accept(parser, TOKEN_STRING)) {
        parser_report_expected(parser, what, NULL);
        return NULL;
    }
    struct node *node = parser_node(parser, EXPR_STRING, token.start);
    char *text = node ? parser_alloc(parser, spelling.length) : NULL;
    if (!text)
        return NULL;
    size_t fault;
    node->text = (struct text){text, lexer_unescape_string(spelling, text, &fault)};
    if (fault && spelling.data[fault + 1] == 'u')
        return no_node(parser, token.start + (uint32_t)fault,
                       "\\u takes four hex digits, and a surrogate needs its pair; write \\\\ for a backslash, or a "
                       "raw string such as r\"C:\\users\"");
    if (fault)
        return no_node(parser, token.start + (uint32_t)fault,
                       "unknown escape; write a raw string such as r\"C:\\dir\", \\\\ for a backslash, or one of \\\" "
                       "\\' \\/ \\b \\f \\n \\r \\t \\uXXXX");
    return node;
}

struct node *parse_pattern(struct parser *parser)
{
    if (parser->token.kind == TOKEN_SLASH)
        parser->token = lexer_pattern(parser->source.data, parser->token.start);
    struct token token = parser->token;
    if (!parser_accept(parser, TOKEN_PATTERN)) {
        parser_report_expected(parser, "a pattern between slashes, such as /^error \\d+/", NULL);
        return NULL;
    }
    bool flagged = parser->token.start == token.end && parser->token.kind == TOKEN_WORD;
    if (flagged && !parser_accept_word(parser, "i"))
        return no_node(parser, token.end, "'%.*s' is not a flag: the only one is i. Write a slash in a pattern as \\/",
                       QUOTED(parser_text(parser, parser->token)));
    struct node *node = parser_node(parser, EXPR_PATTERN, token.start);
    char *text = node ? parser_alloc(parser, token.end - token.start) : NULL;
    if (!text)
        return NULL;
    node->text = (struct text){text, lexer_unescape_pattern(parser_text(parser, token), text)};
    text[node->text.length] = '\0';
    node->variable = flagged;
    return node;
}

struct node *parse_path(struct parser *parser, unsigned variable, uint32_t start)
{
    struct buffer *path = &parser->scratch;
    buffer_clear(path);
    do {
        struct name name;
        if (!parse_name(parser, "an attribute's name", &name) || !parser_check_size(parser, parser->taken_end))
            return NULL;
        buffer_add_text(path, name.text);
        buffer_add_char(path, '\0');
    } while (parser_accept(parser, TOKEN_DOT));
    if (path->failed) {
        report_no_memory(parser->diagnostics);
        return NULL;
    }
    struct node *node = parser_node(parser, EXPR_ATTRIBUTE, start);
    char *text = node ? parser_alloc(parser, path->length) : NULL;
    if (!text)
        return NULL;
    node->text = (struct text){memcpy(text, path->data, path->length), path->length};
    node->variable = (uint8_t)variable;
    return node;
}

int parser_find_member(const struct parser *parser, struct text name)
{
    for (unsigned i = 0; i < parser->member_count; i++)
        if (text_equal(parser->members[i], name))
            return (int)i;
    return -1;
}

int parser_find_variable(const struct parser *parser, struct text name)
{
    const struct rule_syntax *rule = parser->rule;
    for (unsigned i = 0; i < rule->variable_count; i++)
        if (text_equal(rule->variables[i].name.text, name))
            return (int)i;
    return -1;
}

static NO_INLINE void report_unknown_variable(struct parser *parser, struct name name)
{
    const struct rule_syntax *rule = parser->rule;
    struct suggestion near = suggestion_for(name.text);
    char room[RULE_MAX_VARIABLES * (NAME_MAX_BYTES + 2)];
    struct buffer all = buffer_fixed(room, sizeof room);
    for (unsigned i = 0; i < rule->variable_count; i++) {
        const struct variable_syntax *variable = &rule->variables[i];
        suggestion_offer(&near, variable->name.text);
        if (rule->variable_count == 1 || text_equal(variable->type.text, name.text))
            near = (struct suggestion){name.text, variable->name.text, 0};
        buffer_printf(&all, "%s%.*s", i ? ", " : "", TEXT_ARGS(variable->name.text));
    }
    if (near.best.length)
        diagnostics_add(parser->diagnostics, name.start, "unknown variable '%.*s'; did you mean '%.*s'?",
                        QUOTED(name.text), QUOTED(near.best));
    else
        diagnostics_add(parser->diagnostics, name.start, "unknown variable '%.*s'; use one that 'onEvent' names: %s",
                        QUOTED(name.text), buffer_string(&all));
}

int parser_resolve_variable(struct parser *parser, struct name name)
{
    int variable = parser_find_variable(parser, name.text);
    if (variable < 0)
        report_unknown_variable(parser, name);
    return variable;
}

static bool is_one_of(const struct parser *parser, struct token token, const char *const *words)
{
    while (*words && !parser_is(parser, token, *words))
        words++;
    return *words;
}

/* The word was taken, and is neither an attribute nor a call. */
static struct node *refuse_word(struct parser *parser, struct token word, struct name name)
{
    if (parser_find_variable(parser, name.text) >= 0)
        return no_node(parser, word.start,
                       "'%.*s' is a whole event; name an attribute, as in %.*s.value, or write time(%.*s)",
                       QUOTED(name.text), QUOTED(name.text), QUOTED(name.text));
    if (parser_is(parser, word, "null"))
        return no_node(parser, word.start, "RDL has no null; write 'exists e.x' or 'not exists e.x'");
    if (parser_is(parser, word, "count"))
        return no_node(parser, word.start, "'count' needs parentheses; write count()");
    struct text written = parser_text(parser, word);
    return no_node(parser, word.start, "'%.*s' is not a value; write %.*s.%.*s for an attribute, or \"%.*s\" for text",
                   QUOTED(name.text), QUOTED(parser->rule->variables[0].name.text), QUOTED(written), QUOTED(name.text));
}

/* From the opening bracket to the closing one. */
static struct node *parse_brackets(struct parser *parser)
{
    if (!parser_descend(parser))
        return NULL;
    parser_take(parser);
    if (parser->token.kind == TOKEN_STAR || parser->token.kind == TOKEN_CLOSE_INDEX)
        return no_node(parser, parser->token.start,
                       "a path goes through every member of a list by itself; remove the brackets, as in e.answers.ip");
    struct node *inner = parse_expr(parser);
    if (inner && !parser_accept(parser, TOKEN_CLOSE_INDEX)) {
        parser_report_expected(parser, "']'", NULL);
        return NULL;
    }
    parser->depth--;
    return inner;
}

/* A leaf with the path that follows, which is empty when no dot does. */
static struct node *parse_rest_of_path(struct parser *parser, enum expr_op op, unsigned variable, uint32_t start)
{
    struct node *node =
        parser_accept(parser, TOKEN_DOT) ? parse_path(parser, variable, start) : parser_node(parser, op, start);
    if (node) {
        node->op = op;
        node->variable = (uint8_t)variable;
    }
    return node;
}

static struct node *parse_lookup(struct parser *parser, struct name table)
{
    struct node *lookup = parser_node(parser, EXPR_LOOKUP, table.start);
    bool parsed = lookup && parser_attach(parser, lookup, parse_brackets(parser)) &&
                  parser_attach(parser, lookup, parser_text_node(parser, EXPR_TABLE, table)) &&
                  parser_attach(parser, lookup, parse_rest_of_path(parser, EXPR_PATH, 0, parser->token.end));
    return parsed ? lookup : NULL;
}

static struct node *apply(struct parser *parser, enum expr_op op, struct node *value, struct node *step)
{
    struct node *node = step ? parser_node(parser, op, value->start) : NULL;
    return parser_attach(parser, node, value) && parser_attach(parser, node, step) ? node : NULL;
}

static struct node *parse_indexes(struct parser *parser, struct node *value)
{
    while (value && parser->token.kind == TOKEN_OPEN_INDEX) {
        value = apply(parser, EXPR_INDEX, value, parse_brackets(parser));
        if (value && parser->token.kind == TOKEN_DOT)
            value = apply(parser, EXPR_FIELD, value, parse_rest_of_path(parser, EXPR_PATH, 0, parser->token.end));
    }
    return value;
}

static struct node *parse_named(struct parser *parser)
{
    static const char *const prefixes[] = {"not", "exists", NULL};
    static const char *const keywords[] = {"where",   "within",  "groupBy", "having", "suppress", "rule",
                                           "event",   "and",     "or",      "in",     "as",       "every",
                                           "session", "consume", "emit",    "labels", NULL};
    struct token word = parser->token;
    uint32_t taken_end = parser->taken_end;
    struct name name;
    if (!parse_name(parser, "a value", &name))
        return NULL;
    int member = parser->token.kind == TOKEN_OPEN ? -1 : parser_find_member(parser, name.text);
    if (member >= 0)
        return parse_rest_of_path(parser, EXPR_MEMBER, (unsigned)member, word.start);
    if (parser->token.kind == TOKEN_OPEN_INDEX)
        return parse_lookup(parser, name);
    if (parser_accept(parser, TOKEN_DOT)) {
        int variable = parser_resolve_variable(parser, name);
        return variable < 0 ? NULL : parse_path(parser, (unsigned)variable, word.start);
    }
    if (parser_is(parser, word, "true") || parser_is(parser, word, "false")) {
        struct node *node = parser_node(parser, EXPR_BOOL, word.start);
        if (node)
            node->detail = parser_is(parser, word, "true");
        return node;
    }
    if (is_one_of(parser, word, prefixes))
        return no_node(parser, word.start, "put this '%.*s' and what it tests in parentheses", QUOTED(name.text));
    if (is_one_of(parser, word, keywords) && parser_find_variable(parser, name.text) < 0) {
        parser->token = word; /* it may start the next rule */
        parser->taken_end = taken_end;
        return no_node(parser, word.start, "expected a value before '%.*s'", QUOTED(name.text));
    }
    return parser->token.kind == TOKEN_OPEN ? parse_call(parser, name) : refuse_word(parser, word, name);
}

static struct node *parse_parentheses(struct parser *parser)
{
    static const char *const operators[] = {"and", "or", "contains", "startsWith", "endsWith", "matches", NULL};
    uint32_t start = parser->token.start;
    if (!parser_descend(parser))
        return NULL;
    parser_take(parser);
    struct node *inner = parse_expr(parser);
    if (!inner)
        return NULL;
    if (!parser_accept(parser, TOKEN_CLOSE)) {
        parser_report_expected(parser, "')'", operators);
        return NULL;
    }
    parser->depth--;
    inner->start = start;
    inner->end = parser->taken_end;
    return inner;
}

struct node *parse_operand(struct parser *parser)
{
    switch (lexer_raw_string(parser->source.data, parser->token).kind) {
    case TOKEN_WORD:
    case TOKEN_BACKTICKED:
        return parse_indexes(parser, parse_named(parser));
    case TOKEN_NUMBER:
        return parse_number(parser);
    case TOKEN_STRING:
    case TOKEN_RAW_STRING:
    case TOKEN_INVALID:
        return parse_string(parser, "a value");
    case TOKEN_OPEN:
        return parse_indexes(parser, parse_parentheses(parser));
    case TOKEN_SLASH:
        return no_node(parser, parser->token.start,
                       "a pattern stands only after 'matches' or in extract(); put text in quotes");
    default:
        parser_report_expected(parser, "a value", NULL);
        return NULL;
    }
}
