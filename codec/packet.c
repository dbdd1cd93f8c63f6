#include "codec/packet.h"

#include "base/cpu.h"
#include "codec/checksum.h"

#include <netinet/in.h>

enum {
    ETHERNET_HEADER = 14,
    VLAN_TAG = 4,
    MAX_VLAN_TAGS = 2,
    IP_HEADER = 20,
    UDP_HEADER = 8,
    ICMP_HEADER = 8,
    IGMP_HEADER = 8,
    ROUTER_ALERT_SIZE = 4,
    ARP_SIZE = 28,

    TYPE_IPV4 = 0x0800,
    TYPE_ARP = 0x0806,
    TYPE_VLAN = 0x8100,
    TYPE_OUTER_VLAN = 0x88a8,

    IP_PLAIN_VERSION_4 = 0x45, /* no options */
    IP_DONT_FRAGMENT = 0x4000,
    IP_FRAGMENT_BITS = 0x3fff, /* "more fragments" and the offset */
    IP_HOPS = 64,
    IP_NETWORK_CONTROL = 0xc0,
    ROUTER_ALERT_OPTION = 0x94,
    ICMP_ECHO_REPLY = 0,
    ICMP_ECHO_REQUEST = 8,
    ARP_REQUEST = 1,
    ARP_REPLY = 2,
};

/* Ethernet and IPv4, and the sizes of their addresses. */
static const uint8_t arp_preamble[6] = {0, 1, 8, 0, 6, 4};

static ALWAYS_INLINE void write_raw16(uint8_t *at, uint16_t word)
{
    memcpy(at, &word, sizeof word);
}

static ALWAYS_INLINE void write16(uint8_t *at, size_t value)
{
    write_raw16(at, htobe16((uint16_t)value));
}

static ALWAYS_INLINE void write32(uint8_t *at, uint32_t value)
{
    value = htobe32(value);
    memcpy(at, &value, sizeof value);
}

/* For bytes that may have too few headers before them for `checksum_sum`. */
static uint64_t sum_bytes(const uint8_t *bytes, size_t length)
{
    size_t head = LESSER(length, CHECKSUM_BLOCK);
    uint8_t copy[CHECKSUM_BLOCK] = {0};
    memcpy(copy, bytes, head);
    return checksum_sum(copy, sizeof copy) + (length > head ? checksum_sum(bytes + head, length - head) : 0);
}

static ALWAYS_INLINE uint64_t sum_ip_header(const uint8_t *ip, size_t size)
{
    uint64_t sum = (uint64_t)raw32(ip) + raw32(ip + 4) + raw32(ip + 8) + raw32(ip + 12) + raw32(ip + 16);
    return LIKELY(size == IP_HEADER) ? sum : sum + sum_bytes(ip + IP_HEADER, size - IP_HEADER);
}

static ALWAYS_INLINE uint64_t sum_pseudo_header(const uint8_t *ip, const uint8_t *udp)
{
    return (uint64_t)raw32(ip + 12) + raw32(ip + 16) + htobe16(IPPROTO_UDP) + raw16(udp + 4);
}

static ALWAYS_INLINE enum packet_kind drop(struct packet *packet, enum packet_drop reason)
{
    packet->drop = reason;
    return PACKET_DROPPED;
}

static ALWAYS_INLINE enum packet_kind parse_udp(const uint8_t *ip, const uint8_t *udp, size_t room, unsigned trust,
                                                struct packet *packet)
{
    if (UNLIKELY(room < UDP_HEADER))
        return drop(packet, PACKET_DROP_TRUNCATED);
    size_t length = read16(udp + 4);
    if (UNLIKELY(length < UDP_HEADER || length > room))
        return drop(packet, PACKET_DROP_BAD_UDP_LENGTH);
    uint16_t checksum = raw16(udp + 6);
    if (checksum && !(trust & PACKET_TRUST_UDP_CHECKSUM)) {
        uint64_t pseudo = sum_pseudo_header(ip, udp);
        if (UNLIKELY(checksum_fold(pseudo + sum_bytes(udp, length)) != UINT16_MAX) &&
            !(trust & PACKET_TRUST_UNFINISHED && checksum == checksum_fold(pseudo)))
            return drop(packet, PACKET_DROP_BAD_UDP_CHECKSUM);
    }
    packet->source.port = read16(udp);
    packet->destination.port = read16(udp + 2);
    packet->payload = (const char *)udp + UDP_HEADER;
    packet->length = (uint32_t)(length - UDP_HEADER);
    return PACKET_UDP;
}

