#include "ctl/http/route.h"

#include "base/failure.h"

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

const struct route *route_find(const struct router *router, const char *method, const char *url, struct text *name,
                               struct error *error)
{
    /* Some clients send an absolute URI. */
    const char *path = strncmp(url, "http://", 7) == 0 || strncmp(url, "https://", 8) == 0
                           ? strchrnul(strchr(url, ':') + 3, '/')
                           : url;
    error_format(error, FAILURE_NOT_FOUND, "there is nothing at %.120s; %s", path, router->hint);
    for (const struct route *route = router->routes; route->path; route++) {
        *name = TEXT("");
        if (!path_matches(route->path, path, name))
            continue;
        if (strcmp(method, route->method) == 0)
            return route;
        error_format(error, FAILURE_BAD_METHOD, "%.120s does not take %.20s; try %s", path, method, route->method);
    }
    return NULL;
}
