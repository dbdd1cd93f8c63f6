/* Random expressions. They are well typed wherever the compiler knows both kinds; mixed kinds come from the events. */
#include "tests/property/model.h"

struct term *term_new(struct world *world, enum op op, const struct term *left, const struct term *right)
{
    struct term *term = world_alloc(world, sizeof *term);
    *term = (struct term){.op = op, .count = (left != NULL) + (right != NULL), .operands = {left, right}};
    return term;
}

struct term *term_append(struct term *term, const struct term *operand)
{
    term->operands[term->count++] = operand;
    return term;
}

const struct term *term_time(struct world *world, unsigned variable)
{
    struct term *time = term_new(world, OP_TIME, NULL, NULL);
    time->variable = variable;
    return time;
}

unsigned term_variables(const struct term *term)
{
    unsigned mask = term->op == OP_ATTRIBUTE || term->op == OP_TIME ? 1U << term->variable : 0;
    for (unsigned i = 0; i < term->count; i++)
        mask |= term_variables(term->operands[i]);
    return mask;
}

const struct term *term_attribute(struct world *world, unsigned variable, const char *path)
{
    struct term *term = term_new(world, OP_ATTRIBUTE, NULL, NULL);
    term->variable = variable;
    term->word = path;
    return term;
}

const struct term *term_literal(struct world *world, struct value value)
{
    struct term *term = term_new(world, OP_LITERAL, NULL, NULL);
    term->literal = value;
    return term;
}

const struct term *term_compare(struct world *world, const struct term *left, const char *sign,
                                const struct term *right)
{
    static const char *const signs[] = {"==", "==", "!=", "<", "<=", ">", ">="};
    struct term *term = term_new(world, OP_COMPARE, left, right);
    term->word = sign ? sign : PICK(world, signs);
    return term;
}

unsigned random_variable(struct scope scope)
{
    unsigned variable;
    do
        variable = below(scope.world, MAX_VARIABLES);
    while (!(scope.variables >> variable & 1));
    return variable;
}

const struct term *attribute_or(struct scope scope, const char *path, const char *declared)
{
    unsigned variable = random_variable(scope);
    return term_attribute(scope.world, variable, scope.rule->variables[variable].type <= TYPE_SUB ? declared : path);
}

static const struct term *attribute(struct scope scope, const char *path)
{
    return attribute_or(scope, path, path);
}

static const struct term *numeric_attribute(struct scope scope)
{
    static const char *const common[] = {"k", "j", "x"}, *const rare[] = {"y", "geo.x", "s", "nothing"};
    const struct term *layered = layered_numeric(scope, 0);
    if (layered)
        return layered;
    const char *path = PICK(scope.world, common);
    return attribute_or(scope, one_in(scope.world, 6) ? PICK(scope.world, rare) : path, path);
}

static const struct term *shaped(struct scope scope, enum op op, const struct term *value, const struct shape *shape)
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
    const struct term *layered = layered_textual(scope), *text = layered ? layered : attribute(scope, "s");
    if (scope.world->costly && !one_in(scope.world, 3))
        return shaped(scope, OP_EXTRACT, text, &backtracking);
    if (one_in(scope.world, 8))
        return term_new(scope.world, OP_LOWER, text, NULL);
    return one_in(scope.world, 8) ? shaped(scope, OP_EXTRACT, text, &PICK(scope.world, captures)) : text;
}

const struct term *random_numeric(struct scope scope, unsigned depth)
{
    static const enum op binary[] = {OP_ADD, OP_SUBTRACT, OP_MULTIPLY, OP_DIVIDE, OP_REMAINDER, OP_BITAND};
    struct world *world = scope.world;
    if (world->costly && one_in(world, 6))
        return term_new(world, OP_NUMBER, random_textual(scope), NULL);
    if (!depth || one_in(world, 3))
        return numeric_attribute(scope);
    const struct term *layered = layered_numeric(scope, depth);
    if (layered)
        return layered;
    if (one_in(world, 10))
        return term_new(world, OP_NUMBER, one_in(world, 3) ? numeric_attribute(scope) : random_textual(scope), NULL);
    const struct term *left = random_numeric(scope, depth - 1);
    if (one_in(world, 5))
        return term_new(world, one_in(world, 2) ? OP_ABS : OP_NEGATE, left, NULL);
    const struct term *right =
        one_in(world, 2) ? term_literal(world, random_number(world)) : random_numeric(scope, depth - 1);
    if (!one_in(world, 6))
        return term_new(world, PICK(world, binary), left, right);
    return term_append(term_new(world, OP_IF, random_condition(scope, 0), left), right);
}

