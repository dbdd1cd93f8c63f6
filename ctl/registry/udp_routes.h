/* The dataplane sends a udp:// subscription's matches itself. This tells it where to, and for which rules. */
#pragma once

#include "base/vector.h"
#include "ctl/registry/subscription.h"
#include "dataplane/link/link.h"

struct udp_route {
    const struct stored_subscription *subscription;
    struct buffer ids; /* of the rules that it has only through a glob */
    uint64_t last_id;
};

/* Several subscriptions, whose globs are all expanded in one pass over the rules. A zeroed one is empty. */
struct udp_routes {
    VECTOR(struct udp_route) all;
    bool failed;
};

/* Borrows the subscription. If memory runs out, the next expansion fails. */
void udp_routes_include(struct udp_routes *routes, const struct stored_subscription *subscription);
/* Gives each route those of these rules that its globs fit, beside those that it has. */
bool udp_routes_expand(struct udp_routes *routes, const struct rule_index *rules, struct error *error);
/* Keeps only the routes whose globs have fitted some rule. */
void udp_routes_keep_expanded(struct udp_routes *routes);
void udp_routes_free(struct udp_routes *routes);
bool udp_route_send(struct link *link, const struct udp_route *route, struct error *error);

/* All the steps, for one udp:// subscription. */
bool udp_route_add(struct link *link, const struct rule_index *rules, const struct stored_subscription *subscription,
                   struct error *error);
/* Whether the dataplane would send to this udp:// subscription's target. Nothing changes. */
bool udp_route_check(struct link *link, const struct stored_subscription *subscription, struct error *error);
