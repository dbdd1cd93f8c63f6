/* Rules that compile, but have a part that no event can satisfy. Such a part gives unknown or false and so fails
 * silently. Each warning rests on `struct facts`, unless it says what it assumes. */
#include "rdl/check/facts.h"

#include <inttypes.h>

/* Contradictions are looked for in pairs, so only among this many conditions. */
#define MAX_PAIRED 64

#define warn(checker, node, ...) diagnostics_add((checker)->warnings, (node)->start, __VA_ARGS__)
#define SHOWN(node) QUOTED(checker_written(checker, node))

static bool is_literal(const struct node *node)
{
    return node->op <= EXPR_STRING;
}

static bool is_number(const struct node *node)
{
    return node->op == EXPR_INT || node->op == EXPR_DOUBLE;
}

static bool is_equality(unsigned orders)
{
    return !(orders & ORDER_LESS) == !(orders & ORDER_GREATER);
}

static unsigned mirrored(unsigned orders)
{
    return is_equality(orders) ? orders : orders ^ (ORDER_LESS | ORDER_GREATER);
}

static const char *advice_on_kind(enum expr_op parent, unsigned kinds, unsigned wanted)
{
    if (kinds == KINDS_OBJECT)
        return "name one of the row's columns after it, or test it with 'exists'";
    if (wanted == KINDS_BOOL)
        return "compare it with ==, > or 'in (...)'";
    if ((parent == EXPR_INDEX || parent == EXPR_FIELD) && wanted & KINDS_LIST)
        return "only a list has members; substr() and split() take a string apart";
    if (kinds == KINDS_LIST)
        return "take one member with [0], or test each with any()";
    if (kinds == KINDS_BOOL)
        return "make a value of it with if(), as in: if(test, 1, 0)";
    if (kinds & KINDS_STRING)
        return parent == EXPR_ADD ? "join strings with concat(a, b), or convert one with number()"
                                  : "write a number without quotes, or convert a string with number()";
    return wanted & KINDS_INT ? "make an integer of it with round() or floor()"
                              : "write text in quotes, or make a string of an integer with concat()";
}

/* `parent` is EXPR_OP_COUNT for a whole clause. */
static bool warn_of_kind(struct checker *checker, enum expr_op parent, const struct node *node, unsigned kinds,
                         unsigned wanted)
{
    if (kinds & wanted)
        return false;
    warn(checker, node, "%.*s is %s, which can never work here; %s", SHOWN(node),
         kinds == KINDS_OBJECT ? "a whole row" : kinds_phrase(kinds), advice_on_kind(parent, kinds, wanted));
    return true;
}

static unsigned comparable(struct facts facts)
{
    unsigned kinds = facts.kinds & KINDS_NUMBER ? facts.kinds | KINDS_NUMBER : facts.kinds;
    if (kinds & KINDS_LIST)
        kinds |= facts.has_string_members ? KINDS_STRING : KINDS_SCALAR;
    return kinds & KINDS_SCALAR;
}

static bool warn_of_mismatch(struct checker *checker, const struct node *left, struct facts of_left,
                             const struct node *right, unsigned right_kinds)
{
    unsigned kinds = comparable(of_left);
    if (kinds & right_kinds)
        return false;
    warn(checker, right, "%.*s is %s but %.*s is %s, so they never match; %s", SHOWN(left), kinds_phrase(kinds),
         SHOWN(right), kinds_phrase(right_kinds),
         (kinds | right_kinds) & KINDS_BOOL ? "test a condition by itself, or against true or false without quotes"
                                            : "write text in quotes and numbers without, or convert with number()");
    return true;
}

static bool has_letter_from(struct text text, char first)
{
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] >= first && text.data[i] < first + 26)
            return true;
    return false;
}

