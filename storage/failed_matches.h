/* The matches that each subscriber has refused for good, kept as copies so that they outlast retention. Any thread may
 * call these. An index in memory changes at once, and the records when the batch is written. */
#pragma once

#include "base/bytes.h"
#include "storage/store.h"

/* For one subscription. Past either, its oldest are dropped and counted. */
#define FAILED_MAX_MATCHES 10000
#define FAILED_MAX_BYTES (4 * MIB)

struct failed_match {
    uint64_t position; /* among the notifications */
    nanos refused;     /* wall time */
    uint32_t status;   /* of HTTP */
    struct stored_notification match;
};

void failed_match_put(struct buffer *out, const struct failed_match *failed);
struct failed_match failed_match_get(struct byte_reader *in);

struct failed_matches;

struct failed_matches *failed_matches_open(struct store *store, struct error *error);
void failed_matches_free(struct failed_matches *all);

/* Replaces one at the same position. False when out of memory. */
bool failed_matches_add(struct failed_matches *all, uint64_t subscription, const struct failed_match *failed,
                        struct store_batch *batch);
/* Those from position `from` to before `end`. It submits its own batch. */
void failed_matches_remove(struct failed_matches *all, uint64_t subscription, uint64_t from, uint64_t end);

/* Appends those from position `from` on, in order, as `failed_match_put` writes them: one, and more while they fit. */
bool failed_matches_read(struct failed_matches *all, uint64_t subscription, uint64_t from, size_t most_bytes,
                         struct buffer *out, struct error *error);

/* Marks all as due to be sent again, until each is added anew or removed. Returns how many there are. */
size_t failed_matches_retry(struct failed_matches *all, uint64_t subscription);
/* Replaces the contents of `out` with the first that is due, or with nothing. */
bool failed_matches_read_due(struct failed_matches *all, uint64_t subscription, struct buffer *out,
                             struct error *error);

size_t failed_matches_count(struct failed_matches *all, uint64_t subscription);
/* Since the store was opened. */
uint64_t failed_matches_dropped(struct failed_matches *all);
