/* Terms and formulas are read by one grammar, and told apart when they are resolved. */
#include "base/utf8.h"
#include "ctl/delta/tokens.h"
#include "rdl/diagnostics.h"
#include "rdl/suggest.h"

struct parser {
    struct syntax *syntax;
    struct query_token token;
    unsigned depth;
};

static const struct function {
    const char *name;
    enum form_kind kind;
    bool binary;
} functions[] = {
    {"TC", FORM_CLOSURE},         {"LTC", FORM_LOCAL_CLOSURE}, {"U", FORM_UNION},
    {"D", FORM_DECORATION, true}, {"Occur", FORM_OCCUR, true}, {"Local", FORM_LOCAL, true},
};

static struct form *parse_expression(struct parser *parser);
static struct form *parse_sum(struct parser *parser);

struct form *syntax_make(struct syntax *syntax, enum form_kind kind, uint32_t offset, struct form *left)
{
    struct form *form = budget_keep(syntax->graph->budget, sizeof *form);
    *form = (struct form){kind, offset, syntax->form_count++, .left = left, .slot = NO_SLOT, .label_slot = NO_SLOT};
    return form;
}

static struct form *make(struct parser *parser, enum form_kind kind)
{
    return syntax_make(parser->syntax, kind, parser->token.offset, NULL);
}

static void advance(struct parser *parser)
{
    parser->token = query_token_at(parser->syntax, parser->token.end);
}

static bool token_is(struct query_token token, const char *spelling)
{
    return token.kind != QUERY_STRING && text_equal(token.text, text_of(spelling));
}

static bool next_is(struct parser *parser, const char *spelling)
{
    return token_is(query_token_at(parser->syntax, parser->token.end), spelling);
}

static bool take(struct parser *parser, const char *spelling)
{
    bool found = token_is(parser->token, spelling);
    if (found)
        advance(parser);
    return found;
}

static _Noreturn void refuse(struct parser *parser, const char *wanted)
{
    struct query_token token = parser->token;
    struct text written = {parser->syntax->source.data + token.offset, token.end - token.offset};
    if (token.kind == QUERY_END)
        syntax_fail(parser->syntax, token.offset, "expected %s, but the query ends here", wanted);
    syntax_fail(parser->syntax, token.offset, "expected %s, not '%.*s'", wanted, QUOTED(written));
}

static void expect(struct parser *parser, const char *spelling, const char *wanted)
{
    if (!take(parser, spelling))
        refuse(parser, wanted);
}

static void descend(struct parser *parser)
{
    if (++parser->depth > QUERY_MAX_DEPTH)
        syntax_fail(parser->syntax, parser->token.offset, "the query nests deeper than the limit of %d levels",
                    QUERY_MAX_DEPTH);
}

static struct form *parse_atom(struct parser *parser)
{
    struct form *atom = make(parser, parser->token.kind == QUERY_WORD ? FORM_WORD : FORM_STRING);
    atom->text = parser->token.text;
    advance(parser);
    return atom;
}

static struct form *parse_word(struct parser *parser, const char *wanted)
{
    if (parser->token.kind != QUERY_WORD ||
        text_is_among(parser->token.text, "All and exists fix forall in is let not or"))
        refuse(parser, wanted);
    return parse_atom(parser);
}

/* NULL when no `label:` stands here. */
static struct form *parse_label(struct parser *parser)
{
    if ((parser->token.kind != QUERY_WORD && parser->token.kind != QUERY_STRING) || !next_is(parser, ":"))
        return NULL;
    struct form *label = parse_atom(parser);
    advance(parser);
    return label;
}

static struct form *parse_item(struct parser *parser)
{
    struct form *item = make(parser, FORM_ITEM);
    item->label = parse_label(parser);
    item->left = parse_sum(parser);
    return item;
}