static NO_INLINE enum packet_kind parse_icmp(const uint8_t *icmp, size_t length, struct packet *packet)
{
    if (length < ICMP_HEADER)
        return drop(packet, PACKET_DROP_TRUNCATED);
    if (icmp[0] != ICMP_ECHO_REQUEST || icmp[1] != 0)
        return drop(packet, PACKET_DROP_NOT_UDP);
    if (checksum_fold(sum_bytes(icmp, length)) != UINT16_MAX)
        return drop(packet, PACKET_DROP_BAD_ICMP_CHECKSUM);
    packet->payload = (const char *)icmp;
    packet->length = (uint32_t)length;
    return PACKET_PING;
}

static NO_INLINE enum packet_kind parse_igmp(const uint8_t *igmp, size_t length, struct packet *packet)
{
    if (length < IGMP_HEADER)
        return drop(packet, PACKET_DROP_TRUNCATED);
    if (checksum_fold(sum_bytes(igmp, length)) != UINT16_MAX)
        return drop(packet, PACKET_DROP_BAD_IGMP_CHECKSUM);
    packet->payload = (const char *)igmp;
    packet->length = (uint32_t)length;
    return PACKET_IGMP;
}

static ALWAYS_INLINE enum packet_kind parse_ip(const uint8_t *ip, size_t length, unsigned trust, struct packet *packet)
{
    if (UNLIKELY(length < IP_HEADER))
        return drop(packet, PACKET_DROP_TRUNCATED);
    size_t header = (size_t)(ip[0] & 15) * 4, total = read16(ip + 2);
    if (UNLIKELY(ip[0] >> 4 != 4))
        return drop(packet, ip[0] >> 4 == 6 ? PACKET_DROP_NOT_IPV4 : PACKET_DROP_BAD_IP_HEADER);
    if (UNLIKELY(header < IP_HEADER || total < header))
        return drop(packet, PACKET_DROP_BAD_IP_HEADER);
    if (UNLIKELY(total > length))
        return drop(packet, PACKET_DROP_TRUNCATED);
    if (!(trust & PACKET_TRUST_IP_CHECKSUM) && UNLIKELY(checksum_fold(sum_ip_header(ip, header)) != UINT16_MAX))
        return drop(packet, PACKET_DROP_BAD_IP_CHECKSUM);
    if (UNLIKELY(read16(ip + 6) & IP_FRAGMENT_BITS))
        return drop(packet, PACKET_DROP_FRAGMENT);
    packet->source.address = read32(ip + 12);
    packet->destination.address = read32(ip + 16);
    if (LIKELY(ip[9] == IPPROTO_UDP))
        return parse_udp(ip, ip + header, total - header, trust, packet);
    if (ip[9] == IPPROTO_ICMP)
        return parse_icmp(ip + header, total - header, packet);
    if (ip[9] == IPPROTO_IGMP)
        return parse_igmp(ip + header, total - header, packet);
    return drop(packet, PACKET_DROP_NOT_UDP);
}

static enum packet_kind parse_arp(const uint8_t *arp, size_t length, struct packet *packet)
{
    if (length < ARP_SIZE)
        return drop(packet, PACKET_DROP_TRUNCATED);
    uint16_t operation = read16(arp + 6);
    if (memcmp(arp, arp_preamble, sizeof arp_preamble) != 0 || (operation != ARP_REQUEST && operation != ARP_REPLY))
        return drop(packet, PACKET_DROP_BAD_ARP);
    packet->payload = (const char *)arp + 8;
    packet->length = sizeof(struct mac);
    packet->source.address = read32(arp + 14);
    packet->destination.address = read32(arp + 24);
    return operation == ARP_REQUEST ? PACKET_ARP_REQUEST : PACKET_ARP_REPLY;
}

