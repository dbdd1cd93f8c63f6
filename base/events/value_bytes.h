/* Values and event ids in the terms of base/bytes.h, with 64-bit numbers throughout. */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"
#include "base/events/event.h"

void bytes_put_value(struct buffer *out, const struct value *value);
void bytes_put_event_id(struct buffer *out, const struct event_id *id);

/* Lists and objects go into the reader's arena. Strings stay where they are. */
struct value bytes_get_value(struct byte_reader *in);
struct event_id bytes_get_event_id(struct byte_reader *in);

/* From the reader's arena. When that is full, it fails the reader and gives NULL. */
void *bytes_allocate(struct byte_reader *in, size_t size);
