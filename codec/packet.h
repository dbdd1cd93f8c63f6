/* Frames to UDP datagrams and back: Ethernet with up to two VLAN tags, ARP, IPv4, ICMP echo, IGMP and UDP.
 * Nothing here keeps state, allocates, or reads outside the bytes it is given. Addresses and ports are in host order.
 */
#pragma once

#include "base/net/endpoint.h"

#include <stdbool.h>
#include <stdint.h>

#define PACKET_DROPS(X)                                                                                                \
    X(TRUNCATED, truncated_packet, "Frames shorter than their headers say")                                            \
    X(NOT_IPV4, not_ipv4, "Frames that are neither IPv4 nor ARP")                                                      \
    X(BAD_ARP, bad_arp, "ARP packets that are not an Ethernet and IPv4 request or reply")                              \
    X(BAD_IP_HEADER, bad_ip_header, "IPv4 headers with an impossible version or length")                               \
    X(BAD_IP_CHECKSUM, bad_ip_checksum, "IPv4 headers with a wrong checksum")                                          \
    X(FRAGMENT, ip_fragment, "IP fragments, which are not reassembled")                                                \
    X(NOT_UDP, not_udp, "IPv4 packets that are not UDP, IGMP or a ping")                                               \
    X(BAD_ICMP_CHECKSUM, bad_icmp_checksum, "Pings with a wrong checksum")                                             \
    X(BAD_IGMP_CHECKSUM, bad_igmp_checksum, "IGMP messages with a wrong checksum")                                     \
    X(BAD_UDP_LENGTH, bad_udp_length, "UDP headers whose length does not fit the packet")                              \
    X(BAD_UDP_CHECKSUM, bad_udp_checksum, "UDP datagrams with a wrong checksum")

enum packet_drop {
#define X(upper, lower, help) PACKET_DROP_##upper,
    PACKET_DROPS(X)
#undef X
    PACKET_DROP_COUNT
};

/* "ip_fragment" and so on. */
const char *packet_drop_name(enum packet_drop drop);

#define PACKET_MIN_FRAME 60       /* without the frame check sequence */
#define PACKET_IP_UDP_HEADERS 28  /* what an MTU must hold besides the payload */
#define PACKET_MAX_PAYLOAD 65507U /* of any UDP datagram over IPv4 */

struct mac {
    uint8_t bytes[6];
};

static inline bool address_is_group(uint32_t address)
{
    return address >> 28 == 14;
}

/* Thirty-two groups share each hardware address (RFC 1112). */
static inline struct mac packet_group_mac(uint32_t group)
{
    return (struct mac){{1, 0, 0x5e, group >> 16 & 0x7f, (uint8_t)(group >> 8), (uint8_t)group}};
}

enum packet_kind {
    PACKET_UDP,
    PACKET_PING, /* an ICMP echo request */
    PACKET_ARP_REQUEST,
    PACKET_ARP_REPLY,
    PACKET_IGMP,
    PACKET_DROPPED,
};

struct packet {
    const char *payload; /* UDP's data, the whole ICMP or IGMP message, or the ARP sender's hardware address */
    uint32_t length;
    struct endpoint4 source, destination; /* for ARP, the sender and the target; ports are for UDP only */
    uint16_t vlan;                        /* the innermost tag's id, or 0 */
    uint8_t drop;                         /* an `enum packet_drop`, and the only field set, when PACKET_DROPPED */
};

enum packet_trust {
    PACKET_TRUST_NOTHING = 0,
    PACKET_TRUST_IP_CHECKSUM = 1, /* the device has checked it */
    PACKET_TRUST_UDP_CHECKSUM = 2,
    /* Accepts a UDP checksum that is only the sum of the pseudo-header. Linux leaves the rest to the hardware, so that
     * is what crosses a veth or loopback, and what a capture made on the sender holds. */
    PACKET_TRUST_UNFINISHED = 4,
};

/* `trust` is a mask of `enum packet_trust`. Bytes after the IP packet, such as padding, are ignored. */
enum packet_kind packet_parse(const void *frame, size_t length, unsigned trust, struct packet *packet);
/* The same, from the IP header on. */
enum packet_kind packet_parse_ip(const void *ip, size_t length, unsigned trust, struct packet *packet);

struct packet_route {
    struct mac source_mac, destination_mac;
    uint16_t vlan; /* 0 for no tag */
    struct endpoint4 source, destination;
    uint8_t group_ttl; /* for a destination that is a multicast group */
};

static inline size_t packet_udp_payload_offset(uint16_t vlan)
{
    return (vlan ? 18 : 14) + PACKET_IP_UDP_HEADERS;
}

/* The builders return the frame's length. They pad it to PACKET_MIN_FRAME, for which `frame` must have room. */

/* Writes the headers and checksums around a payload that is already at `packet_udp_payload_offset`. */
size_t packet_build_udp(void *frame, const struct packet_route *route, size_t payload_length);
/* The same, with a copy of a payload that is elsewhere. */
size_t packet_write_udp(void *frame, const struct packet_route *route, struct text payload);
/* A request is broadcast, whatever the route's `destination_mac`. */
size_t packet_build_arp(void *frame, const struct packet_route *route, enum packet_kind kind);
/* The answer to a PACKET_PING, in a frame other than the ping's own. */
size_t packet_build_pong(void *frame, const struct packet_route *route, const struct packet *ping);
/* Fills in the message's checksum. It goes one hop, with the router alert option. */
size_t packet_build_igmp(void *frame, const struct packet_route *route, const struct packet *message);

/* Who sent a frame that parsed. */
struct mac packet_source_mac(const void *frame);
