/* A rule up to its clauses: the name, the pattern and the items. */
#include "rdl/parser.h"

static bool parse_by(struct parser *parser, struct variable_syntax *variable)
{
    struct rule_syntax *rule = parser->rule;
    variable->by_start = parser->token.start;
    parser_take(parser);
    if (!parser_accept(parser, TOKEN_OPEN))
        return parser_expected(parser, "a key in parentheses, as in: by (room)", NULL);
    do {
        if (variable->by.count == RULE_MAX_GROUP_KEYS)
            return report(parser->diagnostics, parser->token.start, "'by' has more than the limit of %d attributes",
                          RULE_MAX_GROUP_KEYS);
        struct node *path = parse_path(parser, (unsigned)(variable - rule->variables), parser->token.start);
        if (!path)
            return false;
        /* Read as a nested object, `by (t.room)` would hold no event and say nothing. */
        const char *written = parser->source.data + path->start;
        struct text head = text_of(path->text.data);
        if (*written != '`' && head.length + 1 < path->text.length && text_equal(head, variable->name.text))
            return report(parser->diagnostics, path->start,
                          "'by' takes attributes without the variable; remove '%.*s.', or put it in backticks if it "
                          "is a nested object",
                          QUOTED(head));
        node_list_add(&variable->by, path);
    } while (parser_accept(parser, TOKEN_COMMA));
    return parser_accept(parser, TOKEN_CLOSE) || parser_expected(parser, "',' or ')' in the key", NULL);
}

/* Whether the next token is `getData` itself, rather than a variable of that name. */
static bool at_get_data(const struct parser *parser)
{
    if (!parser_at(parser, "getData"))
        return false;
    struct token next = parser_after(parser, parser->token);
    return next.kind != TOKEN_COMMA && next.kind != TOKEN_ARROW && !parser_is(parser, next, "getData") &&
           !parser_is(parser, next, "by");
}

/* Whether `keyword` comes next, with a type and a variable after it. */
static bool at_modifier(const struct parser *parser, const char *keyword)
{
    if (!parser_at(parser, keyword))
        return false;
    struct token type = parser_after(parser, parser->token), name = parser_after(parser, type);
    return token_is_name(type) && token_is_name(name) && !parser_is(parser, name, "getData") &&
           !parser_is(parser, name, "by");
}

static void parse_modifiers(struct parser *parser, struct variable_syntax *variable)
{
    struct rule_syntax *rule = parser->rule;
    if (rule->arrow_start ? parser_at(parser, "not") : at_modifier(parser, "not")) {
        variable->counted_start = parser->token.start;
        parser_take(parser);
    }
    if (rule->arrow_start ? at_modifier(parser, "latest") : parser_at(parser, "latest")) {
        variable->latest_start = parser->token.start;
        parser_take(parser);
    }
}

/* After the opening brace. */
static bool parse_bounds(struct parser *parser, struct variable_syntax *variable)
{
    uint32_t start = variable->counted_start;
    if (parser->token.kind == TOKEN_COMMA)
        return report(parser->diagnostics, start, "the bounds need their least count, as in {0,3}");
    if (!parse_whole_number(parser, "the least count", 0, RULE_MAX_REPEATS, &variable->least))
        return false;
    uint32_t least = variable->least;
    if (parser->token.kind == TOKEN_CLOSE_BOUNDS)
        return report(parser->diagnostics, start, "write {%u,} for at least %u, or {%u,%u} for exactly %u", least,
                      least, least, least, least);
    if (!parser_accept(parser, TOKEN_COMMA))
        return parser_expected(parser, "',' after the least count, as in {3,} or {3,5}", NULL);
    if (parser->token.kind == TOKEN_NUMBER &&
        !parse_whole_number(parser, "the greatest count", least, RULE_MAX_REPEATS, &variable->most))
        return false;
    return parser_accept(parser, TOKEN_CLOSE_BOUNDS) || parser_expected(parser, "'}' after the bounds", NULL);
}

