/* The records of a partition's input stream. A record is a batch of groups from one writer. A group with entries is
 * all that one burst of one node has for the partition, so a message never straddles two.
 *
 * Reading goes through a dedup table, which leaves out a batch that was stored twice, and whatever comes of a reliable
 * message that the partition has had already, from whichever node. */
#pragma once

#include "ctl/cluster/dedup.h"
#include "ctl/cluster/env.h"
#include "dataplane/link/forward.h"

#define INPUT_KEY "batch"

/* These are stored: only add to them. */
enum group_kind {
    GROUP_AT_ONCE,   /* a burst that is matched as it is read, and moves the clock; the only kind in format 1 */
    GROUP_BURST,     /* a burst whose events wait for a watermark */
    GROUP_WATERMARK, /* from the owner: the cluster's clock has reached `clock` */
    GROUP_CHANGE,    /* `generation` takes effect after the events of the time `clock` */
    GROUP_OUTAGE,    /* of a node's input */
    GROUP_KINDS,
};

struct input_group {
    enum group_kind kind;
    uint32_t generation; /* of the rules that chose its entries */
    nanos clock;         /* of its node, after it */
    struct event_id id;  /* the node, epoch and lane of its events */
    bool lacks_a_node;   /* a watermark's: input may be lost, from the last one on */
    struct outage outage;
};

struct input_entry {
    enum forward_kind kind;
    uint64_t publisher, sequence; /* both 0 unless it comes of a reliable message */
    bool is_draining;             /* a match of a filter that is being replaced by a rule with state */
    nanos time;                   /* of an event or a match */
    union {
        struct {
            struct event_id id;
            nanos lateness;
            uint64_t identity;
            struct text bytes; /* from `event_save` */
        } event;
        struct stored_notification match; /* of a filter */
        struct text message;              /* a log run (log_run.h) of one datagram, for history */
    };
};

/* A `writer` numbers its batches for each partition from 1. With writer 0, a batch counts however often it comes. */
void input_put_header(struct buffer *out, uint64_t writer, uint64_t number);
void input_put_group(struct buffer *out, const struct input_group *group, struct text entries);
/* Returns its entries. */
struct text input_get_group(struct byte_reader *in, unsigned format, struct input_group *group);
void input_put_entry(struct buffer *out, const struct input_entry *entry);

/* As `notification_get`, but it also checks the record's format. */
struct stored_notification match_get(struct byte_reader *in);

/* For each group: `begin`, `take` for each new entry, and `end`. Only `take` is required. */
struct input_visitor {
    void *context;
    bool (*begin)(void *context, const struct input_group *group, struct error *error);
    bool (*take)(void *context, const struct input_group *group, const struct input_entry *entry, struct error *error);
    bool (*end)(void *context, const struct input_group *group, struct error *error);
    uint64_t duplicates; /* entries left out of batches that were new */
};

/* After a failure, the dedup table is fit only to be freed. */
bool input_read(struct text record, struct dedup *dedup, struct input_visitor *visitor, struct error *error);
