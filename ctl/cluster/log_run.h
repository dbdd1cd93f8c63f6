/* A log run is a series of logged datagrams from one listener, with all that another node needs to decode them alike.
 * History is made of them: the input streams keep those of reliable messages, and each node serves its plain ones. */
#pragma once

#include "base/bytes.h"
#include "base/events/message_format.h"
#include "storage/event_log.h"

struct log_run {
    struct logged_burst burst; /* without a position */
    struct message_format format;
    struct datagram datagrams[BURST_MAX_DATAGRAMS];
};

/* `format` is NULL for the default. */
void log_run_put(struct buffer *out, const struct logged_burst *burst, const struct message_format *format);
/* It borrows from the input, which is marked as damaged on failure. */
bool log_run_get(struct byte_reader *in, struct log_run *run);
