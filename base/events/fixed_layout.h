/* A fixed layout: where the values lie in somebody else's binary datagrams. docs/layouts.md gives the meaning of each
 * part. The compiler writes a layout as bytes, which a catalog keeps and reads back into the form that decoding uses.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/events/declaration.h"
#include "base/timestamp.h"

#define LAYOUT_MAX_BYTES 65535 /* of a datagram, and so of any offset or size */
#define LAYOUT_MAX_MESSAGES 512
#define LAYOUT_MAX_FIELDS 256 /* of a message, with the header's and the common ones */
#define LAYOUT_MAX_SCALE 18
#define LAYOUT_MAX_KEY_WORDS 4

/* Stored, so only ever added to. */
enum wire_kind {
    WIRE_NONE,
    WIRE_UNSIGNED,
    WIRE_SIGNED,
    WIRE_FLOAT,
    WIRE_TEXT,
    WIRE_BOOL,
    WIRE_SEQUENCE, /* the message's own number, which is worked out */
    WIRE_SOURCE,   /* the sender's address, as part of a stream's key */
};

struct wire_place {
    uint16_t offset, width;
    uint8_t kind;
    bool big_endian; /* text is not */

    /* Set on reading. Up to eight bytes are taken by loading the eight at `window`, and shifting left, then right. */
    uint8_t left, right;
    uint16_t window;
};

/* How a field is read; the common cases need no tests at run time. */
enum fixed_step {
    STEP_OTHER,
    STEP_BIG_UNSIGNED,
    STEP_LITTLE_UNSIGNED,
    STEP_BIG_SIGNED,
    STEP_LITTLE_SIGNED,
    STEP_SHORT_TEXT,
};

struct fixed_field {
    struct text name;
    struct wire_place place;
    uint8_t scale;
    bool nullable;
    uint64_t null; /* as unsigned bits */

    uint8_t step;     /* set on reading */
    int32_t position; /* set on binding, as a member's `field` */
};

struct fixed_message {
    uint64_t type;              /* as unsigned bits */
    struct text name;           /* of its event type; empty when it is ignored */
    uint32_t size;              /* 0 when not stated */
    struct fixed_field *fields; /* the sequence number, the header's, the common ones, then its own */
    uint32_t field_count;

    /* Set on reading. */
    uint32_t least_size;
    const struct fixed_message *next_alike; /* in its place in `by_type` */
    /* Set on binding. */
    const struct declaration *declaration;
    bool fits; /* the declaration has each field, with a kind that takes all its values */
};

struct fixed_sequence {
    struct wire_place place;
    bool per_packet;
    nanos reset_after; /* 0 for never */
    struct wire_place keys[LAYOUT_MAX_KEY_WORDS];
    uint32_t key_count;

    /* Set on reading. */
    struct wire_place words[LAYOUT_MAX_KEY_WORDS]; /* the keys, in pieces of up to eight bytes */
    uint32_t word_count;
    uint64_t identity; /* the same for versions of a layout that number their messages alike */
};

/* A part that was left out has a place of WIRE_NONE. */
struct fixed_layout {
    struct text name;
    bool big_endian;
    uint32_t header_size;
    struct wire_place count, length, type;
    bool length_is_prefix;
    uint32_t length_extra;
    struct fixed_sequence sequence;
    bool ignores_others;
    uint32_t header_fields; /* of each message's fields, those read from the start of the datagram */
    uint32_t shared_fields; /* those and the common ones */
    struct fixed_message *messages;
    uint32_t message_count;

    /* Set on reading. */
    uint64_t digest;
    uint32_t least_packet;  /* holds the header, the count, and the sequence number with its keys */
    uint32_t prefix_size;   /* before each message */
    uint32_t least_message; /* holds the length and the type; at least 1 */
    const struct fixed_message *by_type[256];
};

void fixed_layout_write(struct buffer *out, const struct fixed_layout *layout);

/* Checks all that decoding relies on. The layout borrows both texts, and must be bound before it decodes. */
struct fixed_layout *fixed_layout_read(struct text name, struct text bytes, struct error *error);
void fixed_layout_free(struct fixed_layout *layout);

/* Points a message at this version of its type, which may be NULL. */
void fixed_message_bind(struct fixed_message *message, const struct declaration *type);

/* The kind of attribute that a field gives, and whether one of another kind can take it. */
enum field_kind fixed_field_kind(const struct fixed_field *field);
bool fixed_field_fits(const struct fixed_field *field, enum field_kind kind);

/* As RDL writes them. */
void wire_integer_write(struct buffer *out, const struct wire_place *place, uint64_t bits);
void fixed_type_write(struct buffer *out, const struct fixed_layout *layout, uint64_t type);

static inline uint32_t wire_end(const struct wire_place *place)
{
    return (uint32_t)place->offset + place->width;
}

static inline uint32_t wire_word_count(const struct wire_place *key)
{
    return key->kind == WIRE_SOURCE ? 1 : (key->width + 7U) / 8;
}

/* All ones, in as many bytes as a place of up to eight has. */
static inline uint64_t wire_mask(const struct wire_place *place)
{
    return UINT64_MAX >> (64 - 8 * place->width);
}

static inline size_t fixed_type_slot(uint64_t type)
{
    return (type ^ type >> 8) & 0xff;
}

/* NULL when the layout does not list it. */
static ALWAYS_INLINE const struct fixed_message *fixed_layout_message(const struct fixed_layout *layout, uint64_t type)
{
    const struct fixed_message *message = layout->by_type[fixed_type_slot(type)];
    while (message && UNLIKELY(message->type != type))
        message = message->next_alike;
    return message;
}
