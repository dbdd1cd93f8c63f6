/* Streams that unpack or convert the one below them. */
#include "ctl/input/stream.h"

#include "base/charset.h"

#include <archive.h>
#define ZLIB_CONST
#include <zlib.h>

/* gzip is left to zlib, since libarchive does not check its checksum and so would pass damaged events on. */
struct gunzip {
    struct stream stream;
    z_stream zlib;
    bool in_member; /* gzip files may be joined end to end */
};

static ssize_t read_gzip(struct stream *stream, char *room, size_t size)
{
    struct gunzip *gunzip = (struct gunzip *)stream;
    z_stream *zlib = &gunzip->zlib;
    zlib->next_out = (Bytef *)room;
    zlib->avail_out = (uInt)size;
    while (zlib->avail_out == size) {
        if (!gunzip->in_member && !stream_need(stream->below, 1))
            return 0;
        struct text packed = stream_window(stream->below);
        zlib->next_in = (const Bytef *)packed.data;
        zlib->avail_in = (uInt)packed.length;
        int result = inflate(zlib, Z_SYNC_FLUSH);
        stream_consume(stream->below, packed.length - zlib->avail_in);
        gunzip->in_member = result != Z_STREAM_END;
        if (result == Z_STREAM_END) {
            inflateReset(zlib);
        } else if (result == Z_BUF_ERROR ? !stream_fill(stream->below) : result != Z_OK) {
            error_format(&stream->error, 0, "the gzip data is %s; fetch or compress the file again",
                         result == Z_BUF_ERROR ? "cut short" : "damaged");
            return -1;
        }
    }
    return (ssize_t)(size - zlib->avail_out);
}

static void release_gzip(struct stream *stream)
{
    inflateEnd(&((struct gunzip *)stream)->zlib);
}

bool stream_gunzip(struct stream **top, struct error *error)
{
    enum {
        GZIP_WRAPPER = 16
    };
    struct gunzip *gunzip = stream_push(top, sizeof *gunzip, read_gzip, release_gzip, error);
    return gunzip && (inflateInit2(&gunzip->zlib, MAX_WBITS + GZIP_WRAPPER) == Z_OK || error_no_memory(error));
}

struct decompressor {
    struct stream stream;
    struct archive *archive;
    const char *method;
    int64_t lent;
    bool opened;
};

static la_ssize_t lend_window(UNUSED struct archive *archive, void *context, const void **bytes)
{
    struct decompressor *filter = context;
    stream_need(filter->stream.below, 1);
    struct text window = stream_window(filter->stream.below);
    stream_consume(filter->stream.below, window.length);
    filter->lent += (int64_t)window.length;
    *bytes = window.data;
    return (la_ssize_t)window.length;
}

static ssize_t read_decompressed(struct stream *stream, char *room, size_t size)
{
    struct decompressor *filter = (struct decompressor *)stream;
    struct archive_entry *entry;
    int status = filter->opened ? ARCHIVE_OK : archive_read_open(filter->archive, filter, NULL, lend_window, NULL);
    if (!filter->opened && status == ARCHIVE_OK)
        status = archive_read_next_header(filter->archive, &entry);
    filter->opened = true;
    ssize_t got = status == ARCHIVE_OK    ? archive_read_data(filter->archive, room, size)
                  : status == ARCHIVE_EOF ? 0
                                          : -1;
    /* libarchive takes anything that does not start a stream for the end, or for data that is not compressed. */
    if (got >= 0 && archive_filter_count(filter->archive) > 1 &&
        (got || (!stream_need(stream->below, 1) && archive_filter_bytes(filter->archive, -1) == filter->lent)))
        return got;
    error_format(&stream->error, 0, "the %s data is damaged or cut short; fetch or compress the file again",
                 filter->method);
    return -1;
}

static void release_decompressor(struct stream *stream)
{
    archive_read_free(((struct decompressor *)stream)->archive);
}

bool stream_decompress(struct stream **top, const char *method, struct error *error)
{
    struct decompressor *filter = stream_push(top, sizeof *filter, read_decompressed, release_decompressor, error);
    if (!filter)
        return false;
    if (!(filter->archive = archive_read_new()))
        return error_no_memory(error);
    archive_read_support_filter_zstd(filter->archive);
    archive_read_support_filter_xz(filter->archive);
    archive_read_support_filter_bzip2(filter->archive);
    archive_read_support_format_raw(filter->archive);
    archive_read_support_format_empty(filter->archive);
    filter->method = method;
    return true;
}

struct to_utf8 {
    struct stream stream;
    struct converter converter;
};

static ssize_t read_converted(struct stream *stream, char *room, size_t size)
{
    struct converter *converter = &((struct to_utf8 *)stream)->converter;
    struct buffer out = buffer_fixed(room, size);
    for (bool last = false;; last = !stream_fill(stream->below)) {
        struct text raw = stream_window(stream->below), unread = raw;
        converter_run(converter, &unread, last, &out);
        stream_consume(stream->below, raw.length - unread.length);
        if (last && !out.length)
            converter_finish(converter, &out);
        if (last || out.length)
            return (ssize_t)out.length;
    }
}

static void release_converter(struct stream *stream)
{
    converter_close(&((struct to_utf8 *)stream)->converter);
}

bool stream_to_utf8(struct stream **top, const char *charset, struct error *error)
{
    struct to_utf8 *filter = stream_push(top, sizeof *filter, read_converted, release_converter, error);
    return filter && converter_open(&filter->converter, charset, error);
}

struct line_ends {
    struct stream stream;
    bool after_cr;
};

static ssize_t read_line_ends(struct stream *stream, char *room, size_t size)
{
    struct line_ends *ends = (struct line_ends *)stream;
    size_t length = 0;
    while (!length && stream_need(stream->below, 1)) {
        struct text raw = text_first(stream_window(stream->below), size);
        for (size_t i = 0; i < raw.length; i++) {
            char c = raw.data[i];
            if (c != '\n' || !ends->after_cr)
                room[length++] = c == '\r' ? '\n' : c;
            ends->after_cr = c == '\r';
        }
        stream_consume(stream->below, raw.length);
    }
    return (ssize_t)length;
}

bool stream_cr_to_lf(struct stream **top, struct error *error)
{
    return stream_push(top, sizeof(struct line_ends), read_line_ends, NULL, error);
}
