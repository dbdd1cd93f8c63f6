/* What the text parsers share; private to codec/. A parsing function takes the position to read from and returns the
 * position after what it read, or NULL with the reader's error filled. */
#pragma once

#include "base/bounds.h"
#include "base/utf8.h"
#include "codec/decoder.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define NUMBER_TOO_LARGE "the number is too large for a double; send it as a string"
#define EVENT_TOO_LONG "the event is longer than the limit of 1 MiB"
#define TOO_MANY_ATTRIBUTES "the event has more than the limit of %d attributes"
#define TOO_DEEP "the nesting is deeper than the limit of %u levels"
#define ARENA_FULL "decoding the message takes more than the limit of %zu KiB; send fewer events in each"

#define BLOCK 16
typedef signed char block __attribute__((vector_size(BLOCK)));

struct reader {
    block tail;              /* the bytes just before `end`, so that a scan never loads past it */
    const char *start, *end; /* offsets in errors count from `start` */
    struct arena *arena;
    struct error *error;
    uint32_t attributes_left, levels_left;
    uint32_t max_levels;
    enum reject_reason syntax; /* the code of a syntax error */
    bool converted;            /* so the character set that an XML document declares is no longer true */
    const char *stopped;       /* how far it had read when it failed */
};

static ALWAYS_INLINE void reader_init(struct reader *reader, struct text text, enum reject_reason syntax,
                                      struct arena *arena, struct error *error)
{
    reader->start = text.data;
    reader->end = text.data + text.length;
    reader->arena = arena;
    reader->error = error;
    reader->attributes_left = EVENT_MAX_ATTRIBUTES;
    reader->levels_left = reader->max_levels = EVENT_MAX_DEPTH;
    reader->syntax = syntax;
    reader->converted = false;
    reader->stopped = text.data;
    if (LIKELY(text.length >= BLOCK)) {
        memcpy(&reader->tail, reader->end - BLOCK, BLOCK);
    } else {
        reader->tail = (block){0};
        memcpy((char *)&reader->tail + BLOCK - text.length, text.data, text.length);
    }
}

void reader_report(struct reader *reader, enum reject_reason code, const char *at, const char *format, ...)
    PRINTF_LIKE(4) __attribute__((cold));
void reader_report_unexpected(struct reader *reader, const char *at, const char *expected) __attribute__((cold));

/* These are NULL, so that a parsing function can return them. */
#define reader_reject(reader, code, at, ...) (reader_report(reader, code, at, __VA_ARGS__), NULL)
#define reader_fail(reader, at, ...) reader_reject(reader, (reader)->syntax, at, __VA_ARGS__)
#define reader_expected(reader, at, expected) (reader_report_unexpected(reader, at, expected), NULL)

/* This is false. */
#define reader_refuse(reader, code, at, ...) (reader_report(reader, code, at, __VA_ARGS__), error_false())

/* For "%.*s": no more of the input than an error has room for. */
#define EXCERPT_ARGS(text) (int)LESSER((text).length, 60), ((text).data ? (text).data : "")

static inline const char *skip_digits(const char *at, const char *end)
{
    while (at < end && ascii_is_digit(*at))
        at++;
    return at;
}

static inline bool reader_sees(const struct reader *reader, const char *at, char c)
{
    return at < reader->end && *at == c;
}

static ALWAYS_INLINE bool reader_sees_text(const struct reader *reader, const char *at, struct text text)
{
    return (size_t)(reader->end - at) >= text.length && memcmp(at, text.data, text.length) == 0;
}

static ALWAYS_INLINE const char *reader_skip_space(const struct reader *reader, const char *at)
{
    while (at < reader->end && UNLIKELY((unsigned char)*at <= ' ') && ascii_is_space(*at))
        at++;
    return at;
}

/* The same, where one space is likely. */
static ALWAYS_INLINE const char *reader_skip_gap(const struct reader *reader, const char *at)
{
    return LIKELY(reader->end - at > 1 && at[0] == ' ' && (unsigned char)at[1] > ' ') ? at + 1
                                                                                      : reader_skip_space(reader, at);
}

static ALWAYS_INLINE unsigned block_bits(block flags)
{
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)flags);
#else
    unsigned bits = 0;
    for (unsigned i = 0; i < BLOCK; i++)
        bits |= (unsigned)(flags[i] < 0) << i;
    return bits;
#endif
}

/* Sets the top bit of each byte to stop at. Bytes are signed, so `bytes < ' '` also stops at all that is not ASCII. */
typedef block stop_fn(block bytes);

