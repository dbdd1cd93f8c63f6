/* A result as JSON lines or DOT. Both list the result's members, and then those of each unnamed set that they lead to,
 * so cycles and shared sets are written once. A vertex is given by its name alone. */
#include "base/number.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "ctl/delta/decoration.h"
#include "ctl/delta/delta.h"
#include "ctl/delta/query.h"

/* No escape makes a byte longer than this. */
#define MAX_EXPANSION 8
/* Graphviz refuses more than 16 KiB between quotes. */
#define DOT_PIECE_BYTES 2048

struct writer {
    struct delta *delta;
    struct graph *graph;
    enum delta_format format;
    byte_list out, scratch;
    id_list sets;
    struct id_map numbers; /* of the sets, and in DOT of the vertices */
};

static void put(struct writer *writer, const char *string)
{
    bytes_add(writer->graph->budget, &writer->out, text_of(string));
}

static struct buffer room_for(struct writer *writer, byte_list *list, size_t length)
{
    size_t size = length * MAX_EXPANSION + 32;
    GROW(writer->graph->budget, list, size);
    budget_spend(writer->graph->budget, length);
    return buffer_fixed(list->items + list->count, size);
}

static void put_number(struct writer *writer, const char *before, uint32_t number)
{
    put(writer, before);
    struct buffer room = room_for(writer, &writer->out, 0);
    number_write_unsigned(&room, number);
    writer->out.count += room.length;
}

static void put_json(struct writer *writer, const char *before, struct text text)
{
    put(writer, before);
    struct buffer room = room_for(writer, &writer->out, text.length);
    json_write_string(&room, text);
    writer->out.count += room.length;
}

/* In a label, Graphviz gives meaning to a backslash and to an entity. */
static void put_dot_label(struct writer *writer, struct text text)
{
    struct buffer shown = room_for(writer, &writer->scratch, text.length);
    utf8_write_printable(&shown, text);
    put(writer, " [label=\"");
    for (size_t i = 0, piece = 0; i < shown.length; i++, piece++) {
        char c = shown.data[i];
        if (piece >= DOT_PIECE_BYTES && (c & 0xc0) != 0x80) {
            put(writer, "\" + \"");
            piece = 0;
        }
        if (c == '"' || c == '\\')
            put(writer, "\\");
        put(writer, c == '&' ? "&amp;" : (char[]){c, '\0'});
    }
    put(writer, "\"");
}

static bool is_pair_of_vertices(struct graph *graph, uint32_t node, uint32_t ends[2])
{
    return graph->nodes.items[node].kind == NODE_BUILT && pair_read(graph, node, ends) &&
           graph_is_vertex(graph, ends[0]) && graph_is_vertex(graph, ends[1]);
}

/* By names and then labels, so that the order does not depend on how the edges came. */
static int compare(struct graph *graph, uint64_t a, uint64_t b)
{
    uint32_t names[2][2];
    size_t counts[2];
    for (size_t side = 0; side < 2; side++) {
        uint32_t node = names[side][0] = MEMBER_NODE(side ? b : a), ends[2];
        counts[side] = graph->nodes.items[node].name != NO_ID;
        if (is_pair_of_vertices(graph, node, ends)) {
            memcpy(names[side], ends, sizeof ends);
            counts[side] = 2;
        }
    }
    int order = (int)counts[0] - (int)counts[1];
    for (size_t i = 0; !order && i < counts[0]; i++)
        if (names[0][i] != names[1][i])
            order = text_compare(graph_name(graph, names[0][i]), graph_name(graph, names[1][i]));
    return order ? order
                 : text_compare(graph_label_text(graph, MEMBER_LABEL(a)), graph_label_text(graph, MEMBER_LABEL(b)));
}

/* qsort could not be stopped at a limit. */
static void sort_members(struct graph *graph, uint64_t *members, uint64_t *spare, size_t count)
{
    if (count < 2)
        return;
    size_t half = count / 2;
    sort_members(graph, members, spare, half);
    sort_members(graph, members + half, spare, count - half);
    memcpy(spare, members, half * sizeof *members);
    for (size_t left = 0, right = half, out = 0; left < half; out++) {
        bool take_right = right < count && compare(graph, members[right], spare[left]) < 0;
        members[out] = take_right ? members[right++] : spare[left++];
        budget_spend(graph->budget, 4);
    }
}

