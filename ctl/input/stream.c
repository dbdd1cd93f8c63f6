#include "ctl/input/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Small enough to stay in the cache between being read and being decoded. */
#define READ_BYTES (128 * KIB)
#define CAPACITY (STREAM_MAX_WINDOW + READ_BYTES)
#define IDLE_MILLISECONDS 10

/* The bottom of every stack. */
struct source {
    struct stream stream;
    const struct input_options *options;
    int fd;
    bool may_wait, interrupted;
    const char *memory;
    uint64_t done, size;
};

void *stream_push(struct stream **top, size_t size, stream_read_fn *read, void (*release)(struct stream *),
                  struct error *error)
{
    struct stream *stream = calloc(1, size);
    if (!stream || !(stream->data = malloc(CAPACITY))) {
        free(stream);
        return error_set_null(error, "out of memory");
    }
    *stream = (struct stream){stream->data, .below = *top, read, release};
    return *top = stream;
}

void stream_close(struct stream *stream)
{
    while (stream) {
        struct stream *below = stream->below;
        if (stream->release)
            stream->release(stream);
        free(stream->data);
        free(stream);
        stream = below;
    }
}

/* False when `deadline` passes first. */
static bool wait_for_bytes(struct source *source, nanos deadline)
{
    struct pollfd wanted = {.fd = source->fd, .events = POLLIN};
    for (int timeout = 0; !source->interrupted && poll(&wanted, 1, timeout) <= 0; timeout = IDLE_MILLISECONDS) {
        if (clock_monotonic() >= deadline)
            return false;
        if (source->options->idle && !source->options->idle(source->options->context))
            source->interrupted = true;
    }
    return true;
}

static ssize_t read_file(struct stream *stream, char *room, size_t size)
{
    struct source *source = (struct source *)stream;
    ssize_t got;
    do {
        if (source->may_wait)
            wait_for_bytes(source, NANOS_MAX);
        got = source->interrupted ? 0 : read(source->fd, room, size);
    } while (got < 0 && (errno == EINTR || errno == EAGAIN));
    if (got < 0)
        error_format(&stream->error, 0, "cannot be read: %s", strerror(errno));
    else
        source->done += (uint64_t)got;
    return got;
}

static void close_file(struct stream *stream)
{
    close(((struct source *)stream)->fd);
}

struct stream *stream_open(const char *path, const struct input_options *options, struct error *error)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set_null(error, "cannot be opened: %s", strerror(errno));
    struct stat status = {0};
    struct stream *stream = NULL;
    struct source *source = fstat(fd, &status) != 0 || S_ISDIR(status.st_mode)
                                ? error_set_null(error, "is a folder; name the files in it")
                                : stream_push(&stream, sizeof *source, read_file, close_file, error);
    if (source)
        *source = (struct source){*stream, options, fd, !S_ISREG(status.st_mode),
                                  .size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0};
    else
        close(fd);
    return stream;
}

static ssize_t read_memory(struct stream *stream, char *room, size_t size)
{
    struct source *source = (struct source *)stream;
    size = LESSER(size, source->size - source->done);
    if (size)
        memcpy(room, source->memory + source->done, size);
    source->done += size;
    return (ssize_t)size;
}

struct stream *stream_open_memory(struct text bytes, struct error *error)
{
    struct stream *stream = NULL;
    struct source *source = stream_push(&stream, sizeof *source, read_memory, NULL, error);
    if (source)
        *source = (struct source){*stream, .memory = bytes.data, .size = bytes.length};
    return stream;
}

bool stream_fill(struct stream *stream)
{
    if (stream->ended)
        return false;
    size_t length = stream->end - stream->start;
    if (stream->start >= length || CAPACITY - stream->end < READ_BYTES) {
        memmove(stream->data, stream->data + stream->start, length);
        stream->start = 0;
        stream->end = length;
    }
    ssize_t got = -1;
    if (length > STREAM_MAX_WINDOW)
        error_format(&stream->error, 0, "has a record too long to pass over");
    else
        got = stream->read(stream, stream->data + stream->end, READ_BYTES);
    stream->ended = got <= 0;
    stream->failed = got < 0;
    stream->end += got > 0 ? (size_t)got : 0;
    return got > 0;
}

bool stream_stalls(struct stream *stream, nanos patience)
{
    for (; stream->below; stream = stream->below)
        if (stream_window(stream->below).length)
            return false;
    struct source *source = (struct source *)stream;
    return source->may_wait && !stream->ended && !wait_for_bytes(source, clock_monotonic() + patience);
}

void stream_skip_line(struct stream *stream)
{
    do {
        struct text window = stream_window(stream);
        const char *end = memchr(window.data, '\n', window.length);
        stream_consume(stream, end ? (size_t)(end + 1 - window.data) : window.length);
        if (end)
            return;
    } while (stream_fill(stream));
}

const struct error *stream_failure(const struct stream *stream)
{
    const struct error *deepest = NULL;
    for (; stream; stream = stream->below)
        if (stream->failed)
            deepest = &stream->error;
    return deepest;
}

double stream_progress(const struct stream *stream)
{
    while (stream->below)
        stream = stream->below;
    const struct source *source = (const struct source *)stream;
    return source->size ? LESSER(1.0, (double)source->done / (double)source->size) : -1;
}
