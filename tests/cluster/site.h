/* Real nodes on real NATS servers. */
#pragma once

#include "tests/e2e/e2e.h"

#define SITE_NODES 3
/* The fewest that give each of a, b and c one. */
#define SITE_PARTITIONS "5"

struct nats {
    struct process *process;
    const char *config, *store, *url, *monitor;
};

/* One server with JetStream on loopback. `settings` are more lines for its configuration. */
struct nats *nats_start(const char *settings);
/* With the same store and ports. */
void nats_restart(struct nats *nats);
/* What the server reports at `path`, over the streams whose names start so. */
long long nats_sum(const struct nats *nats, const char *prefix, const char *path);

/* `flags` may be NULL. */
struct appliance *node_start(const char *url, const char *name, const char *const *flags);

struct site {
    struct nats *nats;
    struct appliance *a, *b, *c;
};

/* One server and three nodes, each of which holds a partition. */
struct site site_start(const char *const *flags);

/* Waits until this node sees that many up, and every partition with the one that it is due to. Returns the status. */
json_t *await_settled(struct appliance *node, unsigned up);
/* Waits until the query gives this many notifications, and checks that it gives no more. */
json_t *await_notifications(struct appliance *node, const char *query, size_t count);
/* Lines of JSON: an event of the type for each `k` in the range. */
const char *keyed_events(const char *type, int first, int last);
/* Publishes over HTTP. */
void post_events(struct appliance *node, const char *lines);

/* A socket for an http:// subscriber. */
int listen_on(uint32_t address, uint16_t port);
/* Answers one request, and returns the `value` of its match. */
long long take_push(int listener);
