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

/* How far a reader has got. */
struct output_mark {
    uint64_t sequence;                    /* of the last message read */
    uint64_t position;                    /* how many notifications there have been */
    uint64_t through[MATCHER_PARTITIONS]; /* each partition's input whose matches are among them */
};

/* A record of matches is a header and then any number of them. */
void output_put_header(struct buffer *out, const struct output_header *header);
void output_put_match(struct buffer *out, const struct output_match *match);
/* A record of another kind reads as a zeroed header and no matches. */
bool output_read_header(struct byte_reader *in, struct output_header *header, struct error *error);
struct output_match output_get_match(struct byte_reader *in);
/* Moves `mark` past the record. Appends each match that is new to `fresh`, followed by the time that it was made. */
bool output_read_new(struct text record, struct output_mark *mark, struct buffer *fresh, struct error *error);

void output_put_mark(struct buffer *out, const struct output_mark *mark, unsigned partitions);
bool output_read_mark(struct text record, struct output_mark *mark, unsigned partitions, struct error *error);
