/* How far a partition has got with each source that numbers what it sends: a node's batches, or a reliable publisher's
 * messages. It is what removes duplicates. A ledger depends only on the calls made, so every owner of a partition has
 * the same one. A zeroed ledger is empty. */
#pragma once

#include "base/table.h"
#include "storage/fields.h"

/* At this many sources, the half that has been silent longest is forgotten. */
#define LEDGER_MAX_SOURCES 131072

struct ledger {
    struct table sources;
    uint64_t notes; /* how many have been made */
    bool failed;    /* memory ran out */
};

/* 0 for a source that is not known. */
uint64_t ledger_last(const struct ledger *ledger, uint64_t source);
void ledger_note(struct ledger *ledger, uint64_t source, uint64_t number);

void ledger_write(struct buffer *out, const struct ledger *ledger);
/* Into an empty ledger. */
void ledger_read(struct fields *in, struct ledger *ledger);
void ledger_free(struct ledger *ledger);
