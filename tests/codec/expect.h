/* Tests say what a message decodes to as text: for each result, the event as JSON or "!reason", with spaces between.
 * A backtick stands for a double quote in every argument, to spare the backslashes. */
#pragma once

#include "codec/encode.h"
#include "tests/codec/properties.h"

#include <criterion/criterion.h>

/* Valid until the next call. */
struct text unquoted(struct text text);

/* From now on, messages are read as by a listener with these options. */
void expect_in_format(const char *options);

/* Takes the message as it is. Valid until the next call. */
const char *decoded_bytes(struct text message, struct text forced_type);

/* The last rejection's message. */
const char *last_rejection(void);

/* Also checks the message, and each beginning of a short one, against the properties. */
void expect_bytes(struct text message, const char *expected);
#define expect_decoded(literal, expected) expect_bytes(unquoted(TEXT(literal)), expected)

void expect_rejection(const char *message, const char *reason, const char *words);

/* Compares, and frees the buffer. */
void expect_written(struct buffer *out, const char *expected);

/* `head`, `piece` as a format for each number below `count`, then `tail`. Valid until the next call. */
struct text repeated(const char *head, const char *piece, size_t count, const char *tail);
