/* Values for formats that write everything as text, such as XML and syslog; private to codec/. */
#pragma once

#include "codec/reader.h"

/* A number or boolean when it is plainly written as one, and otherwise a string. What may be an identifier stays a
 * string: 007, 12e34, or more digits than an integer holds. */
struct value value_from_text(struct text spelling);

/* The same, unless the declaration (which may be NULL) has this attribute. What cannot be read as the declared kind is
 * left as a string, for conforming to reject. */
struct value value_from_declared_text(struct text spelling, const struct declaration *declaration, struct text name);

/* Of members with one name, makes one that holds a list of their values. */
bool members_gather(struct reader *reader, struct vector *members);
/* Of members with one name, keeps the first. */
bool members_keep_first(struct reader *reader, struct vector *members);
