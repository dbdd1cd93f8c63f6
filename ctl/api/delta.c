/* Each query runs on its connection's thread at a low priority. Its whole result is made before the answer begins, so a
 * refusal always has its status. */

#include "base/alloc.h"
#include "base/number.h"
#include "codec/json.h"
#include "ctl/api/delta_edges.h"
#include "ctl/api/internal.h"
#include "ctl/delta/syntax.h"

#define MAX_TIME (3600 * SECOND)

struct answer {
    struct stream stream;
    struct api *api;
    struct delta *delta;
    enum delta_format format;
    struct text warnings, result; /* what is still to send */
};

struct question {
    struct text edges;
    struct time_range range;
    struct delta_limits limits;
};

static void free_answer(struct stream *stream)
{
    struct answer *answer = CONTAINER_OF(stream, struct answer, stream);
    delta_free(answer->delta);
    answer->api->queries--;
    free(answer);
}

static bool fill(struct stream *stream, struct buffer *out)
{
    struct answer *answer = CONTAINER_OF(stream, struct answer, stream);
    while (answer->warnings.length) {
        struct text warning = text_take_until(&answer->warnings, "\n");
        buffer_add_string(out, answer->format == DELTA_DOT ? "// " : "");
        buffer_add_string(out, "{\"warning\":{\"code\":\"edges\",\"message\":");
        json_write_string(out, text_trim(warning));
        buffer_add_string(out, "}}\n");
    }
    struct text part = text_first(answer->result, STREAM_PART_BYTES);
    buffer_add_text(out, part);
    answer->result = text_after(answer->result, part.length);
    return answer->result.length;
}

static bool is_abandoned(void *context)
{
    const struct answer *answer = context;
    return answer->api->stopping || request_client_has_gone(answer->stream.request);
}

static bool read_limits(const struct request *request, struct delta_limits *limits, struct error *error)
{
    struct text time = request_query(request, "timeout"), memory = request_query(request, "memory");
    size_t most = LESSER(query_limits(registry_of(request)).total_state, DELTA_MAX_MEMORY);
    *limits = (struct delta_limits){DELTA_DEFAULT_TIME, LESSER(DELTA_DEFAULT_MEMORY, most), is_abandoned};
    if (time.data && !(duration_parse(time, &limits->time) && limits->time && limits->time <= MAX_TIME))
        return error_set_code(error, FAILURE_BAD_REQUEST, "timeout takes a duration of at most 1h, not '%.*s'",
                              BRIEFLY(time));
    if (memory.data && !(number_parse_size(memory, &limits->memory) && limits->memory && limits->memory <= most))
        return error_set_code(error, FAILURE_BAD_REQUEST,
                              "memory takes a size of at most %zuM, which is a quarter of --total-state, not '%.*s'",
                              most / MIB, BRIEFLY(memory));
    return true;
}

static bool read_question(struct answer *answer, const struct request *request, struct question *question,
                          struct error *error)
{
    struct text format = request_query(request, "format"), edges = request_query(request, "edges");
    question->edges = edges.data ? edges : TEXT(DELTA_DEFAULT_EDGES);
    answer->format = text_equal(format, TEXT("dot")) ? DELTA_DOT : DELTA_JSON;
    if (format.data && answer->format == DELTA_JSON && !text_equal(format, TEXT("json")))
        return error_set_code(error, FAILURE_BAD_REQUEST, "format takes json or dot, not '%.*s'", BRIEFLY(format));
    return require_event_log(registry_of(request), error) && parse_range(request, &question->range, error) &&
           read_limits(request, &question->limits, error);
}

/* `diagnostic` keeps line 0 unless the query's text is at fault. */
static bool run_query(struct answer *answer, struct text query, struct question *question,
                      struct rdl_diagnostic *diagnostic, struct error *error)
{
    static const enum failure failures[] = {[DELTA_FAILED] = FAILURE_INTERNAL,
                                            [DELTA_BAD_QUERY] = FAILURE_BAD_QUERY,
                                            [DELTA_OVER_LIMIT] = FAILURE_QUERY_LIMIT,
                                            [DELTA_EXPIRED] = FAILURE_TOKEN_EXPIRED,
                                            [DELTA_UNAVAILABLE] = FAILURE_UNAVAILABLE};
    question->limits.context = answer;
    struct delta *delta = answer->delta = delta_create(&question->limits, error);
    if (!delta || !delta_compile(delta, query, diagnostic, error) || !delta_select(delta, question->edges, error) ||
        !api_evaluate_delta(answer->api, delta, question->edges, question->range, error) ||
        !delta_write(delta, answer->format, &answer->result, error))
        return error_recode(error, failures[error->code]);
    answer->warnings = delta_warnings(delta);
    return true;
}

bool route_delta(struct request *request, struct error *error)
{
    struct answer *answer = NEW(struct answer, error, {fill, free_answer, request}, api_of(request));
    if (!answer)
        return false;
    struct question question;
    struct rdl_diagnostic diagnostic = {0};
    if (!admit_query(api_of(request), error) || !read_question(answer, request, &question, error)) {
        free_answer(&answer->stream);
        return false;
    }
    thread_lower_priority(QUERY_NICENESS);
    bool answered;
    if (run_query(answer, request->body, &question, &diagnostic, error)) {
        const char *type = answer->format == DELTA_DOT ? "text/vnd.graphviz; charset=utf-8" : JSON_LINES_TYPE;
        answered = respond_stream(request, type, &answer->stream, error);
    } else {
        free_answer(&answer->stream);
        answered = respond_failure(request, error, diagnostic.line ? diagnostics_json(&diagnostic, 1) : NULL);
    }
    respond_header(request, "Connection", "close");
    return answered;
}
