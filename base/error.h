/* The one error convention: a function that can fail returns false or NULL, and fills the `struct error` that is its
 * last argument. Libraries never print or exit. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

struct error {
    int code;          /* 0 unless the function that failed documents codes */
    char message[512]; /* says what was wrong and what to do; valid UTF-8 with no control characters */
};

/* Quoted input is safe here: control characters and broken UTF-8 become '?'. */
void error_format(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3) __attribute__((cold));

/* Puts "context: " before the message. */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2) __attribute__((cold));

static inline bool error_false(void)
{
    return false;
}

/* These are false, so that a function can `return error_set(...)`. */
#define error_set(error, ...) (error_format(error, 0, __VA_ARGS__), error_false())
#define error_set_code(error, code, ...) (error_format(error, code, __VA_ARGS__), error_false())
#define error_no_memory(error) error_set(error, "out of memory")
/* These pass on a failure, with a context or another code. */
#define error_wrap(error, ...) (error_prefix(error, __VA_ARGS__), error_false())
#define error_recode(error, new_code) ((error)->code = (new_code), error_false())
/* For a function that returns a pointer. */
#define error_set_null(error, ...) (error_format(error, 0, __VA_ARGS__), NULL)

/* For a call whose reason for failing nobody reads. */
#define IGNORE_ERROR (&(struct error){0})

/* For "%.*s": enough of a user's text to recognise it, leaving room for the rest of the message. */
#define BRIEFLY(text) (int)LESSER((text).length, 120), ((text).data ? (text).data : "")
