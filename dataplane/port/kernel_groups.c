#include "dataplane/port/kernel_groups.h"

#include "dataplane/port/kernel_sender.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <unistd.h>

static unsigned interface_with(struct endpoint address)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return 0;
    unsigned index = 0;
    for (const struct ifaddrs *each = all; each && !index; each = each->ifa_next)
        if (each->ifa_addr && endpoint_equal(endpoint_from_sockaddr(each->ifa_addr), address))
            index = if_nametoindex(each->ifa_name);
    freeifaddrs(all);
    return index;
}

/* With no name the index is 0, which leaves the choice to the routing table. */
static bool find_interface(const char *name, unsigned *index, struct error *error)
{
    struct endpoint address;
    *index = !*name                                                                         ? 0
             : endpoint_parse_address(text_of(name), &address) && !endpoint_is_any(address) ? interface_with(address)
                                                                                            : if_nametoindex(name);
    return *index || !*name || error_set(error, "no interface has the name or address %s; ip address lists them", name);
}

static int join(int socket, const struct listener *listener, unsigned interface)
{
    struct group_req any = {interface};
    endpoint_to_sockaddr(listener->endpoint, &any.gr_group);
    struct group_source_req one = {interface, any.gr_group};
    endpoint_to_sockaddr(listener->source, &one.gsr_source);
    return !endpoint_is_any(listener->source)
               ? setsockopt(socket, IPPROTO_IP, MCAST_JOIN_SOURCE_GROUP, &one, sizeof one)
               : setsockopt(socket, IPPROTO_IP, MCAST_JOIN_GROUP, &any, sizeof any);
}

bool kernel_group_join(int socket, const struct listener *listener, const struct dataplane_settings *settings,
                       struct error *error)
{
    unsigned interface;
    if (find_interface(*listener->interface ? listener->interface : settings->multicast_interface, &interface, error)) {
        /* Other programs may listen to the group too, and what they join on other interfaces is not for us. */
        if (setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
            setsockopt(socket, IPPROTO_IP, IP_MULTICAST_ALL, &(int){0}, sizeof(int)) == 0 &&
            join(socket, listener, interface) == 0)
            return true;
        error_format(error, 0, "%s",
                     errno == ENODEV ? "no route leads to it; name an interface, as in GROUP:PORT,interface=eth1"
                                     : strerror(errno));
    }
    error_prefix(error, "cannot join %s", endpoint_format(listener->endpoint).string);
    return false;
}

int kernel_send_socket_open(const struct dataplane_settings *settings, struct error *error)
{
    unsigned interface;
    if (!find_interface(settings->multicast_interface, &interface, error)) {
        error_prefix(error, "--multicast-interface");
        return -1;
    }
    int fd = udp_socket_open(error);
    struct ip_mreqn way_out = {.imr_ifindex = (int)interface};
    if (fd < 0 || (setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &way_out, sizeof way_out) == 0 &&
                   setsockopt(fd, IPPROTO_IP, IP_MULTICAST_TTL, &(int){settings->multicast_ttl}, sizeof(int)) == 0))
        return fd;
    error_format(error, 0, "cannot set up sending to multicast groups: %s", strerror(errno));
    close(fd);
    return -1;
}
