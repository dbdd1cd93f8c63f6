/* The one way in for all that is not a polled datagram. A source hands over bytes and where they came from, and is told
 * later that they have been matched and are on disk with their notifications, and which of their events were rejected.
 *
 * Requests are matched in the order in which they were submitted. Any thread may submit one. The thread that reads the
 * link feeds them to the dataplane as it has room, and this part's one thread waits for the disk on behalf of them all.
 */
#pragma once

#include "base/buffer.h"
#include "dataplane/link/forwarding.h"
#include "dataplane/link/injection.h"

#define INGEST_MAX_REJECTIONS 1000

/* It and its bytes must last until `done` is called. A source bounds how many it has under way. */
struct ingest_request {
    /* The source sets these, and zeroes the rest. */
    struct text bytes;
    bool by_lines;        /* each line is a message; otherwise the bytes are one */
    struct origin origin; /* the sender and its listener, whose format reads the bytes; zero for the default format */
    uint64_t client;      /* their source under the event clock, as `publisher_at` gives it */
    /* `failure` is NULL once all is stored. It is called on one of trawld's own threads, so it must be brief. */
    void (*done)(struct ingest_request *request, const struct error *failure);
    void *context;

    /* What came of it. */
    uint64_t messages, rejected_count;
    struct buffer rejections; /* the first `struct rejection`s, in the order of the input; the source frees it */

    /* The rest is ingest's own. A message's ticket is `first_ticket` plus its line. */
    struct ingest_request *next;
    uint64_t first_ticket, matched, mark;
    size_t sent_bytes;
    uint32_t sent_lines, epoch;
    nanos deadline;
};

struct ingest;

/* `forwarding` is NULL outside a cluster. Free it once no dataplane runs and no source submits. */
struct ingest *ingest_create(struct injection_log *log, struct forwarding *forwarding, struct error *error);
void ingest_free(struct ingest *ingest);

/* Waits for neither the dataplane nor a commit. After a failure, nothing was taken and `done` is not called. */
bool ingest_submit(struct ingest *ingest, struct ingest_request *request, struct error *error);

/* Submits the request with a `done` of its own, and waits for that. */
bool ingest_and_wait(struct ingest *ingest, struct ingest_request *request, struct error *error);
