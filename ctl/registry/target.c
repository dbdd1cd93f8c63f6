#include "ctl/registry/target.h"

#include "base/net/route.h"
#include "ctl/registry/failure.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>

/* Each address is checked again when it is connected to. */
#define MAX_ADDRESSES_CHECKED 64

bool target_check_allowed(const struct allow_list *list, struct endpoint address, struct error *error)
{
    if (endpoint_is_loopback(address) || allow_list_has(list, address))
        return true;
    struct endpoint_text text = endpoint_format_address(address);
    return error_set_code(error, FAILURE_FORBIDDEN,
                          "notifications may not go to %s; start trawld with --allow-deliver %s/%u, or a wider network",
                          text.string, text.string, endpoint_network(address).prefix);
}

/* Matches that came back would be published with the rights of this machine, and could multiply without end. */
bool target_check_http(const struct target_policy *policy, struct endpoint address, struct error *error)
{
    struct endpoint api = policy->api;
    api.port = policy->api_port;
    return target_check_allowed(policy->allowed, address, error) &&
           (!route_reaches(address, api) ||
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
    char host[TARGET_MAX_BYTES + 1];
    if (!check_form(url, host, error))
        return false;
    host[strcspn(host, "]")] = '\0';
    bool udp = target_kind_of(url) == TARGET_UDP;
    uint16_t port = target_udp_port(url), usual_port = text_starts_with(url, TEXT("https://")) ? 443 : 80;
    struct endpoint found[MAX_ADDRESSES_CHECKED];
    size_t count =
        endpoint_lookup(host + (host[0] == '['), port ? port : usual_port, udp, found, COUNT_OF(found), error);
    if (!count)
        return error_recode(error, FAILURE_BAD_REQUEST);
    *address = udp ? endpoint_compact(found[0]).address : 0;
    for (size_t i = 0; i < count; i++)
        if (!(udp ? target_check_allowed(policy->allowed, found[i], error)
                  : target_check_http(policy, found[i], error)))
            return false;
    return true;
}
