#include "client/api.h"

#include "client/credentials.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_SERVER "http://127.0.0.1:7401"
#define CONNECT_SECONDS 5L
#define DEFAULT_MAX_SILENCE (600 * SECOND)
#define MAX_ANSWER_BYTES (256 * MIB) /* or of one line of it */

struct client {
    CURL *curl;
    struct buffer base; /* the URL, with no slash at its end */
    char *host;
    struct credentials credentials;
    char detail[CURL_ERROR_SIZE];
    const char *hint;
    void (*between_lines)(void);
    struct sockaddr_in local; /* its family is 0 when it is unknown */
};

struct transfer {
    struct client *client;
    const struct request *request;
    struct buffer body;
    bool stopped;
};

static bool parse_server(struct client *client, const char *given, struct error *error)
{
    buffer_printf(&client->base, "%s%s", strstr(given, "://") ? "" : "http://", given);
    while (text_ends_with(buffer_text(&client->base), TEXT("/")))
        client->base.length--;
    const char *base = buffer_string(&client->base);
    CURLU *url = curl_url();
    bool valid = (strncmp(base, "http://", 7) == 0 || strncmp(base, "https://", 8) == 0) && !strpbrk(base, "?#") &&
                 curl_url_set(url, CURLUPART_URL, base, 0) == CURLUE_OK &&
                 curl_url_get(url, CURLUPART_HOST, &client->host, 0) == CURLUE_OK;
    curl_url_cleanup(url);
    return valid || error_set_code(error, TRAWL_INVALID,
                                   "'%.200s' is not a server's address; write it as " DEFAULT_SERVER, given);
}

struct client *client_open(const char *url, const char *hint, void (*between_lines)(void), struct error *error)
{
    const char *given = url ? url : getenv("TRAWL_SERVER");
    struct client *client = malloc(sizeof *client);
    if (client)
        *client = (struct client){curl_easy_init(), .hint = hint, .between_lines = between_lines};
    if (!client || !client->curl)
        error_format(error, 0, "cannot start libcurl");
    else if (parse_server(client, given && *given ? given : DEFAULT_SERVER, error) &&
             credentials_from_environment(&client->credentials, error))
        return client;
    client_free(client);
    return NULL;
}

bool client_replace(struct client **client, const char *url, struct error *error)
{
    struct client *opened = client_open(url, "the server's address", NULL, error);
    if (!opened)
        return false;
    if (*client) {
        credentials_free(&opened->credentials);
        opened->credentials = (*client)->credentials;
        (*client)->credentials = (struct credentials){0};
    }
    client_free(*client);
    *client = opened;
    return true;
}

bool client_has_setting(const char *name)
{
    return strcmp(name, "server") == 0 || credentials_has_setting(name);
}

bool client_set(struct client **client, const char *name, const char *value, struct error *error)
{
    if (strcmp(name, "server") == 0)
        return client_replace(client, value, error);
    return (*client || client_replace(client, NULL, error)) &&
           credentials_set(&(*client)->credentials, name, value, error);
}

void client_free(struct client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    curl_free(client->host);
    credentials_free(&client->credentials);
    buffer_free(&client->base);
    free(client);
}

const char *client_host(const struct client *client)
{
    return client->host;
}

bool client_local_address(const struct client *client, struct sockaddr_in *address)
{
    *address = client->local;
    return address->sin_family == AF_INET;
}

static bool is_success(CURL *curl)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status / 100 == 2;
}

/* `searched` bytes of the body are known to have no line end. */
static void pass_on_lines(struct transfer *transfer, size_t searched)
{
    struct buffer *body = &transfer->body;
    size_t start = 0;
    for (char *end; !transfer->stopped && (end = memchr(body->data + searched, '\n', body->length - searched));) {
        struct text line = {body->data + start, (size_t)(end - body->data) - start};
        searched = start += line.length + 1;
        line.length -= text_ends_with(line, TEXT("\r"));
        transfer->stopped = !transfer->request->on_line(transfer->request->context, line);
    }
    memmove(body->data, body->data + start, body->length - start);
    body->length -= start;
}

static size_t receive(char *bytes, UNUSED size_t one, size_t length, void *context)
{
    struct transfer *transfer = context;
    if (transfer->request->on_bytes && is_success(transfer->client->curl)) {
        transfer->stopped = !transfer->request->on_bytes(transfer->request->context, (struct text){bytes, length});
        return transfer->stopped ? 0 : length;
    }
    size_t earlier = transfer->body.length;
    buffer_add(&transfer->body, bytes, length);
    if (transfer->body.failed || transfer->body.length > MAX_ANSWER_BYTES)
        return 0;
    if (transfer->request->on_line && is_success(transfer->client->curl))
        pass_on_lines(transfer, earlier);
    return transfer->stopped ? 0 : length;
}

