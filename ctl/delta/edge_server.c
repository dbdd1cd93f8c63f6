#include "ctl/delta/edge_server.h"

#include "base/alloc.h"
#include "ctl/delta/wire.h"

#define LOADING_SLICE (50 * MILLISECOND)
#define SENT 1 /* a node's mark. No closure runs on a server's graph */

struct held_query {
    uint64_t id;
    struct delta *delta; /* NULL when the place is free */
    void *loading;
    byte_list frontier, stream;
    size_t paged;
};

struct edge_server {
    struct edge_loader loader;
    struct held_query queries[EDGE_SERVER_MAX_QUERIES];
};

struct edge_server *edge_server_create(const struct edge_loader *loader)
{
    return NEW(struct edge_server, &(struct error){0}, *loader);
}

static void drop(struct edge_server *server, struct held_query *query)
{
    if (query->loading)
        server->loader.close(query->loading);
    delta_free(query->delta);
    *query = (struct held_query){0};
}

void edge_server_free(struct edge_server *server)
{
    for (size_t i = 0; server && i < EDGE_SERVER_MAX_QUERIES; i++)
        drop(server, &server->queries[i]);
    free(server);
}

static void open_query(const struct edge_loader *loader, struct held_query *query, struct text body)
{
    struct delta *delta = query->delta;
    struct budget *budget = &delta->budget;
    nanos since = (nanos)wire_take_number(budget, &body, 8), until = (nanos)wire_take_number(budget, &body, 8);
    budget->limits.time = (nanos)wire_take_number(budget, &body, 8);
    budget->deadline = nanos_add(clock_monotonic(), budget->limits.time);
    uint64_t memory = wire_take_number(budget, &body, 8);
    budget->limits.memory = LESSER(memory, budget->limits.memory);
    if (!delta_select(delta, body, &budget->failure) ||
        !(query->loading = loader->open(loader->context, delta, since, until, &budget->failure)))
        budget_escape(budget);
}

static void load(const struct edge_loader *loader, struct held_query *query)
{
    struct budget *budget = &query->delta->budget;
    bool done = false;
    for (nanos end = clock_monotonic() + LOADING_SLICE; !done && clock_monotonic() < end;)
        if (!loader->step(query->loading, &done, &budget->failure))
            budget_escape(budget);
    if (!done)
        return;
    loader->close(query->loading);
    query->loading = NULL;
    graph_settle(&query->delta->graph);
    uint64_t words[TALLY_WORDS];
    memcpy(words, &query->delta->tally, sizeof words);
    wire_put_number(budget, &query->stream, WIRE_TALLY, 1);
    for (size_t i = 0; i < TALLY_WORDS; i++)
        wire_put_number(budget, &query->stream, words[i], 8);
}

static void put_vertex(struct held_query *query, uint32_t vertex)
{
    wire_put_number(&query->delta->budget, &query->stream, WIRE_VERTEX, 1);
    wire_put_text(&query->delta->budget, &query->stream, graph_name(&query->delta->graph, vertex));
}

static void visit(struct graph *graph, id_list *queue, uint32_t vertex)
{
    if (graph->nodes.items[vertex].mark != SENT)
        PUSH(graph->budget, queue, vertex);
    graph->nodes.items[vertex].mark = SENT;
}

static void expand(struct held_query *query)
{
    struct graph *graph = &query->delta->graph;
    struct budget *budget = graph->budget;
    struct text frontier = {query->frontier.items, query->frontier.count};
    enum reach reach = (enum reach)wire_take_number(budget, &frontier, 1);
    id_list queue = {0};
    while (frontier.length) {
        uint32_t vertex = graph_find(graph, wire_take_text(budget, &frontier));
        if (vertex != NO_ID)
            visit(graph, &queue, vertex);
    }
    query->frontier.count = 0;
    for (uint32_t vertex = 0; reach == REACH_NAMES && vertex < graph->nodes.count; vertex++)
        put_vertex(query, vertex);
    for (size_t next = 0, asked = queue.count; next < queue.count; next++) {
        uint32_t vertex = queue.items[next];
        struct members members = graph_members(graph, vertex);
        if (members.count || next < asked)
            put_vertex(query, vertex);
        for (size_t i = 0; i < members.count; i++) {
            uint32_t target = MEMBER_NODE(members.items[i]);
            wire_put_number(budget, &query->stream, WIRE_EDGE, 1);
            wire_put_text(budget, &query->stream, graph_label_text(graph, MEMBER_LABEL(members.items[i])));
            wire_put_text(budget, &query->stream, graph_name(graph, target));
            if (reach == REACH_ALL || (reach == REACH_SITE && graph_local(graph, vertex, target)))
                visit(graph, &queue, target);
        }
    }
    budget_release(budget, queue.items);
}

