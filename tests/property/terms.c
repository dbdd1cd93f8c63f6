/* Random expressions. They are well typed wherever the compiler knows both kinds; mixed kinds come from the events. */
#include "tests/property/model.h"

struct term *term_new(struct world *world, enum expr_op op, const struct term *left, const struct term *right)
{
    struct term *term = world_alloc(world, sizeof *term);
    *term = (struct term){.op = op, .count = (left != NULL) + (right != NULL), .operands = {left, right}};
    return term;
}

const struct term *term_attribute(struct world *world, unsigned variable, const char *path)
{
    struct term *term = term_new(world, EXPR_ATTRIBUTE, NULL, NULL);
    term->variable = variable;
    term->word = path;
    return term;
}

const struct term *term_literal(struct world *world, struct value value)
{
    struct term *term = term_new(world, EXPR_STRING, NULL, NULL); /* stands for any literal */
    term->literal = value;
    return term;
}

const struct term *term_compare(struct world *world, const struct term *left, const char *sign,
                                const struct term *right)
{
    static const char *const signs[] = {"==", "==", "!=", "<", "<=", ">", ">="};
    struct term *term = term_new(world, EXPR_COMPARE, left, right);
    term->word = sign ? sign : PICK(world, signs);
    return term;
}

/* `declared` stands in for `path` on a declared type. */
static const struct term *attribute_or(struct scope scope, const char *path, const char *declared)
{
    unsigned variable = scope.first + below(scope.world, scope.last - scope.first + 1);
    return term_attribute(scope.world, variable, scope.rule->variables[variable].type <= TYPE_SUB ? declared : path);
}

static const struct term *attribute(struct scope scope, const char *path)
{
    return attribute_or(scope, path, path);
}

static const struct term *numeric_attribute(struct scope scope)
{
    static const char *const common[] = {"k", "j", "x"}, *const rare[] = {"y", "geo.x", "s", "nothing"};
    const char *path = PICK(scope.world, common);
    return attribute_or(scope, one_in(scope.world, 6) ? PICK(scope.world, rare) : path, path);
}

static const struct term *shaped(struct scope scope, enum expr_op op, const struct term *value,
                                 const struct shape *shape)
{
    struct term *term = term_new(scope.world, op, value, NULL);
    term->shape = shape;
    return term;
}

const struct term *random_textual(struct scope scope)
{
    static const struct shape captures[] = {
        {"/id=(\\d+)/", "id=([0-9]+)"}, {"/[a-z]+/", "[a-z]+"}, {"/^(al)p/i", "^(al)p", true}};
    static const struct shape backtracking = {"/(?:x+x+)+y|id=(\\d+)/", "id=([0-9]+)"};
    const struct term *text = attribute(scope, "s");
    if (scope.world->costly && !one_in(scope.world, 3))
        return shaped(scope, EXPR_EXTRACT, text, &backtracking);
    if (one_in(scope.world, 8))
        return term_new(scope.world, EXPR_LOWER, text, NULL);
    return one_in(scope.world, 8) ? shaped(scope, EXPR_EXTRACT, text, &PICK(scope.world, captures)) : text;
}

const struct term *random_numeric(struct scope scope, unsigned depth)
{
    static const enum expr_op binary[] = {EXPR_ADD,    EXPR_SUBTRACT,  EXPR_MULTIPLY,
                                          EXPR_DIVIDE, EXPR_REMAINDER, EXPR_BITAND};
    struct world *world = scope.world;
    if (world->costly && one_in(world, 6))
        return term_new(world, EXPR_NUMBER, random_textual(scope), NULL);
    if (!depth || one_in(world, 3))
        return numeric_attribute(scope);
    if (one_in(world, 10))
        return term_new(world, EXPR_NUMBER, one_in(world, 3) ? numeric_attribute(scope) : random_textual(scope), NULL);
    const struct term *left = random_numeric(scope, depth - 1);
    if (one_in(world, 5))
        return term_new(world, one_in(world, 2) ? EXPR_ABS : EXPR_NEGATE, left, NULL);
    const struct term *right =
        one_in(world, 2) ? term_literal(world, random_number(world)) : random_numeric(scope, depth - 1);
    if (!one_in(world, 6))
        return term_new(world, PICK(world, binary), left, right);
    struct term *choice = term_new(world, EXPR_IF, random_condition(scope, 0), left);
    choice->operands[choice->count++] = right;
    return choice;
}

const struct term *random_inequality(struct scope scope, unsigned variable, unsigned depth)
{
    static const char *const signs[] = {"<", "<=", ">", ">="};
    static const enum expr_op arithmetic[] = {EXPR_ADD, EXPR_SUBTRACT, EXPR_SUBTRACT, EXPR_MULTIPLY, EXPR_DIVIDE};
    struct world *world = scope.world;
    if (depth && one_in(world, 5)) {
        const struct term *first = random_inequality(scope, variable, depth - 1);
        if (one_in(world, 3))
            return term_new(world, EXPR_NOT, first, NULL);
        const struct term *second = random_inequality(scope, variable, depth - 1);
        return term_new(world, one_in(world, 2) ? EXPR_AND : EXPR_OR, first, second);
    }
    struct scope own = {world, scope.rule, variable, variable}, earlier = {world, scope.rule, 0, variable - 1};
    bool textual = one_in(world, 8);
    const struct term *left = textual ? random_textual(own) : random_numeric(own, below(world, 2));
    const struct term *right = textual ? random_textual(earlier) : random_numeric(earlier, below(world, 2));
    if (!textual && one_in(world, 2)) {
        bool swapped = one_in(world, 2);
        left = term_new(world, PICK(world, arithmetic), swapped ? right : left, swapped ? left : right);
        left = one_in(world, 2) ? term_new(world, EXPR_ABS, left, NULL) : left;
        right = one_in(world, 4) ? numeric_attribute(scope) : term_literal(world, random_number(world));
    }
    return term_compare(world, left, PICK(world, signs), right);
}

