/* trawld as a node of a cluster: what ties the rest of it to ctl/cluster/. `daemon->cluster` is NULL on a single
 * appliance, and then these do nothing, unless they say otherwise. */
#pragma once

#include "ctl/api/routes.h"
#include "ctl/cluster/cluster.h"

/* ---- clustering.c ---- */

bool clustering_check_options(struct options *options, struct error *error);

/* Once the store is open, and before anything is read from it. */
bool clustering_open(struct daemon *daemon, struct error *error);
/* Once the dataplane runs, and once it has stopped. */
bool clustering_start(struct daemon *daemon, struct error *error);
void clustering_stop(struct daemon *daemon);

/* Fails on a node, saying that `what` needs a single appliance. */
bool clustering_refuse(const struct daemon *daemon, const char *what, struct error *error);

/* ---- rule_stats.c ---- */

bool clustering_serve_rule_stats(struct daemon *daemon, struct error *error);

/* ---- route_cluster.c ---- */

void clustering_add_stats(struct daemon *daemon, json_t *stats, json_t *drops);

extern const struct route cluster_routes[];
