#include "tests/delta/spread.h"

#include "ctl/delta/remote.h"

#include <criterion/criterion.h>

#define MAX_MESSAGE_BYTES (512 * KIB)

struct node {
    struct spread *spread;
    unsigned number;
    struct edge_server *server;
    struct delta *delta;
    size_t next;
};

static void *open_edges(void *context, struct delta *delta, UNUSED nanos since, UNUSED nanos until,
                        UNUSED struct error *error)
{
    ((struct node *)context)->delta = delta;
    return context;
}

static bool load_edge(void *loading, bool *done, struct error *error)
{
    struct node *node = loading;
    if ((*done = node->next == node->spread->edge_count))
        return true;
    const struct spread_edge *edge = &node->spread->edges[node->next++];
    return !(edge->servers >> node->number & 1) ||
           delta_add_edge(node->delta, text_of(edge->from), text_of(edge->label), text_of(edge->to), error);
}

static void close_edges(UNUSED void *loading)
{
}

static bool ask_nodes(void *context, struct text question, remote_take_fn *take, void *taker, struct error *error)
{
    struct node *nodes = context;
    bool taken = true;
    nodes->spread->questions++;
    for (struct node *node = nodes; taken && node < nodes + SPREAD_SERVERS; node++) {
        struct buffer answer = {0};
        edge_server_answer(node->server, question, &answer);
        if (question.length > MAX_MESSAGE_BYTES || answer.length > MAX_MESSAGE_BYTES)
            cr_assert_fail("a message is too large for a cluster");
        node->spread->answer_bytes += answer.length;
        taken = take(taker, (char[]){(char)('a' + node->number), '\0'}, buffer_text(&answer), error);
        buffer_free(&answer);
    }
    return taken;
}

bool spread_evaluate(struct spread *spread, struct delta *delta, struct error *error)
{
    struct node nodes[SPREAD_SERVERS];
    for (unsigned i = 0; i < SPREAD_SERVERS; i++)
        nodes[i] = (struct node){
            spread, i, edge_server_create(&(struct edge_loader){open_edges, load_edge, close_edges, &nodes[i], GIB})};
    bool evaluated = remote_evaluate(delta, &(struct edge_servers){ask_nodes, nodes}, TEXT(DELTA_DEFAULT_EDGES),
                                     NANOS_MIN, NANOS_MAX, error);
    for (unsigned i = 0; i < SPREAD_SERVERS; i++)
        edge_server_free(nodes[i].server);
    return evaluated;
}
