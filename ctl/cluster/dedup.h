/* How far a partition has got with each source that numbers what it sends: a node's batches, or a reliable publisher's
 * messages. It is what removes duplicates. A dedup table depends only on the calls made, so every owner of a partition
 * has the same one. A zeroed dedup table is empty. */
#pragma once

#include "base/bytes.h"
#include "base/table.h"

/* At this many sources, the half that has been silent longest is forgotten. */
#define DEDUP_MAX_SOURCES 131072

struct dedup {
    struct table sources;
    uint64_t notes; /* how many have been made */
    bool failed;    /* memory ran out */
};

/* 0 for a source that is not known. */
uint64_t dedup_last(const struct dedup *dedup, uint64_t source);
void dedup_note(struct dedup *dedup, uint64_t source, uint64_t number);

void dedup_write(struct buffer *out, const struct dedup *dedup);
/* Into an empty dedup table. */
void dedup_read(struct byte_reader *in, struct dedup *dedup);
void dedup_free(struct dedup *dedup);
