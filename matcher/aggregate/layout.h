/* The writer's side of aggregate rules: keeping each node's index of `having` in step with the rules that share it. */
#pragma once

#include "matcher/network.h"

/* A rule has been linked below this node, or unlinked from it. */
void windows_note_other_rules(struct rete *network, struct node *node);
/* Gives each such node a new index. Readers may use the old ones until they next pass a quiet point. */
void windows_index_rules(struct rete *network);
void windows_free_old_indexes(struct rete *network);
