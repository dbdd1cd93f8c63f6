/* A notification as JSON, in two parts, so that several subscribers can share the first. */
#pragma once

#include "base/events/notification.h"
#include "codec/encoding.h"

/* The last whole event that was written, for its other matches to copy. Zeroed, it is empty. */
struct json_last_event {
    struct event_id id;
    const struct member *members;
    size_t length;
    char json[8 * KIB];
};

/* `last` may be NULL. */
void json_begin_match(struct buffer *out, const struct notification *match, struct json_last_event *last);
/* `extras` may be NULL. */
void json_end_match(struct buffer *out, const struct notification_extras *extras);
