#include "perf/live/api.h"

json_t *api_ask(const char *server, struct request request, struct error *error)
{
    struct client *client = client_open(server, "--server", NULL, error);
    if (!client) {
        json_decref(request.json);
        return NULL;
    }
    SCOPED(answer) answer;
    request.content_type = request.body.length ? "application/octet-stream" : NULL;
    bool ok = client_call(client, &request, &answer);
    client_free(client);
    if (!ok)
        return error_set_null(error, "%s %s: %s", request.method, request.path, answer.failure.message);
    return answer.json ? json_incref(answer.json) : json_null();
}

bool api_call(const char *server, struct request request, struct error *error)
{
    json_auto_t *answer = api_ask(server, request, error);
    return answer;
}

struct tally {
    uint64_t lines;
    struct error problem;
};

static bool count_line(void *context, struct text line)
{
    struct tally *tally = context;
    if (text_starts_with(line, TEXT("{\"error\"")) || text_starts_with(line, TEXT("{\"warning\"")))
        return error_set(&tally->problem, "%.*s", TEXT_ARGS(line));
    tally->lines++;
    return true;
}

bool api_count_lines(const char *server, struct request request, uint64_t *lines, struct error *error)
{
    struct tally tally = {0};
    request.on_line = count_line;
    request.context = &tally;
    bool ok = api_call(server, request, error);
    *lines = tally.lines;
    return ok && (!tally.problem.message[0] ||
                  error_set(error, "%s %s failed: %.300s", request.method, request.path, tally.problem.message));
}
