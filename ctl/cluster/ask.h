/* Questions from one node to others, over plain NATS requests. Nothing is stored or repeated. Each topic has one thread
 * on each node, which answers its questions in turn. */
#pragma once

#include "ctl/cluster/env.h"

#define ASK_MAX_BYTES (512 * KIB)

/* A topic is a word. */
bool cluster_serve(struct cluster *cluster, const char *topic, replica_answer_fn *answer, void *context,
                   struct error *error);
void services_stop(struct cluster *cluster);

struct node_answer {
    char node[NODE_NAME_BYTES];
    bool is_up, answered;
    struct error error; /* why not: the node is down, was silent, or failed with this error */
    struct buffer body;
};

struct node_answers {
    struct node_answer *items;
    size_t count;
};

/* Asks one member, or with NULL all of them, this node too, in the order of their numbers. Those that are not up are
 * listed, but not waited for. Free the answers whether or not this fails. */
bool cluster_ask(struct cluster *cluster, const char *node, const char *topic, struct text question, nanos timeout,
                 struct node_answers *answers, struct error *error);
void node_answers_free(struct node_answers *answers);
/* The same for one member, whose answer replaces the contents of `body`. Fails unless it answers. */
bool cluster_ask_one(struct cluster *cluster, const char *node, const char *topic, struct text question, nanos timeout,
                     struct buffer *body, struct error *error);
