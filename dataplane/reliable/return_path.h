/* How to answer a datagram. */
#pragma once

#include "base/events/datagram.h"
#include "codec/packet.h"

struct return_path {
    struct origin origin;
    /* On a DPDK port: where the datagram was sent, and the last hop that it came by. */
    struct endpoint4 local;
    struct mac mac;
    uint16_t vlan;
};
