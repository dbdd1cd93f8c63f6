#include "base/net/endpoint.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>

static int family_of(struct endpoint endpoint)
{
    return endpoint.is_ipv6 ? AF_INET6 : AF_INET;
}

static struct endpoint from_bytes(const uint8_t *bytes, bool is_ipv6, uint16_t port)
{
    static const uint8_t mapped[12] = {[10] = 0xff, 0xff};
    bool is_mapped = is_ipv6 && memcmp(bytes, mapped, sizeof mapped) == 0;
    struct endpoint endpoint = {.is_ipv6 = is_ipv6 && !is_mapped, .port = port};
    memcpy(endpoint.bytes, is_mapped ? bytes + sizeof mapped : bytes, endpoint.is_ipv6 ? 16 : 4);
    return endpoint;
}

bool endpoint_parse_address(struct text text, struct endpoint *endpoint)
{
    struct network address;
    if (!address_parse(text_equal(text, TEXT("localhost")) ? TEXT("127.0.0.1") : text, &address))
        return false;
    *endpoint = from_bytes(address.bytes, address.size == 16, 0);
    return true;
}

bool endpoint_parse(struct text text, struct endpoint *endpoint, struct error *error)
{
    const char *colon = text.length ? memrchr(text.data, ':', text.length) : NULL;
    struct text host = {text.data, colon ? (size_t)(colon - text.data) : 0};
    bool bracketed = text_starts_with(host, TEXT("[")) && text_ends_with(host, TEXT("]"));
    if (bracketed)
        host = (struct text){host.data + 1, host.length - 2};
    if (!colon || !endpoint_parse_address(host, endpoint) || bracketed != !!memchr(host.data, ':', host.length))
        return error_set(error, "'%.*s' is not an IP address and a port, such as 127.0.0.1:7400", BRIEFLY(text));
    int port = text_parse_digits(text_between(colon + 1, text_end(text)), UINT16_MAX);
    endpoint->port = (uint16_t)port;
    return port >= 0 || error_set(error, "the port in '%.*s' must be a number up to 65535", BRIEFLY(text));
}

size_t endpoint_lookup(const char *host, uint16_t port, bool ipv4_only, struct endpoint *found, size_t room,
                       struct error *error)
{
    struct addrinfo hints = {.ai_family = ipv4_only ? AF_INET : AF_UNSPEC, .ai_socktype = SOCK_STREAM}, *all;
    int failure = getaddrinfo(host, NULL, &hints, &all);
    if (failure)
        return error_set(error, "cannot resolve '%.120s'%s: %s", host, ipv4_only ? " to an IPv4 address" : "",
                         gai_strerror(failure));
    size_t count = 0;
    for (const struct addrinfo *each = all; each && count < room; each = each->ai_next) {
        found[count] = endpoint_from_sockaddr(each->ai_addr);
        found[count++].port = port;
    }
    freeaddrinfo(all);
    return count;
}

struct endpoint_text endpoint_format_address(struct endpoint endpoint)
{
    struct endpoint_text text;
    inet_ntop(family_of(endpoint), endpoint.bytes, text.string, sizeof text.string);
    return text;
}

struct endpoint_text endpoint_format(struct endpoint endpoint)
{
    struct endpoint_text text;
    snprintf(text.string, sizeof text.string, endpoint.is_ipv6 ? "[%.45s]:%u" : "%.45s:%u",
             endpoint_format_address(endpoint).string, endpoint.port);
    return text;
}

