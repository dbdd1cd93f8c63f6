/* The writer's side of aggregate rules: keeping each node's index of `having` in step with the rules that share it. */
#pragma once

struct node;

/* Zeroed, there is nothing to do. */
struct window_indexes {
    struct node *with_other_rules;
    struct thresholds *stale;
};

/* A rule has been linked below this node, or unlinked from it. */
void windows_note_other_rules(struct window_indexes *indexes, struct node *node);
/* Gives each such node a new index. Readers may use the old ones until they next pass a quiet point. */
void windows_index_rules(struct window_indexes *indexes);
void windows_free_old_indexes(struct window_indexes *indexes);