static bool at_repetition(const struct parser *parser)
{
    return parser->token.kind == TOKEN_PLUS || parser->token.kind == TOKEN_STAR ||
           parser->token.kind == TOKEN_OPEN_BOUNDS;
}

static bool parse_repetition(struct parser *parser, struct variable_syntax *variable)
{
    struct token sign = parser->token;
    if (parser_text(parser, sign).length == 1 && parser->source.data[sign.start] == '?')
        return report(parser->diagnostics, sign.start,
                      "RDL has no '?'; write {0,1} for at most one, or * for any number");
    if (!at_repetition(parser))
        return true;
    if (variable->counted_start)
        return report(parser->diagnostics, sign.start,
                      "'not' already means none; remove the repetition, or remove 'not' and give bounds such as {0,2}");
    variable->counted_start = sign.start;
    variable->least = sign.kind == TOKEN_PLUS;
    variable->most = PROGRAM_UNBOUNDED;
    parser_take(parser);
    return sign.kind != TOKEN_OPEN_BOUNDS || parse_bounds(parser, variable);
}

static bool parse_variable(struct parser *parser)
{
    struct rule_syntax *rule = parser->rule;
    if (rule->variable_count == RULE_MAX_VARIABLES)
        return report(parser->diagnostics, parser->token.start,
                      "this rule has more than the limit of %d variables; split it", RULE_MAX_VARIABLES);
    struct variable_syntax *variable = &rule->variables[rule->variable_count];
    if (at_modifier(parser, "every"))
        return report(
            parser->diagnostics, parser->token.start,
            "a pattern matches every event by itself, so remove 'every'; to use each only once, add 'consume'");
    parse_modifiers(parser, variable);
    if (!parse_short_name(parser, "an event type", &variable->type))
        return false;
    if (at_get_data(parser) || parser->token.kind == TOKEN_COMMA || parser->token.kind == TOKEN_ARROW)
        return report(parser->diagnostics, variable->type.start, "the type needs a variable after it, as in: %.*s e",
                      QUOTED(variable->type.text));
    if (at_repetition(parser))
        return report(parser->diagnostics, parser->token.start,
                      "a repetition goes after the variable, as in: %.*s e{3,}", QUOTED(variable->type.text));
    if (!parse_short_name(parser, "a variable after the type", &variable->name))
        return false;
    for (unsigned i = 0; i < rule->variable_count; i++)
        if (text_equal(rule->variables[i].name.text, variable->name.text))
            return report(parser->diagnostics, variable->name.start,
                          "the variable '%.*s' is repeated; give each its own name", QUOTED(variable->name.text));
    if (!parse_repetition(parser, variable))
        return false;
    rule->counted |= (uint8_t)((variable->counted_start != 0) << rule->variable_count++);
    return !parser_at(parser, "by") || parse_by(parser, variable);
}

static bool parse_variables(struct parser *parser)
{
    struct rule_syntax *rule = parser->rule;
    while (parse_variable(parser)) {
        bool arrow = parser->token.kind == TOKEN_ARROW;
        if (!arrow && parser->token.kind != TOKEN_COMMA)
            return true;
        if (rule->variable_count > 1 && arrow != (rule->arrow_start != 0))
            return report(parser->diagnostics, parser->token.start,
                          "a rule cannot mix ',' and '->'; write '->' throughout for a sequence, or ',' for any order");
        if (arrow && !rule->arrow_start)
            rule->arrow_start = parser->token.start;
        parser_take(parser);
    }
    return false;
}