static struct form *parse_braces(struct parser *parser, struct form *set)
{
    if (take(parser, "}"))
        return set;
    struct form *item = set->left = parse_item(parser);
    if (take(parser, "|")) {
        set->kind = FORM_COMPREHENSION;
        set->right = item;
        set->left = parse_expression(parser);
        expect(parser, "}", "'&', 'or' or '}'");
        return set;
    }
    while (take(parser, ","))
        item = item->next = parse_item(parser);
    expect(parser, "}", item == set->left ? "',', '|' or '}'" : "',' or '}'");
    return set;
}

static struct form *parse_half(struct parser *parser, struct text label)
{
    struct form *item = make(parser, FORM_ITEM);
    item->label = make(parser, FORM_STRING);
    item->label->text = label;
    item->left = parse_sum(parser);
    return item;
}

static struct form *parse_pair(struct parser *parser, struct form *set)
{
    set->left = parse_half(parser, TEXT("fst"));
    expect(parser, ",", "',' and the pair's second part");
    set->left->next = parse_half(parser, TEXT("snd"));
    expect(parser, ">", "'>' to end the pair");
    return set;
}

static struct form *parse_fix(struct parser *parser, struct form *fix)
{
    static const char shape[] = "the form `fix q. (q = q + TERM)`";
    fix->label = parse_word(parser, shape);
    expect(parser, ".", shape);
    expect(parser, "(", shape);
    for (size_t i = 0; i < 2; i++) {
        if (parser->token.kind != QUERY_WORD || !text_equal(parser->token.text, fix->label->text))
            refuse(parser, shape);
        advance(parser);
        expect(parser, i ? "+" : "=", shape);
    }
    struct form *sum = parse_sum(parser);
    fix->left = sum->kind == FORM_PLUS ? sum->left : sum;
    expect(parser, ")", "'+' or ')'");
    return fix;
}

static struct form *parse_call(struct parser *parser, struct form *call)
{
    struct suggestion suggestion = suggestion_for(parser->token.text);
    const struct function *function = functions;
    for (; function < functions + COUNT_OF(functions) && !token_is(parser->token, function->name); function++)
        suggestion_offer(&suggestion, text_of(function->name));
    if (function == functions + COUNT_OF(functions) && suggestion.best.length)
        syntax_fail(parser->syntax, call->offset, "unknown function '%.*s'; did you mean %.*s?",
                    QUOTED(parser->token.text), TEXT_ARGS(suggestion.best));
    if (function == functions + COUNT_OF(functions))
        syntax_fail(parser->syntax, call->offset, "unknown function '%.*s'; there are TC, LTC, U, D, Occur and Local",
                    QUOTED(parser->token.text));
    advance(parser);
    advance(parser);
    call->kind = function->kind;
    call->left = parse_sum(parser);
    if (function->binary) {
        expect(parser, ",", "',' and a second argument");
        call->right = parse_sum(parser);
    }
    expect(parser, ")", "')'");
    return call;
}

static struct form *parse_primary(struct parser *parser)
{
    if (parser->token.kind == QUERY_STRING)
        return parse_atom(parser);
    if (take(parser, "(")) {
        struct form *inner = parse_expression(parser);
        expect(parser, ")", "')'");
        return inner;
    }
    if (parser->token.kind == QUERY_WORD && next_is(parser, "("))
        return parse_call(parser, make(parser, FORM_SET));
    uint32_t offset = parser->token.offset;
    if (take(parser, "{"))
        return parse_braces(parser, syntax_make(parser->syntax, FORM_SET, offset, NULL));
    if (take(parser, "<"))
        return parse_pair(parser, syntax_make(parser->syntax, FORM_SET, offset, NULL));
    if (take(parser, "fix"))
        return parse_fix(parser, syntax_make(parser->syntax, FORM_FIX, offset, NULL));
    if (take(parser, "All"))
        return syntax_make(parser->syntax, FORM_ALL, offset, NULL);
    return parse_word(parser, "a term, such as \"name\", a variable, {...} or TC(...)");
}

