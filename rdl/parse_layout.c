/* A layout: the clauses that say how its datagrams are framed, then its messages. */
#include "base/events/message_format.h"
#include "rdl/layout_syntax.h"

#define MESSAGE_BYTES (LAYOUT_MAX_FIELDS * (sizeof(struct fixed_field) + sizeof(uint32_t)))
#define ARENA_BYTES (MIB + LAYOUT_MAX_MESSAGES * MESSAGE_BYTES)

struct field_list {
    struct fixed_field fields[LAYOUT_MAX_FIELDS];
    uint32_t starts[LAYOUT_MAX_FIELDS];
    uint32_t count;
    uint32_t end; /* of the last one, where the next lies unless it says otherwise */
};

enum layout_clause {
    LAYOUT_HEADER,
    LAYOUT_COUNT,
    LAYOUT_SEQUENCE,
    LAYOUT_LENGTH,
    LAYOUT_TYPE,
    LAYOUT_COMMON,
    LAYOUT_CLAUSES,
};

static const char *const layout_words[] = {"header",  "count",  "sequence", "length", "type",   "common",
                                           "message", "ignore", "rule",     "event",  "layout", NULL};

struct layout_parser {
    struct parser *parser;
    struct layout_syntax *syntax;
    struct fixed_layout *layout;
    uint32_t clause_starts[LAYOUT_CLAUSES];
    struct field_list header, common, shared;
    uint32_t ignore_start, sized_start, unsized_start; /* of the first of each */
};

#define refuse(state, offset, ...) report((state)->parser->diagnostics, offset, __VA_ARGS__)

/* ---- Fields ---- */

static bool add_field(struct layout_parser *state, struct field_list *list, const struct fixed_field *field,
                      uint32_t start)
{
    if (list->count == LAYOUT_MAX_FIELDS)
        return refuse(state, start,
                      "a message has more than the limit of %d fields; leave out those that no rule needs",
                      LAYOUT_MAX_FIELDS);
    for (uint32_t i = 0; i < list->count; i++)
        if (text_equal(list->fields[i].name, field->name))
            return refuse(state, GREATER(start, list->starts[i]),
                          "the field '%.*s' is repeated; give each its own name", QUOTED(field->name));
    list->starts[list->count] = start;
    list->fields[list->count++] = *field;
    return true;
}

static bool parse_field_list(struct layout_parser *state, struct field_list *list)
{
    static const char *const words[] = {"at", "scale", "null", NULL};
    struct parser *parser = state->parser;
    if (!parser_accept(parser, TOKEN_OPEN))
        return parser_expected(parser, "fields in parentheses, as in: (price u32 at 4 scale 2)", NULL);
    if (parser_accept(parser, TOKEN_CLOSE))
        return true;
    do {
        struct fixed_field field;
        uint32_t start = parser->token.start;
        if (!parse_wire_field(parser, state->layout->big_endian, list->end, &field) ||
            !add_field(state, list, &field, start))
            return false;
        list->end = wire_end(&field.place);
    } while (parser_accept(parser, TOKEN_COMMA));
    return parser_accept(parser, TOKEN_CLOSE) ||
           parser_expected(parser, "',' or ')' after the field, which reads: NAME KIND at N scale N null N", words);
}

static bool check_within(struct layout_parser *state, const struct field_list *list, uint32_t first, uint32_t size,
                         const char *whole)
{
    for (uint32_t i = first; i < list->count; i++)
        if (wire_end(&list->fields[i].place) > size)
            return refuse(state, list->starts[i], "'%.*s' ends at byte %u, but the %s has %u bytes",
                          QUOTED(list->fields[i].name), wire_end(&list->fields[i].place), whole, size);
    return true;
}

/* ---- Framing ---- */

static bool parse_unsigned_kind(struct layout_parser *state, const char *what, unsigned most_bits,
                                struct wire_place *place)
{
    uint32_t start = state->parser->token.start;
    return parse_wire_kind(state->parser, state->layout->big_endian, place) &&
           ((place->kind == WIRE_UNSIGNED && 8 * place->width <= most_bits) ||
            refuse(state, start, "%s is unsigned, from u8 to u%u", what, most_bits));
}

/* A place whose bytes are only compared. */
static bool parse_label(struct layout_parser *state, const char *what, struct wire_place *place)
{
    uint32_t start = state->parser->token.start;
    if (!parse_wire_kind(state->parser, state->layout->big_endian, place))
        return false;
    if (place->kind == WIRE_FLOAT || place->kind == WIRE_BOOL)
        return refuse(state, start, "%s is an integer or text", what);
    return parse_wire_offset(state->parser, -1, place);
}

