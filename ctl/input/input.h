/* Reads the events in a file, a pipe or "-", one at a time, in memory that does not grow with the file. The format is
 * told from the content and the name; docs/files.md describes each. A bad record is reported and passed over, and its
 * neighbours are unharmed.
 *
 *     struct input *input = input_open(path, &(struct input_options){.catalog = catalog}, &error);
 *     while ((result = input_next(input, &record, &error)) < INPUT_END)
 *         ...
 *     input_close(input);
 */
#pragma once

#include "base/event.h"
#include "base/message_format.h"
#include "base/timestamp.h"

enum input_format {
    INPUT_FORMAT_AUTO,
    INPUT_FORMAT_JSON, /* lines, pretty-printed objects or arrays */
    INPUT_FORMAT_ACL,  /* ACL strings or bare content */
    INPUT_FORMAT_XML,
    INPUT_FORMAT_BINARY,
    INPUT_FORMAT_CSV,
    INPUT_FORMAT_TSV,
    INPUT_FORMAT_TEXT,
    INPUT_FORMAT_PCAP,
    INPUT_FORMAT_SYSLOG,
    INPUT_FORMAT_ZEEK,
};

/* Zero means "work it out" or "none" everywhere. What the options point to must outlast the input. */
struct input_options {
    const struct catalog *catalog;
    struct text type; /* --type: every record has this type */
    enum input_format format;
    struct message_format datagrams; /* as a listener would read those of a capture; its type is `type` */
    const char *charset;             /* an iconv name */

    /* For tables. */
    char delimiter;
    char decimal_mark;    /* '.' or ',' */
    uint64_t header_line; /* from 1 */

    uint16_t udp_port; /* for captures: only datagrams sent to this port */
    bool with_sender;  /* for captures: events get `udp.source` and `udp.port` */

    struct repeats *repeats; /* for captures of a layout: drops the messages that came before. May be NULL */

    void *context;
    /* Given each datagram of a capture before it is decoded, whether or not it has any event. */
    void (*captured)(void *context, struct text datagram);
    /* Told of each guess that a user should know about, such as a title that was passed over. */
    void (*note)(void *context, const char *message);
    /* Called before waiting on a pipe or terminal, and every few milliseconds meanwhile. False ends the input. */
    bool (*idle)(void *context);
};

/* Valid until the next call on the input. */
struct input_record {
    struct event event; /* conformed to the catalog */
    uint64_t number;    /* from 1; each event takes one, and so does each rejection */
    uint64_t line;      /* where it starts, from 1; in a capture, the packet's number; 0 in a binary file */
    bool captured;      /* it has a capture time */
    nanos capture_time;
    struct origin sender; /* in a capture */
    uint64_t destination; /* in a capture: its address, above 16 bits of port */
    struct text message;  /* the encoded message that it came from; empty for tables and plain text */
    bool starts_message;  /* it is the first record of that message */
};

enum input_result {
    INPUT_EVENT,
    INPUT_REJECTED, /* `record` says where and `error` why, with an `enum reject_reason` as its code. Go on */
    INPUT_END,
    INPUT_FAILED, /* the rest cannot be read; `error` names the file */
};

struct input;

/* Reads nothing yet. Errors name the file. */
struct input *input_open(const char *path, const struct input_options *options, struct error *error);
/* The same for bytes in memory, which must outlast the input. `name` stands for the path. */
struct input *input_open_memory(const char *name, struct text bytes, const struct input_options *options,
                                struct error *error);
void input_close(struct input *input);

enum input_result input_next(struct input *input, struct input_record *record, struct error *error);

/* Writes where a record is, safe for a terminal: "FILE:LINE", "FILE: packet N" or "FILE: record N". */
void input_write_place(struct buffer *out, const struct input *input, const struct input_record *record);

/* How much of the file has been read, from 0 to 1; negative when its size is unknown. */
double input_progress(const struct input *input);

/* Takes what --records does, after any --format. */
bool input_records_parse(const char *given, struct input_options *options, struct error *error);

/* Takes what --format does: "csv" and so on, or a listener's format with its options, as in "syslog,zone=+02:00". */
bool input_format_parse(const char *given, struct input_options *options, struct error *error);
