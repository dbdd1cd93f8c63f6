/* The clauses of a rule. */
#include "base/number.h"
#include "rdl/parser.h"

static const char *const clause_names[CLAUSE_COUNT] = {"where", "within",  "groupBy", "having", "suppress",
                                                       "every", "session", "consume", "emit",   "labels"};

static bool is_unit(struct text word)
{
    char spelling[3] = "1";
    nanos duration;
    if (word.length >= sizeof spelling)
        return false;
    memcpy(spelling + 1, word.data, word.length);
    return duration_parse((struct text){spelling, word.length + 1}, &duration);
}

bool parse_duration(struct parser *parser, nanos *duration)
{
    struct token number = parser->token;
    if (!parser_accept(parser, TOKEN_NUMBER))
        return parser_expected(parser, "a duration such as 10s or 1.5h", NULL);
    struct buffer *spelling = &parser->scratch;
    buffer_clear(spelling);
    buffer_add_text(spelling, parser_text(parser, number));
    bool has_unit = !ascii_is_digit(parser->source.data[number.end - 1]);
    if (!has_unit && parser->token.kind == TOKEN_WORD && is_unit(parser_text(parser, parser->token))) {
        buffer_add_text(spelling, parser_text(parser, parser->token));
        parser_take(parser);
        has_unit = true;
    }
    if (spelling->failed)
        return report_no_memory(parser->diagnostics);
    if (!has_unit)
        return report(parser->diagnostics, number.start,
                      "a duration needs a unit: ns, us, ms, s, m, h or d, as in %.*ss", QUOTED(buffer_text(spelling)));
    return duration_parse(buffer_text(spelling), duration) ||
           report(parser->diagnostics, number.start,
                  "'%.*s' is not a duration; write one number and one of ns, us, ms, s, m, h, d, as in 90m, up to the "
                  "limit of 292 years",
                  QUOTED(buffer_text(spelling)));
}

static bool parse_into(struct parser *parser, struct node_list *list)
{
    struct node *node = parse_expr(parser);
    if (node)
        node_list_add(list, node);
    return node;
}

static bool parse_group_by(struct parser *parser, struct node_list *keys)
{
    do {
        if (keys->count == RULE_MAX_GROUP_KEYS)
            return report(parser->diagnostics, parser->token.start, "'groupBy' has more than the limit of %d values",
                          RULE_MAX_GROUP_KEYS);
        if (!parse_into(parser, keys))
            return false;
    } while (parser_accept(parser, TOKEN_COMMA));
    return true;
}

/* A duration, or "N events". */
static bool parse_extent(struct parser *parser, nanos *duration, uint32_t *events)
{
    struct text number = parser_text(parser, parser->token);
    struct token unit = parser_after(parser, parser->token);
    if (parser->token.kind != TOKEN_NUMBER)
        return parser_expected(parser, "a duration such as 10s, or a count such as 100 events", NULL);
    if (text_ends_with(number, TEXT("events")) ||
        (parser_is(parser, unit, "event") && ascii_is_digit(number.data[number.length - 1])))
        return report(parser->diagnostics, parser->token.start,
                      "write a number, a space and 'events', as in: 10 events; or a duration, as in: 10s");
    if (!parser_is(parser, unit, "events"))
        return parse_duration(parser, duration);
    return parse_whole_number(parser, "the number of events", 1, RULE_MAX_WINDOW_EVENTS, events) &&
           parser_accept(parser, TOKEN_WORD);
}

static bool parse_consume(struct parser *parser, struct rule_syntax *rule)
{
    do {
        struct name name;
        int variable =
            parse_name(parser, "a variable after 'consume'", &name) ? parser_resolve_variable(parser, name) : -1;
        if (variable < 0)
            return false;
        if (rule->consumed >> variable & 1)
            return report(parser->diagnostics, name.start, "'%.*s' is repeated; name it once", QUOTED(name.text));
        if (variable_is_negated(&rule->variables[variable]))
            return report(parser->diagnostics, name.start,
                          "'%.*s' is the event that did not come, so there is nothing to consume; remove it",
                          QUOTED(name.text));
        rule->consumed |= (uint8_t)(1U << variable);
    } while (parser_accept(parser, TOKEN_COMMA));
    return true;
}

