/* The keys by which the alpha index finds equal values. Values that compare equal have one key (30 and 30.0). Short
 * strings, booleans and all but huge integers are their own keys, so finding such a key proves the equality. */
#pragma once

#include "base/value.h"

#include <endian.h>

/* The top byte of a key is a string's length, KEY_BOOL, or has one of the two highest bits. */
#define KEY_EXACT_BYTES 7
#define KEY_BOOL ((uint64_t)(KEY_EXACT_BYTES + 1) << 56)
#define KEY_INTEGER ((uint64_t)1 << 62)
#define KEY_HASHED ((uint64_t)1 << 63)

static inline bool key_is_exact(uint64_t key)
{
    return !(key & KEY_HASHED);
}

static ALWAYS_INLINE uint64_t index_key_of_integer(int64_t integer)
{
    uint64_t raised = (uint64_t)integer + KEY_INTEGER / 2;
    return LIKELY(raised < KEY_INTEGER) ? raised | KEY_INTEGER : hash_word(raised) | KEY_HASHED;
}

static ALWAYS_INLINE uint64_t index_key_of_string(struct text string)
{
    const unsigned char *bytes = (const unsigned char *)string.data;
    uint64_t length = string.length;
    if (length - 4 <= KEY_EXACT_BYTES - 4) {
        uint32_t head, tail;
        memcpy(&head, bytes, 4);
        memcpy(&tail, bytes + length - 4, 4);
        return length << 56 | (uint64_t)(le32toh(tail) >> 8) << 32 | le32toh(head);
    }
    if (length > KEY_EXACT_BYTES)
        return hash_text(string) | KEY_HASHED;
    return length ? length << 56 | (uint64_t)(bytes[0] | bytes[length / 2] << 8 | bytes[length - 1] << 16) : 0;
}

static inline uint64_t index_key_of_value(const struct value *value)
{
    int64_t whole = value->integer;
    if (value->kind == VALUE_STRING)
        return index_key_of_string(value_text(value));
    if (value->kind == VALUE_INT || (value->kind == VALUE_DOUBLE && double_to_int(value->real, &whole)))
        return index_key_of_integer(whole);
    return value->kind == VALUE_BOOL ? KEY_BOOL | (value->integer != 0) : value_hash(value) | KEY_HASHED;
}
