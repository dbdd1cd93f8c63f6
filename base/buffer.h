/* Bytes being written. A zeroed buffer grows with malloc; `buffer_fixed` writes into the caller's memory and never
 * allocates. Running out of room sets `failed` and drops the write, so a writer checks once, at the end. */
#pragma once

#include "base/macros.h"
#include "base/text.h"

#include <stdarg.h>

struct buffer {
    char *data;
    size_t length, capacity;
    bool fixed, failed;
};

static inline struct buffer buffer_fixed(void *memory, size_t capacity)
{
    return (struct buffer){.data = memory, .capacity = capacity, .fixed = true};
}

/* A fixed buffer that lasts to the end of the enclosing block. */
#define LOCAL_BUFFER(size) buffer_fixed((char[size]){0}, size)

void buffer_free(struct buffer *buffer);
bool buffer_grow(struct buffer *buffer, size_t more);

/* Room for `size` more bytes, or NULL. The caller adds what it writes to `length`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (UNLIKELY(size > buffer->capacity - buffer->length || (!size && !buffer->data)) && !buffer_grow(buffer, size))
        return NULL;
    return buffer->data + buffer->length;
}

static ALWAYS_INLINE void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    size_t length = buffer->length;
    if (!size || (UNLIKELY(size > buffer->capacity - length) && !buffer_grow(buffer, size)))
        return;
    memcpy(buffer->data + length, bytes, size);
    buffer->length = length + size;
}

/* For writing up to `most` bytes with no checks: in the buffer if it has that much room, and otherwise in `spare`.
 * `buffer_end` then adds those from `start` to `end`. */
static ALWAYS_INLINE char *buffer_begin(const struct buffer *buffer, char *spare, size_t most)
{
    return LIKELY(most <= buffer->capacity - buffer->length) ? buffer->data + buffer->length : spare;
}

static ALWAYS_INLINE void buffer_end(struct buffer *buffer, const char *spare, const char *start, const char *end)
{
    if (LIKELY(start != spare))
        buffer->length += (size_t)(end - start);
    else
        buffer_add(buffer, spare, (size_t)(end - start));
}

static inline void buffer_add_char(struct buffer *buffer, char c)
{
    buffer_add(buffer, &c, 1);
}

static inline void buffer_add_text(struct buffer *buffer, struct text text)
{
    buffer_add(buffer, text.data, text.length);
}

static inline void buffer_add_string(struct buffer *buffer, const char *string)
{
    buffer_add(buffer, string, strlen(string));
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) __attribute__((format(printf, 2, 0)));

/* In a function whose last parameters are `format` and `...`: prints them. */
#define BUFFER_ADD_ARGUMENTS(buffer, format)                                                                           \
    do {                                                                                                               \
        va_list arguments;                                                                                             \
        va_start(arguments, format);                                                                                   \
        buffer_vprintf(buffer, format, arguments);                                                                     \
        va_end(arguments);                                                                                             \
    } while (0)

/* The contents with a NUL after them that `length` does not count; "" when there is no room. */
const char *buffer_string(struct buffer *buffer);

static inline struct text buffer_text(const struct buffer *buffer)
{
    return (struct text){buffer->data, buffer->length};
}

static inline void buffer_clear(struct buffer *buffer)
{
    buffer->length = 0;
    buffer->failed = false;
}

/* A string as a value, for paths, arguments and parts of messages. What does not fit is cut off. */
struct phrase {
    char string[4096];
};

struct phrase phrase_of(const char *format, ...) PRINTF_LIKE(1);
/* A string to pass to a function: it lasts only to the end of the enclosing expression. */
#define FORMATTED(...) phrase_of(__VA_ARGS__).string
