#include "ctl/delivery/http_request.h"

#include "ctl/registry/failure.h"

#include <stdio.h>

#define REQUEST_SECONDS 30L
#define FIRST_DELAY (100 * MILLISECOND)
#define LONGEST_DELAY (30 * SECOND)

/* Checking here, and not only when subscribing, covers a name that has since come to mean another address. */
static curl_socket_t open_socket(void *context, UNUSED curlsocktype purpose, struct curl_sockaddr *address)
{
    struct delivery_guard *guard = context;
    if (!target_check_http(guard->policy, endpoint_from_sockaddr(&address->addr), &guard->refusal))
        return CURL_SOCKET_BAD;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static size_t ignore_answer(UNUSED char *bytes, size_t size, size_t count, UNUSED void *context)
{
    return size * count;
}

static long status_of(const struct delivery_guard *guard)
{
    long status = 0;
    curl_easy_getinfo(guard->request, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

/* JADE's answer has no length, and yet it keeps the connection open. So such an answer ends with its headers. */
static size_t watch_header(char *bytes, UNUSED size_t size, size_t count, void *context)
{
    struct delivery_guard *guard = context;
    const char *colon = memchr(bytes, ':', count);
    struct text name = {bytes, colon ? (size_t)(colon - bytes) : 0};
    guard->has_length |=
        text_equal_caseless(name, TEXT("Content-Length")) || text_equal_caseless(name, TEXT("Transfer-Encoding"));
    guard->hung_up = !text_trim((struct text){bytes, count}).length && !guard->has_length && status_of(guard) >= 200 &&
                     status_of(guard) != 204;
    return guard->hung_up ? 0 : count;
}

bool delivery_client_configure(CURL *request, struct delivery_guard *guard)
{
    guard->request = request;
    curl_easy_setopt(request, CURLOPT_HEADERFUNCTION, watch_header);
    curl_easy_setopt(request, CURLOPT_HEADERDATA, guard);
    curl_easy_setopt(request, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(request, CURLOPT_QUICK_EXIT, 1L); /* or ending it would wait for its name lookup */
    curl_easy_setopt(request, CURLOPT_TIMEOUT, REQUEST_SECONDS);
    curl_easy_setopt(request, CURLOPT_WRITEFUNCTION, ignore_answer);
    curl_easy_setopt(request, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(request, CURLOPT_OPENSOCKETDATA, guard);
    curl_easy_setopt(request, CURLOPT_ERRORBUFFER, guard->detail);
    curl_easy_setopt(request, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(request, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(request, CURLOPT_USERAGENT, "trawld/" TRAWL_VERSION);
    /* This replaces libcurl's bundle, but not its folder of the same authorities. */
    return (!*guard->ca_file || curl_easy_setopt(request, CURLOPT_CAINFO, guard->ca_file) == CURLE_OK) &&
           curl_easy_setopt(request, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK &&
           curl_easy_setopt(request, CURLOPT_PROXY, "") == CURLE_OK;
}

bool delivery_begin(struct delivery_guard *guard, CURLM *transfers, struct text body)
{
    guard->refusal.message[0] = guard->detail[0] = '\0';
    guard->has_length = guard->hung_up = false;
    curl_easy_setopt(guard->request, CURLOPT_POSTFIELDSIZE, (long)body.length);
    curl_easy_setopt(guard->request, CURLOPT_POSTFIELDS, body.data);
    return curl_multi_add_handle(transfers, guard->request) == CURLM_OK;
}

bool delivery_run(CURLM *transfers, delivery_finish_fn *finish, void *context)
{
    int count;
    bool finished = false;
    curl_multi_perform(transfers, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(transfers, &count)); finished = true) {
        char *owner;
        CURLcode result = message->data.result;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        curl_multi_remove_handle(transfers, message->easy_handle);
        finish(context, owner, result);
    }
    return finished;
}

nanos delivery_back_off(nanos *delay)
{
    *delay = LESSER(GREATER(2 * *delay, FIRST_DELAY), LONGEST_DELAY);
    return clock_monotonic() + *delay;
}

const char *delivery_failure(struct delivery_guard *guard, CURLcode result)
{
    if (result == CURLE_OK || guard->hung_up) {
        long status = status_of(guard);
        snprintf(guard->detail, sizeof guard->detail, "the subscriber answered with status %ld%s", status,
                 status / 100 == 3 ? ", and redirects are not followed" : "");
        return status / 100 == 2 ? NULL : guard->detail;
    }
    if (guard->refusal.message[0])
        return guard->refusal.message;
    bool about_tls = result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CONNECT_ERROR ||
                     result == CURLE_SSL_CACERT_BADFILE;
    return about_tls && guard->detail[0] ? guard->detail : curl_easy_strerror(result);
}

unsigned delivery_refusal(const struct delivery_guard *guard, CURLcode result)
{
    long status = result == CURLE_OK || guard->hung_up ? status_of(guard) : 0;
    bool would_meet_any_body = status == 401 || status == 403 || status == 404 || status == 408 || status == 429;
    return status / 100 == 4 && !would_meet_any_body ? (unsigned)status : 0;
}

static bool check_name(struct text name, struct error *error)
{
    /* These say where a request ends or what it is for, so one of them could smuggle in another request. */
    static const char *const reserved[] = {"Connection", "Content-Length", "Expect",  "Host",
                                           "TE",         "Trailer",        "Upgrade", "Transfer-Encoding"};
    bool valid = name.length;
    for (size_t i = 0; i < name.length; i++)
        valid &= ascii_is_letter(name.data[i]) || ascii_is_digit(name.data[i]) ||
                 (name.data[i] && strchr("!#$%&'*+-.^_`|~", name.data[i]));
    if (!valid)
        return error_set_code(error, FAILURE_BAD_REQUEST,
                              "a header's name must be letters, digits and hyphens, as in X-Api-Key");
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (text_equal_caseless(name, text_of(reserved[i])))
            return error_set_code(error, FAILURE_BAD_REQUEST, "the header %s is trawld's own to set", reserved[i]);
    return true;
}

static bool check_value(struct text name, struct text value, struct error *error)
{
    bool valid = text_trim(value).length;
    for (size_t i = 0; i < value.length; i++)
        valid &= value.data[i] == '\t' || ((unsigned char)value.data[i] >= ' ' && value.data[i] != 0x7f);
    return valid ||
           error_set_code(error, FAILURE_BAD_REQUEST,
                          "the header %.*s needs a value that is one line, with no control characters", BRIEFLY(name));
}

bool delivery_read_headers(json_t *object, struct buffer *lines, struct error *error)
{
    if (!json_is_object(object))
        return error_set_code(error, FAILURE_BAD_REQUEST, "\"headers\" must be an object of names and values");
    for (void *member = json_object_iter(object); member; member = json_object_iter_next(object, member)) {
        const json_t *string = json_object_iter_value(member);
        struct text name = {json_object_iter_key(member), json_object_iter_key_len(member)};
        struct text value = {json_string_value(string), json_string_length(string)};
        if (!check_name(name, error) || !check_value(name, value, error))
            return false;
        buffer_printf(lines, "%.*s: %.*s\n", TEXT_ARGS(name), TEXT_ARGS(text_trim(value)));
    }
    if (json_object_size(object) > DELIVERY_MAX_HEADERS || lines->length > DELIVERY_MAX_HEADER_BYTES)
        return error_set_code(error, FAILURE_BAD_REQUEST, "a subscription may have %d headers, of %zu KiB in all",
                              DELIVERY_MAX_HEADERS, DELIVERY_MAX_HEADER_BYTES / KIB);
    return !lines->failed || error_no_memory(error);
}

static bool next_line(struct text *lines, struct text *line, struct text *name)
{
    const char *end = lines->length ? memchr(lines->data, '\n', lines->length) : NULL;
    const char *colon = end ? memchr(lines->data, ':', (size_t)(end - lines->data)) : NULL;
    if (!colon)
        return false;
    *line = (struct text){lines->data, (size_t)(end - lines->data)};
    *name = (struct text){lines->data, (size_t)(colon - lines->data)};
    *lines = (struct text){end + 1, lines->length - line->length - 1};
    return true;
}

json_t *delivery_header_names(struct text lines)
{
    json_t *names = json_array();
    for (struct text line, name; next_line(&lines, &line, &name);)
        json_array_append_new(names, json_stringn(name.data, name.length));
    return names;
}

/* Empties `line`. Frees the list when memory runs out. */
static struct curl_slist *append(struct curl_slist *list, struct buffer *line)
{
    const char *string = buffer_string(line);
    struct curl_slist *longer = list && !line->failed ? curl_slist_append(list, string) : NULL;
    if (!longer)
        curl_slist_free_all(list);
    buffer_clear(line);
    return longer;
}

static struct curl_slist *header_list(struct text lines, const char *content_type)
{
    struct curl_slist *list = curl_slist_append(NULL, "Expect:");
    struct buffer copy = {0};
    bool has_type = false;
    for (struct text line, name; next_line(&lines, &line, &name);) {
        has_type |= text_equal_caseless(name, TEXT("Content-Type"));
        buffer_add_text(&copy, line);
        list = append(list, &copy);
    }
    if (!has_type) {
        buffer_printf(&copy, "Content-Type: %s", content_type);
        list = append(list, &copy);
    }
    buffer_free(&copy);
    return list;
}

bool delivery_set_headers(CURL *request, struct curl_slist **list, struct text lines, const char *content_type)
{
    struct curl_slist *made = header_list(lines, content_type);
    if (!made)
        return false;
    curl_easy_setopt(request, CURLOPT_HTTPHEADER, made);
    curl_slist_free_all(*list);
    *list = made;
    return true;
}
