/* Spreads a graph over servers in this process, which talk to a query just as a cluster's nodes do. */
#pragma once

#include "ctl/delta/edge_server.h"

#define SPREAD_SERVERS 3

struct spread_edge {
    const char *from, *label, *to;
    unsigned servers; /* a mask */
};

struct spread {
    const struct spread_edge *edges;
    size_t edge_count;
    size_t questions, answer_bytes; /* so far */
};

/* For a query that has been compiled. */
bool spread_evaluate(struct spread *spread, struct delta *delta, struct error *error);
