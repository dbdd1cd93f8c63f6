/* What the parts of the syslog reader share; private to codec/. The message is valid UTF-8 by the time they see it. */
#pragma once

#include "codec/text_value.h"

#define MAX_PRIORITY 191
#define CEF_HEADER_FIELDS 7

enum time_form {
    TIME_NONE,
    TIME_BSD,        /* Jan  5 09:30:00, perhaps with a year before or after the clock */
    TIME_YEAR_FIRST, /* 2026 Jan  5 09:30:00 */
    TIME_ISO,
    TIME_SOPHOS_UTM, /* 2026:01:05-09:30:00 */
    TIME_EPOCH,      /* 1767605400.123456789 */
};

/* A time as it is written. */
struct stated_time {
    enum time_form form;
    unsigned year, month, day; /* the year is 0 when it is not stated */
    struct text clock;         /* "09:30:00", or the seconds since 1970, with any fraction */
    struct text zone;          /* an offset or a name; may be empty */
    struct text whole;         /* not empty when it can be the event's time as it stands */
    bool unsynchronised;       /* Cisco marks the time of a clock that is not kept right */
};

/* A part that the message lacks is empty or unknown. */
struct syslog {
    int priority; /* -1 for none */
    struct stated_time time;
    struct text host, app, pid, message_id;
    const char *text; /* up to the end */
    struct value structured_data, cef, leef, json, pairs, repeated;
};

/* These return the position after what they read; or NULL, with no error and nothing changed, when it is not there. */

/* Any form but TIME_EPOCH, without a zone that stands apart from it. */
const char *syslog_scan_time(const struct reader *reader, const char *at, struct stated_time *time);
/* A time with its zone and any colon, up to the next word. `is_cisco` says that a word between the time and a colon
 * can only be a zone. */
const char *syslog_read_time_field(const struct reader *reader, const char *at, bool is_cisco,
                                   struct stated_time *time);
/* "app: ", "app[pid]: " or "app[pid] ". `syslog` may be NULL. */
const char *syslog_read_tag(const struct reader *reader, const char *start, struct syslog *syslog);
/* A header of Cisco's, Meraki's, Sophos's, UniFi's or ESXi's, which may follow a time and a host that `syslog` has. */
const char *syslog_read_device_header(const struct reader *reader, const char *at, struct syslog *syslog);

/* Whether Cisco's "%SYS-5-CONFIG_I:" is next, and whether it is one of its firewalls'. */
bool syslog_sees_mnemonic(const struct reader *reader, const char *at, bool *of_firewall);

bool syslog_may_be_host(struct text word);

/* Sophos Firewall has its time among the pairs. */
void syslog_take_time_from_pairs(const struct reader *reader, struct syslog *syslog);

/* Gives an ISO 8601 string with a zone, or an empty one when the time cannot be told. False when the arena is full. */
bool syslog_resolve_time(struct reader *reader, struct decoder *decoder, const struct stated_time *stated,
                         struct text *time);

/* Each of these leaves its result unknown when it finds nothing. */

/* RFC 5424's structured data. Returns the position after the elements that are well formed, or NULL. */
const char *syslog_read_structured_data(struct reader *reader, const char *at, struct value *result);

/* The `key=value` pairs in what is left of the message. */
bool syslog_read_pairs(struct reader *reader, const char *at, struct value *pairs);

/* A Common Event Format record, from its version on. The pairs are its extension. */
bool syslog_read_cef(struct reader *reader, const char *at, struct value *header, struct value *pairs);
/* The same for the Log Event Extended Format. */
bool syslog_read_leef(struct reader *reader, const char *at, struct value *header, struct value *pairs);

/* Drops each backslash that is before one of `escaped`; an escaped n or r becomes a line end. */
bool syslog_unescape(struct reader *reader, struct text *text, const char *escaped);

/* The first `closer` that no backslash hides, or NULL. */
static inline const char *find_unescaped(const char *at, const char *end, char closer)
{
    for (; at < end; at += *at == '\\' && end - at > 1 ? 2 : 1)
        if (*at == closer)
            return at;
    return NULL;
}

/* In `shape`, 0 stands for any digit. */
static ALWAYS_INLINE bool sees_shape(const struct reader *reader, const char *at, struct text shape)
{
    if ((size_t)(reader->end - at) < shape.length)
        return false;
#pragma GCC unroll 20
    for (size_t i = 0; i < shape.length; i++)
        if (shape.data[i] == '0' ? !ascii_is_digit(at[i]) : at[i] != shape.data[i])
            return false;
    return true;
}

static inline const char *skip_blanks(const struct reader *reader, const char *at)
{
    while (reader_sees(reader, at, ' '))
        at++;
    return at;
}

/* Up to `most` digits, which is at most 9. */
static inline const char *read_digits(const struct reader *reader, const char *at, size_t most, int *number)
{
    for (*number = 0; most-- && at < reader->end && ascii_is_digit(*at); at++)
        *number = *number * 10 + (*at - '0');
    return at;
}

static ALWAYS_INLINE block blank_stops(block bytes)
{
    return bytes == ' ';
}

static inline struct text word_at(const struct reader *reader, const char *at)
{
    return text_between(at, reader_scan(reader, at, blank_stops));
}

static inline struct text without_colon(struct text word)
{
    return (struct text){word.data, word.length - (word.length && word.data[word.length - 1] == ':')};
}