static bool add_emitted(struct parser *parser, struct name name)
{
    struct node *node = parser_text_node(parser, EXPR_STRING, name);
    if (node)
        node_list_add(&parser->rule->emit, node);
    return node;
}

/* An item that has no `as` starts where its name does. */
static struct name emitted_attribute(const struct node *item, const struct node *name)
{
    if (name->start != item->start)
        return (struct name){name->text, name->start};
    const char *before = memrchr(item->text.data, '\0', item->text.length - 1);
    return (struct name){text_of(before ? before + 1 : item->text.data), item->start};
}

static bool name_emitted_attributes(struct parser *parser, const struct rule_syntax *rule)
{
    const struct node *name = rule->item_names.first;
    for (const struct node *item = rule->items.first; item; item = item->next, name = name->next) {
        if (item->op == EXPR_ATTRIBUTE && !item->text.length)
            return report(parser->diagnostics, item->start,
                          "'getData *' cannot go with 'emit'; list the attributes of the new event, as in: getData "
                          "%.*s.value",
                          QUOTED(name->text));
        struct name attribute = emitted_attribute(item, name);
        for (const struct node *other = rule->emit.first->next; other; other = other->next)
            if (text_equal(other->text, attribute.text))
                return report(parser->diagnostics, attribute.start,
                              "two items would be the attribute '%.*s' of the emitted event; rename one with 'as'",
                              QUOTED(attribute.text));
        if (!add_emitted(parser, attribute))
            return false;
    }
    return true;
}

static bool parse_emit(struct parser *parser, struct rule_syntax *rule)
{
    struct name type;
    rule->emit_only = parser_accept_word(parser, "only");
    return parse_short_name(parser, "the type of the new event, as in: emit Alert", &type) &&
           add_emitted(parser, type) && name_emitted_attributes(parser, rule);
}

static bool parse_literal(struct parser *parser, struct value *value)
{
    struct token token = parser->token;
    if (parser_accept_word(parser, "true") || parser_accept_word(parser, "false")) {
        *value = value_bool(parser_is(parser, token, "true"));
        return true;
    }
    bool is_number = (token.kind == TOKEN_MINUS ? parser_after(parser, token) : token).kind == TOKEN_NUMBER;
    const struct node *node =
        is_number ? parse_number(parser) : parse_string(parser, "text in quotes, a number, true or false");
    if (!node)
        return false;
    struct text written = {parser->source.data + node->start, node->end - node->start};
    *value = !is_number ? value_string(node->text) : number_is_long_id(written) ? value_string(written) : node->number;
    return true;
}

static bool check_label_bytes(struct parser *parser)
{
    uint32_t start = parser->rule->clause_start[CLAUSE_LABELS];
    return parser->taken_end - start <= RULE_MAX_LABEL_BYTES ||
           report(parser->diagnostics, start, "the labels are larger than the limit of %zu KiB; shorten them",
                  RULE_MAX_LABEL_BYTES / KIB);
}

static bool parse_label_value(struct parser *parser, struct value *value)
{
    if (!parser_accept(parser, TOKEN_OPEN))
        return parse_literal(parser, value);
    struct buffer *items = &parser->scratch;
    buffer_clear(items);
    do {
        struct value item;
        if (!parse_literal(parser, &item) || !check_label_bytes(parser))
            return false;
        buffer_add(items, &item, sizeof item);
    } while (parser_accept(parser, TOKEN_COMMA));
    if (!parser_accept(parser, TOKEN_CLOSE))
        return parser_expected(parser, "',' or ')' in the list", NULL);
    struct value *kept = items->failed ? NULL : parser_alloc(parser, items->length);
    if (!kept)
        return report_no_memory(parser->diagnostics);
    *value = value_list(memcpy(kept, items->data, items->length), items->length / sizeof *kept);
    return true;
}