static bool add_item(struct parser *parser, struct name name, struct node *value)
{
    struct rule_syntax *rule = parser->rule;
    if (rule->items.count == RULE_MAX_ITEMS)
        return report(parser->diagnostics, value->start, "'getData' has more than the limit of %d items",
                      RULE_MAX_ITEMS);
    for (const struct node *other = rule->item_names.first; other; other = other->next)
        if (text_equal(other->text, name.text))
            return report(parser->diagnostics, name.start,
                          "the data name '%.*s' is repeated; remove one, or rename it with 'as'", QUOTED(name.text));
    struct node *key = parser_text_node(parser, EXPR_STRING, name);
    if (!key)
        return false;
    node_list_add(&rule->item_names, key);
    node_list_add(&rule->items, value);
    return true;
}

/* "variable.name.name" */
static bool name_after_attribute(struct parser *parser, const struct node *attribute, struct name *name)
{
    struct text variable = parser->rule->variables[attribute->variable].name.text, path = attribute->text;
    char *text = parser_alloc(parser, variable.length + path.length);
    if (!text)
        return false;
    memcpy(text, variable.data, variable.length);
    for (size_t i = 0; i < path.length; i++)
        text[variable.length + i] = i && path.data[i - 1] ? path.data[i - 1] : '.';
    *name = (struct name){{text, variable.length + path.length}, attribute->start};
    return true;
}

static bool parse_item(struct parser *parser)
{
    struct node *value = parse_expr(parser);
    struct name name;
    if (!value)
        return false;
    if (parser_accept_word(parser, "as"))
        return parse_name(parser, "a name after 'as'", &name) && add_item(parser, name, value);
    if (value->op == EXPR_ATTRIBUTE)
        return name_after_attribute(parser, value, &name) && add_item(parser, name, value);
    struct text written = {parser->source.data + value->start, value->end - value->start};
    return report(parser->diagnostics, value->start, "this item needs a name; write: %.*s as NAME", QUOTED(written));
}

static bool parse_items(struct parser *parser)
{
    struct rule_syntax *rule = parser->rule;
    uint32_t start = parser->token.start;
    if (!parser_accept(parser, TOKEN_STAR)) {
        while (parse_item(parser))
            if (!parser_accept(parser, TOKEN_COMMA))
                return true;
        return false;
    }
    for (unsigned i = 0; i < rule->variable_count; i++) {
        if (rule->variables[i].counted_start)
            continue;
        struct node *event = parser_node(parser, EXPR_ATTRIBUTE, start);
        if (!event || !add_item(parser, rule->variables[i].name, event))
            return false;
        event->variable = (uint8_t)i;
    }
    return parser->token.kind != TOKEN_COMMA ||
           report(parser->diagnostics, start, "'*' stands alone; remove the other items, or list each one");
}

static bool expect_word(struct parser *parser, const char *keyword, const char *what)
{
    return parser_accept_word(parser, keyword) || parser_expected(parser, what, ((const char *[]){keyword, NULL}));
}

bool parse_rule(struct parser *parser, struct rule_syntax *rule)
{
    *rule = (struct rule_syntax){.start = parser->token.start,
                                 .within = PROGRAM_NO_DURATION,
                                 .suppress = PROGRAM_NO_DURATION,
                                 .every = PROGRAM_NO_DURATION,
                                 .session = PROGRAM_NO_DURATION};
    parser->rule = rule;
    parser->depth = parser->member_count = parser->list_bytes = parser->list_start = 0;
    arena_rewind(&parser->arena, 0);
    parser_take(parser);
    if (parser_at(parser, "onEvent") && !parser_is(parser, parser_after(parser, parser->token), "onEvent"))
        return report(parser->diagnostics, parser->token.start, "the rule needs a name; write: rule NAME onEvent ...");
    if (!parse_short_name(parser, "the rule's name", &rule->name) ||
        !expect_word(parser, "onEvent", "'onEvent' after the rule's name") || !parse_variables(parser) ||
        !expect_word(parser, "getData", "'getData' and what to report (getData * for everything)") ||
        !parse_items(parser) || !parse_clauses(parser))
        return false;
    rule->end = parser->taken_end;
    return parser_check_size(parser, rule->end);
}
