#include "perf/live/api.h"

#include "client/api.h"

#include <stdlib.h>

static bool call(const char *server, struct request request, json_t **json, struct error *error)
{
    struct client *client = client_open(server, "--server", NULL, error);
    if (!client)
        return false;
    struct answer answer;
    request.content_type = request.body.length ? "application/octet-stream" : NULL;
    bool ok = client_call(client, &request, &answer) ||
              error_set(error, "%s %s: %s", request.method, request.path, answer.failure.message);
    if (ok && json)
        *json = answer.json;
    else
        json_decref(answer.json);
    client_free(client);
    return ok;
}

bool api_call(const char *server, const char *method, const char *path, struct text body, json_t **answer,
              struct error *error)
{
    return call(server, (struct request){method, path, body}, answer, error);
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

bool api_count_lines(const char *server, const char *method, const char *path, struct text body, uint64_t *lines,
                     struct error *error)
{
    struct tally tally = {0};
    bool ok = call(server, (struct request){method, path, body, .on_line = count_line, .context = &tally}, NULL, error);
    *lines = tally.lines;
    return ok &&
           (!tally.problem.message[0] || error_set(error, "%s %s failed: %.300s", method, path, tally.problem.message));
}

bool api_post_json(const char *server, const char *path, json_t *request, json_t **answer, struct error *error)
{
    char *body = json_dumps(request, JSON_COMPACT);
    json_decref(request);
    bool ok = body ? api_call(server, "POST", path, text_of(body), answer, error) : error_no_memory(error);
    free(body);
    return ok;
}
