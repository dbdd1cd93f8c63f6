/* JSON events, read straight into rows; private to codec/. */
#pragma once

#include "codec/decoder.h"

/* `text` starts with '{', and the decoder has plans. Returns the position after the event, or NULL when it must be read
 * into members instead. */
const char *json_read_row(struct decoder *decoder, struct text text, struct event *event);

/* Tells the memo of an event that was read into members. */
void json_note_type(const struct decoder *decoder, struct text type);
