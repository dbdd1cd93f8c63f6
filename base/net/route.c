#include "base/net/route.h"

#include "base/scope.h"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>

/* The interfaces' addresses would miss a `local` route, and a trial bind is fooled by ip_nonlocal_bind. */
static bool is_local(uint32_t address)
{
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr attribute;
        uint32_t destination;
    } message = {{sizeof message, RTM_GETROUTE, NLM_F_REQUEST},
                 {AF_INET, 32},
                 {RTA_LENGTH(sizeof address), RTA_DST},
                 htonl(address)};
    AUTO_CLOSE int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (kernel < 0)
        return true;
    /* The answer starts as the question does, and the rest of it is not needed. */
    bool answered = send(kernel, &message, sizeof message, 0) == sizeof message &&
                    recv(kernel, &message, sizeof message, MSG_DONTWAIT) == sizeof message;
    return !answered || (message.header.nlmsg_type == RTM_NEWROUTE &&
                         (message.route.rtm_type == RTN_LOCAL || message.route.rtm_type == RTN_BROADCAST));
}

bool route_reaches(struct endpoint to, struct endpoint listener)
{
    if (to.is_ipv6 || to.port != listener.port)
        return false;
    if (endpoint_is_any(to)) /* as connect() takes it */
        to = endpoint_loopback(to.port);
    return endpoint_is_any(listener) ? endpoint_is_group(to) || is_local(endpoint_compact(to).address)
                                     : endpoint_equal(to, listener);
}
