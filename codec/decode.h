/* Bytes to events. A message (a datagram, or one record of a file or request) holds one or more events, and its first
 * bytes tell the encoding. Decoding allocates only from the arena; the one exception is XML that needs libxml2. */
#pragma once

#include "base/arena.h"
#include "base/event.h"
#include "base/message_format.h"
#include "base/timestamp.h"
#include "codec/records.h"

/* Why an event was rejected: the `code` of its error. */
#define REJECT_REASONS(X)                                                                                              \
    X(UNKNOWN_ENCODING, unknown_encoding)                                                                              \
    X(BAD_JSON, bad_json)                                                                                              \
    X(BAD_CONTENT, bad_content)                                                                                        \
    X(BAD_ACL, bad_acl)                                                                                                \
    X(BAD_XML, bad_xml)                                                                                                \
    X(BAD_SYSLOG, bad_syslog)                                                                                          \
    X(BAD_BINARY, bad_binary)                                                                                          \
    X(BAD_LAYOUT, bad_layout)                                                                                          \
    X(UNKNOWN_LAYOUT, unknown_layout)                                                                                  \
    X(UNKNOWN_MESSAGE, unknown_message)                                                                                \
    X(BAD_UTF8, bad_utf8)                                                                                              \
    X(NOT_INFORM, not_inform)                                                                                          \
    X(NO_TYPE, no_type)                                                                                                \
    X(UNKNOWN_DECLARATION, unknown_declaration)                                                                        \
    X(WRONG_KIND, wrong_kind)                                                                                          \
    X(OVER_LIMIT, over_limit)                                                                                          \
    X(NO_TIME, no_time)                                                                                                \
    X(TIME_AHEAD, time_ahead)

enum reject_reason {
#define X(upper, lower) REJECT_##upper,
    REJECT_REASONS(X)
#undef X
    REJECT_REASON_COUNT
};

/* "bad_json" and so on. */
const char *reject_reason_name(enum reject_reason reason);

enum encoding {
    ENCODING_JSON,
    ENCODING_CONTENT, /* bare: (heat 27) */
    ENCODING_ACL,
    ENCODING_XML,
    ENCODING_BINARY,
    ENCODING_SYSLOG,
};

/* An arena with this much free holds the events of any message within the limits. */
#define DECODE_ARENA_BYTES (128 * MIB)

/* A place in a message, or in an ACL message's content. */
struct decode_cursor {
    const char *start, *at, *end;
    char closer;        /* ']' within a JSON array of events, ')' within SL's outer parentheses, otherwise 0 */
    bool after_item;    /* in an array, a comma is due */
    uint8_t unbalanced; /* events that left a bracket open; after one, only line breaks tell bad events apart */
};

enum decode_result {
    DECODE_EVENT,    /* conformed to the catalog; valid while the message, the arena and the catalog are */
    DECODE_REJECTED, /* one event, or all that is left of the message, is bad. Go on until DECODE_END */
    DECODE_END,
};

struct decoder;
typedef enum decode_result decode_fn(struct decoder *decoder, struct event *event, struct error *error);

/* The caller sets the first five fields, and may keep them from message to message. */
struct decoder {
    const struct catalog *catalog;
    struct arena *arena;
    struct text forced_type; /* when not empty, every event has this type, and JSON's `type` is an attribute */
    nanos arrived;           /* gives its year to a syslog time that has none */
    bool reads_file;         /* messages are the lines of a log, so each syslog time follows on from the last */

    uint64_t slow_xml_count; /* messages that went through libxml2 */
    uint64_t ignored_count;  /* messages that their layout ignores */

    /* The decoder's own. */
    const struct message_format *format; /* NULL when the first bytes tell the encoding */
    decode_fn *read_format;
    const struct zone *zone;
    int64_t last_day, last_second; /* of the last syslog times with no year and with no zone; 0 before the first */
    uint32_t result_count;
    bool content_is_new;
    const struct value *acl; /* not NULL while `content` is being read */
    struct decode_cursor message, content;
    struct records_finder finder;
    const struct fixed_layout *layout;
    uint32_t messages_passed;
    uint16_t repeats; /* as in `struct datagram` */
};

/* For the messages from now on; it sets `forced_type` too. `format` is borrowed, and NULL is the default. */
void decoder_set_format(struct decoder *decoder, const struct message_format *format);

/* Never reads outside `message`. A message gives at least one result before DECODE_END, unless it has a layout. The
 * arena may be rewound between messages, but not within one. */
void decoder_start(struct decoder *decoder, struct text message);
/* The same, but it passes over the messages that are marked as repeats. */
static inline void decoder_start_datagram(struct decoder *decoder, const struct datagram *datagram)
{
    decoder_start(decoder, (struct text){datagram->bytes, datagram->length});
    decoder->repeats = datagram->repeats;
}

enum decode_result decoder_next(struct decoder *decoder, struct event *event, struct error *error);

/* How many bytes of the message the results so far account for. */
static inline size_t decoder_consumed(const struct decoder *decoder)
{
    return (size_t)(decoder->message.at - decoder->message.start);
}

/* A quicker way for a run of messages that are each one complete binary event. Returns how many of the first messages
 * were, and gave an event each; the next needs `decoder_start`. */
size_t decode_simple_messages(struct decoder *decoder, const struct text *messages, size_t count, struct event *events);

/* Whether the message starts as the text encodings do, rather than as binary or as nothing known. */
bool message_is_text(struct text message);