static void take_turn(const struct edge_loader *loader, struct held_query *query, enum wire_operation operation,
                      struct text body)
{
    if (query->paged == query->stream.count)
        query->paged = query->stream.count = 0;
    if (operation == WIRE_OPEN)
        open_query(loader, query, body);
    budget_check(&query->delta->budget);
    if (query->loading) {
        load(loader, query);
    } else if (operation == WIRE_FRONTIER || operation == WIRE_EXPAND) {
        bytes_add(&query->delta->budget, &query->frontier, body);
        if (operation == WIRE_EXPAND)
            expand(query);
    }
}

/* Also drops the queries whose time is up, in case their askers have died. */
static struct held_query *find_query(struct edge_server *server, uint64_t id)
{
    struct held_query *found = NULL;
    for (struct held_query *query = server->queries; query < server->queries + EDGE_SERVER_MAX_QUERIES; query++) {
        if (query->delta && query->id == id)
            found = query;
        else if (query->delta && query->delta->budget.deadline < clock_monotonic())
            drop(server, query);
    }
    return found;
}

static struct held_query *add_query(struct edge_server *server, uint64_t id, struct error *error)
{
    for (struct held_query *query = server->queries; query < server->queries + EDGE_SERVER_MAX_QUERIES; query++) {
        if (query->delta)
            continue;
        *query =
            (struct held_query){id, delta_create(&(struct delta_limits){SECOND, server->loader.max_memory}, error)};
        return query->delta ? query : NULL;
    }
    error_format(error, DELTA_UNAVAILABLE, "the limit of %d Delta queries at once has been reached; try again shortly",
                 EDGE_SERVER_MAX_QUERIES);
    return NULL;
}

static bool answer_in_turn(struct edge_server *server, struct held_query *query, enum wire_operation operation,
                           struct text body, struct buffer *answer, struct error *error)
{
    if (!BUDGET_RUN(&query->delta->budget, take_turn(&server->loader, query, operation, body), error)) {
        drop(server, query);
        return false;
    }
    size_t page = LESSER(query->stream.count - query->paged, WIRE_PAGE_BYTES);
    buffer_add_char(answer, query->loading || query->paged + page < query->stream.count ? WIRE_UNFINISHED : WIRE_DONE);
    if (page)
        buffer_add(answer, query->stream.items + query->paged, page);
    query->paged += page;
    return true;
}

static bool answer_question(struct edge_server *server, struct text question, struct buffer *answer,
                            struct error *error)
{
    if (question.length < WIRE_HEADER_BYTES || question.data[0] != WIRE_VERSION)
        return error_set_code(error, DELTA_UNAVAILABLE, "it runs another version of Delta; upgrade every node");
    uint64_t id = le_load(question.data + 2, 8);
    enum wire_operation operation = (enum wire_operation)question.data[1];
    struct held_query *query = find_query(server, id);
    if (query && (operation == WIRE_CLOSE || operation == WIRE_OPEN))
        drop(server, query);
    if (operation == WIRE_CLOSE) {
        buffer_add_char(answer, WIRE_DONE);
        return true;
    }
    if (operation == WIRE_OPEN && !(query = add_query(server, id, error)))
        return false;
    if (!query)
        return error_set_code(error, DELTA_UNAVAILABLE, "it has started since the query began; ask again");
    return answer_in_turn(server, query, operation, text_after(question, WIRE_HEADER_BYTES), answer, error);
}

void edge_server_answer(struct edge_server *server, struct text question, struct buffer *answer)
{
    struct error error;
    if (answer_question(server, question, answer, &error))
        return;
    buffer_add_char(answer, WIRE_FAILED);
    buffer_add_char(answer, (char)error.code);
    buffer_add_string(answer, error.message);
}
