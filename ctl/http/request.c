/* Reading a request. */
#include "ctl/http/request.h"

#include "base/number.h"
#include "base/utf8.h"

#include <microhttpd.h>
#include <poll.h>

static int hex_digit(char c)
{
    c = ascii_lower(c);
    return ascii_is_digit(c) ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* Into room that `request_parse` has reserved, so that earlier results stay where they are. */
static struct text percent_decode(struct request *request, struct text encoded)
{
    struct buffer *out = &request->query_text;
    size_t start = out->length;
    for (size_t i = 0; i < encoded.length; i++) {
        char c = encoded.data[i];
        if (c == '%' && i + 2 < encoded.length && hex_digit(encoded.data[i + 1]) >= 0 &&
            hex_digit(encoded.data[i + 2]) >= 0) {
            c = (char)(hex_digit(encoded.data[i + 1]) * 16 + hex_digit(encoded.data[i + 2]));
            i += 2;
        }
        buffer_add_char(out, c);
    }
    return (struct text){out->data + start, out->length - start};
}

static enum MHD_Result add_parameter(void *query, UNUSED enum MHD_ValueKind kind, const char *name, const char *value)
{
    struct query_parameter parameter = {text_of(name), text_of(value ? value : "")};
    if (*name)
        buffer_add(query, &parameter, sizeof parameter);
    return MHD_YES;
}

bool request_parse(struct request *request, struct text name, const char *accepted, struct error *error)
{
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, add_parameter, &request->query);
    struct query_parameter *parameters = (struct query_parameter *)request->query.data;
    size_t count = request->query.length / sizeof *parameters, size = name.length + 1;
    for (size_t i = 0; i < count; i++)
        size += parameters[i].name.length + parameters[i].value.length;
    if (request->query.failed || !buffer_reserve(&request->query_text, size))
        return error_no_memory(error);
    request->name = percent_decode(request, name);
    for (size_t i = 0; i < count; i++) {
        parameters[i].name = percent_decode(request, parameters[i].name);
        parameters[i].value = percent_decode(request, parameters[i].value);
        if (!text_is_among(parameters[i].name, accepted))
            return error_set_code(error, FAILURE_BAD_REQUEST, "unknown parameter '%.*s'; this route takes: %s",
                                  BRIEFLY(parameters[i].name), *accepted ? accepted : "none");
    }
    return utf8_valid(buffer_text(&request->query_text)) ||
           error_set_code(error, FAILURE_BAD_REQUEST, "the URL does not decode to UTF-8");
}

void request_free(struct request *request)
{
    buffer_free(&request->query);
    buffer_free(&request->query_text);
}

bool request_next(const struct request *request, const char *name, size_t *position, struct text *value)
{
    const struct query_parameter *parameters = (const struct query_parameter *)request->query.data;
    while (*position < request->query.length / sizeof *parameters) {
        const struct query_parameter *parameter = &parameters[(*position)++];
        if (text_equal(parameter->name, text_of(name))) {
            *value = parameter->value;
            return true;
        }
    }
    return false;
}

struct text request_query(const struct request *request, const char *name)
{
    struct text value = {0};
    request_next(request, name, &(size_t){0}, &value);
    return value;
}

bool request_flag(const struct request *request, const char *name, bool *flag, struct error *error)
{
    struct text value = request_query(request, name);
    if (!value.data)
        return true;
    *flag = !value.length || text_is_among(value, "true 1");
    return *flag || text_is_among(value, "false 0") ||
           error_set_code(error, FAILURE_BAD_REQUEST, "%s must be true or false, not '%.*s'", name, BRIEFLY(value));
}

bool request_count(const struct request *request, const char *name, uint64_t *count, struct error *error)
{
    struct text text = request_query(request, name);
    struct value number;
    if (!text.data)
        return true;
    if (!number_parse(text, &number) || number.kind != VALUE_INT || number.integer < 0)
        return error_set_code(error, FAILURE_BAD_REQUEST, "%s must be a whole number, not '%.*s'", name, BRIEFLY(text));
    *count = (uint64_t)number.integer;
    return true;
}

struct endpoint request_peer(const struct request *request)
{
    return endpoint_from_sockaddr(
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
}

bool request_client_has_gone(const struct request *request)
{
    int socket = MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    return poll(&(struct pollfd){socket, POLLRDHUP}, 1, 0) > 0;
}

struct text request_header(const struct request *request, const char *name)
{
    const char *value = MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
    return text_of(value ? value : "");
}

bool request_type_is(const struct request *request, const char *type)
{
    return text_equal_caseless(text_first(request_header(request, MHD_HTTP_HEADER_CONTENT_TYPE), strlen(type)),
                               text_of(type));
}

static bool check_members(json_t *object, const char *accepted, struct error *error)
{
    if (!json_is_object(object))
        return error_set_code(error, FAILURE_BAD_REQUEST, "the body must be a JSON object");
    for (void *member = json_object_iter(object); member; member = json_object_iter_next(object, member))
        if (!text_is_among(text_of(json_object_iter_key(member)), accepted))
            return error_set_code(error, FAILURE_BAD_REQUEST, "unknown member '%.120s'; this route takes: %s",
                                  json_object_iter_key(member), accepted);
    return true;
}

json_t *request_json(const struct request *request, const char *accepted, struct error *error)
{
    struct text body = request->body.length ? request->body : TEXT("{}");
    json_error_t problem;
    json_t *object = json_loadb(body.data, body.length, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &problem);
    if (object && check_members(object, accepted, error))
        return object;
    if (!object)
        error_format(error, FAILURE_BAD_REQUEST, "the body is not JSON: %d:%d: %s", problem.line, problem.column,
                     problem.text);
    json_decref(object);
    return NULL;
}

bool request_member(const json_t *object, const char *name, struct text *value, struct error *error)
{
    const json_t *member = json_object_get(object, name);
    *value = (struct text){json_string_value(member), json_string_length(member)};
    return value->data || !member || json_is_null(member) ||
           error_set_code(error, FAILURE_BAD_REQUEST, "\"%s\" must be a string", name);
}