static bool parse_header(struct layout_parser *state)
{
    uint64_t size;
    if (!parse_whole(state->parser, "the header's size in bytes", 1, LAYOUT_MAX_BYTES, &size))
        return false;
    state->layout->header_size = (uint32_t)size;
    return state->parser->token.kind != TOKEN_OPEN ||
           (parse_field_list(state, &state->header) && check_within(state, &state->header, 0, size, "header"));
}

static bool parse_count(struct layout_parser *state)
{
    struct wire_place *count = &state->layout->count;
    return parse_unsigned_kind(state, "a count", 64, count) && parse_wire_offset(state->parser, -1, count);
}

static bool parse_keys(struct layout_parser *state, struct fixed_sequence *sequence)
{
    uint32_t words = 0;
    do {
        uint32_t start = state->parser->token.start;
        struct wire_place key = {.kind = WIRE_SOURCE};
        if (!parser_accept_word(state->parser, "source") && !parse_label(state, "a stream's key", &key))
            return false;
        if ((words += wire_word_count(&key)) > LAYOUT_MAX_KEY_WORDS)
            return refuse(state, start, "the key is past the limit of %d bytes, with each part rounded up to 8",
                          8 * LAYOUT_MAX_KEY_WORDS);
        sequence->keys[sequence->key_count++] = key;
    } while (parser_accept(state->parser, TOKEN_COMMA));
    return true;
}

static bool parse_reset(struct layout_parser *state, nanos *after)
{
    struct parser *parser = state->parser;
    if (!parser_accept_word(parser, "after"))
        return parser_expected(parser, "'after' and a duration, as in: reset after 5s", NULL);
    uint32_t start = parser->token.start;
    return parse_duration(parser, after) &&
           (*after || refuse(state, start, "every copy would be a reset; wait longer"));
}

static bool parse_sequence(struct layout_parser *state)
{
    static const char *const units[] = {"message", "packet", NULL};
    struct parser *parser = state->parser;
    struct fixed_sequence *sequence = &state->layout->sequence;
    if (!parse_unsigned_kind(state, "a sequence number", 64, &sequence->place) ||
        !parse_wire_offset(parser, -1, &sequence->place))
        return false;
    if (!parser_accept_word(parser, "per"))
        return parser_expected(parser, "what the number counts: 'per message' or 'per packet'", NULL);
    sequence->per_packet = parser_accept_word(parser, "packet");
    if (!sequence->per_packet && !parser_accept_word(parser, "message"))
        return parser_expected(parser, "'message' or 'packet' after 'per'", units);
    if ((parser_accept_word(parser, "by") && !parse_keys(state, sequence)) ||
        (parser_accept_word(parser, "reset") && !parse_reset(state, &sequence->reset_after)))
        return false;
    struct name name;
    return !parser_accept_word(parser, "as") ||
           (parse_short_name(parser, "an attribute's name after 'as'", &name) &&
            add_field(state, &state->shared, &(struct fixed_field){name.text, {.kind = WIRE_SEQUENCE}}, name.start));
}

static bool parse_length(struct layout_parser *state)
{
    struct parser *parser = state->parser;
    struct fixed_layout *layout = state->layout;
    if (!parse_unsigned_kind(state, "a length", 32, &layout->length))
        return false;
    layout->length_is_prefix = parser_accept_word(parser, "prefix");
    if (!layout->length_is_prefix && !parser_at(parser, "at"))
        return parser_expected(parser, "'prefix' for a length before the message, or 'at' and its offset within it",
                               ((const char *[]){"prefix", NULL}));
    uint64_t extra = 0;
    if ((!layout->length_is_prefix && !parse_wire_offset(parser, -1, &layout->length)) ||
        (parser_accept_word(parser, "plus") &&
         !parse_whole(parser, "the bytes that the length leaves out", 0, LAYOUT_MAX_BYTES, &extra)))
        return false;
    layout->length_extra = (uint32_t)extra;
    return true;
}

static bool parse_type(struct layout_parser *state)
{
    uint32_t start = state->parser->token.start;
    return parse_label(state, "a type", &state->layout->type) &&
           (state->layout->type.width <= 8 || refuse(state, start, "a type has at most 8 bytes"));
}

static bool parse_common(struct layout_parser *state)
{
    return parse_field_list(state, &state->common);
}

