/* JSON text to values and back. Nothing here allocates, given a fixed buffer. */
#pragma once

#include "base/arena.h"
#include "base/events/event.h"

/* All on one line, with no spaces. Control characters are escaped, so that the output is safe on a terminal, and bytes
 * that are not UTF-8 become U+FFFD. A double has the fewest digits that give it back, and unknown is null. */
void json_write_string(struct buffer *out, struct text text);
void json_write_value(struct buffer *out, const struct value *value);

/* {"type":"heat","value":27}, without `acl`. Numbers keep the digits they were read from. An event that has an
 * attribute called `type` starts {"trawl:type":... instead. */
void json_write_event(struct buffer *out, const struct event *event);

#define JSON_MAX_DEPTH 64

/* Reads one value, with nothing but white space around it. The value borrows from `text` and from the arena. Of members
 * with one name, the last counts. The error's code is an `enum reject_reason`. */
bool json_parse(struct text text, struct arena *arena, struct value *value, struct error *error);
