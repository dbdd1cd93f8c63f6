/* A window that slides over bytes as they are read. Streams stack: a file at the bottom, then filters that unpack or
 * convert it. A reader looks at the window, consumes what it has finished with, and fills when it needs more. */
#pragma once

#include "ctl/input/types.h"

#include <sys/types.h>

/* A reader never lets the window grow past this, so there is always room to fill. */
#define STREAM_MAX_WINDOW (3 * MIB)

struct stream;
/* Reads at least one byte; 0 at the end; -1 after filling `error`. */
typedef ssize_t stream_read_fn(struct stream *stream, char *room, size_t size);

struct stream {
    char *data;
    size_t start, end;
    bool ended, failed;
    struct error error;
    struct stream *below;

    stream_read_fn *read;
    void (*release)(struct stream *stream); /* may be NULL */
};

struct stream *stream_open(const char *path, const struct input_options *options, struct error *error);
struct stream *stream_open_memory(struct text bytes, struct error *error);
/* Closes those below it too. */
void stream_close(struct stream *stream);

/* Puts a zeroed stream of `size` bytes, which start with a `struct stream`, on top of `*top`, which may be NULL. */
void *stream_push(struct stream **top, size_t size, stream_read_fn *read, void (*release)(struct stream *),
                  struct error *error);

/* Filters. Each replaces `*top`. */
bool stream_gunzip(struct stream **top, struct error *error);
/* zstd, xz or bzip2; `method` names it in errors. */
bool stream_decompress(struct stream **top, const char *method, struct error *error);
bool stream_to_utf8(struct stream **top, const char *charset, struct error *error);
bool stream_cr_to_lf(struct stream **top, struct error *error);

/* Valid until the next fill. */
static inline struct text stream_window(const struct stream *stream)
{
    return (struct text){stream->data + stream->start, stream->end - stream->start};
}

static inline void stream_consume(struct stream *stream, size_t size)
{
    stream->start += size;
}

/* Makes the window longer, waiting if need be. False at the end of the input, or after a failure. */
bool stream_fill(struct stream *stream);

/* Whether the window has, or could be filled to, `size` bytes. */
static inline bool stream_need(struct stream *stream, size_t size)
{
    while (stream->end - stream->start < size)
        if (!stream_fill(stream))
            return false;
    return true;
}

/* Whether the input is a pipe or terminal that stays silent for `patience`. */
bool stream_stalls(struct stream *stream, nanos patience);

/* Consumes everything up to and including the next line feed. */
void stream_skip_line(struct stream *stream);

/* Why the stream ended early, or NULL. */
const struct error *stream_failure(const struct stream *stream);

/* From 0 to 1, or negative when the size is unknown. */
double stream_progress(const struct stream *stream);