static NO_INLINE enum packet_kind parse_tagged_or_arp(const uint8_t *frame, size_t length, unsigned trust,
                                                      struct packet *packet)
{
    size_t offset = ETHERNET_HEADER;
    uint16_t type = read16(frame + offset - 2);
    for (int tags = 0; tags < MAX_VLAN_TAGS && (type == TYPE_VLAN || type == TYPE_OUTER_VLAN); tags++) {
        if (length < offset + VLAN_TAG)
            return drop(packet, PACKET_DROP_TRUNCATED);
        packet->vlan = read16(frame + offset) & 0xfff;
        type = read16(frame + offset + 2);
        offset += VLAN_TAG;
    }
    if (type == TYPE_IPV4)
        return parse_ip(frame + offset, length - offset, trust, packet);
    if (type == TYPE_ARP)
        return parse_arp(frame + offset, length - offset, packet);
    return drop(packet, PACKET_DROP_NOT_IPV4);
}

enum packet_kind packet_parse(const void *frame, size_t length, unsigned trust, struct packet *packet)
{
    const uint8_t *bytes = frame;
    packet->vlan = 0;
    if (UNLIKELY(length < ETHERNET_HEADER))
        return drop(packet, PACKET_DROP_TRUNCATED);
    if (UNLIKELY(read16(bytes + 12) != TYPE_IPV4))
        return parse_tagged_or_arp(bytes, length, trust, packet);
    return parse_ip(bytes + ETHERNET_HEADER, length - ETHERNET_HEADER, trust, packet);
}

enum packet_kind packet_parse_ip(const void *ip, size_t length, unsigned trust, struct packet *packet)
{
    packet->vlan = 0;
    return parse_ip(ip, length, trust, packet);
}

struct mac packet_source_mac(const void *frame)
{
    struct mac mac;
    memcpy(&mac, (const char *)frame + sizeof mac, sizeof mac);
    return mac;
}

const char *packet_drop_name(enum packet_drop drop)
{
    static const char *const names[] = {
#define X(upper, lower, help) #lower,
        PACKET_DROPS(X)
#undef X
    };
    return names[drop];
}

/* These two return where the next header goes. */
static ALWAYS_INLINE uint8_t *write_ethernet(uint8_t *frame, const struct packet_route *route, uint16_t type)
{
    memcpy(frame, &route->destination_mac, sizeof(struct mac));
    memcpy(frame + 6, &route->source_mac, sizeof(struct mac));
    if (route->vlan) {
        write16(frame + 12, TYPE_VLAN);
        write16(frame + 14, route->vlan);
        frame += VLAN_TAG;
    }
    write16(frame + 12, type);
    return frame + ETHERNET_HEADER;
}

static ALWAYS_INLINE uint8_t *write_ip(uint8_t *ip, const struct packet_route *route, uint8_t protocol, size_t length)
{
    uint32_t hops = address_is_group(route->destination.address) ? route->group_ttl : IP_HOPS;
    /* With IP_DONT_FRAGMENT the identification may be 0 (RFC 6864). */
    uint32_t first = (uint32_t)(IP_PLAIN_VERSION_4 << 24 | (IP_HEADER + length)),
             third = hops << 24 | (uint32_t)protocol << 16;
    uint64_t sum = (uint64_t)first + IP_DONT_FRAGMENT + third + route->source.address + route->destination.address;
    write32(ip, first);
    write32(ip + 4, IP_DONT_FRAGMENT);
    write32(ip + 8, third | (uint16_t)~checksum_fold(sum));
    write32(ip + 12, route->source.address);
    write32(ip + 16, route->destination.address);
    return ip + IP_HEADER;
}

static inline size_t pad(uint8_t *frame, uint8_t *end)
{
    size_t length = (size_t)(end - frame);
    if (length >= PACKET_MIN_FRAME)
        return length;
    memset(end, 0, PACKET_MIN_FRAME - length);
    return PACKET_MIN_FRAME;
}

/* Reading back what has just been written stalls the processor. So a payload is summed where it came from, and the
 * headers from their parts. */
static ALWAYS_INLINE uint64_t copy_and_sum(uint8_t *to, const uint8_t *from, size_t length)
{
    if (UNLIKELY(length <= CHECKSUM_BLOCK))
        return length ? sum_bytes(memmove(to, from, length), length) : 0;
    uint64_t sum = checksum_sum(from, CHECKSUM_BLOCK) + checksum_sum(from + CHECKSUM_BLOCK, length - CHECKSUM_BLOCK);
    if (to != from)
        memcpy(to, from, length);
    return sum;
}