bool endpoint_equal(struct endpoint a, struct endpoint b)
{
    return a.is_ipv6 == b.is_ipv6 && a.port == b.port && memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

bool endpoint_is_any(struct endpoint endpoint)
{
    return memcmp(endpoint.bytes, &in6addr_any, sizeof endpoint.bytes) == 0;
}

bool endpoint_is_loopback(struct endpoint endpoint)
{
    return endpoint.is_ipv6 ? memcmp(endpoint.bytes, &in6addr_loopback, sizeof endpoint.bytes) == 0
                            : endpoint.bytes[0] == IN_LOOPBACKNET;
}

bool endpoint_is_group(struct endpoint endpoint)
{
    return endpoint.is_ipv6 ? endpoint.bytes[0] == 0xff : endpoint.bytes[0] >> 4 == 14;
}

struct network endpoint_network(struct endpoint endpoint)
{
    struct network network = {.size = endpoint.is_ipv6 ? 16 : 4, .prefix = endpoint.is_ipv6 ? 128 : 32};
    memcpy(network.bytes, endpoint.bytes, sizeof network.bytes);
    return network;
}

struct endpoint endpoint_from_sockaddr(const struct sockaddr *address)
{
    const struct sockaddr_in *four = (const struct sockaddr_in *)address;
    const struct sockaddr_in6 *six = (const struct sockaddr_in6 *)address;
    if (address->sa_family == AF_INET6)
        return from_bytes(six->sin6_addr.s6_addr, true, ntohs(six->sin6_port));
    return address->sa_family == AF_INET ? from_bytes((const uint8_t *)&four->sin_addr, false, ntohs(four->sin_port))
                                         : (struct endpoint){0};
}

socklen_t endpoint_to_sockaddr(struct endpoint endpoint, struct sockaddr_storage *address)
{
    struct sockaddr_in four = endpoint4_sockaddr(endpoint_compact(endpoint));
    struct sockaddr_in6 six = {AF_INET6, htons(endpoint.port)};
    memcpy(&six.sin6_addr, endpoint.bytes, sizeof endpoint.bytes);
    socklen_t size = endpoint.is_ipv6 ? sizeof six : sizeof four;
    *address = (struct sockaddr_storage){0};
    memcpy(address, endpoint.is_ipv6 ? (void *)&six : &four, size);
    return size;
}

int endpoint_socket(struct endpoint endpoint, int type)
{
    return socket(family_of(endpoint), type | SOCK_CLOEXEC, 0);
}

bool endpoint_bind(int socket, struct endpoint *endpoint)
{
    struct sockaddr_storage address;
    socklen_t size = endpoint_to_sockaddr(*endpoint, &address);
    if (bind(socket, (struct sockaddr *)&address, size) != 0)
        return false;
    endpoint->port = endpoint_of_socket(socket).port;
    return true;
}

bool endpoint_connect(int socket, struct endpoint endpoint)
{
    struct sockaddr_storage address;
    socklen_t size = endpoint_to_sockaddr(endpoint, &address);
    return connect(socket, (struct sockaddr *)&address, size) == 0;
}

bool endpoint_send(int socket, struct endpoint to, struct text datagram, int flags)
{
    struct sockaddr_storage address;
    socklen_t size = endpoint_to_sockaddr(to, &address);
    return sendto(socket, datagram.data, datagram.length, flags, (struct sockaddr *)&address, size) >= 0;
}

struct endpoint endpoint_of_socket(int socket)
{
    union {
        struct sockaddr any;
        struct sockaddr_in6 largest;
    } address = {.largest = {0}};
    getsockname(socket, &address.any, &(socklen_t){sizeof address});
    return endpoint_from_sockaddr(&address.any);
}

bool endpoint_require_ipv4(struct endpoint endpoint, struct error *error)
{
    return !endpoint.is_ipv6 || error_set(error, "%s is an IPv6 address, and only IPv4 is supported here",
                                          endpoint_format_address(endpoint).string);
}

struct endpoint4 endpoint_compact(struct endpoint endpoint)
{
    uint32_t address;
    memcpy(&address, endpoint.bytes, sizeof address);
    return (struct endpoint4){ntohl(address), endpoint.port};
}

struct endpoint endpoint_ipv4(uint32_t address, uint16_t port)
{
    return from_bytes((const uint8_t *)&(uint32_t){htonl(address)}, false, port);
}
