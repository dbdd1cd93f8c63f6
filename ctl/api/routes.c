#include "ctl/api/routes.h"

#include "ctl/api/console.h"
#include "ctl/api/delta.h"
#include "ctl/api/failed.h"
#include "ctl/api/monitor.h"

static const struct route api_routes[] = {
    {"GET", "/v1/openapi.json", "", 0, route_openapi, ROLE_SUBSCRIBE | ROLE_PUBLISH},
    {"GET", "/v1/server", "", 0, route_server, ROLE_SUBSCRIBE | ROLE_PUBLISH},
    {"GET", "/v1/flow", "", 0, route_flow, ROLE_PUBLISH},
    {"GET", "/v1/stats", "", 0, route_stats, ROLE_SUBSCRIBE | ROLE_PUBLISH},
    {"GET", "/v1/sources", "", 0, route_sources, ROLE_ADMIN},
    {"GET", "/v1/rejects", "", 0, route_rejects, ROLE_ADMIN},
    {"GET", "/v1/types", "", 0, route_list_types, ROLE_SUBSCRIBE | ROLE_PUBLISH},
    {"GET", "/v1/types/*", "", 0, route_show_type, ROLE_SUBSCRIBE | ROLE_PUBLISH},
    {"POST", "/v1/rules", "replace since", RULE_FILE_MAX_BYTES, route_add_rules, ROLE_ADMIN},
    {"GET", "/v1/rules", "contains after limit", 0, route_list_rules, ROLE_SUBSCRIBE},
    {"POST", "/v1/rules/remove", "owner", RULE_FILE_MAX_BYTES, route_remove_rules, ROLE_ADMIN},
    {"GET", "/v1/rules/*", "owner", 0, route_show_rule, ROLE_SUBSCRIBE},
    {"DELETE", "/v1/rules/*", "owner", 0, route_remove_rule, ROLE_ADMIN},
    {"GET", "/v1/rules/*/explain", "owner", 0, route_explain_rule, ROLE_SUBSCRIBE},
    {"POST", "/v1/events", "", EVENTS_BODY_BYTES, route_publish, ROLE_PUBLISH},
    {"GET", "/v1/notifications", "rule owner from follow limit wait", 0, route_notifications, ROLE_SUBSCRIBE},
    {"GET", "/v1/history", "xpath since until from limit", 0, route_history, ROLE_SUBSCRIBE},
    {"POST", "/v1/history", "xpath since until from limit", RULE_FILE_MAX_BYTES, route_history, ROLE_SUBSCRIBE},
    {"POST", "/v1/subscriptions", "owner", SMALL_BODY_BYTES, route_subscribe, ROLE_SUBSCRIBE},
    {"GET", "/v1/subscriptions", "", 0, route_list_subscriptions, ROLE_SUBSCRIBE},
    {"DELETE", "/v1/subscriptions/*", "", 0, route_unsubscribe, ROLE_SUBSCRIBE},
    {"POST", "/v1/subscriptions/*/renew", "", SMALL_BODY_BYTES, route_renew, ROLE_SUBSCRIBE},
    {"GET", "/v1/subscriptions/*/failed", "", 0, route_list_failed, ROLE_SUBSCRIBE},
    {"POST", "/v1/subscriptions/*/retry", "", 0, route_retry_failed, ROLE_SUBSCRIBE},
    {"GET", "/v1/subscriptions/*/messages", "from limit wait", 0, route_pull, ROLE_SUBSCRIBE | ROLE_AGENT},
    {"GET", "/v1/backup", "", 0, route_backup, ROLE_ADMIN},
    {"POST", "/acc", "", AGENT_BODY_BYTES, route_agent, ROLE_SUBSCRIBE | ROLE_PUBLISH | ROLE_AGENT},
    {0},
};

static const struct route *const tables[] = {
    api_routes, channel_routes, delta_routes, monitor_routes, console_routes, cluster_routes,
};

const struct route *route_at(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct route *route = tables[i]; route->path; route++)
            if (!index--)
                return route;
    return NULL;
}

static bool path_matches(const char *pattern, const char *path, struct text *name)
{
    for (; *pattern; pattern++) {
        if (*pattern == '*') {
            *name = (struct text){path, strcspn(path, "/")};
            path += name->length;
        } else if (*pattern != *path++) {
            return false;
        }
    }
    return !*path;
}

const struct route *route_find(const char *method, const char *url, struct text *name, struct error *error)
{
    /* Some clients send an absolute URI. */
    const char *path = strncmp(url, "http://", 7) == 0 || strncmp(url, "https://", 8) == 0
                           ? strchrnul(strchr(url, ':') + 3, '/')
                           : url;
    error_format(error, FAILURE_NOT_FOUND, "there is nothing at %.120s; the API is under /v1/, as in /v1/stats", path);
    const struct route *route;
    for (size_t i = 0; (route = route_at(i)); i++) {
        *name = TEXT("");
        if (!path_matches(route->path, path, name))
            continue;
        if (strcmp(method, route->method) == 0)
            return route;
        error_format(error, FAILURE_BAD_METHOD, "%.120s does not take %.20s; try %s", path, method, route->method);
    }
    return NULL;
}
