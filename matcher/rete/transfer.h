/* The parts of a shard's exported state, for code that rewrites it with no shard at hand. transfer.c has the form. */
#pragma once

#include "base/error.h"
#include "base/events/value_bytes.h"
#include "matcher/rete/node.h"

struct saved_head {
    nanos now;
    uint64_t sequence;
    struct text outages;
};

/* Sets the reader's format. Fails on one that this release does not know. */
bool saved_head_take(struct byte_reader *in, struct saved_head *head, struct error *error);
/* For a head that was read in the present format. */
void saved_head_put(struct buffer *out, const struct saved_head *head);

struct saved_record {
    uint64_t content;
    uint64_t partition; /* from MATCHER_PARTITIONS on, it is no entry but a fact about the whole node */
    struct text body;
};

struct saved_record saved_record_take(struct byte_reader *in);
/* The body follows, and then `close_text`. */
size_t saved_record_open(struct buffer *out, uint64_t content, uint64_t partition);

/* The body of a token starts with one of these for each place in its tuple. */
struct saved_event {
    struct event_id id;
    nanos time;
    uint64_t sequence;
    uint32_t generation;
    uint64_t identity;
    struct text attributes;
    struct text lineage; /* empty unless a rule emitted it */
};

struct saved_event saved_event_take(struct byte_reader *in);
void saved_event_put(struct buffer *out, const struct saved_event *event);

static inline bool node_has_entries(const struct node *node)
{
    enum outlet_kind kind = node->outlet.kind;
    return kind == OUTLET_FEEDER || kind == OUTLET_PENDING || kind == OUTLET_LATEST || node_has_windows(node) ||
           kind == OUTLET_COUNTER || (kind == OUTLET_TERMINAL && node->within);
}
