#include "client/support.h"

#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

const char *trawl_version(void)
{
    return TRAWL_VERSION;
}

struct text member_text(const json_t *object, const char *name)
{
    const json_t *member = json_object_get(object, name);
    return json_is_string(member) ? (struct text){json_string_value(member), json_string_length(member)} : TEXT("");
}

uint64_t member_count(const json_t *object, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(object, name));
}

bool setting_keep(char **setting, const char *value, struct error *error)
{
    char *copy = strdup(value);
    if (!copy)
        return error_no_memory(error);
    free(*setting);
    *setting = copy;
    return true;
}

void wait_for_input(int first, int second, nanos deadline)
{
    struct pollfd watched[] = {{first, POLLIN}, {second, POLLIN}};
    nanos now = clock_monotonic(), left = deadline > now ? deadline - now : 0;
    ppoll(watched, COUNT_OF(watched), deadline == NANOS_MAX ? NULL : &(struct timespec){left / SECOND, left % SECOND},
          NULL);
}

static bool split_address(const char *address, char host[static NI_MAXHOST], uint16_t *port)
{
    if (strncmp(address, "udp://", 6) == 0)
        address += 6;
    const char *colon = strchr(address, ':');
    if (!colon || colon == address || colon - address >= NI_MAXHOST || !ascii_is_digit(colon[1]))
        return false;
    char *end;
    unsigned long number = strtoul(colon + 1, &end, 10);
    snprintf(host, NI_MAXHOST, "%.*s", (int)(colon - address), address);
    *port = (uint16_t)number;
    return !*end && number && number <= UINT16_MAX;
}

bool udp_address_is_valid(const char *address)
{
    char host[NI_MAXHOST];
    uint16_t port;
    return split_address(address, host, &port);
}

bool udp_address_resolve(const char *address, const char *any_host, struct endpoint *resolved, struct error *error)
{
    char host[NI_MAXHOST];
    uint16_t port;
    if (!split_address(address, host, &port))
        return error_set(error, "the server names no UDP address that can be used");
    return endpoint_lookup(any_host && strcmp(host, "0.0.0.0") == 0 ? any_host : host, port, true, resolved, 1, error);
}

bool listener_is_multicast(const json_t *listener)
{
    struct endpoint address;
    return udp_address_resolve(member_text(listener, "address").data, NULL, &address, &(struct error){0}) &&
           endpoint_is_group(address);
}

const json_t *default_listener(const json_t *listeners, struct error *error)
{
    bool any_unicast = false;
    for (size_t i = 0; i < json_array_size(listeners); i++) {
        const json_t *listener = json_array_get(listeners, i);
        struct text format = member_text(listener, "format");
        if (listener_is_multicast(listener))
            continue;
        if ((!format.length || text_equal(format, TEXT("auto"))) && !member_text(listener, "type").length &&
            !member_text(listener, "charset").length)
            return listener;
        any_unicast = true;
    }
    error_format(error, 0, "%s",
                 any_unicast ? "each of the appliance's listeners has its own format or type"
                             : "the appliance listens only to multicast groups");
    return NULL;
}
