#include "ctl/registry/target.h"

#include "base/route.h"
#include "ctl/registry/failure.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

bool allow_list_add(struct allow_list *list, const char *text, struct error *error)
{
    do {
        struct text item = {text, strcspn(text, ",")};
        if (list->count == ALLOW_MAX_NETWORKS)
            return error_set(error, "at most %d networks can be given", ALLOW_MAX_NETWORKS);
        if (!network_parse(text_trim(item), &list->networks[list->count]))
            return error_set(error, "'%.*s' is not a network; write one such as 10.0.0.0/8", BRIEFLY(item));
        list->count++;
        text += item.length;
    } while (*text++);
    return true;
}

static struct network network_of(const struct sockaddr *address)
{
    struct network network = {.size = 4, .prefix = 32};
    const struct in6_addr *six = &((const struct sockaddr_in6 *)address)->sin6_addr;
    if (address->sa_family == AF_INET) {
        memcpy(network.bytes, &((const struct sockaddr_in *)address)->sin_addr, 4);
    } else if (IN6_IS_ADDR_V4MAPPED(six)) {
        memcpy(network.bytes, six->s6_addr + 12, 4);
    } else {
        network = (struct network){.size = 16, .prefix = 128};
        memcpy(network.bytes, six, 16);
    }
    return network;
}

bool allow_list_has(const struct allow_list *list, const struct sockaddr *address)
{
    struct network host = network_of(address);
    for (size_t i = 0; i < list->count; i++)
        if (network_contains(&list->networks[i], &host))
            return true;
    return false;
}

bool allow_list_check(const struct allow_list *list, const struct sockaddr *address, struct error *error)
{
    static const struct network loopback = {{127}, 4, 8}, loopback6 = {{[15] = 1}, 16, 128};
    struct network host = network_of(address);
    if (network_contains(&loopback, &host) || network_contains(&loopback6, &host) || allow_list_has(list, address))
        return true;
    char text[INET6_ADDRSTRLEN];
    inet_ntop(host.size == 4 ? AF_INET : AF_INET6, host.bytes, text, sizeof text);
    return error_set_code(error, FAILURE_FORBIDDEN,
                          "notifications may not go to %s; start trawld with --allow-deliver %s/%u, or a wider network",
                          text, text, host.prefix);
}

static bool reaches(const struct sockaddr *address, struct endpoint listener)
{
    struct network host = network_of(address);
    in_port_t port = address->sa_family == AF_INET ? ((const struct sockaddr_in *)address)->sin_port
                                                   : ((const struct sockaddr_in6 *)address)->sin6_port;
    if (host.size != 4 || ntohs(port) != listener.port)
        return false;
    uint32_t to;
    memcpy(&to, host.bytes, sizeof to);
    to = to ? ntohl(to) : INADDR_LOOPBACK; /* as connect() takes 0.0.0.0 */
    return listener.address ? to == listener.address : route_is_local(to);
}

/* Matches that came back would be published with the rights of this machine, and could multiply without end. */
bool target_check_http(const struct target_policy *policy, const struct sockaddr *address, struct error *error)
{
    return allow_list_check(policy->allowed, address, error) &&
           (!reaches(address, policy->api) ||
            error_set_code(error, FAILURE_FORBIDDEN,
                           "the target is this appliance's own --http address; give the subscriber's"));
}

enum target_kind target_kind_of(struct text url)
{
    if (!url.length)
        return TARGET_PULL;
    return text_starts_with(url, TEXT("udp://")) ? TARGET_UDP : TARGET_HTTP;
}

