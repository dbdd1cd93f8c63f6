/* IPv4 and IPv6 addresses and networks. */
#pragma once

#include "base/text.h"

#include <stdint.h>

/* An address is a network whose prefix is the whole of it. */
struct network {
    uint8_t bytes[16]; /* in network order; zero past the prefix */
    uint8_t size;      /* 4 or 16 */
    uint8_t prefix;    /* in bits */
};

bool address_parse(struct text text, struct network *address);
/* "10.0.0.0/8", or an address alone. Bits past the prefix are cleared. */
bool network_parse(struct text text, struct network *network);
#define NETWORK_TEXT_BYTES 56
/* What `network_parse` takes; an address has no prefix. */
struct text network_text(const struct network *network, char room[static NETWORK_TEXT_BYTES]);
/* Shortens the prefix. */
void network_truncate(struct network *network, unsigned prefix);
/* False across families. */
bool network_contains(const struct network *network, const struct network *address);
