#include "ctl/delta/remote.h"

#include "ctl/delta/wire.h"

struct remote {
    struct delta_source source;
    struct delta *delta;
    const struct edge_servers *servers;
    uint64_t id;

    byte_list question, body;
    struct interner nodes;
    VECTOR(byte_list) streams; /* one for each of those */
    size_t answers;
    bool unfinished;
};

static void keep_answer(struct remote *remote, const char *node, struct text page)
{
    struct budget *budget = &remote->delta->budget;
    uint64_t status = wire_take_number(budget, &page, 1);
    if (status == WIRE_FAILED) {
        uint64_t code = wire_take_number(budget, &page, 1);
        budget_fail(budget, code <= DELTA_UNAVAILABLE ? (int)code : DELTA_FAILED, "node %s: %.*s", node,
                    TEXT_ARGS(page));
    }
    uint32_t number = interner_add(budget, &remote->nodes, text_of(node));
    if (number == remote->streams.count)
        PUSH(budget, &remote->streams, (byte_list){0});
    bytes_add(budget, &remote->streams.items[number], page);
    remote->unfinished |= status == WIRE_UNFINISHED;
    remote->answers++;
}

static bool take_answer(void *context, const char *node, struct text answer, struct error *error)
{
    struct remote *remote = context;
    return BUDGET_RUN(&remote->delta->budget, keep_answer(remote, node, answer), error);
}

static void write_header(const struct remote *remote, enum wire_operation operation, char header[WIRE_HEADER_BYTES])
{
    header[0] = WIRE_VERSION;
    header[1] = (char)operation;
    memcpy(header + 2, &remote->id, sizeof remote->id);
}

static void ask(struct remote *remote, enum wire_operation operation, struct text body)
{
    struct budget *budget = &remote->delta->budget;
    char header[WIRE_HEADER_BYTES];
    write_header(remote, operation, header);
    budget_check(budget);
    remote->question.count = remote->answers = 0;
    remote->unfinished = false;
    bytes_add(budget, &remote->question, (struct text){header, sizeof header});
    bytes_add(budget, &remote->question, body);
    if (!remote->servers->ask(remote->servers->context, (struct text){remote->question.items, remote->question.count},
                              take_answer, remote, &budget->failure))
        budget_escape(budget);
    if (remote->answers != remote->streams.count)
        budget_fail(budget, DELTA_UNAVAILABLE, "a node has left the cluster since the query began; ask again");
}

static void add_tally(struct delta *delta, struct text *stream)
{
    uint64_t words[TALLY_WORDS];
    memcpy(words, &delta->tally, sizeof words);
    for (size_t i = 0; i < TALLY_WORDS; i++)
        words[i] += wire_take_number(&delta->budget, stream, 8);
    memcpy(&delta->tally, words, sizeof words);
}

static void read_records(struct delta *delta, struct text stream)
{
    struct budget *budget = &delta->budget;
    for (struct text from = TEXT(""); stream.length;) {
        uint64_t record = wire_take_number(budget, &stream, 1);
        if (record == WIRE_TALLY) {
            add_tally(delta, &stream);
        } else if (record == WIRE_VERTEX) {
            graph_mention(&delta->graph, from = wire_take_text(budget, &stream));
        } else {
            struct text label = wire_take_text(budget, &stream);
            graph_add_edge(&delta->graph, from, label, wire_take_text(budget, &stream));
        }
    }
}

/* Sends `body`, and takes in all that the servers have to say. */
static void exchange(struct remote *remote, enum wire_operation operation)
{
    struct text body = {remote->body.items, remote->body.count};
    while (body.length > WIRE_PAGE_BYTES)
        ask(remote, WIRE_FRONTIER, wire_take(&remote->delta->budget, &body, WIRE_PAGE_BYTES));
    ask(remote, operation, body);
    while (remote->unfinished)
        ask(remote, WIRE_MORE, TEXT(""));
    remote->body.count = 0;
    for (byte_list *stream = remote->streams.items; stream < remote->streams.items + remote->streams.count; stream++) {
        read_records(remote->delta, (struct text){stream->items, stream->count});
        stream->count = 0;
    }
}

static void expand(struct delta_source *source, struct graph *graph, const id_list *frontier, enum reach reach)
{
    struct remote *remote = CONTAINER_OF(source, struct remote, source);
    wire_put_number(graph->budget, &remote->body, reach, 1);
    for (size_t i = 0; i < frontier->count; i++)
        wire_put_text(graph->budget, &remote->body, graph_name(graph, frontier->items[i]));
    exchange(remote, WIRE_EXPAND);
}

static void open_everywhere(struct remote *remote, struct text edges, nanos since, nanos until)
{
    struct budget *budget = &remote->delta->budget;
    uint64_t numbers[] = {(uint64_t)since, (uint64_t)until, (uint64_t)budget->limits.time, budget->limits.memory};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        wire_put_number(budget, &remote->body, numbers[i], 8);
    bytes_add(budget, &remote->body, edges);
    exchange(remote, WIRE_OPEN);
}

static bool ignore_answer(UNUSED void *taker, UNUSED const char *node, UNUSED struct text answer,
                          UNUSED struct error *error)
{
    return true;
}

/* A server that misses this drops the query when its time is up. */
static void close_everywhere(const struct remote *remote)
{
    char header[WIRE_HEADER_BYTES];
    write_header(remote, WIRE_CLOSE, header);
    remote->servers->ask(remote->servers->context, (struct text){header, sizeof header}, ignore_answer, NULL,
                         IGNORE_ERROR);
}

bool remote_evaluate(struct delta *delta, const struct edge_servers *servers, struct text edges, nanos since,
                     nanos until, struct error *error)
{
    struct remote remote = {{expand}, delta, servers};
    arc4random_buf(&remote.id, sizeof remote.id);
    delta->graph.source = &remote.source;
    bool opened = BUDGET_RUN(&delta->budget, open_everywhere(&remote, edges, since, until), error);
    bool evaluated = opened && delta_evaluate(delta, error);
    delta->graph.source = NULL;
    close_everywhere(&remote);
    return evaluated;
}
