/* Notifications as RFC 5424 syslog messages. docs/delivery.md gives the form. */
#pragma once

#include "codec/encoding.h"

/* All that comes before the message's text, which is the notification's JSON. `sequence` is 0 when there is none. */
void syslog_write_header(struct buffer *out, const struct notification *notification, uint64_t sequence);