static ALWAYS_INLINE size_t build_udp(uint8_t *frame, const struct packet_route *route, struct text data)
{
    uint32_t length = (uint32_t)(UDP_HEADER + data.length),
             ports = (uint32_t)route->source.port << 16 | route->destination.port;
    uint8_t *payload = frame + packet_udp_payload_offset(route->vlan);
    uint64_t sum = be16toh(checksum_fold(copy_and_sum(payload, (const uint8_t *)data.data, data.length)));
    sum += (uint64_t)route->source.address + route->destination.address + IPPROTO_UDP + ports + length + length;
    uint16_t checksum = (uint16_t)~checksum_fold(sum);
    uint8_t *udp = write_ip(write_ethernet(frame, route, TYPE_IPV4), route, IPPROTO_UDP, length);
    write32(udp, ports);
    write32(udp + 4, length << 16 | (checksum ? checksum : UINT16_MAX)); /* 0 would mean that there is none */
    return pad(frame, payload + data.length);
}

AVX2_TARGET static size_t build_udp_with_avx2(uint8_t *frame, const struct packet_route *route, struct text payload)
{
    return build_udp(frame, route, payload);
}

size_t packet_write_udp(void *frame, const struct packet_route *route, struct text payload)
{
    return cpu_has_avx2() ? build_udp_with_avx2(frame, route, payload) : build_udp(frame, route, payload);
}

size_t packet_build_udp(void *frame, const struct packet_route *route, size_t payload_length)
{
    return packet_write_udp(frame, route,
                            (struct text){(char *)frame + packet_udp_payload_offset(route->vlan), payload_length});
}

size_t packet_build_arp(void *frame, const struct packet_route *route, enum packet_kind kind)
{
    bool request = kind == PACKET_ARP_REQUEST;
    uint8_t *arp = write_ethernet(frame, route, TYPE_ARP);
    memcpy(arp, arp_preamble, sizeof arp_preamble);
    write16(arp + 6, request ? ARP_REQUEST : ARP_REPLY);
    memcpy(arp + 8, &route->source_mac, sizeof(struct mac));
    write32(arp + 14, route->source.address);
    memcpy(arp + 18, request ? &(struct mac){0} : &route->destination_mac, sizeof(struct mac));
    write32(arp + 24, route->destination.address);
    if (request)
        memset(frame, 0xff, sizeof(struct mac));
    return pad(frame, arp + ARP_SIZE);
}

size_t packet_build_pong(void *frame, const struct packet_route *route, const struct packet *ping)
{
    uint8_t *icmp = write_ip(write_ethernet(frame, route, TYPE_IPV4), route, IPPROTO_ICMP, ping->length);
    memcpy(icmp, ping->payload, ping->length);
    write32(icmp, ICMP_ECHO_REPLY << 24);
    write_raw16(icmp + 2, (uint16_t)~checksum_fold(sum_bytes(icmp, ping->length)));
    return pad(frame, icmp + ping->length);
}

size_t packet_build_igmp(void *frame, const struct packet_route *route, const struct packet *message)
{
    uint8_t *ip = write_ethernet(frame, route, TYPE_IPV4);
    uint8_t *option = write_ip(ip, route, IPPROTO_IGMP, ROUTER_ALERT_SIZE + message->length);
    uint8_t *igmp = option + ROUTER_ALERT_SIZE;
    ip[0] += ROUTER_ALERT_SIZE / 4;
    ip[1] = IP_NETWORK_CONTROL;
    ip[8] = 1;
    write32(option, (uint32_t)ROUTER_ALERT_OPTION << 24 | ROUTER_ALERT_SIZE << 16);
    write_raw16(ip + 10, 0);
    write_raw16(ip + 10, (uint16_t)~checksum_fold(sum_ip_header(ip, IP_HEADER + ROUTER_ALERT_SIZE)));
    memcpy(igmp, message->payload, message->length);
    write_raw16(igmp + 2, 0);
    write_raw16(igmp + 2, (uint16_t)~checksum_fold(sum_bytes(igmp, message->length)));
    return pad(frame, igmp + message->length);
}
