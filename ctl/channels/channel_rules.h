/* Channels among the live rules. A channel that has subscriptions is a filter rule, named by its path and owned by
 * CHANNEL_OWNER. One without is not in the dataplane at all. */
#pragma once

#include "ctl/channels/tree.h"
#include "ctl/registry/change.h"

#define CHANNEL_OWNER "(channels)"

/* With any of the registry's locks held. It also checks that the path's rule would compile. */
bool channel_parse(const struct registry *registry, struct text text, struct path *path, struct error *error);

/* Has the change add the channel's rule, unless that is live. */
bool change_open_channel(struct change *change, struct text path, uint64_t *rule, struct error *error);
/* A `prepare` hook: has it remove the channels' rules whose last subscriptions it ends. */
bool channel_rules_remove_unused(void *context, struct change *change, struct error *error);

/* Sets every channel's `subscribers`, and adds the channels that have some. */
void channels_count_subscribers(struct registry *registry, struct channel_tree *tree);
