/* Evaluates a query whose edges are with servers, by sending them its frontiers. */
#pragma once

#include "ctl/delta/delta.h"

typedef bool remote_take_fn(void *taker, const char *node, struct text answer, struct error *error);

struct edge_servers {
    /* Puts a question to every server, and passes on each answer. It fails unless all of them answer. */
    bool (*ask)(void *context, struct text question, remote_take_fn *take, void *taker, struct error *error);
    void *context;
};

/* Takes the place of loading and of `delta_evaluate`. `edges` is what `delta_select` was given. */
bool remote_evaluate(struct delta *delta, const struct edge_servers *servers, struct text edges, nanos since,
                     nanos until, struct error *error);
