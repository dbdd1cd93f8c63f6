#include "ctl/api/delta_edges.h"

#include "ctl/api/queries.h"
#include "ctl/cluster/ask.h"
#include "ctl/delta/holder.h"
#include "ctl/delta/remote.h"
#include "ctl/delta/stored.h"

#define TOPIC "delta"
/* For one question, which may wait behind those of other queries. */
#define NODE_PATIENCE (20 * SECOND)

static void *open_log(void *context, struct delta *delta, nanos since, nanos until, struct error *error)
{
    struct daemon *daemon = context;
    collector_log_all(daemon->collector, error); /* failing that, the log as it stands will do */
    pthread_rwlock_rdlock(&daemon->registry->state);
    struct catalog *catalog = catalog_copy(daemon->registry->catalog, error);
    pthread_rwlock_unlock(&daemon->registry->state);
    struct replay_options options = {daemon->registry->store, catalog, catalog_count(catalog), .range = {since, until},
                                     .limits = query_limits(daemon)};
    struct stored_edges *stored = catalog ? stored_edges_open(delta, &options, error) : NULL;
    catalog_free(catalog);
    return stored;
}

static bool read_log(void *stored, bool *done, struct error *error)
{
    enum replay_step step = stored_edges_step(stored, error);
    *done = step == REPLAY_DONE;
    return step != REPLAY_FAILED;
}

static void close_log(void *stored)
{
    stored_edges_free(stored);
}

static bool answer_node(void *holder, struct text question, struct buffer *answer, UNUSED struct error *error)
{
    lower_thread_priority(); /* the topic has a thread to itself */
    holder_answer(holder, question, answer);
    return true;
}

bool clustering_serve_delta(struct daemon *daemon, struct error *error)
{
    daemon->holder =
        holder_create(&(struct edge_loader){open_log, read_log, close_log, daemon, query_limits(daemon).total_state});
    return daemon->holder ? cluster_serve(daemon->cluster, TOPIC, answer_node, daemon->holder, error)
                          : error_no_memory(error);
}

/* Without one node's edges, a negation or an equality would be wrong and not merely incomplete. */
static bool refuse_without(struct error *error)
{
    error->code = DELTA_UNAVAILABLE;
    error_prefix(error, "Delta needs the edges of every node");
    return false;
}

static bool ask_nodes(void *cluster, struct text question, remote_take_fn *take, void *taker, struct error *error)
{
    struct node_answers answers;
    bool taken = cluster_ask(cluster, NULL, TOPIC, question, NODE_PATIENCE, &answers, error) || refuse_without(error);
    for (size_t i = 0; taken && i < answers.count; i++) {
        const struct node_answer *answer = &answers.items[i];
        if (!answer->answered)
            *error = answer->error;
        taken = answer->answered ? take(taker, answer->node, buffer_text(&answer->body), error) : refuse_without(error);
    }
    node_answers_free(&answers);
    return taken;
}

bool daemon_evaluate_delta(struct daemon *daemon, struct delta *delta, struct text edges, struct time_range range,
                           struct error *error)
{
    if (daemon->cluster)
        return remote_evaluate(delta, &(struct remote_holders){ask_nodes, daemon->cluster}, edges, range.since,
                               range.until, error);
    struct stored_edges *stored = open_log(daemon, delta, range.since, range.until, error);
    bool going = stored, done = false;
    while (going && !done)
        going = read_log(stored, &done, error);
    stored_edges_free(stored);
    return going && delta_evaluate(delta, error);
}