/* Numbers the node when it is first met, and queues a set to have its members written. */
static uint32_t number_of(struct writer *writer, uint32_t node)
{
    uint32_t *known = id_map_at(writer->graph->budget, &writer->numbers, node);
    if (*known != NO_ID)
        return *known;
    uint32_t number = *known = (uint32_t)writer->numbers.count - 1;
    bool vertex = graph_is_vertex(writer->graph, node), named = writer->graph->nodes.items[node].name != NO_ID;
    if (!vertex || !number)
        PUSH(writer->graph->budget, &writer->sets, node);
    if (writer->format == DELTA_DOT) {
        put_number(writer, "  n", number);
        put_dot_label(writer, named ? graph_name(writer->graph, node) : number ? TEXT("") : TEXT("result"));
        put(writer, vertex ? "" : named ? ", style=dashed" : number ? ", shape=point" : ", shape=ellipse");
        put(writer, number ? "];\n" : ", peripheries=2];\n");
    }
    return number;
}

static void put_json_member(struct writer *writer, uint32_t set, uint64_t member)
{
    struct graph *graph = writer->graph;
    uint32_t node = MEMBER_NODE(member), ends[2];
    put_number(writer, "{\"in\":", set);
    put_json(writer, ",\"label\":", graph_label_text(graph, MEMBER_LABEL(member)));
    if (graph_is_vertex(graph, node)) {
        put_json(writer, ",\"vertex\":", graph_name(graph, node));
    } else if (is_pair_of_vertices(graph, node, ends)) {
        put_json(writer, ",\"pair\":[", graph_name(graph, ends[0]));
        put_json(writer, ",", graph_name(graph, ends[1]));
        put(writer, "]");
    } else {
        put_number(writer, ",\"set\":", number_of(writer, node));
        if (graph->nodes.items[node].name != NO_ID)
            put_json(writer, ",\"copy_of\":", graph_name(graph, node));
    }
    put(writer, "}\n");
}

static void put_dot_member(struct writer *writer, uint32_t set, uint64_t member)
{
    uint32_t number = number_of(writer, MEMBER_NODE(member));
    put_number(writer, "  n", set);
    put_number(writer, " -> n", number);
    put_dot_label(writer, graph_label_text(writer->graph, MEMBER_LABEL(member)));
    put(writer, "];\n");
}

static void put_sets(struct writer *writer)
{
    uint64_t *sorted = NULL;
    number_of(writer, writer->delta->result);
    for (size_t next = 0; next < writer->sets.count; next++) {
        uint32_t set = writer->sets.items[next], number = number_of(writer, set);
        struct members members = graph_members(writer->graph, set);
        if (!members.count)
            continue;
        sorted = budget_resize(writer->graph->budget, sorted, (members.count + members.count / 2) * sizeof *sorted);
        memcpy(sorted, members.items, members.count * sizeof *sorted);
        sort_members(writer->graph, sorted, sorted + members.count, members.count);
        for (size_t i = 0; i < members.count; i++)
            (writer->format == DELTA_JSON ? put_json_member : put_dot_member)(writer, number, sorted[i]);
    }
}

static void put_result(struct writer *writer)
{
    const struct delta *delta = writer->delta;
    bool dot = writer->format == DELTA_DOT;
    put(writer, dot ? "digraph delta {\n  node [shape=box];\n" : "");
    if (delta->syntax.is_formula) {
        put(writer, dot ? "  n0 [label=\"" : "{\"value\":");
        put(writer, delta->result ? "true" : "false");
        put(writer, dot ? "\"];\n" : "}\n");
    } else {
        put_sets(writer);
    }
    put(writer, dot ? "}\n" : "");
}

bool delta_write(struct delta *delta, enum delta_format format, struct text *text, struct error *error)
{
    struct writer writer = {delta, &delta->graph, format};
    bool written = BUDGET_RUN(&delta->budget, put_result(&writer), error);
    *text = written && writer.out.count ? (struct text){writer.out.items, writer.out.count} : TEXT("");
    return written;
}
