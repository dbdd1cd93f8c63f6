/* Tokens and roles. */
#include "ctl/api/routes.h"
#include "ctl/http/tokens.h"
#include "tests/access/support.h"

#include <sys/stat.h>

static const char *path_of(const struct route *route)
{
    char *path = (char *)e2e_format("%s", route->path), *star = strchr(path, '*');
    if (star)
        *star = '1';
    return path;
}

/* The body is too long for most routes and wrong for the rest, so that one which is let in does nothing. */
static long knock(struct appliance *trawl, const char *token, const struct route *route)
{
    const char *method = strcmp(route->method, "HEAD") == 0 ? "GET" : route->method;
    return request_as(trawl, token, method, path_of(route), "?").status;
}

Test(tokens, every_route_refuses_strangers_and_other_roles)
{
    struct appliance *trawl = appliance_start(ARGS("--tokens", tokens_file()));
    for (const struct route *route = api_routes; route->path; route++) {
        bool open = route->roles & ROLE_ANYONE;
        cr_assert(!open || (strncmp(route->path, "/v1/", 4) != 0 && !route->limit) || strstr(route->path, "openapi"),
                  "%s is open", route->path);
        cr_assert_eq(knock(trawl, NULL, route) == 401, !open, "%s", route->path);
        cr_assert_eq(knock(trawl, ALICE, route) == 403, !open && !(route->roles & ROLE_SUBSCRIBE), "%s", route->path);
        cr_assert_eq(knock(trawl, SENSOR, route) == 403, !open && !(route->roles & ROLE_PUBLISH), "%s", route->path);
        long status = knock(trawl, ADMIN, route);
        cr_assert(status && status != 401 && status != 403, "%s", route->path);
    }
    expect_failure(request_as(trawl, ALICE, "POST", "/v1/rules", HOT_RULE), 403, "needs the role admin");
    expect_failure(request_as(trawl, ALICE, "DELETE", "/v1/rules/hot", NULL), 403, "'alice'");
    expect_failure(request_as(trawl, ALICE, "POST", "/v1/events", "(heat 30)"), 403, "publish");
    expect_failure(request_as(trawl, ALICE, "GET", "/v1/backup", NULL), 403, "admin");
    expect_status(request_as(trawl, ALICE, "GET", "/v1/tables", NULL), 200);
    for (const char *const *method = ARGS("PUT", "POST", "DELETE"); *method; method++)
        expect_failure(request_as(trawl, ALICE, *method, "/v1/tables/T/rows", NULL), 403, "admin");
    expect_failure(request_as(trawl, SENSOR, "GET", "/v1/notifications", NULL), 403, "subscribe");
    expect_failure(request_as(trawl, SENSOR, "GET", "/v1/history?xpath=/", NULL), 403, "subscribe");
    expect_failure(request_as(trawl, ADMIN "x", "GET", "/v1/stats", NULL), 401, "not one of");
    expect_failure(request_as(trawl, "secret-of-the-admi", "GET", "/v1/stats", NULL), 401, "not one of");
    ASSERT_HAS(request_as(trawl, "", "GET", "/v1/stats", NULL).headers, "WWW-Authenticate: Bearer");
    const char *stats = e2e_format("%s/v1/stats", trawl->url);
    json_t *counts = expect_status(e2e_http("GET", stats, ARGS("authorization: bearer  " BOB), (struct text){0}), 200);
    cr_assert_gt(e2e_integer(counts, "requests_refused"), 20);
    appliance_stop(trawl);
    cr_assert_null(strstr(process_err(trawl->process), "secret-of"));
}

static const char *add_token(const char *file, const char *name, const char *roles)
{
    const char *out =
        expect_run(e2e_run(ARGS(e2e_program("trawlctl"), "token", "add", file, name, roles), NULL), 0, "");
    return e2e_format("%.*s", TEXT_ARGS(text_trim(text_of(out))));
}