static enum layout_clause clause_at(const struct parser *parser)
{
    enum layout_clause clause = 0;
    while (clause < LAYOUT_CLAUSES && !parser_at(parser, layout_words[clause]))
        clause++;
    return clause;
}

static bool share_fields(struct layout_parser *state, const struct field_list *list)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (!add_field(state, &state->shared, &list->fields[i], list->starts[i]))
            return false;
    return true;
}

static bool parse_framing(struct layout_parser *state)
{
    static bool (*const parsers[])(struct layout_parser *) = {parse_header, parse_count, parse_sequence,
                                                              parse_length, parse_type,  parse_common};
    struct parser *parser = state->parser;
    struct fixed_layout *layout = state->layout;
    for (enum layout_clause clause; (clause = clause_at(parser)) < LAYOUT_CLAUSES;) {
        if (state->clause_starts[clause])
            return refuse(state, parser->token.start, "'%s' is repeated; write it once", layout_words[clause]);
        state->clause_starts[clause] = parser->token.start;
        parser_take(parser);
        if (!parsers[clause](state))
            return false;
    }
    if (wire_end(&layout->count) > layout->header_size)
        return refuse(state, state->clause_starts[LAYOUT_COUNT],
                      "the count ends at byte %u, but the header has %u bytes; give its size, as in: header %u",
                      wire_end(&layout->count), layout->header_size, wire_end(&layout->count));
    bool shared = share_fields(state, &state->header);
    layout->header_fields = state->shared.count;
    shared = shared && share_fields(state, &state->common);
    layout->shared_fields = state->shared.count;
    /* A message's own fields follow whatever else is known to be in it. */
    uint32_t length_end = layout->length_is_prefix ? 0 : wire_end(&layout->length);
    state->shared.end = GREATER(GREATER(wire_end(&layout->type), length_end), state->common.end);
    return shared;
}

/* ---- Messages ---- */

static bool add_message(struct layout_parser *state, uint64_t type, uint32_t start)
{
    struct fixed_layout *layout = state->layout;
    if (layout->message_count == LAYOUT_MAX_MESSAGES)
        return refuse(state, start, "this layout has more than the limit of %d messages", LAYOUT_MAX_MESSAGES);
    for (uint32_t i = 0; i < layout->message_count; i++)
        if (layout->messages[i].type == type)
            return layout->type.kind ? refuse(state, start, "this type of message is listed twice; keep one")
                                     : refuse(state, start,
                                              "nothing tells this message from the first; say where the type is, as "
                                              "in: type u8 at 0");
    layout->messages[layout->message_count++].type = type;
    return true;
}

static bool parse_type_values(struct layout_parser *state)
{
    struct parser *parser = state->parser;
    do {
        uint32_t start = parser->token.start;
        uint64_t type;
        if (!parse_wire_value(parser, &state->layout->type, &type) || !add_message(state, type, start))
            return false;
    } while (parser_accept(parser, TOKEN_COMMA));
    return true;
}

static bool refuse_untyped(struct layout_parser *state)
{
    return refuse(state, state->parser->token.start,
                  "the layout does not say where a message's type is; before the messages, add such as: type u8 at 0");
}

static bool parse_ignore(struct layout_parser *state)
{
    state->ignore_start = state->ignore_start ? state->ignore_start : state->parser->token.start;
    if (!state->layout->type.kind)
        return refuse_untyped(state);
    parser_take(state->parser);
    if (!parser_accept_word(state->parser, "others"))
        return parse_type_values(state);
    state->layout->ignores_others = true;
    return true;
}

static bool parse_size(struct layout_parser *state, uint32_t message_start, uint64_t *size)
{
    const struct fixed_layout *layout = state->layout;
    bool stated = parser_accept_word(state->parser, "size");
    uint32_t *first = stated ? &state->sized_start : &state->unsized_start;
    *first = *first ? *first : message_start;
    uint32_t length_end = layout->length_is_prefix ? 0 : wire_end(&layout->length);
    uint32_t least = GREATER(GREATER(wire_end(&layout->type), length_end), 1);
    return !stated || parse_whole(state->parser, "the message's size in bytes", least, LAYOUT_MAX_BYTES, size);
}

static void *keep(struct layout_parser *state, const void *items, size_t size)
{
    return memcpy(arena_alloc(&state->syntax->arena, size), items, size);
}

