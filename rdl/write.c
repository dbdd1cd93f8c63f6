/* Programs and declarations back to RDL. */
#include "rdl/write.h"

#include "base/number.h"
#include "base/utf8.h"
#include "rdl/lexer.h"
#include "rdl/rdl.h"
#include "rdl/syntax.h"

#include <arpa/inet.h>
#include <stdio.h>

enum level {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_TEST,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_UNARY
};

static const struct spelling {
    const char *sign;
    enum level level;
} spellings[EXPR_OP_COUNT] = {
    [EXPR_OR] = {" or ", LEVEL_OR},
    [EXPR_AND] = {" and ", LEVEL_AND},
    [EXPR_NOT] = {"not ", LEVEL_NOT},
    [EXPR_COMPARE] = {"", LEVEL_TEST},
    [EXPR_IN] = {" in ", LEVEL_TEST},
    [EXPR_CONTAINS] = {" contains ", LEVEL_TEST},
    [EXPR_STARTS_WITH] = {" startsWith ", LEVEL_TEST},
    [EXPR_ENDS_WITH] = {" endsWith ", LEVEL_TEST},
    [EXPR_MATCHES] = {" matches ", LEVEL_TEST},
    [EXPR_EXISTS] = {"exists ", LEVEL_TEST},
    [EXPR_ADD] = {" + ", LEVEL_SUM},
    [EXPR_SUBTRACT] = {" - ", LEVEL_SUM},
    [EXPR_MULTIPLY] = {" * ", LEVEL_PRODUCT},
    [EXPR_DIVIDE] = {" / ", LEVEL_PRODUCT},
    [EXPR_REMAINDER] = {" % ", LEVEL_PRODUCT},
    [EXPR_NEGATE] = {"-", LEVEL_UNARY},
};

void rdl_write_name(struct buffer *out, struct text name)
{
    const char *quote = lexer_is_word(name) ? "" : "`";
    buffer_printf(out, "%s%.*s%s", quote, TEXT_ARGS(name), quote);
}

void rdl_write_declaration(struct buffer *out, const struct declaration *declaration)
{
    const struct declaration_source *source = &declaration->source;
    if (declaration->layout) {
        rdl_write_layout(out, declaration->layout);
        return;
    }
    buffer_add_string(out, source->table ? "table " : "event ");
    rdl_write_name(out, source->name);
    if (source->alias.length) {
        buffer_add_string(out, " as ");
        rdl_write_name(out, source->alias);
    }
    if (source->parent.length) {
        buffer_add_string(out, " extends ");
        rdl_write_name(out, source->parent);
    }
    buffer_add_string(out, " (");
    for (uint32_t i = 0; i < source->field_count; i++) {
        buffer_add_string(out, i ? ", " : "");
        rdl_write_name(out, source->fields[i].name);
        buffer_printf(out, " %s",
                      !i && source->table == TABLE_NETWORK ? "network" : field_kind_name(source->fields[i].kind));
    }
    buffer_add_char(out, ')');
}

static void write_string(struct buffer *out, struct text text)
{
    buffer_add_char(out, '"');
    for (size_t at = 0, length; at < text.length; at += GREATER(length, 1)) {
        uint32_t point = 0;
        length = utf8_decode((struct text){text.data + at, text.length - at}, &point);
        if (point == '"' || point == '\\' || point == '\n' || point == '\t')
            buffer_printf(out, "\\%c", point == '\n' ? 'n' : point == '\t' ? 't' : (char)point);
        else if (utf8_is_control(point))
            buffer_printf(out, "\\u%04x", point);
        else
            buffer_add(out, text.data + at, length);
    }
    buffer_add_char(out, '"');
}

static void write_literal(struct buffer *out, const struct value *value)
{
    if (value->kind == VALUE_STRING)
        write_string(out, value_text(value));
    else if (value->kind == VALUE_BOOL)
        buffer_add_string(out, value->integer ? "true" : "false");
    else if (value_is_number(value))
        number_write(out, value);
}

void rdl_write_labels(struct buffer *out, const struct value *labels)
{
    for (uint32_t i = 0; i < labels->length; i++) {
        const struct value *value = &labels->members[i].value;
        buffer_add_string(out, i ? ", " : "");
        rdl_write_name(out, member_name(&labels->members[i]));
        buffer_add_string(out, " = ");
        if (value->kind != VALUE_LIST) {
            write_literal(out, value);
            continue;
        }
        for (uint32_t item = 0; item < value->length; item++) {
            buffer_add_string(out, item ? ", " : "(");
            write_literal(out, &value->items[item]);
        }
        buffer_add_char(out, ')');
    }
}

static void write_pattern(struct buffer *out, const struct expr *pattern)
{
    struct text text = expr_text(pattern);
    buffer_add_char(out, '/');
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '/')
            buffer_add_char(out, '\\');
        buffer_add_char(out, text.data[i]);
    }
    buffer_add_string(out, pattern->variable ? "/i" : "/");
}

static void write_network(struct buffer *out, const struct network *network)
{
    char address[INET6_ADDRSTRLEN] = "";
    inet_ntop(network->size == 4 ? AF_INET : AF_INET6, network->bytes, address, sizeof address);
    buffer_printf(out, "\"%s/%u\"", address, network->prefix);
}

static bool names_variable(const struct program *program, struct text name)
{
    for (unsigned i = 0; i < program->variable_count; i++)
        if (text_equal(program_variable_name(program, i), name))
            return true;
    return false;
}

/* A program keeps no names for members, so they are item, item2 and so on, less those that variables have. */
static void write_member(struct buffer *out, const struct program *program, unsigned level)
{
    char name[16] = "item";
    for (unsigned number = 2; names_variable(program, text_of(name)) || level--; number++)
        snprintf(name, sizeof name, "item%u", number);
    buffer_add_string(out, name);
}

