/* A route joins a method and a path to the function that answers. A star in a path stands for one segment. */
#pragma once

#include "base/error.h"
#include "ctl/http/role.h"

struct request;

typedef bool route_fn(struct request *request, struct error *error);

struct route {
    const char *method, *path;
    const char *parameters; /* the query's names, with spaces between */
    size_t limit;           /* on the body */
    route_fn *answer;
    enum role roles; /* who may call it besides an admin; so nobody, if it is left out */
};

struct router {
    const struct route *routes; /* the last is {0} */
    const char *hint;           /* for a client that asks for a path with no route */
    void *context;              /* of every request */
};

/* `name` is what the path's star stood for, still encoded. */
const struct route *route_find(const struct router *router, const char *method, const char *url, struct text *name,
                               struct error *error);
