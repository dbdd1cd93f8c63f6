#include "base/number.h"
#include "rdl/check.h"
#include "rdl/lexer.h"
#include "rdl/suggest.h"

struct place {
    const char *clause;
    bool allows_aggregates, allows_negated;
    const struct node *aggregate; /* the one that this is inside */
};

/* What is known of a literal or a declared attribute. Anything else is judged event by event. */
enum known_kind {
    KIND_OPEN,
    KIND_NUMBER,
    KIND_STRING,
    KIND_BOOL
};

static const char *const kind_phrases[] = {"", "a number", "a string", "a boolean"};

static struct text written(const struct checker *checker, const struct node *node)
{
    return (struct text){checker->source.data + node->start, node->end - node->start};
}

static const struct field *declared_field(const struct checker *checker, const struct node *attribute)
{
    const struct declaration *type = checker->rule->variables[attribute->variable].declaration;
    if (!type || !attribute->text.length)
        return NULL;
    int field = declaration_find_field(type, text_of(attribute->text.data), 0);
    return field < 0 ? NULL : &type->fields[field];
}

static enum known_kind kind_of(const struct checker *checker, const struct node *node)
{
    static const enum known_kind literals[] = {[EXPR_BOOL] = KIND_BOOL,
                                               [EXPR_INT] = KIND_NUMBER,
                                               [EXPR_DOUBLE] = KIND_NUMBER,
                                               [EXPR_STRING] = KIND_STRING,
                                               [EXPR_PATTERN] = KIND_STRING};
    static const enum known_kind fields[] = {[FIELD_INT] = KIND_NUMBER,
                                             [FIELD_NUMBER] = KIND_NUMBER,
                                             [FIELD_STRING] = KIND_STRING,
                                             [FIELD_BOOL] = KIND_BOOL};
    if (node->op < COUNT_OF(literals))
        return literals[node->op];
    const struct field *field = node->op == EXPR_ATTRIBUTE ? declared_field(checker, node) : NULL;
    return field ? fields[field->kind] : KIND_OPEN;
}

static bool report_undeclared(struct checker *checker, const struct node *attribute, const struct declaration *type)
{
    struct suggestion near = suggestion_for(text_of(attribute->text.data));
    for (uint32_t i = 0; i < type->field_count; i++)
        suggestion_offer(&near, type->fields[i].name);
    char quote = lexer_is_word(near.best) ? '\'' : '`';
    if (near.best.length)
        return report(checker->diagnostics, attribute->start, "'%.*s' has no attribute '%.*s'; did you mean %c%.*s%c?",
                      QUOTED(type->source.name), QUOTED(near.written), quote, QUOTED(near.best), quote);
    struct buffer declaration = {0};
    rdl_write_declaration(&declaration, type);
    diagnostics_add(checker->diagnostics, attribute->start,
                    "'%.*s' has no attribute '%.*s'; use one of, or add it to: %s", QUOTED(type->source.name),
                    QUOTED(near.written), buffer_string(&declaration));
    buffer_free(&declaration);
    return false;
}

static bool check_attribute(struct checker *checker, const struct node *attribute)
{
    const struct declaration *type = checker->rule->variables[attribute->variable].declaration;
    if (!type || !attribute->text.length)
        return true;
    struct text head = text_of(attribute->text.data);
    int field = declaration_find_field(type, head, 0);
    if (field < 0)
        return text_equal(head, TEXT("ts")) || text_equal(head, TEXT("acl")) || text_equal(head, TEXT("udp")) ||
               report_undeclared(checker, attribute, type);
    return head.length + 1 == attribute->text.length ||
           report(checker->diagnostics, attribute->start,
                  "'%.*s' is declared as %s, so it has no attributes of its own; end the path there", QUOTED(head),
                  field_kind_name(type->fields[field].kind));
}

static bool check_variable_use(struct checker *checker, const struct node *node, const struct place *place)
{
    const struct rule_syntax *rule = checker->rule;
    if (!rule->negated || node->variable != rule->variable_count - 1 || place->allows_negated)
        return true;
    return report(checker->diagnostics, node->start,
                  "'%.*s' is the event that did not come, so it cannot stand in '%s'; use it only in 'where'",
                  QUOTED(rule->variables[node->variable].name.text), place->clause);
}

static bool check_aggregate(struct checker *checker, const struct node *node, const struct place *place)
{
    const char *name = syntax_function(node->op)->name;
    if (!place->allows_aggregates)
        return report(checker->diagnostics, node->start, "%s() cannot stand in '%s'; use it in 'having' or 'getData'",
                      name, place->clause);
    if (place->aggregate)
        return report(checker->diagnostics, node->start,
                      "%s() cannot be nested inside %s(); apply each to the event's attributes", name,
                      syntax_function(place->aggregate->op)->name);
    if (++checker->aggregate_count > RULE_MAX_AGGREGATES)
        return report(checker->diagnostics, node->start,
                      "this rule has more than the limit of %d uses of aggregates and prev(); split it",
                      RULE_MAX_AGGREGATES);
    if (!checker->first_aggregate)
        checker->first_aggregate = node;
    if (!checker->first_windowed && node->op != EXPR_PREV)
        checker->first_windowed = node;
    return true;
}

