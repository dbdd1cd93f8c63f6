/* Answering a request. */
#include "ctl/http/auth.h"
#include "ctl/http/request.h"

#include <microhttpd.h>

/* A reader may pause, as a pager does, for this long. */
#define STREAM_STALL_SECONDS 3600U

static const struct {
    const char *name;
    unsigned status;
} failures[] = {
#define X(upper, lower, status) {#lower, status},
    FAILURES(X)
#undef X
};

static bool set_response(struct request *request, unsigned status, const char *type, struct MHD_Response *response,
                         struct error *error)
{
    if (!response)
        return error_no_memory(error);
    request->response = response;
    request->status = status;
    respond_header(request, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    respond_header(request, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    respond_header(request, "X-Content-Type-Options", "nosniff");
    respond_header(request, "Cross-Origin-Resource-Policy", "same-origin");
    if (status == MHD_HTTP_UNAUTHORIZED)
        respond_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer realm=\"trawl\"");
    return true;
}

void respond_header(struct request *request, const char *name, const char *value)
{
    if (request->response)
        MHD_add_response_header(request->response, name, value);
}

bool respond_bytes(struct request *request, unsigned status, const char *type, struct buffer *body, struct error *error)
{
    struct MHD_Response *response =
        body->failed ? NULL : MHD_create_response_from_buffer(body->length, body->data, MHD_RESPMEM_MUST_COPY);
    buffer_free(body);
    return set_response(request, status, type, response, error);
}

static int append_dump(const char *bytes, size_t size, void *buffer)
{
    buffer_add(buffer, bytes, size);
    return 0;
}

bool respond_json(struct request *request, unsigned status, json_t *json, struct error *error)
{
    struct buffer body = {0};
    if (json_dump_callback(json, append_dump, &body, JSON_COMPACT) != 0)
        body.failed = true;
    buffer_add_char(&body, '\n');
    json_decref(json);
    return respond_bytes(request, status, JSON_TYPE, &body, error);
}

static size_t failure_index(const struct error *failure)
{
    return (size_t)failure->code < COUNT_OF(failures) ? (size_t)failure->code : FAILURE_INTERNAL;
}

unsigned failure_status(const struct error *failure)
{
    return failures[failure_index(failure)].status;
}

static json_t *failure_json(const struct error *failure, json_t *diagnostics)
{
    return json_pack("{s:{s:s,s:s,s:o*}}", "error", "code", failures[failure_index(failure)].name, "message",
                     failure->message, "diagnostics", diagnostics);
}

bool respond_failure(struct request *request, const struct error *failure, json_t *diagnostics)
{
    return respond_json(request, failure_status(failure), failure_json(failure, diagnostics), IGNORE_ERROR);
}

void write_failure(struct buffer *out, const struct error *failure)
{
    json_auto_t *json = failure_json(failure, NULL);
    json_dump_callback(json, append_dump, out, JSON_COMPACT);
}

static ssize_t read_stream(void *context, UNUSED uint64_t offset, char *room, size_t size)
{
    struct stream *stream = context;
    while (stream->sent == stream->part.length) {
        if (stream->ended)
            return MHD_CONTENT_READER_END_OF_STREAM;
        buffer_clear(&stream->part);
        stream->sent = 0;
        stream->ended = !stream->fill(stream, &stream->part);
        if (stream->part.failed || !auth_still_holds(stream->request))
            return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    size = LESSER(size, stream->part.length - stream->sent);
    memcpy(room, stream->part.data + stream->sent, size);
    stream->sent += size;
    return (ssize_t)size;
}

static void free_stream(void *context)
{
    struct stream *stream = context;
    buffer_free(&stream->part);
    stream->free(stream);
}

bool respond_stream(struct request *request, const char *type, struct stream *stream, struct error *error)
{
    stream->request = request;
    struct MHD_Response *response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_PART_BYTES, read_stream, stream, free_stream);
    if (!response)
        free_stream(stream);
    MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, STREAM_STALL_SECONDS);
    return set_response(request, MHD_HTTP_OK, type, response, error);
}

void json_set_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name, json_integer((json_int_t)count));
}

json_t *json_text(struct text text)
{
    return json_stringn(text.data ? text.data : "", text.length);
}

json_t *json_text_or_null(struct text text)
{
    return text.length ? json_text(text) : json_null();
}

static json_t *json_written(void (*write)(struct buffer *, nanos), nanos value)
{
    struct buffer text = LOCAL_BUFFER(64);
    write(&text, value);
    return json_text(buffer_text(&text));
}

json_t *json_timestamp(nanos time)
{
    return json_written(timestamp_write, time);
}

json_t *json_duration(nanos duration)
{
    return json_written(duration_write, duration);
}
