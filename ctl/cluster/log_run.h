/* A passage is a run of logged datagrams from one listener, with all that another node needs to decode them alike.
 * History is made of them: the input streams keep those of reliable messages, and each node serves its plain ones. */
#pragma once

#include "base/message_format.h"
#include "storage/event_log.h"
#include "storage/fields.h"

struct passage {
    struct logged_burst burst; /* without a position */
    struct message_format format;
    struct datagram datagrams[BURST_MAX_DATAGRAMS];
};

/* `format` is NULL for the default. */
void passage_put(struct buffer *out, const struct logged_burst *burst, const struct message_format *format);
/* It borrows from the input, which is marked as damaged on failure. */
bool passage_get(struct fields *in, struct passage *passage);
