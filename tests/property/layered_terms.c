/* Random expressions on lists, with functions, and on tables. */
#include "tests/property/model.h"

static const struct term *whole(struct world *world, int64_t number)
{
    return term_literal(world, value_int(number));
}

static const struct term *with_path(struct term *term, unsigned variable, const char *path)
{
    term->variable = variable;
    term->word = path;
    return term;
}

/* Declared types have no lists, so this gives NULL for them. */
static const struct term *open_attribute(struct scope scope, const char *path)
{
    const struct term *term = attribute_or(scope, path, NULL);
    return term->word ? term : NULL;
}

static const struct term *member(struct scope scope, const char *path)
{
    struct world *world = scope.world;
    return with_path(term_new(world, OP_MEMBER, NULL, NULL), below(world, scope.nesting), one_in(world, 2) ? path : "");
}

/* An integer from -2 to 2, which may depend on an event. */
static const struct term *small_integer(struct scope scope)
{
    struct world *world = scope.world;
    if (!one_in(world, 4))
        return whole(world, (int64_t)below(world, 5) - 2);
    return term_new(world, OP_BITAND, attribute_or(scope, "k", "k"), whole(world, 1));
}

static const struct term *indexed(struct scope scope, const char *list, const char *path)
{
    const struct term *attribute = open_attribute(scope, list);
    return attribute ? with_path(term_new(scope.world, OP_INDEX, attribute, small_integer(scope)), 0, path) : NULL;
}

static const struct term *lookup(struct scope scope, const char *column)
{
    struct world *world = scope.world;
    enum table_id table = below(world, TABLE_COUNT);
    const struct term *key = table == TABLE_NUMBERS ? random_numeric(scope, one_in(world, 3))
                             : table == TABLE_WORDS ? random_textual(scope)
                                                    : attribute_or(scope, "ip", "ip");
    return with_path(term_new(world, OP_LOOKUP, key, NULL), table, column);
}

const struct term *random_list_term(struct scope scope)
{
    static const char *const lists[] = {"tags", "ports", "rows", "rows", "rows.x", "rows.s", "x"};
    static const char *const separators[] = {" ", ",", "a", "ph", "é"};
    struct world *world = scope.world;
    if (scope.nesting && one_in(world, 2))
        return member(scope, "x");
    const struct term *list = one_in(world, 5) ? NULL : open_attribute(scope, PICK(world, lists));
    if (list)
        return list;
    const struct term *text = random_textual(scope);
    return term_new(world, OP_SPLIT, text,
                    one_in(world, 8) ? attribute_or(scope, "s", "s")
                                     : term_literal(world, value_string(text_of(PICK(world, separators)))));
}

const struct term *roughly(struct world *world, const struct term *term)
{
    return term_new(world, OP_FLOOR, term_new(world, OP_ADD, term, term_literal(world, value_double(0.37))), NULL);
}

static const struct term *random_distance(struct scope scope)
{
    struct world *world = scope.world;
    struct term *term = term_new(world, OP_DISTANCE, NULL, NULL);
    for (int i = 0; i < 4; i++)
        term_append(term, i == 0 || one_in(world, 2) ? attribute_or(scope, "x", "x")
                                                     : whole(world, below(world, i % 2 ? 180 : 90)));
    return roughly(world, term_new(world, OP_DIVIDE, term, whole(world, 100000)));
}

/* Months apart, so that summer time matters, or decades, past a zone's listed changes. */
static const struct term *random_calendar(struct scope scope)
{
    static const char *const zones[] = {"Europe/Oslo", "America/St_Johns", "Australia/Lord_Howe", "Asia/Kathmandu"};
    struct world *world = scope.world;
    const struct term *stride = whole(world, one_in(world, 3) ? 500000000 : 8000000 + below(world, 4000000));
    const struct term *offset = term_new(world, OP_MULTIPLY, attribute_or(scope, "x", "x"), stride);
    const struct term *time = term_new(world, OP_ADD, term_time(world, random_variable(scope)), offset);
    const struct term *zone = one_in(world, 3) ? NULL : term_literal(world, value_string(text_of(PICK(world, zones))));
    return term_new(world, one_in(world, 2) ? OP_HOUR : OP_WEEKDAY, time, zone);
}