static bool parse_message(struct layout_parser *state)
{
    struct parser *parser = state->parser;
    struct fixed_layout *layout = state->layout;
    uint32_t start = parser->token.start, first = layout->message_count;
    parser_take(parser);
    if (!layout->type.kind && (parser->token.kind == TOKEN_NUMBER || parser->token.kind == TOKEN_STRING))
        return refuse_untyped(state);
    struct message_syntax syntax = {0};
    uint64_t size = 0;
    struct field_list list = state->shared;
    if (!(layout->type.kind ? parse_type_values(state) : add_message(state, 0, start)) ||
        !parse_short_name(parser, "the name of the message's event type", &syntax.name) ||
        (parser_accept_word(parser, "extends") &&
         !parse_short_name(parser, "a type after 'extends'", &syntax.parent)) ||
        !parse_size(state, start, &size) || !parse_field_list(state, &list) ||
        (size && !check_within(state, &list, layout->header_fields, (uint32_t)size, "message")))
        return false;
    struct fixed_field *fields = keep(state, list.fields, list.count * sizeof *fields);
    syntax.field_starts = keep(state, list.starts, list.count * sizeof *list.starts);
    for (uint32_t i = first; i < layout->message_count; i++) {
        layout->messages[i] =
            (struct fixed_message){layout->messages[i].type, syntax.name.text, (uint32_t)size, fields, list.count};
        state->syntax->messages[i] = syntax;
    }
    return true;
}

/* Without a length, only its size says where a message ends. */
static bool check_ends_are_known(struct layout_parser *state)
{
    const struct fixed_layout *layout = state->layout;
    if (layout->length.kind || (!layout->count.kind && !state->sized_start))
        return true;
    if (state->unsized_start)
        return refuse(state, state->unsized_start,
                      "nothing says where this message ends; give its 'size', or give the layout a 'length'");
    return !state->ignore_start ||
           refuse(state, state->ignore_start,
                  "nothing says where an ignored message ends; give the layout a 'length', or declare the message "
                  "with its size and no fields");
}

static bool parse_messages(struct layout_parser *state)
{
    struct parser *parser = state->parser;
    while (parser_at(parser, "message") || parser_at(parser, "ignore"))
        if (!(parser_at(parser, "message") ? parse_message(state) : parse_ignore(state)))
            return false;
    if (clause_at(parser) < LAYOUT_CLAUSES)
        return refuse(state, parser->token.start, "'%s' goes before the messages; move it up",
                      layout_words[clause_at(parser)]);
    if (!parser_at_statement_end(parser))
        return parser_expected(
            parser, "header, count, sequence, length, type, common, message, ignore or the next rule", layout_words);
    if (!state->sized_start && !state->unsized_start)
        return refuse(state, state->syntax->name_start,
                      "this layout has no message; add one, as in: message Reading (value i16 at 0)");
    return check_ends_are_known(state);
}

static bool parse_heading(struct layout_parser *state)
{
    static const char *const orders[] = {"bigEndian", "littleEndian", NULL};
    struct parser *parser = state->parser;
    struct name name;
    parser_take(parser);
    if (!parse_short_name(parser, "the layout's name", &name))
        return false;
    state->layout->name = name.text;
    state->syntax->name_start = name.start;
    if (!message_format_may_be_layout(name.text))
        return refuse(
            state, name.start,
            "'%.*s' cannot follow format=, being a built-in format or having other characters than ASCII letters, "
            "digits and _; choose another name",
            QUOTED(name.text));
    state->layout->big_endian = parser_accept_word(parser, "bigEndian");
    return state->layout->big_endian || parser_accept_word(parser, "littleEndian") ||
           parser_expected(parser, "bigEndian or littleEndian after the layout's name", orders);
}

bool parse_layout(struct parser *parser, struct layout_syntax *syntax)
{
    struct error error;
    *syntax = (struct layout_syntax){0};
    if (!arena_init(&syntax->arena, ARENA_BYTES, &error))
        return report_no_memory(parser->diagnostics);
    /* A new arena is zeroed, and this one has room for a layout at every limit. */
    struct layout_parser *state = arena_alloc(&syntax->arena, sizeof *state);
    syntax->layout.messages = arena_alloc(&syntax->arena, LAYOUT_MAX_MESSAGES * sizeof *syntax->layout.messages);
    syntax->messages = arena_alloc(&syntax->arena, LAYOUT_MAX_MESSAGES * sizeof *syntax->messages);
    state->parser = parser;
    state->syntax = syntax;
    state->layout = &syntax->layout;
    return parse_heading(state) && parse_framing(state) && parse_messages(state);
}

void layout_syntax_free(struct layout_syntax *syntax)
{
    arena_destroy(&syntax->arena);
}