static struct form *parse_list(struct parser *parser, enum form_kind kind, const char *sign, const char *synonym,
                               struct form *(*parse_part)(struct parser *))
{
    struct form *first = parse_part(parser), *last = first;
    while (take(parser, sign) || take(parser, synonym))
        last = last->next = parse_part(parser);
    return last == first ? first : syntax_make(parser->syntax, kind, first->offset, first);
}

static struct form *parse_sum(struct parser *parser)
{
    descend(parser);
    struct form *sum = parse_list(parser, FORM_PLUS, "+", "+", parse_primary);
    parser->depth--;
    return sum;
}

static struct form *parse_test(struct parser *parser)
{
    uint32_t offset = parser->token.offset;
    struct form *label = parse_label(parser), *left = parse_sum(parser);
    bool by_name = take(parser, "is"), negated = take(parser, "not"), member = take(parser, "in");
    if (!member && (label || (negated && !by_name)))
        refuse(parser, "'in'");
    if (!member && !by_name && !(negated = take(parser, "!=")) && !take(parser, "="))
        return left;
    struct form *test = syntax_make(parser->syntax, member ? FORM_IN : FORM_EQUAL, offset, left);
    test->by_name = by_name;
    test->label = label;
    test->right = parse_sum(parser);
    return negated ? syntax_make(parser->syntax, FORM_NOT, offset, test) : test;
}

/* `left` is the binder, and `right` the formula. */
static struct form *parse_quantifier(struct parser *parser, struct form *quantifier)
{
    struct form *binder = quantifier->left = make(parser, FORM_IN);
    binder->label = parse_label(parser);
    binder->left = parse_word(parser, "a variable, as in `exists l: x in s. FORMULA`");
    expect(parser, "in", "'in' and the set to range over");
    binder->right = parse_sum(parser);
    descend(parser);
    if (take(parser, "."))
        quantifier->right = parse_expression(parser);
    else if (quantifier->kind == FORM_FORALL)
        refuse(parser, "'.' and a formula");
    parser->depth--;
    return quantifier;
}

static struct form *parse_negation(struct parser *parser)
{
    uint32_t offset = parser->token.offset;
    if (take(parser, "exists"))
        return parse_quantifier(parser, syntax_make(parser->syntax, FORM_EXISTS, offset, NULL));
    if (take(parser, "forall"))
        return parse_quantifier(parser, syntax_make(parser->syntax, FORM_FORALL, offset, NULL));
    if (!take(parser, "not"))
        return parse_test(parser);
    descend(parser);
    struct form *negation = syntax_make(parser->syntax, FORM_NOT, offset, parse_negation(parser));
    parser->depth--;
    return negation;
}

static struct form *parse_conjunction(struct parser *parser)
{
    return parse_list(parser, FORM_AND, "&", "and", parse_negation);
}

static struct form *parse_expression(struct parser *parser)
{
    uint32_t offset = parser->token.offset;
    if (!take(parser, "let"))
        return parse_list(parser, FORM_OR, "or", "or", parse_conjunction);
    struct form *let = syntax_make(parser->syntax, FORM_LET, offset, NULL);
    let->label = parse_word(parser, "a name, as in `let home = \"a\"; TC(home)`");
    expect(parser, "=", "'='");
    let->left = parse_sum(parser);
    expect(parser, ";", "';' after the definition");
    descend(parser);
    let->right = parse_expression(parser);
    parser->depth--;
    return let;
}

void syntax_parse(struct syntax *syntax)
{
    if (syntax->source.length > QUERY_MAX_BYTES)
        syntax_fail(syntax, 0, "the query is over the limit of %zu KiB", QUERY_MAX_BYTES / KIB);
    if (!utf8_valid(syntax->source))
        syntax_fail(syntax, (uint32_t)utf8_valid_length(syntax->source), "the query is not valid UTF-8");
    struct parser parser = {syntax};
    if (text_starts_with(syntax->source, BYTE_ORDER_MARK))
        parser.token.end = (uint32_t)BYTE_ORDER_MARK.length;
    advance(&parser);
    syntax->root = parse_expression(&parser);
    if (parser.token.kind != QUERY_END)
        refuse(&parser, "the end of the query");
}
