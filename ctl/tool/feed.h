/* The events of the files on a command line, one after another. Bad records are reported and counted here, and a long
 * job shows its progress. */
#pragma once

#include "ctl/input/input.h"
#include "ctl/tool/options.h"

struct feed {
    /* The caller may set the catalog, and `idle` with its context. */
    struct input_options options;

    struct input_record record; /* the latest */
    uint64_t position;          /* of that record among all the files', from 1 */
    uint64_t rejected;
    bool failed; /* a file could not be read to its end */
    bool is_preview;

    char *const *paths;
    size_t path_count, opened;
    struct input *input;
    nanos started, next_tick;
};

/* From FILE_OPTIONS. False after saying what is wrong with them. */
bool feed_read_options(const struct arguments *arguments, struct input_options *options);

/* False after saying which file cannot be read, so that a typing mistake shows before any work is done. */
bool feed_start(struct feed *feed, char *const *paths, size_t path_count);

enum feed_kind {
    FEED_OF_NAMED_FILES,
    FEED_OF_FILES, /* one is standard input, which cannot be opened again */
    FEED_WITH_PIPE,
};

enum feed_kind feed_kind(const struct feed *feed);

/* Another feed over the same named files, which reports nothing. End it with `feed_close`. */
struct feed feed_preview(const struct feed *feed);
void feed_close(struct feed *feed);

/* Moves to the next good event. False at the end. */
bool feed_next(struct feed *feed);

/* Reports and counts the latest record as bad. */
void feed_reject(struct feed *feed, const char *why);
/* "FILE:LINE: KIND: MESSAGE" for the latest record. */
void feed_say(const struct feed *feed, const char *kind, const char *message);

/* Says how many records were rejected, and returns whether all were read and good. */
bool feed_finish(struct feed *feed);
