/* The encodings of events and notifications. */
#pragma once

#include "base/events/notification.h"

enum encoding {
    ENCODING_JSON,
    ENCODING_CONTENT, /* bare: (heat 27) */
    ENCODING_ACL,
    ENCODING_XML,
    ENCODING_BINARY,
    ENCODING_SYSLOG,
};

/* "json", "content", "acl", "xml", "binary", "syslog". */
const char *encoding_name(enum encoding encoding);
/* One that events can be written in, and one that notifications can. */
bool encoding_parse(struct text name, enum encoding *encoding);
bool encoding_parse_for_matches(struct text name, enum encoding *encoding);
#define MATCH_ENCODINGS "json, syslog, content, acl or xml"

/* What a notification carries besides the match. */
struct notification_extras {
    uint64_t subscription; /* with `sequence`; 0 leaves both out */
    uint64_t sequence;
    struct text token; /* left out when empty */
    struct text owner; /* of the rule; likewise, and only JSON has it */
};

/* 32 hexadecimal digits. */
void encode_match_id(struct buffer *out, struct match_id id);