static bool parse_labels(struct parser *parser, struct value *labels)
{
    struct member *members = parser_alloc(parser, RULE_MAX_LABELS * sizeof *members);
    if (!members)
        return false;
    *labels = value_object(members, 0);
    do {
        struct name name;
        struct value value;
        if (!parse_short_name(parser, "a label, as in: severity = \"high\"", &name))
            return false;
        if (labels->length == RULE_MAX_LABELS)
            return report(parser->diagnostics, name.start, "this rule has more than the limit of %d labels",
                          RULE_MAX_LABELS);
        if (value_member(labels, name.text))
            return report(parser->diagnostics, name.start,
                          "the label '%.*s' is repeated; give several values as a list, as in: (\"a\", \"b\")",
                          QUOTED(name.text));
        if (!text_equal(parser_text(parser, parser->token), TEXT("=")))
            return report(parser->diagnostics, parser->token.start,
                          "write '=' and a value after the label's name, as in: severity = \"high\"; a name with "
                          "other characters than letters, digits and _ goes in backticks");
        parser_take(parser);
        if (!parse_label_value(parser, &value) || !check_label_bytes(parser))
            return false;
        members[labels->length++] = member_of(name.text, value);
    } while (parser_accept(parser, TOKEN_COMMA));
    return true;
}

static const char *advice_on_repeating(enum clause clause)
{
    if (clause == CLAUSE_WHERE || clause == CLAUSE_HAVING)
        return "join the conditions with 'and'";
    if (clause == CLAUSE_EMIT)
        return "a rule emits one type, so write a rule for each";
    return clause == CLAUSE_CONSUME || clause == CLAUSE_LABELS ? "write it once, with commas" : "write it once";
}

static bool parse_clause(struct parser *parser, enum clause clause)
{
    struct rule_syntax *rule = parser->rule;
    if (rule->clause_start[clause])
        return report(parser->diagnostics, parser->token.start, "'%s' is repeated; %s", clause_names[clause],
                      advice_on_repeating(clause));
    rule->clause_start[clause] = parser->token.start;
    parser_take(parser);
    switch (clause) {
    case CLAUSE_WHERE:
        return parse_into(parser, &rule->where);
    case CLAUSE_HAVING:
        return parse_into(parser, &rule->having);
    case CLAUSE_GROUP_BY:
        return parse_group_by(parser, &rule->group_by);
    case CLAUSE_WITHIN:
        return parse_extent(parser, &rule->within, &rule->within_events);
    case CLAUSE_EVERY:
        return parse_extent(parser, &rule->every, &rule->every_events);
    case CLAUSE_CONSUME:
        return parse_consume(parser, rule);
    case CLAUSE_EMIT:
        return parse_emit(parser, rule);
    case CLAUSE_LABELS:
        return parse_labels(parser, &rule->labels);
    default:
        return parse_duration(parser, clause == CLAUSE_SESSION ? &rule->session : &rule->suppress);
    }
}

bool parse_clauses(struct parser *parser)
{
    static const char *const words[] = {"where",   "within", "groupBy",  "having",     "suppress", "every", "session",
                                        "consume", "emit",   "labels",   "rule",       "event",    "table", "matches",
                                        "and",     "or",     "contains", "startsWith", "endsWith", NULL};
    while (!parser_at_statement_end(parser)) {
        enum clause clause = 0;
        while (clause < CLAUSE_COUNT && !parser_at(parser, clause_names[clause]))
            clause++;
        if (clause == CLAUSE_COUNT && parser_after(parser, parser->token).kind == TOKEN_DOT)
            return parser_expected(parser, "',', 'and' or another operator between two values", NULL);
        if (clause == CLAUSE_COUNT)
            return parser_expected(
                parser,
                "where, within, every, session, groupBy, having, suppress, consume, emit, labels or the next rule",
                words);
        if (!parse_clause(parser, clause))
            return false;
    }
    return true;
}
