/* Finding the messages in a datagram of a fixed layout. Private to codec/. */
#pragma once

#include "base/events/fixed_layout.h"

#include <endian.h>

/* Places are read by loading eight bytes, which may reach past a place that ends in the first eight after `base`. So
 * where the datagram ends sooner than that, they are read from a copy. */
static ALWAYS_INLINE const char *wire_loadable(const char *base, const char *end, uint64_t *spare)
{
    if (LIKELY(end - base >= 8))
        return base;
    *spare = 0;
    for (char *to = (char *)spare; base < end;)
        *to++ = *base++;
    return (const char *)spare;
}

static ALWAYS_INLINE uint64_t wire_window(const struct wire_place *place, const char *loadable)
{
    uint64_t word;
    memcpy(&word, loadable + place->window, sizeof word);
    return word;
}

/* The bits of a place of one to eight bytes. */
static ALWAYS_INLINE uint64_t wire_bits(const struct wire_place *place, const char *loadable)
{
    uint64_t word = wire_window(place, loadable);
    return (place->big_endian ? be64toh(word) : le64toh(word)) << place->left >> place->right;
}

static ALWAYS_INLINE uint64_t wire_read(const struct wire_place *place, const char *base, const char *end)
{
    uint64_t spare;
    return wire_bits(place, wire_loadable(base, end, &spare));
}

struct fixed_frame {
    const char *start; /* after any prefix */
    size_t size;
    const struct fixed_message *message; /* when finding the size took it */
};

enum frame_fault {
    FRAME_SOUND,
    FRAME_CUT_SHORT,
    FRAME_BAD_LENGTH,
    FRAME_UNKNOWN_SIZE, /* its type is not listed, and nothing else says where it ends */
};

static ALWAYS_INLINE uint64_t fixed_type_at(const struct fixed_layout *layout, const char *start, const char *end)
{
    return layout->type.kind ? wire_read(&layout->type, start, end) : 0;
}

static ALWAYS_INLINE enum frame_fault fixed_frame_at(const struct fixed_layout *layout, const char *at, const char *end,
                                                     struct fixed_frame *frame)
{
    if (UNLIKELY((size_t)(end - at) < layout->prefix_size + layout->least_message))
        return FRAME_CUT_SHORT;
    frame->start = at + layout->prefix_size;
    size_t left = (size_t)(end - frame->start);
    if (layout->length.kind) {
        frame->message = NULL;
        frame->size = wire_read(&layout->length, at, end) + layout->length_extra;
        if (UNLIKELY(frame->size < layout->least_message))
            return FRAME_BAD_LENGTH;
    } else {
        const struct fixed_message *message = fixed_layout_message(layout, fixed_type_at(layout, at, end));
        frame->message = message;
        if (UNLIKELY(!message && !layout->ignores_others))
            return FRAME_UNKNOWN_SIZE;
        frame->size = message && message->size ? message->size : left;
        if (UNLIKELY(message && left < message->least_size))
            return FRAME_CUT_SHORT;
    }
    return LIKELY(frame->size <= left) ? FRAME_SOUND : FRAME_CUT_SHORT;
}

/* NULL when the layout does not list its type. */
static ALWAYS_INLINE const struct fixed_message *fixed_frame_message(const struct fixed_layout *layout,
                                                                     const struct fixed_frame *frame, const char *end)
{
    return frame->message ? frame->message : fixed_layout_message(layout, fixed_type_at(layout, frame->start, end));
}

static inline bool fixed_ignores(const struct fixed_layout *layout, const struct fixed_message *message)
{
    return message ? !message->name.length : layout->ignores_others;
}

static ALWAYS_INLINE bool fixed_has_header(const struct fixed_layout *layout, struct text packet)
{
    return packet.length >= layout->least_packet && packet.length <= LAYOUT_MAX_BYTES;
}

static ALWAYS_INLINE bool fixed_count_agrees(const struct fixed_layout *layout, struct text packet, uint32_t count)
{
    if (!layout->count.kind)
        return true;
    /* MoldUDP64 ends a session with a bare header whose count is all ones. */
    uint64_t stated = wire_read(&layout->count, packet.data, packet.data + packet.length);
    return LIKELY(stated == count) || (!count && stated == wire_mask(&layout->count));
}

#define FIXED_UNSOUND UINT32_MAX

/* How many messages the datagram has, or FIXED_UNSOUND when they do not add up to it. */
static ALWAYS_INLINE uint32_t fixed_count_messages(const struct fixed_layout *layout, struct text packet)
{
    if (UNLIKELY(!fixed_has_header(layout, packet)))
        return FIXED_UNSOUND;
    const char *end = packet.data + packet.length;
    uint32_t count = 0;
    for (const char *at = packet.data + layout->header_size; at < end; count++) {
        struct fixed_frame frame;
        if (UNLIKELY(fixed_frame_at(layout, at, end, &frame)))
            return FIXED_UNSOUND;
        at = frame.start + frame.size;
    }
    return fixed_count_agrees(layout, packet, count) ? count : FIXED_UNSOUND;
}
