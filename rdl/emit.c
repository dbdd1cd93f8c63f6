#include "rdl/emit.h"

#include "base/events/value_bytes.h"
#include "rdl/lookup_moments.h"

static void emit_leaf(struct buffer *out, struct expr head, const void *payload, size_t size)
{
    size_t whole = sizeof head + round_up(size, sizeof head);
    char *room = buffer_reserve(out, whole);
    if (!room)
        return;
    head.words = (uint32_t)(whole / sizeof head);
    memset(room + whole - sizeof head, 0, sizeof head);
    memcpy(room, &head, sizeof head);
    if (size)
        memcpy(room + sizeof head, payload, size);
    out->length += whole;
}

static void emit_text(struct buffer *out, enum expr_op op, uint8_t variable, struct text text)
{
    uint16_t padding = (uint16_t)(round_up(text.length, sizeof(struct expr)) - text.length);
    emit_leaf(out, (struct expr){op, variable, padding}, text.data, text.length);
}

static void emit_node(struct buffer *out, const struct node *node)
{
    struct expr head = {node->op, node->variable, node->detail};
    size_t start = out->length;
    switch (node->op) {
    case EXPR_INT:
    case EXPR_DOUBLE:
        emit_leaf(out, head, &node->number.integer, sizeof node->number.integer);
        break;
    case EXPR_STRING:
    case EXPR_PATTERN:
    case EXPR_ATTRIBUTE:
    case EXPR_MEMBER:
    case EXPR_PATH:
    case EXPR_TABLE:
        emit_text(out, node->op, node->variable, node->text);
        break;
    case EXPR_NETWORK:
        emit_leaf(out, head, &node->network, sizeof node->network);
        break;
    default:
        emit_leaf(out, head, NULL, 0);
        for (const struct node *operand = node_operands(node); operand; operand = operand->next)
            emit_node(out, operand);
        if (!out->failed)
            ((struct expr *)(out->data + start))->words = (uint32_t)((out->length - start) / sizeof head);
    }
}

static struct program_list emit_list(struct buffer *out, size_t program_start, const struct node_list *nodes)
{
    struct program_list list = {nodes->count ? (uint32_t)(out->length - program_start) : 0, nodes->count};
    for (const struct node *node = nodes->first; node; node = node->next)
        emit_node(out, node);
    return list;
}

static struct program_list emit_labels(struct buffer *out, size_t program_start, const struct value *labels)
{
    if (!labels->length)
        return (struct program_list){0};
    struct program_list list = {(uint32_t)(out->length - program_start), 1};
    struct buffer bytes = {0};
    bytes_put_value(&bytes, labels);
    emit_text(out, EXPR_STRING, 0, buffer_text(&bytes));
    out->failed |= bytes.failed;
    buffer_free(&bytes);
    return list;
}

void emit_program(struct buffer *out, const struct rule_syntax *rule)
{
    struct program_variable variables[RULE_MAX_VARIABLES];
    size_t start = out->length, variables_size = rule->variable_count * sizeof *variables;
    if (!buffer_reserve(out, sizeof(struct program) + variables_size))
        return;
    out->length += sizeof(struct program) + variables_size;

    for (unsigned i = 0; i < rule->variable_count; i++) {
        const struct variable_syntax *variable = &rule->variables[i];
        variables[i] = (struct program_variable){.names = {(uint32_t)(out->length - start), 2},
                                                 .latest = variable->latest_start != 0,
                                                 .related = variable->related,
                                                 .least = variable->least,
                                                 .most = variable->most};
        emit_text(out, EXPR_STRING, 0, variable->type.text);
        emit_text(out, EXPR_STRING, 0, variable->name.text);
        variables[i].by = emit_list(out, start, &variable->by);
    }
    struct program program = {.kind = rule->kind,
                              .ordered = rule->arrow_start != 0,
                              .variable_count = (uint8_t)rule->variable_count,
                              .uses_time = rule->uses_time,
                              .within = rule->within,
                              .window = rule->window,
                              .counted = rule->counted,
                              .consumed = rule->consumed,
                              .emit_only = rule->emit_only,
                              .window_events = rule->within_events + rule->every_events,
                              .suppress = rule->suppress,
                              .every = rule->every,
                              .session = rule->session};
    program.where = emit_list(out, start, &rule->where);
    program.having = emit_list(out, start, &rule->having);
    program.group_by = emit_list(out, start, &rule->group_by);
    program.item_names = emit_list(out, start, &rule->item_names);
    program.items = emit_list(out, start, &rule->items);
    program.emit = emit_list(out, start, &rule->emit);
    program.labels = emit_labels(out, start, &rule->labels);
    program.size = (uint32_t)(out->length - start);
    memcpy(out->data + start, &program, sizeof program);
    memcpy(out->data + start + sizeof program, variables, variables_size);
    if (!out->failed)
        program_set_lookup_moments((struct program *)(out->data + start));
}
