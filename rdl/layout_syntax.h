/* A layout as it was parsed. Like other syntax, it lasts until the next statement is parsed. */
#pragma once

#include "base/events/fixed_layout.h"
#include "rdl/parser.h"

struct message_syntax {
    struct name name, parent;
    uint32_t *field_starts; /* one for each of its fields */
};

struct layout_syntax {
    struct fixed_layout layout;
    uint32_t name_start;
    struct message_syntax *messages; /* beside the layout's */
    struct arena arena;              /* holds the messages and their fields */
};

/* Starts at the keyword. Free the syntax even after a failure. */
bool parse_layout(struct parser *parser, struct layout_syntax *syntax);
void layout_syntax_free(struct layout_syntax *syntax);

/* The rest is for the parser's own files. */

/* A whole number, in decimal or after 0x. `what` completes "expected ...". */
bool parse_whole(struct parser *parser, const char *what, uint64_t least, uint64_t most, uint64_t *number);
/* One that a place of this kind can hold, as its bits. */
bool parse_wire_value(struct parser *parser, const struct wire_place *place, uint64_t *bits);
/* A kind such as u16, i32le or text(8). */
bool parse_wire_kind(struct parser *parser, bool big_endian, struct wire_place *place);
/* "at N", or else `usual` unless that is negative. */
bool parse_wire_offset(struct parser *parser, int32_t usual, struct wire_place *place);
/* A name, a kind, and perhaps an offset, a scale and a null. */
bool parse_wire_field(struct parser *parser, bool big_endian, uint32_t usual_offset, struct fixed_field *field);
