/* A node's part in the queries of a cluster. It keeps its edges, walks them from each frontier that it is sent, and
 * gives back only those that the walk met, each once. One thread owns a server, and no answer takes long. */
#pragma once

#include "ctl/delta/delta.h"

#define EDGE_SERVER_MAX_QUERIES 8

/* Where the node's edges come from. Errors have an `enum delta_failure`. */
struct edge_loader {
    void *(*open)(void *context, struct delta *delta, nanos since, nanos until, struct error *error);
    /* Adds a few edges to the query, and sets `done` after the last. */
    bool (*step)(void *loading, bool *done, struct error *error);
    void (*close)(void *loading);
    void *context;
    size_t max_memory; /* for one query */
};

struct edge_server;

/* NULL when out of memory. */
struct edge_server *edge_server_create(const struct edge_loader *loader);
void edge_server_free(struct edge_server *server);

/* Appends the answer, which also carries any failure. */
void edge_server_answer(struct edge_server *server, struct text question, struct buffer *answer);