static void write_path(struct buffer *out, const struct expr *leaf)
{
    struct text path = expr_text(leaf);
    for (size_t at = 0; at < path.length; at += strlen(path.data + at) + 1) {
        buffer_add_char(out, '.');
        rdl_write_name(out, text_of(path.data + at));
    }
}

static void write_leaf(struct buffer *out, const struct program *program, const struct expr *leaf)
{
    switch (leaf->op) {
    case EXPR_PATTERN:
        write_pattern(out, leaf);
        break;
    case EXPR_NETWORK:
        write_network(out, (const struct network *)(leaf + 1));
        break;
    case EXPR_ATTRIBUTE:
        rdl_write_name(out, program_variable_name(program, leaf->variable));
        write_path(out, leaf);
        break;
    case EXPR_MEMBER:
        write_member(out, program, leaf->variable);
        write_path(out, leaf);
        break;
    case EXPR_PATH:
        write_path(out, leaf);
        break;
    case EXPR_TABLE:
        rdl_write_name(out, expr_text(leaf));
        break;
    case EXPR_TIME:
        buffer_add_string(out, "time(");
        rdl_write_name(out, program_variable_name(program, leaf->variable));
        buffer_add_char(out, ')');
        break;
    default: {
        struct value literal = expr_literal(leaf);
        write_literal(out, &literal);
    }
    }
}

/* In parentheses when it binds more loosely than `least`. */
static void write_operand(struct buffer *out, const struct program *program, const struct expr *expr, enum level least)
{
    bool parenthesized = spellings[expr->op].sign && spellings[expr->op].level < least;
    buffer_add_string(out, parenthesized ? "(" : "");
    rdl_write_expr(out, program, expr);
    buffer_add_string(out, parenthesized ? ")" : "");
}

static void write_exprs(struct buffer *out, const struct program *program, const struct expr *first,
                        const struct expr *end)
{
    for (const struct expr *item = first; item < end; item = expr_next(item)) {
        buffer_add_string(out, item == first ? "" : ", ");
        rdl_write_expr(out, program, item);
    }
}

static void write_in(struct buffer *out, const struct program *program, const struct expr *in, const char *sign)
{
    write_operand(out, program, in + 1, LEVEL_SUM);
    buffer_printf(out, "%s(", sign);
    write_exprs(out, program, expr_next(in + 1), expr_next(in));
    buffer_add_char(out, ')');
}

static void write_infix(struct buffer *out, const struct program *program, const struct expr *expr)
{
    static const char *const comparisons[] = {"", " < ", " == ", " <= ", " > ", " != ", " >= "};
    const struct spelling *spelling = &spellings[expr->op];
    OPERAND_EACH (operand, expr) {
        bool first = operand == expr + 1;
        if (!first)
            buffer_add_string(out, expr->op == EXPR_COMPARE ? comparisons[expr->detail] : spelling->sign);
        write_operand(out, program, operand, spelling->level + (!first || spelling->level == LEVEL_TEST));
    }
}

static void write_brackets(struct buffer *out, const struct program *program, const struct expr *inner)
{
    buffer_add_char(out, '[');
    rdl_write_expr(out, program, inner);
    buffer_add_char(out, ']');
}

static void write_access(struct buffer *out, const struct program *program, const struct expr *access)
{
    const struct expr *first = access + 1, *second = expr_next(first);
    if (access->op == EXPR_LOOKUP) {
        write_leaf(out, program, second);
        write_brackets(out, program, first);
        write_path(out, expr_next(second));
        return;
    }
    bool parenthesized = spellings[first->op].sign || expr_is_literal(first);
    buffer_add_string(out, parenthesized ? "(" : "");
    rdl_write_expr(out, program, first);
    buffer_add_string(out, parenthesized ? ")" : "");
    if (access->op == EXPR_INDEX)
        write_brackets(out, program, second);
    else
        write_path(out, second);
}

static void write_call(struct buffer *out, const struct program *program, const struct expr *call)
{
    buffer_printf(out, "%s(", syntax_function(call->op)->name);
    if (call->op == EXPR_ANY || call->op == EXPR_ALL) {
        write_member(out, program, call->variable);
        buffer_add_string(out, " in ");
    }
    write_exprs(out, program, call + 1, expr_next(call));
    if (call->op == EXPR_TOP || (call->op == EXPR_PREV && expr_events_back(call) > 1))
        buffer_printf(out, ", %u", call->op == EXPR_TOP ? call->detail : expr_events_back(call));
    buffer_add_char(out, ')');
}

void rdl_write_expr(struct buffer *out, const struct program *program, const struct expr *expr)
{
    const struct spelling *spelling = &spellings[expr->op];
    if (!expr_has_operands(expr)) {
        write_leaf(out, program, expr);
    } else if (expr->op == EXPR_INDEX || expr->op == EXPR_FIELD || expr->op == EXPR_LOOKUP) {
        write_access(out, program, expr);
    } else if (!spelling->sign) {
        write_call(out, program, expr);
    } else if (expr->op == EXPR_IN) {
        write_in(out, program, expr, spelling->sign);
    } else if (expr->op == EXPR_NOT && expr[1].op == EXPR_IN) {
        write_in(out, program, expr + 1, " not in ");
    } else if (expr->op == EXPR_NOT || expr->op == EXPR_EXISTS || expr->op == EXPR_NEGATE) {
        buffer_add_string(out, spelling->sign);
        write_operand(out, program, expr + 1, spelling->level);
    } else {
        write_infix(out, program, expr);
    }
}
