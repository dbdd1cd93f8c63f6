/* The matches that a replay makes for the rules of a change. They wait here until input is held, and then those are
 * stored that are owed and that no earlier version of their rule has made. */
#pragma once

#include "base/events/notification.h"
#include "ctl/recovery/edits.h"
#include "ctl/recovery/match_set.h"

/* Of past matches and state, which are held in memory until they are stored. */
#define PAST_MATCHES_MAX_BYTES (512 * MIB)

/* Added to the id of an old version that is replayed to learn which matches it made, since retention has deleted some.
 */
#define OLD_VERSION_ID ((uint64_t)1 << 62)

/* The caller sets `edits` and zeroes the rest. */
struct past_matches {
    struct edits *edits;
    uint64_t stored, repeats;

    struct match_set sent, waiting;
    bool knows_waiting;
    nanos waiting_at;
    struct buffer found, record;
};

/* Learns which matches waited for a deadline in `held` at `clock`. If a shorter `within` puts one in the past, it is
 * owed. */
bool past_matches_note_waiting(struct past_matches *past, struct text held, nanos clock, struct error *error);
/* Reads what has been stored for the replaced rules since the last call. */
bool past_matches_read_store(struct past_matches *past, struct error *error);

void past_matches_take(struct past_matches *past, const struct notification *match);
/* With the clock at `clock`. From then on they count as sent. */
bool past_matches_store(struct past_matches *past, nanos clock, struct store_batch *batch, struct error *error);

/* For `struct takeover_input`. */
bool past_matches_was_sent(void *past, size_t edit, const struct event_id *events, unsigned count);

void past_matches_free(struct past_matches *past);
