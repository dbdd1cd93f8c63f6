/* What the pre-filter needs to know of a format, so that a search for literals can stand in for decoding. */
#pragma once

#include "codec/decode.h"

/* The part of the message to search; empty when its events may hold text that is not spelt out there, apart from the
 * escapes that the pre-filter knows. */
struct text searchable_part(const struct message_format *format, struct text message);

/* How many events that part holds. `guess` is the pre-filter's, which knows only how JSON and SL events start. */
unsigned searchable_count(const struct message_format *format, struct text part, unsigned guess);
