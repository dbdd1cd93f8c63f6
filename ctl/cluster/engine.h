/* One partition's rules with state, as a function of its input stream: the same records give the same matches on any
 * node. Events wait until a watermark in the stream passes them, and are then matched in order of time. It does no I/O.
 * One thread at a time may use it. */
#pragma once

#include "ctl/cluster/output.h"
#include "ctl/cluster/timeline.h"

/* The `code` of an error when the input names rules that this node has yet to read, and the wait was given up. */
#define ENGINE_ERROR_BEHIND 1

struct engine_options {
    const struct cluster_env *env;
    struct timeline *timeline;
    unsigned partition;
    bool (*wait)(void *context); /* a moment, for the timeline; false to give up */
    void *context;
    const struct handoff_channel *handoff; /* may be NULL where no rule moves */
};

struct engine;

/* `checkpoint` is from `engine_save`, or empty for the start of the stream. */
struct engine *engine_create(const struct engine_options *options, struct text checkpoint, struct error *error);
void engine_free(struct engine *engine);

/* Matches the record at `position`, and appends each match to `out` as `output_put_match` does, unless that is NULL.
 * After a failure the engine is fit only to be freed. */
bool engine_take(struct engine *engine, uint64_t position, struct text record, struct buffer *out, struct error *error);
void engine_save(struct engine *engine, struct buffer *out);

struct engine_status {
    uint64_t position; /* of the last record */
    uint32_t generation;
    uint32_t announced; /* the latest generation whose time the stream has given */
    nanos clock;
    nanos latest;   /* of all its events and changes */
    nanos next_due; /* nothing happens until a watermark reaches this */
    bool lacks_a_node;
    /* Since it was created. */
    uint64_t events, late, duplicates, rejected, rule_limit;
    uint64_t released_early; /* for lack of room to wait in */
    uint64_t outdated;       /* events that a node chose under rules which had been replaced or removed by their time */
};

struct engine_status engine_status(const struct engine *engine);
const struct ruleset *engine_rules(const struct engine *engine);