Test(tokens, are_made_and_withdrawn_while_it_runs)
{
    const char *file = e2e_path("made"), *ops = add_token(file, "ops", "admin"), *first_line = e2e_read(file);
    struct stat facts;
    cr_assert(stat(file, &facts) == 0 && (facts.st_mode & 0777) == 0600 && !strstr(first_line, ops));
    struct appliance *trawl = appliance_start(ARGS("--tokens", file));
    expect_failure(request_as(trawl, strstr(e2e_format("%.81s", first_line), "sha256:"), "GET", "/v1/stats", NULL), 401,
                   "not one of");
    const char *app = add_token(file, "app", "subscribe,publish");
    int watcher = connect_to(trawl->http_port);
    send_text(watcher, e2e_format("GET /v1/notifications?follow=true HTTP/1.1\r\nHost: localhost\r\n"
                                  "Authorization: Bearer %s\r\n\r\n",
                                  app));
    read_until(watcher, "event: start");

    e2e_write("made", "ops secret-of-a-line-with-no-role\n");
    expect_status(request_as(trawl, app, "POST", "/v1/events", "(heat 1)"), 200);
    WAIT_UNTIL(strstr(process_err(trawl->process), "the earlier tokens stay in force"));
    e2e_write("made", first_line);
    expect_status(request_as(trawl, app, "GET", "/v1/stats", NULL), 401);
    expect_status(request_as(trawl, ops, "GET", "/v1/stats", NULL), 200);
    WAIT_UNTIL(is_closed(watcher));
    appliance_stop(trawl);
    cr_assert_null(strstr(process_err(trawl->process), "secret-of"));

    const char *rules = e2e_write("rules.rdl", HOT_RULE), *tool = e2e_program("trawlctl");
    expect_run(e2e_run(ARGS(tool, "token", "add", rules, "a", "admin"), NULL), 1, "rules.rdl:1");
    cr_assert_str_eq(e2e_read(rules), HOT_RULE);
    expect_run(e2e_run(ARGS(tool, "token", "add", file, "a", "root"), NULL), 2, "admin, subscribe or publish");
    expect_run(e2e_run(ARGS(tool, "token", "add", file, "a admin x\nb", "publish"), NULL), 2, "name");
}

Test(tokens, a_bad_file_is_refused_without_being_quoted)
{
    const char *const cases[][2] = {
        {ADMIN "\n", ":1: write a name, roles and a token"},
        {"a admin " ADMIN " more", "write a name"},
        {"\nadmin " ADMIN " ops", ":2: a token's roles"},
        {"a admin, " ADMIN, "roles"},
        {"@10.0.0.1 admin " ADMIN, "name"},
        {"a admin secret-of", "16 to 512"},
        {"a admin sha256:00", "64 hexadecimal"},
        {e2e_format("a admin sha256:%063dz", 0), "64 hexadecimal"},
        {"a publish " ADMIN "\nb admin " ADMIN, ":2: an earlier line"},
    };
    struct error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert_null(tokens_open(e2e_write("bad", cases[i][0]), NULL, &error), "%s", cases[i][0]);
        ASSERT_HAS(error.message, cases[i][1]);
        cr_assert_null(strstr(error.message, "secret-of"));
    }
    expect_no_start(ARGS("--tokens", e2e_path("missing")), 1, "--tokens: cannot read");
    const char *file = tokens_file();
    cr_assert_eq(chmod(file, 0666), 0);
    expect_no_start(ARGS("--tokens", file), 1, "any user can write");
}

Test(tokens, are_needed_beyond_loopback_unless_waived)
{
    enter_private_network();
    expect_no_start(ARGS("--http", "192.0.2.1:7401"), 2, "--allow-anonymous");
    expect_no_start(ARGS("--http", "0.0.0.0:7401"), 2, "--tokens");
    expect_no_start(ARGS("--allow-agents", "192.0.2.0/24"), 2, "needs --tokens");
    expect_no_start(ARGS("--tokens", tokens_file(), "--allow-anonymous"), 2, "not both");

    struct appliance *trawl = appliance_start(ARGS("--http", "192.0.2.1:7401", "--allow-anonymous"));
    trawl->url = "http://192.0.2.1:7401";
    appliance_add_rules(trawl, HOT_RULE);
    appliance_stop(trawl);
    ASSERT_HAS(process_err(trawl->process), "asks for no credentials");
    trawl->flags = ARGS("--http", "192.0.2.1:7401", "--tokens", tokens_file());
    appliance_restart(trawl);
    expect_status(request_as(trawl, NULL, "GET", "/v1/rules", NULL), 401);
    appliance_stop(trawl);
    ASSERT_HAS(process_err(trawl->process), "unencrypted");
}
