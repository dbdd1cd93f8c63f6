/* Delivery on a cluster's node. One node delivers each subscription: its home, where it was made or last moved, and
 * while that is down a substitute, unless the target is on the home's loopback.
 *
 * The relay gives the pusher the http:// subscriptions that fall to this node, and keeps their cursors in the cluster.
 * It sends udp:// subscribers all matches but those that this node's own lanes have sent them already. */
#pragma once

#include "ctl/cluster/cluster.h"
#include "ctl/daemon/daemon.h"

struct relay;

struct relay *relay_create(struct daemon *daemon, struct error *error);
/* After `cluster_start`. */
bool relay_start(struct relay *relay, struct error *error);
/* Saves the cursors. */
void relay_stop(struct relay *relay);
void relay_free(struct relay *relay);

/* Takes up a change to the subscriptions at once. Without `state` held. */
void relay_review(struct relay *relay);
/* For the mirror's thread; see `mirror_fn`. */
void relay_announce(struct relay *relay, uint64_t position, const struct output_match *matches, size_t count);

struct relay_stats {
    uint64_t sent, not_sent; /* datagrams */
};

struct relay_stats relay_stats(const struct relay *relay);
