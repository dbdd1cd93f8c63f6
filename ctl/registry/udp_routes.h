/* The dataplane sends a udp:// subscription's matches itself. This tells it where to. */
#pragma once

#include "ctl/registry/subscription.h"
#include "dataplane/link/link.h"

/* Does nothing for other kinds of subscription. `coming` are the ids of rules that its globs fit and that are about to
 * be added. */
bool udp_route_add(struct link *link, const struct rule_index *rules, const struct stored_subscription *subscription,
                   struct text coming, struct error *error);
/* Whether the dataplane would send to this udp:// subscription's target. Nothing changes. */
bool udp_route_check(struct link *link, const struct stored_subscription *subscription, struct error *error);