static bool check_condition(struct checker *checker, const struct node *node)
{
    enum known_kind kind = node ? kind_of(checker, node) : KIND_OPEN;
    return kind == KIND_OPEN || kind == KIND_BOOL ||
           report(checker->diagnostics, node->start, "%.*s is %s, not a condition; compare it with ==, > or 'in (...)'",
                  QUOTED(written(checker, node)), kind_phrases[kind]);
}

static bool check_test(struct checker *checker, const struct node *test, const struct node *right)
{
    const struct node *left = test->first;
    enum known_kind left_kind = kind_of(checker, left), right_kind = kind_of(checker, right);
    if (left_kind == KIND_OPEN || right_kind == KIND_OPEN)
        return true;
    bool on_text = test->op != EXPR_COMPARE && test->op != EXPR_IN;
    if (on_text && left_kind != KIND_STRING)
        return report(checker->diagnostics, left->start,
                      "%.*s is %s, but this test takes a string; use == or another comparison",
                      QUOTED(written(checker, left)), kind_phrases[left_kind]);
    if (left_kind != right_kind)
        return report(checker->diagnostics, right->start, "%.*s is %s but %.*s is %s, so the test is never true; %s",
                      QUOTED(written(checker, left)), kind_phrases[left_kind], QUOTED(written(checker, right)),
                      kind_phrases[right_kind],
                      left_kind == KIND_BOOL || right_kind == KIND_BOOL
                          ? "test a boolean against true or false, without quotes"
                          : "write text in quotes and numbers without, or convert with number()");
    bool ordering = test->op == EXPR_COMPARE && !(test->detail & ORDER_LESS) != !(test->detail & ORDER_GREATER);
    return !ordering || left_kind != KIND_BOOL ||
           report(checker->diagnostics, left->start, "booleans have no order; use == or !=");
}

/* An event's digits that do not fit an integer are a string, so the same digits in a test for equality are one too. */
static void take_as_long_id(const struct checker *checker, struct node *literal, const struct node *other)
{
    if (literal->op != EXPR_DOUBLE || other->op != EXPR_ATTRIBUTE || kind_of(checker, other) == KIND_NUMBER ||
        !number_is_long_id(written(checker, literal)))
        return;
    literal->op = EXPR_STRING;
    literal->text = written(checker, literal);
}

static void find_long_ids(const struct checker *checker, const struct node *test)
{
    bool is_equality = test->op == EXPR_COMPARE && !(test->detail & ORDER_LESS) == !(test->detail & ORDER_GREATER);
    if (!is_equality && test->op != EXPR_IN)
        return;
    for (struct node *right = test->first->next; right; right = right->next) {
        take_as_long_id(checker, right, test->first);
        take_as_long_id(checker, test->first, right);
    }
}

static bool check_operand(struct checker *checker, const struct node *parent, const struct node *operand)
{
    if (parent->op >= EXPR_AND && parent->op <= EXPR_NOT)
        return check_condition(checker, operand);
    if (parent->op >= EXPR_COMPARE && parent->op <= EXPR_MATCHES && operand != parent->first &&
        !check_test(checker, parent, operand))
        return false;
    return operand->op != EXPR_PATTERN || patterns_check(&checker->patterns, parent->op, operand, checker->diagnostics);
}

static bool check_node(struct checker *checker, const struct node *node, struct place place)
{
    if (node->op == EXPR_ATTRIBUTE)
        return check_variable_use(checker, node, &place) && check_attribute(checker, node);
    if (node->op == EXPR_TIME) {
        checker->rule->uses_time = true;
        return check_variable_use(checker, node, &place);
    }
    if (node->op >= EXPR_COUNT) {
        if (!check_aggregate(checker, node, &place))
            return false;
        place.aggregate = node;
    }
    find_long_ids(checker, node);
    for (const struct node *operand = node_operands(node); operand; operand = operand->next)
        if (!check_node(checker, operand, place) || !check_operand(checker, node, operand))
            return false;
    return true;
}

static bool check_list(struct checker *checker, const struct node_list *list, struct place place)
{
    for (const struct node *node = list->first; node; node = node->next)
        if (!check_node(checker, node, place))
            return false;
    return true;
}

bool check_expressions(struct checker *checker)
{
    const struct rule_syntax *rule = checker->rule;
    for (unsigned i = 0; i < rule->variable_count; i++)
        if (!check_list(checker, &rule->variables[i].by, (struct place){"by"}))
            return false;
    return check_list(checker, &rule->items, (struct place){"getData", .allows_aggregates = true}) &&
           check_list(checker, &rule->where, (struct place){"where", .allows_negated = true}) &&
           check_list(checker, &rule->group_by, (struct place){"groupBy"}) &&
           check_list(checker, &rule->having, (struct place){"having", .allows_aggregates = true}) &&
           check_condition(checker, rule->where.first) && check_condition(checker, rule->having.first);
}
