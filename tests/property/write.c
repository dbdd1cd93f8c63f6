/* The test's rules as RDL. Variables are a, b, c and d, and the members of lists are m and n. */
#include "tests/property/model.h"

static void write_literal(struct buffer *out, struct value value)
{
    if (value.kind == VALUE_BOOL) {
        buffer_add_string(out, value.integer ? "true" : "false");
    } else if (value.kind == VALUE_INT) {
        buffer_printf(out, "%lld", (long long)value.integer);
    } else if (value.kind == VALUE_DOUBLE) {
        buffer_printf(out, "%.17e", value.real);
    } else {
        buffer_add_char(out, '"');
        for (uint32_t i = 0; i < value.length; i++)
            buffer_printf(out, strchr("\"\\\n", value.string[i]) ? "\\u%04x" : "%c", value.string[i]);
        buffer_add_char(out, '"');
    }
}

static void write_term(struct buffer *out, const struct term *term)
{
    static const char *const functions[OP_LIMIT] = {[OP_ABS] = "abs",
                                                    [OP_BITAND] = "bitand",
                                                    [OP_IF] = "if",
                                                    [OP_NUMBER] = "number",
                                                    [OP_LOWER] = "lower",
                                                    [OP_UPPER] = "upper",
                                                    [OP_TRIM] = "trim",
                                                    [OP_SUBSTR] = "substr",
                                                    [OP_SPLIT] = "split",
                                                    [OP_CONCAT] = "concat",
                                                    [OP_LEN] = "len",
                                                    [OP_COALESCE] = "coalesce",
                                                    [OP_SEARCH] = "search",
                                                    [OP_FLOOR] = "floor",
                                                    [OP_CEIL] = "ceil",
                                                    [OP_ROUND] = "round",
                                                    [OP_SQRT] = "sqrt",
                                                    [OP_LOG] = "log",
                                                    [OP_POW] = "pow",
                                                    [OP_DISTANCE] = "distance",
                                                    [OP_HOUR] = "hour",
                                                    [OP_WEEKDAY] = "weekday",
                                                    [OP_COUNT] = "count",
                                                    [OP_SUM] = "sum",
                                                    [OP_AVG] = "avg",
                                                    [OP_MIN] = "min",
                                                    [OP_MAX] = "max",
                                                    [OP_DISTINCT] = "distinct",
                                                    [OP_PREV] = "prev",
                                                    [OP_FIRST] = "first",
                                                    [OP_LAST] = "last",
                                                    [OP_STDDEV] = "stddev",
                                                    [OP_PERCENTILE] = "percentile",
                                                    [OP_COLLECT] = "collect",
                                                    [OP_TOP] = "top"};
    /* 0 and 1 are operands, ~ is all of them, # is all but the first, $ is the variable, & is the member, ^ is the
     * table, ? is the word, . is the word as a path, and @ is the shape. */
    static const char *const forms[OP_LIMIT] = {[OP_LITERAL] = "",
                                                [OP_ATTRIBUTE] = "$.",
                                                [OP_TIME] = "time($)",
                                                [OP_MEMBER] = "&.",
                                                [OP_INDEX] = "0[1].",
                                                [OP_LOOKUP] = "^[0].",
                                                [OP_ANY] = "any(& in 0, 1)",
                                                [OP_ALL] = "all(& in 0, 1)",
                                                [OP_AND] = "(0 and 1)",
                                                [OP_OR] = "(0 or 1)",
                                                [OP_NOT] = "(not 0)",
                                                [OP_COMPARE] = "(0 ? 1)",
                                                [OP_IN] = "(0 in (#))",
                                                [OP_CONTAINS] = "(0 contains 1)",
                                                [OP_STARTS_WITH] = "(0 startsWith 1)",
                                                [OP_ENDS_WITH] = "(0 endsWith 1)",
                                                [OP_MATCHES] = "(0 matches @)",
                                                [OP_EXISTS] = "(exists 0)",
                                                [OP_CIDR] = "cidr(0, @)",
                                                [OP_ADD] = "(0 + 1)",
                                                [OP_SUBTRACT] = "(0 - 1)",
                                                [OP_MULTIPLY] = "(0 * 1)",
                                                [OP_DIVIDE] = "(0 / 1)",
                                                [OP_REMAINDER] = "(0 % 1)",
                                                [OP_NEGATE] = "(-0)",
                                                [OP_EXTRACT] = "extract(0, @)",
                                                [OP_WINDOW_START] = "windowStart()"};
    if (term->op == OP_LITERAL)
        write_literal(out, term->literal);
    if (!forms[term->op])
        buffer_add_string(out, functions[term->op]);
    for (const char *at = forms[term->op] ? forms[term->op] : "(~)"; *at; at++) {
        if (*at == '0' || *at == '1') {
            write_term(out, term->operands[*at - '0']);
        } else if (*at == '#' || *at == '~') {
            for (unsigned first = *at == '#', i = first; i < term->count; i++) {
                buffer_add_string(out, i > first ? ", " : "");
                write_term(out, term->operands[i]);
            }
        } else if (*at == '.') {
            buffer_printf(out, "%s%s", *term->word ? "." : "", term->word);
        } else if (*at == '?' || *at == '@' || *at == '^') {
            buffer_add_string(out, *at == '?'   ? term->word
                                   : *at == '@' ? term->shape->rdl
                                                : name_of_table(term->variable));
        } else {
            buffer_add_char(out, *at == '$'   ? (char)('a' + term->variable)
                                 : *at == '&' ? (char)('m' + term->variable)
                                              : *at);
        }
    }
}

