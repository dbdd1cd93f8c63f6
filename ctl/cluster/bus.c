#include "ctl/cluster/bus.h"

#include "base/bytes.h"
#include "base/scope.h"

#include <inttypes.h>
#include <jansson.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

#define MARK_LIST 0xFE
#define MARK_PART 0xFF

#define CREATE_MILLISECONDS 5000

/* JetStream's `err_code`s. */
enum api_error {
    API_NO_MESSAGE = 10037,
    API_STREAM_EXISTS = 10058,
    API_NO_STREAM = 10059,
    API_WRONG_SEQUENCE = 10071,
};

/* ---- Requests ---- */

struct call {
    char subject[BUS_SUBJECT_BYTES];
    struct text body;
    struct bus_guard guard;
    int64_t milliseconds;
};

static natsStatus send_call(struct bus *bus, const struct call *call, natsMsg **reply)
{
    natsMsg *message = NULL;
    natsStatus status = natsMsg_Create(&message, call->subject, NULL, call->body.data, (int)call->body.length);
    if (status == NATS_OK && call->guard.kind != GUARD_NONE)
        status = natsMsgHeader_Set(message,
                                   call->guard.kind == GUARD_KEY ? "Nats-Expected-Last-Subject-Sequence"
                                                                 : "Nats-Expected-Last-Sequence",
                                   FORMATTED("%" PRIu64, call->guard.sequence));
    if (status == NATS_OK)
        status = bus_request(bus, message, call->milliseconds, reply);
    natsMsg_Destroy(message);
    return status;
}

/* `*answer` starts as NULL, and is for the caller to release, whatever the result. */
static enum bus_result make_call(struct bus *bus, const struct call *call, json_t **answer, struct error *error)
{
    natsMsg *reply = NULL;
    if (!bus_check_connected(bus, error))
        return BUS_FAILED;
    natsStatus status = send_call(bus, call, &reply);
    *answer = reply ? json_loadb(natsMsg_GetData(reply), (size_t)natsMsg_GetDataLength(reply), 0, NULL) : NULL;
    natsMsg_Destroy(reply);
    if (!*answer && (status == NATS_CONNECTION_DISCONNECTED || status == NATS_CONNECTION_CLOSED))
        return bus_fail(error, "no NATS server can be reached");
    if (!*answer)
        return bus_fail(error, "JetStream does not answer at %s (%s)", call->subject, natsStatus_GetText(status));
    const json_t *failure = json_object_get(*answer, "error");
    if (!failure)
        return BUS_OK;
    int code = (int)json_integer_value(json_object_get(failure, "err_code"));
    const char *description = json_string_value(json_object_get(failure, "description"));
    error_format(error, code, "JetStream refuses %s: %.200s", call->subject, description ? description : "no reason");
    return code == API_NO_MESSAGE ? BUS_ABSENT : code == API_WRONG_SEQUENCE ? BUS_CONFLICT : BUS_FAILED;
}

/* Takes `request`. */
static enum bus_result call_api(struct bus *bus, const char *action, const struct bus_stream *stream, json_t *request,
                                json_t **answer, struct error *error)
{
    AUTO_FREE char *body = json_dumps(request, JSON_COMPACT);
    json_decref(request);
    if (!body)
        return bus_fail(error, "out of memory");
    struct call call = {.body = text_of(body),
                        .milliseconds = strcmp(action, "CREATE") == 0 ? CREATE_MILLISECONDS : BUS_REQUEST_MILLISECONDS};
    snprintf(call.subject, sizeof call.subject, "$JS.API.STREAM.%s.%s", action, stream->name);
    return make_call(bus, &call, answer, error);
}

static uint64_t number_in(const json_t *object, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(object, name));
}

static struct text text_in(const json_t *object, const char *name)
{
    const json_t *string = json_object_get(object, name);
    return string ? (struct text){json_string_value(string), json_string_length(string)} : TEXT("");
}

/* ---- Streams ---- */

bool bus_create_stream(struct bus *bus, const struct bus_stream *stream, unsigned replicas, struct error *error)
{
    json_auto_t *answer = NULL;
    json_t *config = json_pack("{s:s,s:[s+],s:s,s:i,s:{s:s+,s:s+}}", "name", stream->name, "subjects", stream->prefix,
                               ".>", "storage", "file", "num_replicas", (int)replicas, "republish", "src",
                               stream->prefix, ".>", "dest", stream->copy, ".>");
    if (stream->is_bucket)
        json_object_update_new(config, json_pack("{s:i,s:b,s:b,s:s}", "max_msgs_per_subject", 1, "allow_rollup_hdrs",
                                                 true, "deny_delete", true, "discard", "new"));
    return call_api(bus, "CREATE", stream, config, &answer, error) == BUS_OK || error->code == API_STREAM_EXISTS;
}

