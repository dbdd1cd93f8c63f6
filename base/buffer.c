#include "base/buffer.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

void buffer_free(struct buffer *buffer)
{
    if (!buffer->fixed)
        free(buffer->data);
    *buffer = (struct buffer){0};
}

bool buffer_grow(struct buffer *buffer, size_t more)
{
    char *data = NULL;
    size_t capacity = 0;
    if (!buffer->fixed && more < SIZE_MAX / 4) {
        capacity = GREATER(buffer->capacity * 2, buffer->length + more + 64);
        data = realloc(buffer->data, capacity);
    }
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    size_t room = buffer->capacity - buffer->length;
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(room ? buffer->data + buffer->length : NULL, room, format, again);
    va_end(again);
    if (length < 0) {
        buffer->failed = true;
        return;
    }
    if ((size_t)length >= room) {
        if (!buffer_grow(buffer, (size_t)length + 1))
            return;
        vsnprintf(buffer->data + buffer->length, (size_t)length + 1, format, arguments);
    }
    buffer->length += (size_t)length;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    BUFFER_ADD_ARGUMENTS(buffer, format);
}

const char *buffer_string(struct buffer *buffer)
{
    char *end = buffer_reserve(buffer, 1);
    if (!end)
        return "";
    *end = '\0';
    return buffer->data;
}

struct phrase phrase_of(const char *format, ...)
{
    struct phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.string, sizeof phrase.string, format, arguments);
    va_end(arguments);
    return phrase;
}
