/* The part of the work on a burst that needs no state and no order, and so can be done on any core: pre-filtering,
 * decoding, reading times and searching the alpha index. */
#pragma once

#include "dataplane/pipeline/counters.h"
#include "dataplane/pipeline/options.h"
#include "matcher/alpha/search.h"
#include "matcher/rete/shard_input.h"

struct rejection {
    struct event_id id;
    struct error error;
};

/* One core's experience of the pre-filter, from which it decides whether to go on using it. */
struct prefilter_stats {
    uint32_t scanned, passed;
    uint32_t resting;
    nanos audited_until;
};

enum batch_turn {
    BATCH_PREPARED,  /* the lane's */
    BATCH_UNCHECKED, /* the first lane's, for its sequence numbers */
    BATCH_QUEUED,    /* checked, and yet to be prepared */
};

struct batch {
    /* Set by the lane. */
    const struct datagram *datagrams;
    size_t datagram_count;
    struct event_id first;
    nanos now;
    const struct view *view;

    /* What `batch_prepare` has got through. It may take several calls, each followed by the lane's commit. */
    size_t datagrams_decoded;
    struct event *events;
    struct event_origin *origins;
    size_t event_count;
    size_t events_done;     /* by the lane, or packed for it */
    size_t events_searched; /* after those; 0 when the next is too costly to search */
    struct search *search;
    struct rejection *rejections;
    size_t rejection_count;
    uint64_t received, prefiltered, slow_xml, ignored;

    const struct pipeline_options *options;
    struct text time_path;
    struct arena arena;
    /* Of the events since it was last decided whether rows pay: how many were rows, and how many of those were read
     * again. Or else how many more are to be read into members at once. */
    size_t rows_read, rows_read_again, rows_resting;
    struct datagram kept[PIPELINE_BURST]; /* a copy, for a burst that waits or has its repeats marked */
    struct arena copies;                  /* of the datagrams that repeat in part */
    /* The first lane's store of BATCH_QUEUED is a release, and gives the batch back to its own lane. */
    CACHE_ALIGNED _Atomic enum batch_turn turn;
};

bool batch_init(struct batch *batch, const struct pipeline_options *options, struct error *error);
void batch_destroy(struct batch *batch);

static inline void batch_begin(struct batch *batch, const struct datagram *datagrams, size_t count)
{
    batch->datagrams = datagrams;
    batch->datagram_count = count;
    batch->datagrams_decoded = batch->event_count = batch->events_done = 0;
    batch->received = batch->prefiltered = batch->slow_xml = batch->ignored = 0;
}

/* Decodes datagrams until about `event_goal` events are waiting, if none is, and searches the next of them. */
void batch_prepare(struct batch *batch, struct evaluator *evaluator, struct prefilter_stats *stats, size_t event_goal);

/* Gives an event that is only a row its members. False when there is no room for them. */
bool batch_complete_event(struct batch *batch, size_t at);

static inline bool batch_is_done(const struct batch *batch)
{
    return batch->datagrams_decoded == batch->datagram_count && batch->events_done == batch->event_count;
}

static inline const struct datagram *batch_datagram(const struct batch *batch, const struct event_id *id)
{
    return &batch->datagrams[id->number - batch->first.number];
}

/* --lateness puts events in order before they are searched. */
static inline bool options_reorder(const struct pipeline_options *options)
{
    return options->clock == CLOCK_KIND_EVENT && options->lateness > 0;
}

/* Whether the lane may keep events back, before or after the search. */
static inline bool options_hold(const struct pipeline_options *options)
{
    return options_reorder(options) || (options->watermarks.by_source && !options->partitions);
}

#define BATCH_MAX_EVENT_GOAL 4096
