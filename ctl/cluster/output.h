/* The records of the one stream of notifications. A partition's owner writes under that partition's key, and JetStream
 * takes a record only if it follows the key's last one, which is the fence. Each match also names the input that made
 * it, so that a reader can leave out any that a second owner has made again. */
#pragma once

#include "ctl/cluster/input.h"

#define OUTPUT_MARK_KEY "mark"

enum output_kind {
    OUTPUT_MATCHES,
    OUTPUT_MARK, /* where a reader stood, for others to start from: see output_reader.c */
};

struct output_header {
    unsigned partition;
    uint64_t owner;   /* random, for each time that a node takes the partition */
    uint64_t through; /* with this record, the stream has the matches of all input up to here */
    nanos made;       /* wall time */
};

struct output_match {
    uint64_t position; /* in the partition's input */
    uint8_t node;      /* that found a filter's match; 0 for a rule with state */
    struct stored_notification stored;
    nanos made; /* its record's; only the output reader sets it */
};

static inline void output_put_header(struct buffer *out, const struct output_header *header)
{
    const uint64_t numbers[] = {CLUSTER_FIRST_FORMAT, OUTPUT_MATCHES,  header->partition,
                                header->owner,        header->through, (uint64_t)header->made};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        field_put_number(out, numbers[i]);
}

/* After the format and the kind. */
static inline struct output_header output_get_header(struct fields *in)
{
    uint64_t partition = field_get_number(in);
    struct output_header header = {(unsigned)partition, field_get_number(in)};
    header.through = field_get_number(in);
    header.made = (nanos)field_get_number(in);
    in->damaged |= partition >= MATCHER_PARTITIONS;
    return header;
}

static inline void output_put_match(struct buffer *out, const struct output_match *match)
{
    field_put_number(out, match->position);
    field_put_number(out, match->node);
    match_put(out, &match->stored);
}

static inline struct output_match output_get_match(struct fields *in)
{
    struct output_match match = {field_get_number(in)};
    match.node = (uint8_t)field_get_number(in);
    match.stored = match_get(in);
    return match;
}
