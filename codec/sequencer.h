/* Tells first copies from repeats by a layout's sequence number, before anything is decoded. It writes its verdict on
 * the datagram, where the event log keeps it, so matching the log again needs none of this state, and the state can be
 * worked out from the log.
 *
 * A *stream* is the numbers of one feed and key, such as a session. It remembers the next number and the gaps below it,
 * so a late copy that fills a gap is new however it is packed. Nothing here allocates or locks after creation. */
#pragma once

#include "codec/layout/fixed.h"
#include "codec/layout/sequence_counts.h"

/* The most that one datagram takes of the arena. */
#define SEQUENCE_COPY_BYTES (73 * KIB)

struct sequencer;

struct sequencer *sequencer_create(struct error *error);
void sequencer_free(struct sequencer *sequencer);

/* Sets `repeats` on each datagram that has some, and adds to `counts`. One that repeats only in part is moved to
 * `copies`, and one that repeats wholly may be cut down to its header. Those with no sequence number, and those that do
 * not fit their layout, are left alone. */
void sequencer_judge(struct sequencer *sequencer, struct layout_finder *finder, struct datagram *datagrams,
                     size_t count, nanos now, struct arena *copies, struct sequence_counts *counts);

/* Remembers what judging a logged burst did. Where the log lacks earlier datagrams, the verdicts still show a sender's
 * restart. `scratch` is as large as `copies`. */
void sequencer_follow(struct sequencer *sequencer, struct layout_finder *finder, const struct datagram *datagrams,
                      size_t count, nanos now, struct arena *scratch);

/* Down time lies between the datagrams so far and the next. It visits every stream, so it is not for a polling core. */
void sequencer_resume(struct sequencer *sequencer);

/* For the last datagrams before down time. Until a stream advances again, they tell a copy from a message of a sender
 * that started counting again meanwhile. */
void sequencer_note_recent(struct sequencer *sequencer, struct layout_finder *finder, const struct datagram *datagram);
