/* Queries over the event log. Each runs on its connection's thread at a low priority, as fast as its client reads. */
#include "ctl/recovery/history.h"
#include "base/alloc.h"
#include "base/scope.h"
#include "ctl/api/internal.h"
#include "ctl/recovery/burst_source.h"
#include "ctl/recovery/feeders.h"
#include "ctl/recovery/replayer.h"
#include "ctl/recovery/type_retention.h"
#include "ctl/registry/replication.h"

#include <stdlib.h>

/* How long results gather, and so how soon a client that has gone is noticed. */
#define SLICE (20 * MILLISECOND)

struct answer {
    struct stream stream;
    struct api *api;
    struct catalog *catalog;
    struct rdl_unit *unit;
    struct feeders feeders;
    struct xpath *xpath;
    struct history *history;
    struct burst_source *events; /* the whole cluster's */
};

static void free_answer(struct stream *stream)
{
    struct answer *answer = CONTAINER_OF(stream, struct answer, stream);
    history_free(answer->history);
    if (answer->events)
        answer->events->free(answer->events);
    xpath_free(answer->xpath);
    feeders_free(&answer->feeders);
    if (answer->unit)
        rdl_unit_free(answer->unit);
    catalog_free(answer->catalog);
    answer->api->queries--;
    free(answer);
}

static bool fill(struct stream *stream, struct buffer *out)
{
    struct answer *answer = CONTAINER_OF(stream, struct answer, stream);
    struct error error = {FAILURE_UNAVAILABLE, "the appliance is stopping"};
    enum replay_step step = answer->api->stopping ? REPLAY_FAILED : REPLAY_MORE;
    for (nanos end = clock_monotonic() + SLICE;
         step == REPLAY_MORE && out->length < STREAM_PART_BYTES && clock_monotonic() < end;)
        step = history_step(answer->history, out, &error);
    if (step == REPLAY_FAILED) {
        write_failure(out, &error);
        buffer_add_char(out, '\n');
    }
    if (step == REPLAY_MORE && !out->length) /* otherwise sending would show it */
        out->failed = request_client_has_gone(answer->stream.request);
    return step == REPLAY_MORE;
}

static bool read_query(const struct request *request, struct history_query *query, struct error *error)
{
    struct registry *registry = registry_of(request);
    struct text xpath = request_query(request, "xpath");
    *query = (struct history_query){registry->store,
                                    xpath.data ? xpath : request->body,
                                    .limits = query_limits(registry),
                                    .token = request_query(request, "from"),
                                    .limit = UINT64_MAX,
                                    .tables = registry->tables};
    if (text_equal(query->token, TEXT("start")))
        query->token = (struct text){0};
    if (!xpath.data == !request->body.length)
        return error_set_code(error, FAILURE_BAD_REQUEST,
                              "give either rules, as the body of a POST, or an xpath parameter");
    return require_event_log(registry, error) && request_count(request, "limit", &query->limit, error) &&
           parse_range(request, &query->range, error);
}

/* A rule of the query takes the place of the live one with its name. */
static bool list_feeders(struct answer *answer, struct error *error)
{
    struct registry *registry = answer->api->registry;
    const struct rdl_unit *unit = answer->unit;
    struct rule_install *readers = calloc(unit->rule_count + 1, sizeof *readers);
    bool whole = readers;
    HOLD_READ_LOCK(&registry->state);
    for (size_t i = 0; whole && i < unit->rule_count; i++) {
        readers[i].program = unit->rules[i].program;
        whole = feeders_leave_out(&answer->feeders, rule_index_find(&registry->rules, unit->rules[i].name, TEXT("")));
    }
    bool listed =
        whole ? feeders_list(&answer->feeders, &registry->rules, unit->catalog, readers, unit->rule_count, error)
              : error_no_memory(error);
    free(readers);
    return listed;
}

static bool compile(struct answer *answer, const struct request *request, struct history_query *query,
                    struct error *error)
{
    query->catalog = answer->catalog = copy_catalog(answer->api->registry, error);
    if (!answer->catalog)
        return false;
    query->stored_types = catalog_count(answer->catalog);
    if (!request->body.length) {
        query->xpath = answer->xpath = xpath_compile(query->source, error);
        error->code = FAILURE_BAD_REQUEST;
        return answer->xpath;
    }
    const struct rdl_unit *unit = query->unit = answer->unit =
        rdl_compile(query->source, &(struct rdl_options){answer->catalog, .replace_types = true});
    if (!unit)
        return error_no_memory(error);
    if (unit->diagnostic_count)
        return error_set_code(error, FAILURE_BAD_RULES, "%u:%u: %s", unit->diagnostics->line, unit->diagnostics->column,
                              unit->diagnostics->message);
    query->catalog = unit->catalog;
    query->feeders = &answer->feeders;
    if (!list_feeders(answer, error) || !feeders_compile(&answer->feeders, query->store, answer->catalog, error))
        return false;
    query->ignores_deleted = true;
    for (size_t i = 0; i < answer->feeders.installs.count; i++)
        query->ignores_deleted &= type_retention_spares(answer->api->type_retention, unit->catalog,
                                                        answer->feeders.installs.items[i].program);
    for (size_t i = 0; i < unit->rule_count; i++)
        query->ignores_deleted &=
            type_retention_spares(answer->api->type_retention, unit->catalog, unit->rules[i].program);
    return unit->rule_count || error_set_code(error, FAILURE_BAD_RULES, "the file has no rule to run");
}

static bool open_query(struct answer *answer, const struct request *request, struct error *error)
{
    struct api *api = answer->api;
    struct history_query query;
    if (!admit_query(api, error) || !read_query(request, &query, error) || !compile(answer, request, &query, error))
        return false;
    collector_log_all(api->collector, error); /* failing that, the log as it stands will do */
    struct clock_settings settings = clock_settings_of(api->registry->settings);
    struct replication *replication = api->registry->replication;
    if (replication && !(query.source_of_events = answer->events = replication->open_events(replication, &settings)))
        return error_no_memory(error);
    answer->history = history_create(&query, error);
    if (!answer->history && replication && error->code == FAILURE_INTERNAL)
        return error_set_code(error, FAILURE_UNAVAILABLE, "history needs the cluster: %.400s", error->message);
    return answer->history;
}

bool route_history(struct request *request, struct error *error)
{
    struct answer *answer = NEW(struct answer, error, {fill, free_answer}, api_of(request));
    if (!answer)
        return false;
    if (!open_query(answer, request, error)) {
        const struct rdl_unit *unit = answer->unit;
        bool answered = unit && unit->diagnostic_count &&
                        respond_failure(request, error, diagnostics_json(unit->diagnostics, unit->diagnostic_count));
        free_answer(&answer->stream);
        return answered;
    }
    if (!respond_stream(request, JSON_LINES_TYPE, &answer->stream, error))
        return false;
    respond_header(request, "Connection", "close");
    thread_lower_priority(QUERY_NICENESS);
    return true;
}