enum bus_result bus_extent(struct bus *bus, const struct bus_stream *stream, struct bus_extent *extent,
                           struct error *error)
{
    json_auto_t *answer = NULL;
    enum bus_result result = call_api(bus, "INFO", stream, json_object(), &answer, error);
    const json_t *state = json_object_get(answer, "state");
    *extent =
        (struct bus_extent){number_in(state, "first_seq"), number_in(state, "last_seq"), number_in(state, "bytes")};
    return result == BUS_FAILED && error->code == API_NO_STREAM ? BUS_ABSENT : result;
}

bool bus_purge_keys(struct bus *bus, const struct bus_stream *stream, const char *start, struct error *error)
{
    json_auto_t *answer = NULL;
    json_t *request = json_pack("{s:o}", "filter", json_sprintf("%s.%s.>", stream->prefix, start));
    return request ? call_api(bus, "PURGE", stream, request, &answer, error) == BUS_OK : error_no_memory(error);
}

bool bus_purge(struct bus *bus, const struct bus_stream *stream, const char *parts_of, uint64_t sequence,
               struct error *error)
{
    if (sequence <= 1) /* JetStream takes these to mean everything */
        return true;
    json_auto_t *answer = NULL;
    json_t *request = json_pack("{s:I}", "seq", (json_int_t)sequence);
    if (parts_of && json_object_set_new(request, "filter", json_sprintf("%s.%s.part.>", stream->prefix, parts_of))) {
        json_decref(request);
        return error_no_memory(error);
    }
    return call_api(bus, "PURGE", stream, request, &answer, error) == BUS_OK;
}

/* ---- Writing ---- */

static enum bus_result publish(struct bus *bus, const struct call *call, uint64_t *sequence, struct error *error)
{
    json_auto_t *answer = NULL;
    enum bus_result result = make_call(bus, call, &answer, error);
    *sequence = number_in(answer, "seq");
    return result;
}

/* Leaves the list of the parts in `list`, and moves a guard on the whole stream past them. */
static enum bus_result publish_parts(struct bus *bus, const struct call *whole, struct bus_guard *guard,
                                     struct buffer *list, uint64_t *first, struct error *error)
{
    SCOPED(buffer) part = {0};
    enum bus_result result = BUS_OK;
    uint32_t nonce = arc4random();
    buffer_add_char(list, (char)MARK_LIST);
    for (size_t at = 0; result == BUS_OK && at < whole->body.length; at += BUS_PART_BYTES) {
        buffer_clear(&part);
        buffer_add_char(&part, (char)MARK_PART);
        buffer_add(&part, whole->body.data + at, LESSER(BUS_PART_BYTES, whole->body.length - at));
        list->failed |= part.failed;
        struct call call = {.body = buffer_text(&part),
                            .guard = guard->kind == GUARD_STREAM ? *guard : UNGUARDED,
                            .milliseconds = whole->milliseconds};
        snprintf(call.subject, sizeof call.subject, "%.200s.part.%" PRIx32 "-%zu", whole->subject, nonce,
                 at / BUS_PART_BYTES);
        uint64_t sequence;
        result = publish(bus, &call, &sequence, error);
        bytes_put_varint(list, sequence);
        *first = at ? *first : sequence;
        guard->sequence = guard->kind == GUARD_STREAM ? sequence : guard->sequence;
    }
    return list->failed ? bus_fail(error, "out of memory") : result;
}

enum bus_result bus_append(struct bus *bus, const struct bus_stream *stream, const char *key, struct text record,
                           struct bus_guard guard, struct bus_receipt *receipt, struct error *error)
{
    if (!bus_check_trusted(bus, error))
        return BUS_FAILED;
    struct call call = {.body = record, .guard = guard, .milliseconds = BUS_REQUEST_MILLISECONDS};
    snprintf(call.subject, sizeof call.subject, "%s.%s", stream->prefix, key);
    if (record.length <= BUS_PART_BYTES) {
        enum bus_result result = publish(bus, &call, &receipt->sequence, error);
        receipt->first = receipt->sequence;
        return result;
    }
    SCOPED(buffer) list = {0};
    nanos start = clock_monotonic();
    enum bus_result result = publish_parts(bus, &call, &call.guard, &list, &receipt->first, error);
    call.body = buffer_text(&list);
    if (result == BUS_OK)
        result = publish(bus, &call, &receipt->sequence, error);
    if (result != BUS_OK || stream->is_bucket || clock_monotonic() - start < BUS_APPEND_TIMEOUT)
        return result;
    return bus_fail(error, "JetStream took too long over a record of %zu MiB", record.length / MIB);
}

