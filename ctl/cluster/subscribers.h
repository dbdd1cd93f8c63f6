/* Delivery on a cluster's node. One node delivers each subscription: its home, where it was made or last moved, and
 * while that is down a substitute, unless the target is on the home's loopback.
 *
 * A thread hands delivery the http:// subscriptions that fall to this node, and keeps their cursors in the cluster.
 * The output reader sends udp:// subscribers all matches but those that this node's own lanes have sent them already.
 */
#pragma once

#include "ctl/cluster/output.h"

struct subscribers *subscribers_create(struct cluster *cluster, struct error *error);
bool subscribers_start(struct subscribers *subscribers, struct error *error);
/* Saves the cursors. */
void subscribers_stop(struct subscribers *subscribers);
void subscribers_free(struct subscribers *subscribers);

/* Takes up a change to the subscriptions at once. Without `state` held. */
void subscribers_review(struct replication *self);
/* For the output reader's thread; see `new_matches_fn`. */
void subscribers_send(struct subscribers *subscribers, uint64_t position, const struct output_match *matches,
                      size_t count);

struct datagram_counts {
    uint64_t sent, not_sent;
};

struct datagram_counts subscribers_counts(const struct subscribers *subscribers);