static uint64_t count_characters(struct text text)
{
    uint64_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += (text.data[i] & 0xc0) != 0x80;
    return count;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

static void warn_of_case(struct checker *checker, const struct node *value, struct facts facts,
                         const struct node *literal)
{
    if ((facts.is_lower || facts.is_upper) && has_letter_from(literal->text, facts.is_lower ? 'A' : 'a'))
        warn(checker, literal, "%.*s has no %s letters, so it never matches %.*s; write that in %s case", SHOWN(value),
             facts.is_lower ? "capital" : "small", SHOWN(literal), facts.is_lower ? "lower" : "upper");
}

/* The test wants `value` to be, or to have, the text of `literal`. */
static void warn_of_text(struct checker *checker, enum expr_op test, const struct node *value, struct facts facts,
                         const struct node *literal)
{
    struct text text = literal->text;
    bool at_start = test != EXPR_CONTAINS && test != EXPR_ENDS_WITH;
    bool at_end = test != EXPR_CONTAINS && test != EXPR_STARTS_WITH;
    warn_of_case(checker, value, facts, literal);
    if (facts.is_trimmed && text.length &&
        ((at_start && is_blank(*text.data)) || (at_end && is_blank(text.data[text.length - 1]))))
        warn(checker, literal, "%.*s has no space at either end, so it never matches %.*s; remove the space",
             SHOWN(value), SHOWN(literal));
    if (text.length > facts.most_characters && count_characters(text) > facts.most_characters)
        warn(checker, literal,
             "%.*s has at most %" PRIu64 " characters, so it never matches %.*s; substr() takes a start and a count",
             SHOWN(value), facts.most_characters, SHOWN(literal));
}

/* Whether every match of the pattern must hold each of its letters as it is written. */
static bool is_plain(const struct node *pattern)
{
    return !pattern->variable && !strpbrk(pattern->text.data, "\\[(|?*{");
}

static bool can_hold(unsigned orders, double least, double most, double literal)
{
    return (orders & ORDER_LESS && least < literal) || (orders & ORDER_GREATER && most > literal) ||
           (orders & ORDER_EQUAL && least <= literal && literal <= most);
}

static bool closes_on_time(const struct rule_syntax *rule)
{
    return rule->window == WINDOW_HOPPING || rule->window == WINDOW_SESSION;
}

static void warn_of_silence(struct checker *checker, const struct node *test)
{
    struct text type = checker->rule->variables[0].type.text;
    warn(checker, test,
         "an empty window never fires, so this cannot find a silence; for that write an absence, as in: onEvent %.*s a "
         "-> not %.*s b ... within 1m. If you mean only windows with events, add 'and count() > 0'",
         QUOTED(type), QUOTED(type));
}

static void warn_of_range(struct checker *checker, const struct node *value, struct facts facts, unsigned orders,
                          const struct node *literal)
{
    double number = value_as_double(&literal->number);
    char room[96];
    struct buffer range = buffer_fixed(room, sizeof room);
    if (orders == ORDER_EQUAL && facts.kinds == KINDS_INT && number != floor(number))
        buffer_add_string(&range, "a whole number");
    else if (orders == ORDER_EQUAL && value->op == EXPR_BITAND && value->last->op == EXPR_INT &&
             literal->op == EXPR_INT && literal->number.integer & ~value->last->number.integer)
        buffer_printf(&range, "within the bits of %" PRId64, value->last->number.integer);
    else if (can_hold(orders, facts.least, facts.most, number) || is_literal(value) || fabs(number) >= 0x1p53)
        return;
    else if (facts.least == facts.most)
        buffer_printf(&range, "%.0f", facts.least);
    else if (isinf(facts.most))
        buffer_printf(&range, "at least %.0f", facts.least);
    else
        buffer_printf(&range, "from %.0f to %.0f", facts.least, facts.most);
    if (value->op == EXPR_COUNT && !checker->rule->counted && number <= 1 && can_hold(orders, 0, 0, number)) {
        if (!closes_on_time(checker->rule)) /* which `warn_of_rule` sees to */
            warn_of_silence(checker, value);
        return;
    }
    warn(checker, literal, "%.*s is always %s, so this test against %.*s is never true; change the number",
         SHOWN(value), buffer_string(&range), SHOWN(literal));
}

/* One side of a comparison against the other. */
static void warn_of_side(struct checker *checker, const struct node *value, struct facts facts, unsigned orders,
                         const struct node *other)
{
    if (facts.kinds == KINDS_LIST && !is_literal(other))
        warn(checker, value,
             "%.*s is a list, which can be compared only with a literal; write 'contains', or any(x in %.*s, ...)",
             SHOWN(value), SHOWN(value));
    else if (other->op == EXPR_STRING && is_equality(orders))
        warn_of_text(checker, EXPR_COMPARE, value, facts, other);
    else if (is_number(other))
        warn_of_range(checker, value, facts, orders, other);
}

static void warn_of_comparison(struct checker *checker, const struct node *test, struct facts of_left,
                               const struct node *right, struct facts of_right)
{
    const struct node *left = test->first;
    unsigned orders = test->op == EXPR_IN ? ORDER_EQUAL : test->detail;
    if (warn_of_mismatch(checker, left, of_left, right, comparable(of_right)))
        return;
    if (!is_equality(orders) && (of_left.kinds == KINDS_BOOL || of_right.kinds == KINDS_BOOL))
        warn(checker, left, "true and false have no order, so this test is never true; use == or !=");
    warn_of_side(checker, left, of_left, orders, right);
    warn_of_side(checker, right, of_right, mirrored(orders), left);
}

static void warn_always_unknown(struct checker *checker, const struct node *node, const char *why)
{
    warn(checker, node, "%.*s is always unknown; %s", SHOWN(node), why);
}

static void warn_of_key(struct checker *checker, const struct node *key, unsigned kinds, const struct node *name)
{
    const struct declaration *table = catalog_find_table(checker->catalog, name->text);
    unsigned wanted = table ? comparable(facts_of_field(table->fields)) : KINDS_SCALAR;
    if (!(kinds & wanted))
        warn(checker, key,
             "%.*s is %s but the key of '%.*s' is %s, so no row is ever found; convert it with number() or concat(), "
             "or declare the key otherwise",
             SHOWN(key), kinds_phrase(kinds), QUOTED(name->text), kinds_phrase(wanted));
}

/* An operand after the first, which is of a kind that can work. */
static void warn_of_operand(struct checker *checker, const struct node *parent, struct facts first,
                            const struct node *operand, struct facts facts)
{
    switch (parent->op) {
    case EXPR_COMPARE:
    case EXPR_IN:
        warn_of_comparison(checker, parent, first, operand, facts);
        break;
    case EXPR_CONTAINS:
    case EXPR_STARTS_WITH:
    case EXPR_ENDS_WITH:
        if (operand->op == EXPR_STRING)
            warn_of_text(checker, parent->op, parent->first, first, operand);
        else
            warn_of_mismatch(checker, parent->first, first, operand, comparable(facts));
        break;
    case EXPR_MATCHES:
        if (is_plain(operand))
            warn_of_case(checker, parent->first, first, operand);
        break;
    case EXPR_LOOKUP:
        if (operand->op == EXPR_TABLE)
            warn_of_key(checker, parent->first, first.kinds, operand);
        break;
    case EXPR_DIVIDE:
    case EXPR_REMAINDER:
        if (is_number(operand) && facts.most == 0)
            warn_always_unknown(checker, parent, "divide by something other than 0");
        break;
    case EXPR_SUBSTR:
        if (facts.most < 0)
            warn_always_unknown(checker, parent, "to count from the end, write len(s) - n, or use endsWith");
        break;
    case EXPR_SPLIT:
        if (operand->op == EXPR_STRING && !operand->text.length)
            warn_always_unknown(checker, parent, "give a separator, or take characters with substr()");
        break;
    default:
        break;
    }
}

/* A comparison of something with a literal, turned so that the literal is on the right. */
struct bound {
    const struct node *test, *value;
    unsigned orders;
    struct value literal;
};

static bool bound_of(const struct node *test, struct bound *bound)
{
    if (test->op != EXPR_COMPARE || is_literal(test->first) == is_literal(test->last))
        return false;
    bool turned = is_literal(test->first);
    const struct node *literal = turned ? test->first : test->last;
    *bound = (struct bound){test, turned ? test->last : test->first, turned ? mirrored(test->detail) : test->detail,
                            is_number(literal)           ? literal->number
                            : literal->op == EXPR_STRING ? value_string(literal->text)
                                                         : value_bool(literal->detail)};
    return true;
}

static bool can_both_hold(const struct bound *a, const struct bound *b)
{
    enum order order = value_compare(&a->literal, &b->literal);
    if (order == ORDER_GREATER)
        return can_both_hold(b, a);
    if (order != ORDER_LESS)
        return order == ORDER_NONE || a->orders & b->orders;
    /* At or below the lesser literal, between the two, or at or above the greater. */
    return (a->orders && b->orders & ORDER_LESS) || (a->orders & ORDER_GREATER && b->orders);
}

/* Two conditions that cannot both be true in an `and`, or both be false in an `or`. */
static void warn_of_contradiction(struct checker *checker, const struct node *chain)
{
    const unsigned all_orders = ORDER_LESS | ORDER_EQUAL | ORDER_GREATER;
    struct bound bounds[MAX_PAIRED], *next = bounds;
    for (const struct node *test = chain->first; test && next < bounds + MAX_PAIRED; test = test->next) {
        /* Of an `or`, only `!=` is a slip: `x < 5 or x >= 5` may well be a test for a number. */
        if (!bound_of(test, next) || (chain->op == EXPR_OR && next->orders != (all_orders ^ ORDER_EQUAL)))
            continue;
        next->orders ^= chain->op == EXPR_OR ? all_orders : 0;
        for (const struct bound *earlier = bounds; earlier < next; earlier++) {
            if (!text_equal(checker_written(checker, earlier->value), checker_written(checker, next->value)) ||
                can_both_hold(earlier, next))
                continue;
            if (chain->op == EXPR_OR)
                warn(checker, test,
                     "every single value passes %.*s or %.*s; write 'not in (...)', or join them with 'and'",
                     SHOWN(earlier->test), SHOWN(test));
            else
                warn(checker, test,
                     "no single value passes both %.*s and %.*s; join them with 'or', or for a list write 'contains' "
                     "or any()",
                     SHOWN(earlier->test), SHOWN(test));
            return;
        }
        next++;
    }
}

static struct facts inspect(struct checker *checker, const struct node *node)
{
    struct facts first = FACTS_NONE;
    unsigned position = 0, others = 0;
    bool fits = true;
    for (const struct node *operand = node_operands(node); operand; operand = operand->next, position++) {
        struct facts facts = inspect(checker, operand);
        fits = fits && !warn_of_kind(checker, node->op, operand, facts.kinds, kinds_wanted(node->op, position));
        if (position && fits)
            warn_of_operand(checker, node, first, operand, facts);
        if (position)
            others |= facts.kinds;
        else
            first = facts;
    }
    uint32_t events = checker->rule->within_events + checker->rule->every_events;
    if (node->op == EXPR_STRING)
        warn_if_meant_raw(checker, node);
    else if (node->op == EXPR_AND || node->op == EXPR_OR)
        warn_of_contradiction(checker, node);
    else if (node->op == EXPR_PREV && events && node->detail + 1U >= events)
        warn_always_unknown(checker, node, "the window is too short, since it counts this event too");
    return fits ? facts_of(checker, node, first, others) : FACTS_NONE;
}

static void inspect_clause(struct checker *checker, const struct node_list *list, unsigned wanted)
{
    for (const struct node *node = list->first; node; node = node->next)
        warn_of_kind(checker, EXPR_OP_COUNT, node, inspect(checker, node).kinds, wanted);
}

static void inspect_items(struct checker *checker)
{
    const struct node *name = checker->rule->emit.first;
    const struct declaration *type = name ? catalog_find(checker->catalog, name->text) : NULL;
    for (const struct node *item = checker->rule->items.first; item; item = item->next) {
        unsigned kinds = inspect(checker, item).kinds;
        name = name ? name->next : NULL;
        int field = type ? declaration_find_field(type, name->text, 0) : -1;
        if (field >= 0 && !(kinds & comparable(facts_of_field(&type->fields[field]))))
            warn(checker, item,
                 "%.*s is %s but '%.*s' declares '%.*s' as %s, so the emitted event is dropped; change one of them",
                 SHOWN(item), kinds_phrase(kinds), QUOTED(type->source.name), QUOTED(name->text),
                 field_kind_name(type->fields[field].kind));
    }
}

/* What the counts in a condition say of an empty window: 1 for true, -1 for false and 0 for nothing. */
static int truth_when_empty(const struct node *condition)
{
    struct bound bound;
    if (bound_of(condition, &bound) && (bound.value->op == EXPR_COUNT || bound.value->op == EXPR_DISTINCT))
        return value_compare(&(struct value){.kind = VALUE_INT}, &bound.literal) & bound.orders ? 1 : -1;
    if (condition->op == EXPR_NOT)
        return -truth_when_empty(condition->first);
    int decisive = condition->op == EXPR_OR ? 1 : -1, truth = 0;
    if (condition->op == EXPR_AND || condition->op == EXPR_OR)
        for (const struct node *part = condition->first; part && truth != decisive; part = part->next) {
            int own = truth_when_empty(part);
            truth = own ? own : truth;
        }
    return truth;
}

void warn_of_rule(struct checker *checker)
{
    const struct rule_syntax *rule = checker->rule;
    inspect_items(checker);
    inspect_clause(checker, &rule->where, KINDS_BOOL);
    inspect_clause(checker, &rule->group_by, KINDS_SCALAR);
    inspect_clause(checker, &rule->having, KINDS_BOOL);
    if (rule->having.first && closes_on_time(rule) && truth_when_empty(rule->having.first) > 0)
        warn_of_silence(checker, rule->having.first);
}
