/* A notification as JSON, in two parts, so that several subscribers can share the first. */
#pragma once

#include "base/events/notification.h"
#include "codec/encoding.h"

void json_begin_match(struct buffer *out, const struct notification *match);
/* `extras` may be NULL. */
void json_end_match(struct buffer *out, const struct notification_extras *extras);
