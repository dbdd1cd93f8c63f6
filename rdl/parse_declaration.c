#include "rdl/parser.h"

/* What other languages call the kinds. */
static const char *kind_meant(const struct parser *parser)
{
    static const char *const pairs[][2] = {{"float", "number"},   {"double", "number"}, {"real", "number"},
                                           {"decimal", "number"}, {"long", "int"},      {"text", "string"},
                                           {"varchar", "string"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (parser_at(parser, pairs[i][0]))
            return pairs[i][1];
    return NULL;
}

static bool parse_field(struct parser *parser, struct declaration_source *source, struct field *field)
{
    static const char *const kinds[] = {"int", "number", "string", "bool", NULL};
    struct name name;
    if (!parse_short_name(parser, source->table ? "a column's name" : "an attribute's name", &name))
        return false;
    if (parser_at(parser, "network") && (!source->table || source->field_count))
        return report(parser->diagnostics, parser->token.start,
                      "only the first column of a table can be a network; write 'string' here");
    if (parser_accept_word(parser, "network")) {
        source->table = TABLE_NETWORK;
        *field = (struct field){name.text, FIELD_STRING};
        return true;
    }
    for (enum field_kind kind = FIELD_INT; kind <= FIELD_BOOL; kind++) {
        if (parser_accept_word(parser, field_kind_name(kind))) {
            *field = (struct field){name.text, kind};
            return true;
        }
    }
    if (kind_meant(parser))
        return report(parser->diagnostics, parser->token.start, "unknown kind '%.*s'; did you mean '%s'?",
                      QUOTED(parser_text(parser, parser->token)), kind_meant(parser));
    if (source->table && !source->field_count)
        return parser_expected(parser, "a kind (int, number, string, bool or network) after the key's name", kinds);
    return parser_expected(parser, "a kind (int, number, string or bool) after the name", kinds);
}

static bool parse_fields(struct parser *parser, struct declaration_source *source)
{
    struct field *fields = parser_alloc(parser, EVENT_MAX_ATTRIBUTES * sizeof *fields);
    source->fields = fields;
    const char *noun = source->table ? "column" : "attribute";
    uint32_t limit = source->table ? TABLE_MAX_COLUMNS : EVENT_MAX_ATTRIBUTES;
    if (!fields || (!source->table && parser_accept(parser, TOKEN_CLOSE)))
        return fields;
    do {
        uint32_t start = parser->token.start, count = source->field_count;
        if (count == limit)
            return report(parser->diagnostics, start, "this %s has more than the limit of %u %ss",
                          source->table ? "table" : "type", limit, noun);
        if (!parse_field(parser, source, &fields[count]))
            return false;
        for (uint32_t i = 0; i < count; i++)
            if (text_equal(fields[i].name, fields[count].name))
                return report(parser->diagnostics, start, "the %s '%.*s' is repeated; declare it once", noun,
                              QUOTED(fields[i].name));
        source->field_count++;
    } while (parser_accept(parser, TOKEN_COMMA));
    return parser_accept(parser, TOKEN_CLOSE) || parser_expected(parser, "',' or ')' after the kind", NULL);
}

bool parse_declaration(struct parser *parser, struct declaration_syntax *declaration)
{
    static const char *const words[] = {"as", "extends", NULL};
    struct name name, alias = {0}, parent = {0};
    *declaration = (struct declaration_syntax){0};
    arena_rewind(&parser->arena, 0);
    bool is_table = parser_at(parser, "table");
    declaration->source.table = is_table ? TABLE_EXACT : TABLE_NONE;
    parser_take(parser);
    if (!parse_short_name(parser, is_table ? "the table's name" : "the type's name", &name))
        return false;
    declaration->source.name = name.text;
    declaration->name_start = name.start;
    if (is_table)
        return parser_accept(parser, TOKEN_OPEN)
                   ? parse_fields(parser, &declaration->source)
                   : parser_expected(parser, "'(', as in: table Blocked (net network, reason string)", NULL);
    if ((parser_accept_word(parser, "as") && !parse_short_name(parser, "a second name after 'as'", &alias)) ||
        (parser_accept_word(parser, "extends") && !parse_short_name(parser, "a type after 'extends'", &parent)))
        return false;
    declaration->source.alias = alias.text;
    declaration->source.parent = parent.text;
    declaration->parent_start = parent.start;
    if (!parser_accept(parser, TOKEN_OPEN))
        return parser_expected(parser, "'(', as in: event Name as alias extends Parent (value number)", words);
    return parse_fields(parser, &declaration->source);
}