/* ---- Reading ---- */

static bool add_base64(struct buffer *out, struct text encoded)
{
    unsigned char *room = (unsigned char *)buffer_reserve(out, encoded.length);
    int length = room ? EVP_DecodeBlock(room, (const unsigned char *)encoded.data, (int)encoded.length) : -1;
    if (length < 0)
        return false;
    /* OpenSSL counts the padding as bytes. */
    out->length += (size_t)length - text_ends_with(encoded, TEXT("=")) - text_ends_with(encoded, TEXT("=="));
    return true;
}

/* Takes `request`. */
static enum bus_result get(struct bus *bus, const struct bus_stream *stream, json_t *request,
                           struct bus_message *message, struct error *error)
{
    json_auto_t *answer = NULL;
    enum bus_result result = call_api(bus, "MSG.GET", stream, request, &answer, error);
    const json_t *stored = json_object_get(answer, "message");
    message->sequence = number_in(stored, "seq");
    buffer_clear(&message->data);
    if (result == BUS_OK && (!message->sequence || !timestamp_parse(text_in(stored, "time"), &message->time) ||
                             !add_base64(&message->data, text_in(stored, "data"))))
        return bus_fail(error, "cannot read a message of the stream %s", stream->name);
    return result;
}

enum bus_result bus_get_next(struct bus *bus, const struct bus_stream *stream, const char *key, uint64_t sequence,
                             struct bus_message *message, struct error *error)
{
    json_t *request = json_pack("{s:I,s:s++}", "seq", (json_int_t)GREATER(sequence, 1), "next_by_subj", stream->prefix,
                                ".", key ? key : ">");
    return get(bus, stream, request, message, error);
}

enum bus_result bus_get_last(struct bus *bus, const struct bus_stream *stream, const char *key,
                             struct bus_message *message, struct error *error)
{
    enum bus_result result =
        get(bus, stream, json_pack("{s:s++}", "last_by_subj", stream->prefix, ".", key), message, error);
    if (result != BUS_OK)
        return result;
    /* Its parts go only once a later record has taken its place. */
    return bus_assemble(bus, stream, message, error) == BUS_OK ? BUS_OK : BUS_FAILED;
}

bool bus_is_part(struct text message)
{
    return message.length && (unsigned char)message.data[0] == MARK_PART;
}

enum bus_result bus_assemble(struct bus *bus, const struct bus_stream *stream, struct bus_message *message,
                             struct error *error)
{
    if (!message->data.length || (unsigned char)message->data.data[0] != MARK_LIST)
        return BUS_OK;
    SCOPED(buffer) listed = message->data;
    SCOPED(bus_message) part = {0};
    message->data = (struct buffer){0};
    for (struct byte_reader list = {{listed.data + 1, listed.length - 1}}; list.rest.length && !list.failed;) {
        enum bus_result result =
            get(bus, stream, json_pack("{s:I}", "seq", (json_int_t)bytes_get_varint(&list)), &part, error);
        if (result != BUS_OK)
            return result;
        if (part.data.length)
            buffer_add(&message->data, part.data.data + 1, part.data.length - 1);
    }
    return message->data.failed ? bus_fail(error, "out of memory") : BUS_OK;
}

bool bus_find_retained(struct bus *bus, const struct bus_stream *stream, nanos age, size_t bytes, uint64_t *sequence,
                       struct error *error)
{
    struct bus_extent extent;
    if (bus_extent(bus, stream, &extent, error) != BUS_OK)
        return false;
    uint64_t low = GREATER(extent.first, 1), high = extent.last + 1;
    if (extent.bytes > bytes && high > low)
        low += (uint64_t)((double)(high - low) * (1 - (double)bytes / (double)extent.bytes));
    SCOPED(bus_message) message = {0};
    enum bus_result result = BUS_OK;
    /* The first probe is the usual end of it. */
    for (uint64_t probe = low; result == BUS_OK && low < high; probe = low + (high - low) / 2) {
        result = bus_get_next(bus, stream, NULL, probe, &message, error);
        if (result == BUS_OK && nanos_add(message.time, age) < clock_wall())
            low = message.sequence + 1;
        else
            high = probe;
    }
    *sequence = low;
    return result != BUS_FAILED;
}