static void write_clause(struct buffer *out, const char *keyword, const char *between, const struct term *const *terms,
                         unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        buffer_add_string(out, i ? between : keyword);
        write_term(out, terms[i]);
    }
}

static void write_pattern(struct world *world, struct buffer *out, const struct rule *rule)
{
    for (unsigned i = 0; i < rule->variable_count; i++) {
        const struct variable *variable = &rule->variables[i];
        buffer_add_string(out, !i ? "" : rule->ordered ? " -> " : ", ");
        buffer_add_string(out, variable->latest ? "latest " : variable->counted && !variable->most ? "not " : "");
        buffer_printf(out, "%s %c", random_type_name(world, variable->type), 'a' + i);
        if (variable->most == NO_BOUND)
            buffer_printf(out, variable->least == 0 ? "*" : variable->least == 1 ? "+" : "{%u,}", variable->least);
        else if (variable->most)
            buffer_printf(out, "{%u,%u}", variable->least, variable->most);
        if (variable->by)
            buffer_printf(out, " by (%s)", variable->by);
    }
}

static void write_duration(struct buffer *out, const char *keyword, nanos duration)
{
    if (duration != NO_DURATION)
        buffer_printf(out, " %s %lldms", keyword, (long long)(duration / MILLISECOND));
}

void write_rule(struct world *world, struct buffer *out, unsigned id, const struct rule *rule)
{
    buffer_printf(out, "rule r%u onEvent ", id);
    write_pattern(world, out, rule);
    buffer_add_string(out, rule->item_count ? " getData " : " getData *");
    for (unsigned i = 0; i < rule->item_count; i++) {
        write_clause(out, i ? ", " : "", "", &rule->items[i], 1);
        buffer_printf(out, " as %s", item_name(rule, i));
    }
    write_clause(out, " where ", " and ", rule->conjuncts, rule->conjunct_count);
    write_clause(out, " groupBy ", ", ", rule->groups, rule->group_count);
    write_clause(out, " having ", "", &rule->having, rule->having != NULL);
    write_duration(out, "within", rule->within);
    if (rule->kind == KIND_PERIODIC || rule->kind == KIND_SESSION)
        write_duration(out, rule->kind == KIND_PERIODIC ? "every" : "session", rule->period);
    if (rule->kind == KIND_LAST_EVENTS || rule->kind == KIND_EVERY_EVENTS)
        buffer_printf(out, " %s %u events", rule->kind == KIND_LAST_EVENTS ? "within" : "every", rule->length);
    write_duration(out, "suppress", rule->suppress);
    for (unsigned i = 0, consumed = 0; i < rule->variable_count; i++)
        if (rule->variables[i].consumed)
            buffer_printf(out, "%s %c", consumed++ ? "," : " consume", 'a' + i);
    if (rule->emits)
        buffer_printf(out, " emit %s%s", rule->emits_only ? "only " : "", random_type_name(world, rule->emitted));
    buffer_add_char(out, '\n');
}
