/* The writer's side of families of joins. family.h says what they are. */
#pragma once

#include "matcher/lookup_plan.h"
#include "matcher/network_nodes.h"

/* Ends the draft of a FAMILY with the bounds of members that search by `opened`. */
void family_link_bounds(struct construction *construction, const struct lookup_plan *opened);

/* The FAMILY for the walks from `start`, which go on to `first_step`. NULL when they have no inequality with a
 * constant, or on failure; otherwise `opened` is set. */
struct node *family_require_for_walks(struct construction *construction, unsigned start, struct node *source,
                                      const struct node *first_step, struct lookup_plan *opened);

/* For a member that has been linked below its family. */
void family_add(struct rete *network, struct node *family, struct node *member, const struct lookup_plan *opened);
/* Once the dead nodes have been unlinked. */
void families_forget_dead(struct rete *network);

/* Gives a new table to one family whose members have changed. False when there is none. Readers may still be using
 * `*old`, which is for `free`. */
bool family_renew_next(struct rete *network, void **old);