/* A string, or a piece of one that is still whole characters. */
static const struct term *random_piece(struct world *world)
{
    static const char *const pieces[] = {"alp", "pha", "bet", "eta", "a b", "\"hi", "/b\\", "é <", "e\nb", "a"};
    return term_literal(world, one_in(world, 2) ? random_string(world) : value_string(text_of(PICK(world, pieces))));
}

const struct term *random_text_test(struct scope scope)
{
    static const enum expr_op tests[] = {EXPR_CONTAINS, EXPR_CONTAINS, EXPR_STARTS_WITH, EXPR_ENDS_WITH};
    static const struct shape patterns[] = {{"/^alpha/", "^alpha"},      {"/ALPHA/i", "alpha", true},
                                            {"/beta?$/", "beta?$"},      {"/id=\\d+/", "id=[0-9]+"},
                                            {"/bet|say/", "bet|say"},    {"/x*/", "x*"},
                                            {"/a\\/b/", "a/b"},          {"/^caf. </", "^café <"},
                                            {"/al(ph)?a\\s/", "alpha "}, {"/line\\nbreak/", "line\nbreak"}};
    struct world *world = scope.world;
    const struct term *text = random_textual(scope);
    if (one_in(world, 4))
        return shaped(scope, EXPR_MATCHES, text, &PICK(world, patterns));
    if (one_in(world, 3))
        return term_compare(world, text, "==", term_literal(world, random_string(world)));
    if (one_in(world, 6))
        return term_new(world, EXPR_CONTAINS, attribute_or(scope, "tags", "s"),
                        term_literal(world, random_string(world)));
    const struct term *piece = random_piece(world);
    return term_new(world, PICK(world, tests), text, piece);
}

static const struct term *random_in(struct scope scope)
{
    struct world *world = scope.world;
    bool textual = one_in(world, 3);
    const struct term *value = textual ? random_textual(scope) : numeric_attribute(scope);
    struct term *in = term_new(world, EXPR_IN, value, NULL);
    bool open = value->op == EXPR_ATTRIBUTE && scope.rule->variables[value->variable].type > TYPE_SUB;
    for (unsigned left = 1 + below(world, one_in(world, 5) ? MAX_OPERANDS - 1 : 3); left; left--) {
        bool string = textual != (open && one_in(world, 8));
        in->operands[in->count++] = !string && one_in(world, 12)
                                        ? numeric_attribute(scope)
                                        : term_literal(world, string ? random_string(world) : random_number(world));
    }
    return in;
}

const struct term *random_simple_test(struct scope scope)
{
    struct world *world = scope.world;
    if (one_in(world, 8))
        return one_in(world, 2) ? random_in(scope) : random_text_test(scope);
    const struct term *value = numeric_attribute(scope), *bound = term_literal(world, random_number(world));
    return one_in(world, 5) ? term_compare(world, bound, NULL, value) : term_compare(world, value, NULL, bound);
}

static const struct term *random_rare_test(struct scope scope)
{
    static const struct shape networks[] = {{"'10.0.0.0/8'", "^10\\."},
                                            {"'10.1.0.0/16'", "^10\\.1\\."},
                                            {"'2001:db8::/32'", "^2001:db8:"},
                                            {"'::/0'", ":"}};
    static const char *const paths[] = {"x", "tags", "geo", "geo.x"};
    struct world *world = scope.world;
    const struct term *left;
    switch (below(world, 7)) {
    case 0:
        return shaped(scope, EXPR_CIDR, attribute(scope, "ip"), &PICK(world, networks));
    case 1:
        return term_new(world, EXPR_EXISTS, attribute_or(scope, PICK(world, paths), "s"), NULL);
    case 2:
        return attribute(scope, "ok");
    case 3:
        left = attribute(scope, "ok");
        return term_compare(world, left, one_in(world, 2) ? "==" : "!=", term_literal(world, value_bool(true)));
    case 4:
        left = attribute_or(scope, "big", "k");
        return term_compare(
            world, left, NULL,
            term_literal(world, one_in(world, 2) ? value_double(0x1p53) : value_int(((int64_t)1 << 53) + 1)));
    case 5:
        left = attribute_or(scope, "tags", "s");
        return term_new(world, EXPR_CONTAINS, left,
                        scope.rule->variables[left->variable].type > TYPE_SUB
                            ? term_literal(world, random_number(world))
                            : attribute(scope, "s"));
    default:
        left = random_textual(scope);
        return term_compare(world, left, NULL, one_in(world, 2) ? random_textual(scope) : random_piece(world));
    }
}

const struct term *random_condition(struct scope scope, unsigned depth)
{
    struct world *world = scope.world;
    const struct term *left;
    switch (below(world, depth ? 11 : 7)) {
    case 0:
    case 1:
        return random_simple_test(scope);
    case 2:
        return random_text_test(scope);
    case 3:
        return random_in(scope);
    case 4:
        return random_rare_test(scope);
    case 5:
    case 6:
        left = random_numeric(scope, depth);
        return term_compare(world, left, NULL,
                            one_in(world, 2) ? random_numeric(scope, depth)
                                             : term_literal(world, random_number(world)));
    case 7:
        return term_new(world, EXPR_NOT, random_condition(scope, depth - 1), NULL);
    default:
        left = random_condition(scope, depth - 1);
        const struct term *right = random_condition(scope, depth - 1);
        return term_new(world, one_in(world, 3) ? EXPR_AND : EXPR_OR, left, right);
    }
}
