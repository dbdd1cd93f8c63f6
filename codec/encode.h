/* Events and notifications to bytes. Nothing here allocates, given a fixed buffer. */
#pragma once

#include "base/events/notification.h"
#include "codec/decode.h"

/* Appends one message that decodes to the same event. Fails, saying why, when the encoding cannot carry it. */
bool encode_event(struct buffer *out, enum encoding encoding, const struct event *event, struct error *error);

/* Any encoding but binary. JSON is one line, {"rule":...,"time":...,"events":[...],"data":{...}}, with no newline;
 * on an appliance (epoch not 0) event ids are strings and there is an "id" too. `extras` may be NULL. */
void encode_notification(struct buffer *out, enum encoding encoding, const struct notification *notification,
                         const struct notification_extras *extras);
