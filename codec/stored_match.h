/* Reads a match that a store or a cluster has kept: a binary record (base/events/match_record.h), or the JSON that they
 * held before format 3. This is the only code that reads that JSON. */
#pragma once

#include "base/events/match_record.h"

struct stored_match {
    struct parsed_match parsed;
    void *heap; /* for the values of a match that is too large for `room` */
    uint64_t room[1024];
};

/* The match borrows from the record. It must be freed, even after a failure. */
bool stored_match_read(struct stored_match *match, struct text record, struct error *error);
void stored_match_free(struct stored_match *match);

struct rule_name_room {
    uint64_t words[256];
};

/* The rule's name, for which the record's head is enough. It may borrow from `room`. Empty when it is unreadable. */
struct text stored_match_rule(struct text record, struct rule_name_room *room);
