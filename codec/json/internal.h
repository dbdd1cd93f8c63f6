/* The parts of the JSON reader and writer that the other encodings use; private to codec/. */
#pragma once

#include "codec/json.h"
#include "codec/reader.h"

/* As an event's first member, this gives the type and leaves `type` an attribute. */
#define JSON_TYPE_ESCAPE "trawl:type"

/* `at` is on the '{'. Adds the object's members to those already in `members`. */
const char *json_read_members(struct reader *reader, const char *at, struct members *members);

/* `at` is on the '{'. Fills the event's type and members, and leaves it to be conformed. */
const char *json_read_event(struct reader *reader, const char *at, struct text forced_type, struct event *event);

/* "name":value, with numbers in the digits they were read from. */
void json_write_member(struct buffer *out, const struct member *member);

/* As json_write_event, with `extra` (which may be NULL) as a last attribute. */
void json_write_event_with(struct buffer *out, const struct event *event, const struct member *extra);
