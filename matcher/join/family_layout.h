/* The writer's side of families of joins. family.h says what they are. */
#pragma once

#include "matcher/lookup_plan.h"
#include "matcher/network_nodes.h"

/* Finishes the draft of a FAMILY, of which any keys, tests and others have been linked, for a member that searches by
 * `opened`. `parent` is where the member would otherwise be linked. */
struct node *family_require(struct construction *construction, struct node *draft, const struct lookup_plan *opened,
                            struct node *parent);

/* For a member that has been linked below its family. */
void family_add(struct rete *network, struct node *family, struct node *member, const struct lookup_plan *opened);
/* Once the dead nodes have been unlinked. */
void families_forget_dead(struct rete *network);

/* Gives a new table to one family whose members have changed. False when there is none. Readers may still be using
 * `*old`, which is for `free`. */
bool family_renew_next(struct rete *network, void **old);