/* A part of the URL, in `part`. False when the URL is malformed or lacks that part. */
static bool get_part(struct text url, CURLUPart which, char part[static TARGET_MAX_BYTES + 1])
{
    char *found = NULL;
    snprintf(part, TARGET_MAX_BYTES + 1, "%.*s", TEXT_ARGS(url));
    CURLU *parsed = curl_url();
    bool got = parsed && strlen(part) == url.length &&
               curl_url_set(parsed, CURLUPART_URL, part, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK &&
               curl_url_get(parsed, which, &found, 0) == CURLUE_OK;
    snprintf(part, TARGET_MAX_BYTES + 1, "%s", got ? found : "");
    curl_free(found);
    curl_url_cleanup(parsed);
    return got;
}

uint16_t target_udp_port(struct text url)
{
    char port[TARGET_MAX_BYTES + 1];
    get_part(url, CURLUPART_PORT, port);
    return (uint16_t)strtoul(port, NULL, 10);
}

bool target_is_loopback(struct text url)
{
    char host[TARGET_MAX_BYTES + 1];
    return get_part(url, CURLUPART_HOST, host) &&
           (text_starts_with(text_of(host), TEXT("127.")) || strcmp(host, "[::1]") == 0 ||
            text_equal_caseless(text_of(host), TEXT("localhost")));
}

bool target_same_server(struct text a, struct text b)
{
    static const CURLUPart parts[] = {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT};
    char of_a[TARGET_MAX_BYTES + 1], of_b[TARGET_MAX_BYTES + 1];
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (get_part(a, parts[i], of_a) != get_part(b, parts[i], of_b) || strcasecmp(of_a, of_b) != 0)
            return false;
    return true;
}

static bool check_form(struct text url, char host[static TARGET_MAX_BYTES + 1], struct error *error)
{
    char part[TARGET_MAX_BYTES + 1];
    bool udp = target_kind_of(url) == TARGET_UDP;
    if (url.length > TARGET_MAX_BYTES)
        return error_set_code(error, FAILURE_BAD_REQUEST, "a target's URL may have at most %d bytes", TARGET_MAX_BYTES);
    if (get_part(url, CURLUPART_USER, part))
        return error_set_code(error, FAILURE_BAD_REQUEST,
                              "a target's URL cannot hold a user or password, since subscriptions are listed");
    if ((!udp && !text_starts_with(url, TEXT("http://")) && !text_starts_with(url, TEXT("https://"))) ||
        !get_part(url, CURLUPART_HOST, host) ||
        (udp && (!target_udp_port(url) || (get_part(url, CURLUPART_PATH, part) && strlen(part) > 1) ||
                 get_part(url, CURLUPART_QUERY, part))))
        return error_set_code(
            error, FAILURE_BAD_REQUEST,
            "that is not a target; write udp://HOST:PORT, or http:// or https:// and HOST[:PORT]/PATH");
    if (udp && host[0] == '[')
        return error_set_code(error, FAILURE_BAD_REQUEST, "a udp:// target needs an IPv4 address");
    return true;
}

bool target_resolve(struct text url, const struct target_policy *policy, uint32_t *address, struct error *error)
{
    char host[TARGET_MAX_BYTES + 1], port[TARGET_MAX_BYTES + 1];
    if (!check_form(url, host, error))
        return false;
    host[strcspn(host, "]")] = '\0';
    bool udp = target_kind_of(url) == TARGET_UDP;
    struct addrinfo hints = {.ai_family = udp ? AF_INET : AF_UNSPEC, .ai_socktype = SOCK_STREAM}, *found;
    const char *usual_port = text_starts_with(url, TEXT("https://")) ? "443" : "80";
    int failure =
        getaddrinfo(host + (host[0] == '['), get_part(url, CURLUPART_PORT, port) ? port : usual_port, &hints, &found);
    if (failure)
        return error_set_code(error, FAILURE_BAD_REQUEST, "cannot resolve '%.120s': %s", host, gai_strerror(failure));
    *address = udp ? ntohl(((const struct sockaddr_in *)found->ai_addr)->sin_addr.s_addr) : 0;
    bool allowed = true;
    for (const struct addrinfo *each = found; each && allowed; each = each->ai_next)
        allowed = udp ? allow_list_check(policy->allowed, each->ai_addr, error)
                      : target_check_http(policy, each->ai_addr, error);
    freeaddrinfo(found);
    return allowed;
}
