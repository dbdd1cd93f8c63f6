/* An HTTP request as a route sees it, and the ways to answer. A route runs on its connection's own thread, once the
 * whole body has come, and may block. It answers and returns true, or fails with an `enum failure`, which becomes the
 * answer. */
#pragma once

#include "base/failure.h"
#include "base/net/endpoint.h"
#include "base/timestamp.h"
#include "ctl/http/role.h"

#include <jansson.h>

struct request {
    void *context; /* the router's */
    struct text body;
    struct text name; /* the path's variable part, decoded */
    struct caller caller;

    /* The server's own. */
    struct auth *auth;
    struct MHD_Connection *connection;
    struct MHD_Response *response;
    unsigned status;
    struct buffer query;      /* of `struct query_parameter` */
    struct buffer query_text; /* what they borrow */
};

struct query_parameter {
    struct text name, value; /* decoded */
};

/* Decodes the path's variable part and the query, which may hold only the `accepted` names (with spaces between). */
bool request_parse(struct request *request, struct text name, const char *accepted, struct error *error);
void request_free(struct request *request);

/* The next value of a query parameter at or after `*position`, which starts at 0. */
bool request_next(const struct request *request, const char *name, size_t *position, struct text *value);
/* Its first value; `data` is NULL when there is none. */
struct text request_query(const struct request *request, const char *name);
/* These leave the result alone when the parameter is absent. */
bool request_flag(const struct request *request, const char *name, bool *flag, struct error *error);
bool request_count(const struct request *request, const char *name, uint64_t *count, struct error *error);

struct endpoint request_peer(const struct request *request);
/* It may be asked for as long as a stream lasts. */
bool request_client_has_gone(const struct request *request);

/* "" when absent. */
struct text request_header(const struct request *request, const char *name);
/* Whether the Content-Type starts with this, in any case. */
bool request_type_is(const struct request *request, const char *type);

/* The body as an object with only the `accepted` members. No body is an empty object. The caller releases it. */
json_t *request_json(const struct request *request, const char *accepted, struct error *error);
/* A string member. `data` is NULL when it is absent or null. */
bool request_member(const json_t *object, const char *name, struct text *value, struct error *error);

/* Takes the buffer's contents. */
bool respond_bytes(struct request *request, unsigned status, const char *type, struct buffer *body,
                   struct error *error);
/* Takes the reference. NULL means that memory ran out. */
bool respond_json(struct request *request, unsigned status, json_t *json, struct error *error);
/* Takes `diagnostics`, which may be NULL. */
bool respond_failure(struct request *request, const struct error *failure, json_t *diagnostics);
/* After one of the others. */
void respond_header(struct request *request, const char *name, const char *value);

/* An answer that is made as the client takes it. Embed it in the state that it needs. */
struct stream {
    /* Appends the next part, which may be empty, waiting a short while at most. False after the last part. */
    bool (*fill)(struct stream *stream, struct buffer *out);
    void (*free)(struct stream *stream);

    const struct request *request; /* `respond_stream` sets it too */

    /* The server's own. */
    struct buffer part;
    size_t sent;
    bool ended;
};

/* Takes the stream, even on failure. */
bool respond_stream(struct request *request, const char *type, struct stream *stream, struct error *error);

#define JSON_TYPE "application/json"
#define JSON_LINES_TYPE "application/x-ndjson"
/* A good size for a stream's part. */
#define STREAM_PART_BYTES (64 * KIB)

unsigned failure_status(const struct error *failure);
/* {"error":{...}}, with no newline. */
void write_failure(struct buffer *out, const struct error *failure);

void json_set_count(json_t *object, const char *name, uint64_t count);
json_t *json_text(struct text text);
/* null for an empty text. */
json_t *json_text_or_null(struct text text);
json_t *json_timestamp(nanos time);
json_t *json_duration(nanos duration);