const struct term *random_inequality(struct scope scope, unsigned variable, unsigned depth)
{
    static const char *const signs[] = {"<", "<=", ">", ">="};
    static const enum op arithmetic[] = {OP_ADD, OP_SUBTRACT, OP_SUBTRACT, OP_MULTIPLY, OP_DIVIDE};
    struct world *world = scope.world;
    if (depth && one_in(world, 5)) {
        const struct term *first = random_inequality(scope, variable, depth - 1);
        if (one_in(world, 3))
            return term_new(world, OP_NOT, first, NULL);
        const struct term *second = random_inequality(scope, variable, depth - 1);
        return term_new(world, one_in(world, 2) ? OP_AND : OP_OR, first, second);
    }
    struct scope own = scope_with(scope, 1U << variable), earlier = scope_with(scope, scope.variables & ~own.variables);
    bool textual = one_in(world, 8);
    const struct term *left = textual ? random_textual(own) : random_numeric(own, below(world, 2));
    const struct term *right = textual ? random_textual(earlier) : random_numeric(earlier, below(world, 2));
    if (!textual && one_in(world, 2)) {
        bool swapped = one_in(world, 2);
        left = term_new(world, PICK(world, arithmetic), swapped ? right : left, swapped ? left : right);
        left = one_in(world, 2) ? term_new(world, OP_ABS, left, NULL) : left;
        right = one_in(world, 4) ? numeric_attribute(scope) : term_literal(world, random_number(world));
    }
    return term_compare(world, left, PICK(world, signs), right);
}

/* A string, or a piece of one that is still whole characters. */
const struct term *random_piece(struct world *world)
{
    static const char *const pieces[] = {"alp", "pha", "bet", "eta", "a b", "\"hi", "/b\\", "é <", "e\nb", "a"};
    return term_literal(world, one_in(world, 2) ? random_string(world) : value_string(text_of(PICK(world, pieces))));
}

const struct term *random_text_test(struct scope scope)
{
    static const enum op tests[] = {OP_CONTAINS, OP_CONTAINS, OP_STARTS_WITH, OP_ENDS_WITH};
    static const struct shape patterns[] = {{"/^alpha/", "^alpha"},      {"/ALPHA/i", "alpha", true},
                                            {"/beta?$/", "beta?$"},      {"/id=\\d+/", "id=[0-9]+"},
                                            {"/bet|say/", "bet|say"},    {"/x*/", "x*"},
                                            {"/a\\/b/", "a/b"},          {"/^caf. </", "^café <"},
                                            {"/al(ph)?a\\s/", "alpha "}, {"/line\\nbreak/", "line\nbreak"}};
    struct world *world = scope.world;
    const struct term *text = random_textual(scope);
    if (one_in(world, 4))
        return shaped(scope, OP_MATCHES, text, &PICK(world, patterns));
    if (one_in(world, 3))
        return term_compare(world, text, "==", term_literal(world, random_string(world)));
    if (one_in(world, 6))
        return term_new(world, OP_CONTAINS, attribute_or(scope, "tags", "s"),
                        term_literal(world, random_string(world)));
    const struct term *piece = random_piece(world);
    return term_new(world, PICK(world, tests), text, piece);
}

static const struct term *random_in(struct scope scope)
{
    struct world *world = scope.world;
    bool textual = one_in(world, 3);
    const struct term *value = textual ? random_textual(scope) : numeric_attribute(scope);
    struct term *in = term_new(world, OP_IN, value, NULL);
    bool open = value->op == OP_ATTRIBUTE && scope.rule->variables[value->variable].type > TYPE_SUB;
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
        left = attribute_or(scope, sometimes(world, LAYER_LISTS, 2) ? "ips" : "ip", "ip");
        return shaped(scope, OP_CIDR, left, &PICK(world, networks));
    case 1:
        return term_new(world, OP_EXISTS, attribute_or(scope, PICK(world, paths), "s"), NULL);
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
        return term_new(world, OP_CONTAINS, left,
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
    const struct term *left = layered_condition(scope, depth);
    if (left)
        return left;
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
        return term_new(world, OP_NOT, random_condition(scope, depth - 1), NULL);
    default:
        left = random_condition(scope, depth - 1);
        const struct term *right = random_condition(scope, depth - 1);
        return term_new(world, one_in(world, 3) ? OP_AND : OP_OR, left, right);
    }
}
