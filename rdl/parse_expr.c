/* Operators, from the tightest to the loosest. */
#include "rdl/parser.h"

static struct node *wrap(struct parser *parser, enum expr_op op, uint32_t start, struct node *operand)
{
    struct node *node = operand ? parser_node(parser, op, start) : NULL;
    return parser_attach(parser, node, operand) ? node : NULL;
}

static struct node *join(struct parser *parser, enum expr_op op, struct node *left, struct node *right)
{
    struct node *node = right ? wrap(parser, op, left->start, left) : NULL;
    return parser_attach(parser, node, right) ? node : NULL;
}

static struct value negate(struct value number)
{
    if (number.kind == VALUE_INT && number.integer != INT64_MIN)
        return value_int(-number.integer);
    return value_double(-value_as_double(&number));
}

static struct node *parse_unary(struct parser *parser)
{
    uint32_t start = parser->token.start;
    if (parser->token.kind != TOKEN_MINUS)
        return parse_operand(parser);
    if (parser_after(parser, parser->token).kind == TOKEN_NUMBER)
        return parse_number(parser);
    if (!parser_descend(parser))
        return NULL;
    parser_take(parser);
    struct node *operand = parse_unary(parser);
    parser->depth--;
    if (!operand || (operand->op != EXPR_INT && operand->op != EXPR_DOUBLE))
        return wrap(parser, EXPR_NEGATE, start, operand);
    operand->number = negate(operand->number);
    operand->op = operand->number.kind == VALUE_INT ? EXPR_INT : EXPR_DOUBLE;
    operand->start = start;
    return operand;
}

static struct node *parse_product(struct parser *parser)
{
    struct node *left = parse_unary(parser);
    while (left) {
        enum token_kind kind = parser->token.kind;
        if (kind != TOKEN_STAR && kind != TOKEN_SLASH && kind != TOKEN_PERCENT)
            break;
        parser_take(parser);
        enum expr_op op = kind == TOKEN_STAR ? EXPR_MULTIPLY : kind == TOKEN_SLASH ? EXPR_DIVIDE : EXPR_REMAINDER;
        left = join(parser, op, left, parse_unary(parser));
    }
    return left;
}

static struct node *parse_sum(struct parser *parser)
{
    struct node *left = parse_product(parser);
    while (left && (parser->token.kind == TOKEN_PLUS || parser->token.kind == TOKEN_MINUS)) {
        enum expr_op op = parser->token.kind == TOKEN_PLUS ? EXPR_ADD : EXPR_SUBTRACT;
        parser_take(parser);
        left = join(parser, op, left, parse_product(parser));
    }
    return left;
}

static bool parse_candidates(struct parser *parser, struct node *in)
{
    if (token_is_name(parser->token))
        return report(parser->diagnostics, parser->token.start,
                      "'in' takes a list such as (1, 2); for a list attribute write 'e.tags contains x', and for a "
                      "table 'exists Blocked[x]'");
    if (parser->token.kind != TOKEN_OPEN)
        return parser_expected(parser, "a list after 'in'", NULL);
    if (!parser_descend(parser))
        return false;
    parser_take(parser);
    bool outermost = !parser->list_start;
    if (outermost)
        parser->list_start = parser->taken_end;
    do {
        if (!parser_attach(parser, in, parse_expr(parser)))
            return false;
    } while (parser_accept(parser, TOKEN_COMMA));
    if (outermost) {
        parser->list_bytes += parser->token.start - parser->list_start;
        parser->list_start = 0;
    }
    if (!parser_accept(parser, TOKEN_CLOSE))
        return parser_expected(parser, "',' or ')' in the list", NULL);
    in->end = parser->taken_end;
    parser->depth--;
    return true;
}

