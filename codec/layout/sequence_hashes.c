#include "codec/layout/sequence_hashes.h"

#include "codec/layout/fixed_frame.h"

#define RECENT_PROBES 3

/* Bytes that no field names may differ between copies. */
static uint32_t hash_frame(const struct fixed_layout *layout, const struct fixed_frame *frame, const char *end)
{
    const struct fixed_message *message = fixed_frame_message(layout, frame, end);
    uint64_t hash = hash_word(fixed_type_at(layout, frame->start, end));
    if (!message || frame->size < message->least_size)
        return (uint32_t)hash;
    for (uint32_t i = layout->header_fields; i < message->field_count; i++) {
        const struct wire_place *place = &message->fields[i].place;
        hash = hash_combine(hash, hash_bytes(frame->start + place->offset, place->width));
    }
    return (uint32_t)hash;
}

static uint32_t hash_message(const struct numbered_packet *packet, uint32_t index)
{
    const struct fixed_layout *layout = packet->layout;
    const char *at = packet->datagram->bytes + layout->header_size;
    const char *end = packet->datagram->bytes + packet->datagram->length;
    struct fixed_frame frame = {at};
    for (uint32_t i = 0; i <= index; i++, at = frame.start + frame.size)
        if (fixed_frame_at(layout, at, end, &frame))
            return 0;
    return hash_frame(layout, &frame, end);
}

static bool overlaps(const struct wire_place *a, const struct wire_place *b)
{
    return b->kind && a->offset < b->offset + b->width && b->offset < a->offset + a->width;
}

/* Never 0. It leaves out the number and the count, which change when messages are packed anew. */
static uint32_t hash_header(const struct numbered_packet *packet)
{
    const struct fixed_layout *layout = packet->layout;
    const struct fixed_message *message = layout->messages;
    while (fixed_ignores(layout, message)) /* such a one has no fields, and a layout has some other */
        message++;
    uint64_t hash = 0;
    for (uint32_t i = 0; i < layout->header_fields; i++) {
        const struct wire_place *place = &message->fields[i].place;
        if (place->kind != WIRE_SEQUENCE && !overlaps(place, &layout->sequence.place) &&
            !overlaps(place, &layout->count))
            hash = hash_combine(hash, hash_bytes(packet->datagram->bytes + place->offset, place->width));
    }
    return (uint32_t)hash | 1;
}

/* ---- Landmarks ---- */

void add_landmark(struct landmarks *landmarks, const struct numbered_packet *packet, int64_t position)
{
    if (landmarks->layout_digest != packet->layout->digest)
        landmarks->count = 0;
    uint32_t place = landmarks->count++;
    landmarks->marks[place] = (struct landmark){position, hash_message(packet, 0)};
    landmarks->due = place + 1 == LANDMARKS ? INT64_MAX : position + ((int64_t)1 << place);
    landmarks->layout_digest = packet->layout->digest;
}

/* The landmarks among the packet's numbers, which begin at `position`, are those from the result up to `*end`. */
static uint32_t landmarks_within(const struct landmarks *landmarks, const struct numbered_packet *packet,
                                 int64_t position, uint32_t *end)
{
    uint32_t first = landmarks->layout_digest == packet->layout->digest && !packet->is_cut ? landmarks->count : 0;
    for (*end = first; first && landmarks->marks[first - 1].position >= position; first--)
        if (landmarks->marks[first - 1].position - position >= packet->span)
            *end = first - 1;
    return first;
}

void note_header(struct landmarks *landmarks, const struct numbered_packet *packet, int64_t position, size_t sender)
{
    for (uint32_t end, i = landmarks_within(landmarks, packet, position, &end); i < end; i++)
        if (!landmarks->marks[i].headers[sender])
            landmarks->marks[i].headers[sender] = hash_header(packet);
}

enum likeness compare_landmarks(const struct landmarks *landmarks, const struct numbered_packet *packet,
                                int64_t position, size_t sender)
{
    enum likeness likeness = NO_LANDMARK;
    for (uint32_t end, i = landmarks_within(landmarks, packet, position, &end); i < end; i++) {
        const struct landmark *mark = &landmarks->marks[i];
        uint32_t header = hash_header(packet);
        if (hash_message(packet, (uint32_t)(mark->position - position)) != mark->message ||
            (mark->headers[sender] && mark->headers[sender] != header))
            return CONTRADICTS;
        likeness = SAME_MESSAGES;
        for (size_t other = 0; other < SENDERS; other++)
            if (mark->headers[other] == header)
                likeness = SAME_EVENTS;
    }
    return likeness;
}

bool has_landmark(const struct landmarks *landmarks, const struct numbered_packet *packet, int64_t position)
{
    uint32_t end, first = landmarks_within(landmarks, packet, position, &end);
    return first < end;
}

/* ---- Recent messages ---- */

static uint64_t hash_recent(uint64_t stream, const struct numbered_packet *packet, uint32_t index, uint32_t message)
{
    uint64_t number = (packet->number + index) & wire_mask(&packet->layout->sequence.place);
    return hash_combine(hash_combine(stream, number), message);
}

static void set_bits(struct recent_messages *recent, uint64_t hash)
{
    recent->has_any = true;
    for (unsigned probe = 0; probe < RECENT_PROBES; probe++, hash = hash_word(hash))
        recent->bits[hash % RECENT_BITS / 8] |= (uint8_t)(1U << hash % 8);
}

void recent_add(struct recent_messages *recent, uint64_t stream, const struct numbered_packet *packet)
{
    const struct fixed_layout *layout = packet->layout;
    if (layout->sequence.per_packet) {
        set_bits(recent, hash_recent(stream, packet, 0, hash_message(packet, 0)));
        return;
    }
    const char *at = packet->datagram->bytes + layout->header_size;
    const char *end = packet->datagram->bytes + packet->datagram->length;
    struct fixed_frame frame;
    for (uint32_t i = 0; fixed_frame_at(layout, at, end, &frame) == FRAME_SOUND; i++, at = frame.start + frame.size)
        set_bits(recent, hash_recent(stream, packet, i, hash_frame(layout, &frame, end)));
}

bool recent_has(const struct recent_messages *recent, uint64_t stream, const struct numbered_packet *packet,
                uint32_t index)
{
    uint64_t hash = hash_recent(stream, packet, index, hash_message(packet, index));
    for (unsigned probe = 0; probe < RECENT_PROBES; probe++, hash = hash_word(hash))
        if (!(recent->bits[hash % RECENT_BITS / 8] >> hash % 8 & 1))
            return false;
    return true;
}
