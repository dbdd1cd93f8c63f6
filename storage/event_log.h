/* The stored event log: every datagram that was matched, as it arrived, pre-filtered and malformed ones too. A reliable
 * message is there once, without its envelope.
 *
 * The log is in the order in which shards merge the lanes: by epoch, time and lane. Each commit is a clean cut: the
 * store has exactly the notifications that come of matching the logged bursts and then moving the clock to the epoch's
 * `clock`. A change of rules is on disk before any burst of its generation is. With several lanes, generations may
 * interleave for a moment, since each lane takes a change up by itself.
 *
 * A position counts the datagrams ever logged before that point. Any thread may call anything here; one thread owns a
 * reader, which holds a copy of one block and nothing of RocksDB's, and so may stall at no cost to others. */
#pragma once

#include "storage/event_types.h"
#include "storage/reader.h"

struct event_log_extent {
    uint64_t first, end; /* the positions that are kept, as far as they are on disk */
    uint64_t bytes;
    uint64_t floor; /* UINT64_MAX until one is put */
};

struct event_log_extent event_log_extent(struct store *store);

/* Once the batch is on disk, retention of every kind leaves all from `position` on. UINT64_MAX lifts the floor. */
void event_log_put_floor(struct store_batch *batch, uint64_t position);

/* The first epoch whose number is `from` or more; `epoch->number` is 0 when there is none. Numbers are missing where a
 * run had the log off or failed to start. Retention leaves these records. */
bool event_log_epoch(struct store *store, uint32_t from, struct logged_epoch *epoch, struct error *error);

/* The same for exactly this number. It is damage if there is none. */
bool event_log_require_epoch(struct store *store, uint32_t number, struct logged_epoch *epoch, struct error *error);

/* ---- Positions ---- */

/* A kept position before which every event is earlier than `time`. It may be up to a block early. */
bool event_log_find_time(struct store *store, nanos time, uint64_t *position, struct error *error);

/* The latest time of any event that retention by age or size has deleted; NANOS_MIN if none. */
nanos event_log_expired_until(struct store *store);

/* Visits the blocks that have any of the positions from `position` up to `end`, with where each ends and the range of
 * its events' times. It reads only their index. */
typedef bool block_times_fn(void *context, uint64_t end, nanos earliest, nanos latest, struct error *error);
bool event_log_each_block(struct store *store, uint64_t position, uint64_t end, block_times_fn *visit, void *context,
                          struct error *error);

/* ---- Reading ---- */

struct event_reader;

/* Reads from `position`, which may be within a burst, up to `end`, or with UINT64_MAX whatever has been committed. */
struct event_reader *event_reader_create(struct store *store, uint64_t position, uint64_t end, struct error *error);
void event_reader_free(struct event_reader *reader);

/* From now on, passes over bursts that have no event from `since` to `until`, both included. Under the event clock a
 * burst that is read may still hold events outside the range, which the caller must leave out. */
void event_reader_restrict(struct event_reader *reader, nanos since, nanos until);

/* From now on it also gives the bursts of control messages (base/events/control_message.h), which only a pipeline can
 * use. */
void event_reader_include_control(struct event_reader *reader);

/* The burst borrows from the reader until the next call. Datagrams that retention by type has deleted are passed over.
 * Fails with STORE_EXPIRED when retention has overtaken the reader. */
bool event_reader_next(struct event_reader *reader, struct logged_burst *burst, struct error *error);

/* Whether it has passed over datagrams that retention by type has deleted, since this was last asked. If so, their
 * times were within the two that it sets. */
bool event_reader_take_deleted(struct event_reader *reader, nanos *earliest, nanos *latest);

/* The position after all that has been read or passed over. */
uint64_t event_reader_position(const struct event_reader *reader);