/* The test that the next token starts, EXPR_NOT for `not in`; or EXPR_OP_COUNT. */
static enum expr_op next_test(const struct parser *parser)
{
    if (parser->token.kind != TOKEN_WORD)
        return parser->token.kind == TOKEN_COMPARISON ? EXPR_COMPARE : EXPR_OP_COUNT;
    return parser_at(parser, "in")           ? EXPR_IN
           : parser_at(parser, "not")        ? EXPR_NOT
           : parser_at(parser, "contains")   ? EXPR_CONTAINS
           : parser_at(parser, "startsWith") ? EXPR_STARTS_WITH
           : parser_at(parser, "endsWith")   ? EXPR_ENDS_WITH
           : parser_at(parser, "matches")    ? EXPR_MATCHES
                                             : EXPR_OP_COUNT;
}

static struct node *parse_test_of(struct parser *parser, enum expr_op op, struct node *left)
{
    struct token sign = parser->token;
    parser_take(parser);
    if (op == EXPR_NOT && !parser_accept_word(parser, "in")) {
        diagnostics_add(parser->diagnostics, sign.start,
                        "only 'in' can follow 'not' here; put 'not' before the whole test, as in: not e.x contains y");
        return NULL;
    }
    if (op == EXPR_IN || op == EXPR_NOT) {
        struct node *in = wrap(parser, EXPR_IN, left->start, left);
        if (!in || !parse_candidates(parser, in))
            return NULL;
        return op == EXPR_NOT ? wrap(parser, EXPR_NOT, in->start, in) : in;
    }
    struct node *test = join(parser, op, left, op == EXPR_MATCHES ? parse_pattern(parser) : parse_sum(parser));
    if (test)
        test->detail = (uint16_t)sign.orders;
    return test;
}

/* A keyword before a dot is a variable, and before a bracket it is a table. */
static ALWAYS_INLINE bool at_prefix(const struct parser *parser, const char *keyword)
{
    if (!parser_at(parser, keyword))
        return false;
    enum token_kind next = parser_after(parser, parser->token).kind;
    return next != TOKEN_DOT && next != TOKEN_OPEN_INDEX;
}

static struct node *parse_exists(struct parser *parser)
{
    uint32_t start = parser->token.start;
    parser_take(parser);
    struct node *operand = parse_operand(parser);
    if (operand && !node_is_attribute(operand)) {
        diagnostics_add(parser->diagnostics, operand->start,
                        "'exists' takes an attribute or a table's row, as in: exists e.value");
        return NULL;
    }
    return wrap(parser, EXPR_EXISTS, start, operand);
}

static struct node *parse_test(struct parser *parser)
{
    struct node *test;
    if (at_prefix(parser, "exists")) {
        test = parse_exists(parser);
    } else {
        struct node *left = parse_sum(parser);
        enum expr_op op = next_test(parser);
        if (!left || op == EXPR_OP_COUNT)
            return left;
        test = parse_test_of(parser, op, left);
    }
    if (test && next_test(parser) != EXPR_OP_COUNT) {
        diagnostics_add(parser->diagnostics, parser->token.start,
                        "tests do not chain; join them with 'and', as in: 1 < e.x and e.x < 5");
        return NULL;
    }
    return test;
}

static struct node *parse_not(struct parser *parser)
{
    uint32_t start = parser->token.start;
    if (parser->token.kind != TOKEN_BANG && !at_prefix(parser, "not"))
        return parse_test(parser);
    if (!parser_descend(parser))
        return NULL;
    parser_take(parser);
    struct node *operand = parse_not(parser);
    parser->depth--;
    return wrap(parser, EXPR_NOT, start, operand);
}

static ALWAYS_INLINE struct node *parse_chain(struct parser *parser, enum expr_op op, const char *keyword,
                                              struct node *parse_link(struct parser *))
{
    struct node *first = parse_link(parser);
    if (!first || !parser_at(parser, keyword))
        return first;
    struct node *chain = wrap(parser, op, first->start, first);
    while (chain && parser_accept_word(parser, keyword))
        if (!parser_attach(parser, chain, parse_link(parser)))
            return NULL;
    return chain;
}

static struct node *parse_and(struct parser *parser)
{
    return parse_chain(parser, EXPR_AND, "and", parse_not);
}

struct node *parse_expr(struct parser *parser)
{
    return parse_chain(parser, EXPR_OR, "or", parse_and);
}