static const struct term *numeric_function(struct scope scope, unsigned depth)
{
    static const enum op unary[] = {OP_FLOOR, OP_CEIL, OP_ROUND, OP_SQRT, OP_LOG};
    struct world *world = scope.world;
    const struct term *first = random_numeric(scope, depth - 1);
    switch (below(world, world->extreme ? 6 : 8)) {
    case 0:
        return term_new(world, OP_LEN, one_in(world, 2) ? random_textual(scope) : random_list_term(scope), NULL);
    case 1:
        return term_append(term_new(world, OP_COALESCE, first, random_numeric(scope, 0)), whole(world, 1));
    case 2:
        return term_new(world, OP_POW, first, one_in(world, 2) ? small_integer(scope) : random_numeric(scope, 0));
    case 6:
        return random_distance(scope);
    case 7:
        return random_calendar(scope);
    default:
        return term_new(world, PICK(world, unary), first, NULL);
    }
}

const struct term *layered_numeric(struct scope scope, unsigned depth)
{
    static const char *const paths[] = {"ports", "ports", "tags", "rows.x", "rows.id.x", "id.x", "id.id.x"};
    struct world *world = scope.world;
    if (depth)
        return sometimes(world, LAYER_FUNCTIONS, 2) ? numeric_function(scope, depth) : NULL;
    if (scope.nesting && !one_in(world, 3))
        return member(scope, "x");
    if (sometimes(world, LAYER_TABLES, 7))
        return lookup(scope, "v");
    if (sometimes(world, LAYER_LISTS, 10))
        return one_in(world, 2) ? indexed(scope, "ports", "") : indexed(scope, "rows", "x");
    return sometimes(world, LAYER_LISTS, 4) ? open_attribute(scope, PICK(world, paths)) : NULL;
}

static const struct term *text_function(struct scope scope)
{
    struct world *world = scope.world;
    const struct term *text = random_textual(scope), *second;
    switch (below(world, 5)) {
    case 0:
        return term_new(world, OP_UPPER, text, NULL);
    case 1:
        return term_new(world, OP_TRIM, text, NULL);
    case 2:
        second = small_integer(scope);
        return term_append(term_new(world, OP_SUBSTR, text, second), whole(world, below(world, 8)));
    case 3:
        second = one_in(world, 2) ? random_piece(world) : attribute_or(scope, "k", "k");
        return one_in(world, 2) ? term_new(world, OP_CONCAT, text, second) : term_new(world, OP_CONCAT, second, text);
    default:
        return term_new(world, OP_COALESCE, text, term_literal(world, random_string(world)));
    }
}

const struct term *layered_textual(struct scope scope)
{
    struct world *world = scope.world;
    if (scope.nesting && !one_in(world, 3))
        return member(scope, "s");
    if (sometimes(world, LAYER_FUNCTIONS, 4))
        return text_function(scope);
    if (sometimes(world, LAYER_TABLES, 8))
        return lookup(scope, "name");
    if (sometimes(world, LAYER_LISTS, 10))
        return one_in(world, 2) ? indexed(scope, "tags", "") : indexed(scope, "rows", "s");
    return sometimes(world, LAYER_LISTS, 4) ? open_attribute(scope, one_in(world, 2) ? "tags" : "rows.s") : NULL;
}

const struct term *layered_condition(struct scope scope, unsigned depth)
{
    static const char *const words[] = {"ALPHA", "eta", "Bet", "É", "10.1", "y \"h", "base", "rows"};
    struct world *world = scope.world;
    if (scope.nesting < MAX_NESTING && sometimes(world, LAYER_LISTS, 5)) {
        const struct term *list = random_list_term(scope);
        struct scope inner = scope;
        inner.nesting++;
        const struct term *condition = random_condition(inner, depth ? depth - 1 : 0);
        return with_path(term_new(world, one_in(world, 3) ? OP_ALL : OP_ANY, list, condition), scope.nesting, "");
    }
    if (sometimes(world, LAYER_TABLES, 6))
        return term_new(world, OP_EXISTS, lookup(scope, one_in(world, 3) ? "v" : ""), NULL);
    if (!sometimes(world, LAYER_FUNCTIONS, 10))
        return NULL;
    const struct term *subject = one_in(world, 2) ? attribute_or(scope, "", "") : random_list_term(scope);
    return term_new(world, OP_SEARCH, subject, term_literal(world, value_string(text_of(PICK(world, words)))));
}