static int is_cancelled(void *context, UNUSED curl_off_t to_get, UNUSED curl_off_t got, UNUSED curl_off_t to_send,
                        UNUSED curl_off_t sent)
{
    const struct transfer *transfer = context;
    if (transfer->request->on_line && transfer->client->between_lines)
        transfer->client->between_lines();
    return transfer->request->cancel && *transfer->request->cancel;
}

static int note_connection(void *context, UNUSED char *remote, char *local, UNUSED int remote_port,
                           UNUSED int local_port)
{
    struct sockaddr_in *address = context;
    address->sin_family = inet_pton(AF_INET, local, &address->sin_addr) == 1 ? AF_INET : 0;
    return CURL_PREREQFUNC_OK;
}

static CURLcode perform(struct transfer *transfer)
{
    const struct request *request = transfer->request;
    CURL *curl = transfer->client->curl;
    struct buffer url = {0}, content_type = {0};
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    buffer_printf(&url, "%s%s", buffer_string(&transfer->client->base), request->path);
    curl_easy_reset(curl); /* which keeps the connection */
    curl_easy_setopt(curl, CURLOPT_URL, buffer_string(&url));
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "libtrawl/" TRAWL_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, note_connection);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, &transfer->client->local);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME,
                     (long)((request->max_silence ? request->max_silence : DEFAULT_MAX_SILENCE) / SECOND));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->client->detail);
    credentials_apply(&transfer->client->credentials, curl);
    const char *host = transfer->client->host;
    if (strncmp(host, "127.", 4) == 0 || strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
        strcmp(host, "0.0.0.0") == 0)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (request->content_type) {
        buffer_printf(&content_type, "Content-Type: %s", request->content_type);
        headers = curl_slist_append(headers, buffer_string(&content_type));
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.data ? request->body.data : "");
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.length);
    }
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    CURLcode result = curl_easy_perform(curl);
    curl_slist_free_all(headers);
    buffer_free(&url);
    buffer_free(&content_type);
    return result;
}

static bool judge(struct client *client, CURLcode result, const struct request *request, struct answer *answer)
{
    const char *base = buffer_string(&client->base);
    struct text message = member_text(json_object_get(answer->json, "error"), "message");
    struct error *failure = &answer->failure;
    if (result == CURLE_COULDNT_CONNECT || result == CURLE_COULDNT_RESOLVE_HOST)
        return error_set(failure, "cannot reach trawld at %s (%s); start it, or give %s or $TRAWL_SERVER", base,
                         curl_easy_strerror(result), client->hint);
    answer->untrusted = result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
    if (answer->untrusted)
        return error_set(failure, "cannot trust %s (%s); name its authority's certificate in $TRAWL_CA_FILE", base,
                         client->detail);
    if (message.length)
        return error_set(failure, "%.*s", TEXT_ARGS(message));
    if (!answer->complete)
        return error_set(failure, "no whole answer came from %s (%s)%s", base, curl_easy_strerror(result),
                         answer->status || result == CURLE_OPERATION_TIMEDOUT
                             ? ""
                             : "; https:// is for a trawld with --tls-cert, and http:// for one without");
    if (answer->status / 100 != 2 || !(request->on_line || request->on_bytes || json_is_object(answer->json)))
        return error_set(failure, "%s gave an answer (HTTP %ld) that is not trawld's; check %s or $TRAWL_SERVER", base,
                         answer->status, client->hint);
    return true;
}

bool client_call(struct client *client, const struct request *request, struct answer *answer)
{
    struct transfer transfer = {client, request};
    CURLcode result = perform(&transfer);
    *answer = (struct answer){.complete = result == CURLE_OK || transfer.stopped};
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &answer->status);
    struct curl_header *header;
    if (answer->status && curl_easy_header(client->curl, "Trawl-End-Token", 0, CURLH_HEADER, -1, &header) == CURLHE_OK)
        snprintf(answer->end_token, sizeof answer->end_token, "%s", header->value);
    if (!request->on_line || !is_success(client->curl))
        answer->json = json_loadb(buffer_string(&transfer.body), transfer.body.length, JSON_ALLOW_NUL, NULL);
    else if (transfer.body.length && !transfer.stopped)
        answer->complete = false;
    buffer_free(&transfer.body);
    return judge(client, result, request, answer);
}

void url_add_name(struct buffer *url, const char *name)
{
    for (; *name; name++) {
        char c = ascii_lower(*name);
        if ((c >= 'a' && c <= 'z') || ascii_is_digit(c) || c == '-' || c == '_')
            buffer_add_char(url, *name);
        else
            buffer_printf(url, "%%%02X", (unsigned char)*name);
    }
}

void url_add_parameter(struct buffer *url, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_printf(url, "%c%s=", strchr(buffer_string(url), '?') ? '&' : '?', name);
    url_add_name(url, value);
}
