/* A node's counters, and the statistics of rules across the nodes. */
#pragma once

#include "ctl/cluster/env.h"

bool stats_serve(struct cluster *cluster, struct error *error);

/* For `struct replication`. */
void stats_add(struct replication *self, json_t *stats, json_t *drops);
void stats_each_rule(struct replication *self, rule_stats_fn *visit, void *context);
uint64_t stats_limit_hits(struct replication *self);
bool stats_each_remote_rule(struct replication *self, enum rule_selection selection, uint64_t id, rule_stats_fn *visit,
                            void *context);