/* The first byte that `stops` flags, or the end. */
static ALWAYS_INLINE const char *reader_scan(const struct reader *reader, const char *at, stop_fn *stops)
{
    for (; reader->end - at >= BLOCK; at += BLOCK) {
        block bytes;
        memcpy(&bytes, at, BLOCK);
        unsigned found = block_bits(stops(bytes));
        if (found)
            return at + (unsigned)__builtin_ctz(found);
    }
    unsigned found = block_bits(stops(reader->tail)) | 1U << BLOCK;
    return at + (unsigned)__builtin_ctz(found >> (BLOCK - (reader->end - at)));
}

/* Passes over a run of characters that are not ASCII, checking them. */
const char *reader_skip_multibyte(struct reader *reader, const char *at);
bool reader_check_utf8(struct reader *reader, struct text text);

static inline void *reader_alloc(struct reader *reader, size_t size)
{
    void *memory = arena_alloc(reader->arena, size);
    if (UNLIKELY(!memory))
        error_format(reader->error, REJECT_OVER_LIMIT, ARENA_FULL, reader->arena->capacity / KIB);
    return memory;
}

/* A growing array in the arena. Zeroed, it is empty. */
struct vector {
    void *items;
    uint32_t count, capacity;
};

void *vector_move(struct reader *reader, const void *items, size_t size, size_t new_size);

/* Room for one more item, or NULL. */
static ALWAYS_INLINE void *vector_push(struct reader *reader, struct vector *vector, size_t size)
{
    if (vector->count == vector->capacity) {
        vector->capacity = vector->count ? vector->count * 2 : 4;
        vector->items = vector->count
                            ? vector_move(reader, vector->items, vector->count * size, vector->capacity * size)
                            : reader_alloc(reader, vector->capacity * size);
        if (UNLIKELY(!vector->items))
            return NULL;
    }
    return (char *)vector->items + vector->count++ * size;
}

/* The members of an object being read. Zeroed, it is empty. */
struct members {
    struct vector vector;
    uint64_t seen, seen_twice; /* a bit for each name, from a cheap hash */
};

/* Where the new member's value goes, or NULL. `at` is for the error. */
static ALWAYS_INLINE struct value *members_add(struct reader *reader, struct members *members, struct text name,
                                               const char *at)
{
    if (UNLIKELY(!reader->attributes_left--))
        return reader_reject(reader, REJECT_OVER_LIMIT, at, TOO_MANY_ATTRIBUTES, EVENT_MAX_ATTRIBUTES);
    struct member *member = vector_push(reader, &members->vector, sizeof *member);
    if (UNLIKELY(!member))
        return NULL;
    uint64_t bit =
        (uint64_t)1 << (name.length ? (name.length + name.data[0] + 4 * name.data[name.length - 1]) % 64 : 0);
    members->seen_twice |= members->seen & bit;
    members->seen |= bit;
    member->name = name.data;
    member->name_length = (uint32_t)name.length;
    member->field = MEMBER_UNDECLARED;
    return &member->value;
}

/* Numbers the different names from 0, in order, and puts each member's number in its `field`. Returns how many there
 * are, or 0 when the arena is full. */
uint32_t members_number_names(struct reader *reader, struct member *members, uint32_t count);

/* Of members with one name, keeps the first's place and the last's value. Returns how many are left, or 0 when the
 * arena is full. */
uint32_t members_merge(struct reader *reader, struct member *members, uint32_t count);

static ALWAYS_INLINE bool members_finish(struct reader *reader, struct members *members)
{
    return LIKELY(!members->seen_twice) ||
           (members->vector.count = members_merge(reader, members->vector.items, members->vector.count));
}

static inline bool reader_descend(struct reader *reader, const char *at)
{
    if (LIKELY(reader->levels_left--))
        return true;
    return reader_refuse(reader, REJECT_OVER_LIMIT, at, TOO_DEEP, reader->max_levels);
}

static inline void reader_ascend(struct reader *reader)
{
    reader->levels_left++;
}

/* -1 for any other character. */
static inline int hex_digit_value(char c)
{
    char lower = ascii_lower(c);
    return ascii_is_digit(c) ? c - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

/* The commonest number, read without a call: up to 18 digits with no sign, leading zero, point or exponent. Any other
 * gives NULL, and no error. */
static ALWAYS_INLINE const char *reader_plain_integer(const struct reader *reader, const char *at, struct value *value)
{
    const char *first = at;
    uint64_t digits = 0;
    for (unsigned digit; at < reader->end && (digit = (unsigned char)*at - (unsigned)'0') <= 9; at++)
        digits = digits * 10 + digit;
    if (at == first || at - first > 18 || at == reader->end || *at == '.' || (*at | 0x20) == 'e' ||
        (*first == '0' && at - first > 1))
        return NULL;
    *value = value_int((int64_t)digits);
    return at;
}

static inline bool reader_expect_end(struct reader *reader, const char *at)
{
    at = reader_skip_space(reader, at);
    if (at < reader->end)
        reader_report_unexpected(reader, at, "nothing more");
    return at == reader->end;
}
