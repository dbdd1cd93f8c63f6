/* Copies the cluster's stream of notifications into this node's store. Every node leaves out the same duplicates and
 * counts from the same start, so a notification has one position, and so one token, on all of them. */
#pragma once

#include "ctl/cluster/output.h"

/* Called on the reader's thread for new notifications, once they are on disk. The first has `position`. */
typedef void new_matches_fn(void *context, uint64_t position, const struct output_match *matches, size_t count);

struct output_reader;

struct output_reader *output_reader_start(const struct cluster_env *env, new_matches_fn *announce, void *context,
                                          struct error *error);
void output_reader_free(struct output_reader *reader);

/* One node at a time should write marks into the stream and trim it. */
void output_reader_set_trimming(struct output_reader *reader, bool trims);

/* The last message of the stream that is dealt with. */
uint64_t output_reader_reached(struct output_reader *reader);
/* False once the monotonic time `deadline` has passed. */
bool output_reader_await(struct output_reader *reader, uint64_t sequence, nanos deadline);
