/* All that a lane needs to search the rules of one generation. A view never changes; the writer publishes a new one. */
#pragma once

#include "matcher/alpha/binder.h"
#include "matcher/alpha/index.h"

/* How to search the rules on one type. */
struct route {
    const struct binder *binder;
    struct declared_slots declared;
    const index_ref *roots; /* ended by 0 */
};

/* An event has a route for each of its type's names and ancestors that rules mention. */
#define ROUTES_MAX (2 * (TYPE_MAX_ANCESTORS + 1))

struct routes {
    const struct route *routes;
    uint32_t count;
};

struct named_route {
    struct text name;
    struct route route;
};

struct view {
    uint64_t serial; /* grows with each view; compaction makes new ones without a new generation */
    uint32_t generation;
    const struct catalog *catalog;
    const struct prefilter *prefilter; /* NULL while none is known to be right */
    const struct routes *by_declaration;
    struct table by_name;         /* of struct named_route */
    bool reads_udp, reads_tables; /* some route's binder does */
    struct region region;
};

struct routes view_undeclared_routes(const struct view *view, struct text type);

static inline struct routes view_routes(const struct view *view, const struct event *event)
{
    if (LIKELY(event->declaration))
        return view->by_declaration[event->declaration->index];
    return view_undeclared_routes(view, event->type);
}
