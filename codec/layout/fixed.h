/* Decoding datagrams of a fixed layout, beyond what `decoder_next` does for each one. */
#pragma once

#include "base/events/fixed_layout.h"
#include "codec/decoder.h"

/* Looks up each listener's layout once. The caller sets the first two fields and zeroes the rest. */
struct layout_finder {
    const struct catalog *catalog;
    const struct listener_formats *formats;
    uint32_t known; /* a bit for each listener */
    const struct fixed_layout *layouts[MAX_LISTENERS];
};

const struct fixed_layout *layout_finder_look(struct layout_finder *finder, struct origin origin);

/* NULL when the listener has another format, or its layout is not declared. */
static inline const struct fixed_layout *layout_finder_find(struct layout_finder *finder, struct origin origin)
{
    if (origin.listener >= finder->formats->count || UNLIKELY(!origin_is_udp(origin)))
        return NULL;
    return finder->known >> origin.listener & 1 ? finder->layouts[origin.listener] : layout_finder_look(finder, origin);
}

/* What a datagram gave. */
struct fixed_yield {
    uint16_t events, ignored;
};

/* A quicker way for a run of datagrams that have a layout and nothing to reject. Returns how many of the first did;
 * the next needs `decoder_start_datagram`. It stops early once it has `event_goal` events. */
size_t fixed_decode_run(struct layout_finder *finder, struct decoder *decoder, const struct datagram *datagrams,
                        size_t count, size_t event_goal, struct event *events, struct fixed_yield *yields);
