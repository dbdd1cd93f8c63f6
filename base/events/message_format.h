/* How the messages of a listener, file or capture are written. It holds no pointers, so it can be copied between
 * processes, and its text form is what both --udp and the event log hold: "format=syslog,type=Log". */
#pragma once

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/charset.h"
#include "base/error.h"
#include "base/events/datagram.h"
#include "base/zone.h"

#define MAX_LISTENERS 16
#define RECORDS_PATH_MAX_BYTES 127

enum format_kind {
    FORMAT_AUTO, /* the first bytes tell the encoding */
    FORMAT_JSON,
    FORMAT_TEXT,
    FORMAT_SYSLOG,
    FORMAT_XML,
    FORMAT_LAYOUT,
};

/* Zeroed, it is `format=auto` with no type. */
struct message_format {
    enum format_kind kind;
    uint8_t type_length;
    uint16_t year; /* of the first syslog time, when it states none; 0 to go by when each arrived */
    uint16_t feed; /* listeners with the same layout and feed carry copies of one another */
    char type[NAME_MAX_BYTES + 1];
    char layout[NAME_MAX_BYTES + 1];          /* its name, for FORMAT_LAYOUT */
    char zone[ZONE_NAME_MAX_BYTES + 1];       /* of syslog times that state none; may be empty */
    char records[RECORDS_PATH_MAX_BYTES + 1]; /* the list in each JSON object that holds the events; may be empty */
    char charset[CHARSET_NAME_MAX_BYTES + 1]; /* empty for UTF-8, which is then not converted */
};

/* Takes options such as "format=syslog,type=Log", on top of what `format` has. It loads the zone, which a process
 * that gets a copy of the format must do for itself, with `listener_formats_load_zones`. */
bool message_format_parse(struct text options, struct message_format *format, struct error *error);
/* In the form that `message_format_parse` takes. */
void message_format_write(struct buffer *out, const struct message_format *format);

/* Whether a name is a plain word that no built-in format of a listener or a file has. */
bool message_format_may_be_layout(struct text name);

/* "json" and so on, or the layout's name. */
const char *message_format_name(const struct message_format *format);

/* The type of every event; empty when each names its own. */
static inline struct text message_format_type(const struct message_format *format)
{
    return format->kind == FORMAT_SYSLOG && !format->type_length ? TEXT("Syslog")
                                                                 : (struct text){format->type, format->type_length};
}

bool message_format_set_type(struct message_format *format, struct text type, struct error *error);
bool message_format_set_charset(struct message_format *format, struct text name, struct error *error);
/* It makes the format JSON. */
bool message_format_set_records(struct message_format *format, struct text path, struct error *error);

static inline bool message_format_is_default(const struct message_format *format)
{
    return format->kind == FORMAT_AUTO && !format->type_length && !*format->charset;
}

/* By `origin.listener`. Zeroed, every listener has the default. */
struct listener_formats {
    unsigned count; /* those from here on have the default */
    struct message_format of[MAX_LISTENERS];
};

bool listener_formats_load_zones(const struct listener_formats *formats, struct error *error);
/* For a thread that must not allocate while it decodes. */
bool listener_formats_prepare_charsets(const struct listener_formats *formats, struct error *error);

static inline bool origin_is_udp(struct origin origin)
{
    return origin.address || origin.port || origin.listener;
}

/* NULL for the default, which is also the format of whatever did not come by UDP. */
static inline const struct message_format *listener_format(const struct listener_formats *formats, struct origin origin)
{
    if (origin.listener >= formats->count || !origin_is_udp(origin))
        return NULL;
    return message_format_is_default(&formats->of[origin.listener]) ? NULL : &formats->of[origin.listener];
}

/* Its first bytes are then the sender's own, and may look like anything. */
static inline bool listener_has_layout(const struct listener_formats *formats, struct origin origin)
{
    return origin.listener < formats->count && formats->of[origin.listener].kind == FORMAT_LAYOUT;
}
