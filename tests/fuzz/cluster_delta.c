/* Damages the questions and answers of a Delta query between two nodes. Each three bytes of input are the number of a
 * message, a place in it, and a byte to write there; a place past its end cuts it to that many bytes. */
#include "ctl/delta/edge_server.h"
#include "ctl/delta/remote.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define MAX_MESSAGES 64

struct exchange {
    struct edge_server *server;
    const uint8_t *damage;
    size_t damage_bytes;
    unsigned messages;
};

static void *open_edges(UNUSED void *context, struct delta *delta, UNUSED nanos since, UNUSED nanos until,
                        UNUSED struct error *error)
{
    return delta;
}

static bool add_edges(void *delta, bool *done, struct error *error)
{
    *done = true;
    return delta_add_edge(delta, TEXT("a"), TEXT("x"), TEXT("b"), error) &&
           delta_add_edge(delta, TEXT("b"), TEXT("y"), TEXT("a"), error) &&
           delta_add_edge(delta, TEXT("b"), TEXT("x"), TEXT("http://c/"), error);
}

static void close_edges(UNUSED void *delta)
{
}

static struct text damage(struct exchange *exchange, struct buffer *message)
{
    for (const uint8_t *at = exchange->damage; at + 3 <= exchange->damage + exchange->damage_bytes; at += 3) {
        if (at[0] != exchange->messages)
            continue;
        if (at[1] < message->length)
            message->data[at[1]] = (char)at[2];
        else
            message->length = LESSER(message->length, at[2]);
    }
    exchange->messages++;
    return buffer_text(message);
}

static bool ask(void *context, struct text question, remote_take_fn *take, void *taker, struct error *error)
{
    struct exchange *exchange = context;
    if (exchange->messages >= MAX_MESSAGES)
        return error_set_code(error, DELTA_UNAVAILABLE, "the node has gone");
    struct buffer sent = {0}, answer = {0};
    buffer_add_text(&sent, question);
    edge_server_answer(exchange->server, damage(exchange, &sent), &answer);
    bool taken = take(taker, "b", damage(exchange, &answer), error);
    buffer_free(&sent);
    buffer_free(&answer);
    return taken;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct edge_loader loader = {open_edges, add_edges, close_edges, NULL, 4 * MIB};
    struct exchange exchange = {edge_server_create(&loader), data, size};
    struct error error = {0};
    struct text edges = TEXT(DELTA_DEFAULT_EDGES), result;
    struct delta *delta = delta_create(&(struct delta_limits){NANOS_MAX, 4 * MIB}, &error);
    bool fine = delta_compile(delta, TEXT("TC(\"a\")"), &(struct rdl_diagnostic){0}, &error) &&
                delta_select(delta, edges, &error) &&
                remote_evaluate(delta, &(struct edge_servers){ask, &exchange}, edges, NANOS_MIN, NANOS_MAX, &error) &&
                delta_write(delta, DELTA_JSON, &result, &error);
    if (fine ? size < 3 && !memmem(result.data, result.length, "http://c/", 9) : size < 3 || !*error.message)
        abort();
    delta_free(delta);
    edge_server_free(exchange.server);
    return 0;
}
