/* Reads the log as ACL messages in FIPA's XML form. A datagram that is one ACL message, in any representation, gives
 * that message. Any other gives an `inform` for each of its well-formed events. */
#pragma once

#include "ctl/recovery/replayer.h"

struct scanned_message {
    uint64_t position; /* of its datagram */
    struct event_id id;
    nanos time;
    struct text xml; /* empty when this step found no message in the range */
    bool after_gap;
};

struct message_scan;

/* Of the options, it uses the store, the types and the range. */
struct message_scan *message_scan_create(const struct replay_options *options, uint64_t position, uint64_t end,
                                         struct error *error);
void message_scan_free(struct message_scan *scan);

/* The message borrows from the scan until the next step. */
enum replay_step message_scan_step(struct message_scan *scan, struct scanned_message *message, struct error *error);
