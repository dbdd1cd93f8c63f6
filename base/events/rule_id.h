/* A channel's rule has this bit in its id. Its matches are the channel's raw events, which those who ask for "all
 * rules" are not given. Ids stay below 2^53, for readers of JSON. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RULE_ID_CHANNEL ((uint64_t)1 << 52)

static inline bool rule_id_is_channel(uint64_t id)
{
    return id & RULE_ID_CHANNEL;
}
