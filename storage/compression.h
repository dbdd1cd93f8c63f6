/* Blocks of events and notifications are compressed before RocksDB gets them, so that it copies, checksums and writes
 * fewer bytes, twice over. That repays the time only for a block that shrinks to about a third. The others are
 * compressed at a limited rate, and in a flood most of them are stored as they are. */
#pragma once

#include "base/buffer.h"
#include "base/timestamp.h"

/* Zeroed at first. Any thread may use it. */
struct compression_budget {
    _Atomic nanos spent_until;
};

/* Adds the block in LZ4's block format, which is then shorter; or returns false, and adds nothing. */
bool block_compress(struct compression_budget *budget, struct text block, nanos now, struct buffer *out);

/* False unless it gives exactly `length` bytes. */
bool block_expand(struct text compressed, char *out, size_t length);

/* The most that so many compressed bytes can hold, for checking a stored length before memory is set aside. */
static inline size_t block_expansion_limit(size_t compressed_length)
{
    return 255 * compressed_length;
}
