/* Hashes of a feed's messages, which tell a copy from another message with the same number; private to the sequencer.
 * A `position` is that of the packet's first number in its run, and a `sender` is a place among a stream's senders. */
#pragma once

#include "codec/layout/fixed.h"

#define LANDMARKS 16
#define SENDERS 4
#define RECENT_BITS (1U << 24)

/* A sound datagram, as it is being judged. */
struct numbered_packet {
    const struct fixed_layout *layout;
    struct datagram *datagram;
    uint64_t number;
    uint32_t messages;
    uint32_t span; /* how many numbers it uses */
    nanos now;
    bool is_cut; /* a logged repeat with only its header, which stands for its first number */
};

/* Hashes of a few messages, close together at first. Another message with such a number is no copy. */
struct landmarks {
    int64_t due;
    uint64_t layout_digest; /* the version of the layout whose fields were hashed */
    uint32_t count;
    struct landmark {
        int64_t position;
        uint32_t message;
        uint32_t headers[SENDERS]; /* 0 until that sender brings it; each line may stamp its own */
    } marks[LANDMARKS];
};

enum likeness {
    NO_LANDMARK,
    CONTRADICTS,   /* another message, or another header from the same sender */
    SAME_MESSAGES, /* under a header that no sender has had there */
    SAME_EVENTS,
};

/* Of the packet's first message, once `due` has been reached. */
void add_landmark(struct landmarks *landmarks, const struct numbered_packet *packet, int64_t position);
void note_header(struct landmarks *landmarks, const struct numbered_packet *packet, int64_t position, size_t sender);
bool has_landmark(const struct landmarks *landmarks, const struct numbered_packet *packet, int64_t position);
enum likeness compare_landmarks(const struct landmarks *landmarks, const struct numbered_packet *packet,
                                int64_t position, size_t sender);

/* A Bloom filter of the last messages before down time, each with its number and the hash of its stream's key. */
struct recent_messages {
    bool has_any;
    uint8_t bits[RECENT_BITS / 8];
};

void recent_add(struct recent_messages *recent, uint64_t stream, const struct numbered_packet *packet);
/* For the message that has the packet's number plus `index`. */
bool recent_has(const struct recent_messages *recent, uint64_t stream, const struct numbered_packet *packet,
                uint32_t index);
