/* Events as the syslog messages that a host would send for them. */
#pragma once

#include "base/events/event.h"
#include "base/events/message_format.h"

/* Appends an RFC 5424 message. The first event gives `format`, which starts zeroed, its kind and type. Fails for an
 * event of another type, or with an attribute other than the strings `ts`, `host`, `app` and `text`. */
bool syslog_from_event(struct buffer *out, const struct event *event, struct message_format *format,
                       struct error *error);
