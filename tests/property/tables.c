/* Lookups that read every row. */
#include "tests/property/model.h"

#include <arpa/inet.h>
#include <stdlib.h>

/* The length of the network's prefix if it holds the address, and otherwise -1. */
static int prefix_holding(const char *network, const char *address)
{
    char start[INET6_ADDRSTRLEN] = "";
    uint8_t a[16], b[16];
    size_t length = strcspn(network, "/");
    int family = strchr(network, ':') ? AF_INET6 : AF_INET, bits = family == AF_INET ? 32 : 128;
    if (network[length])
        bits = (int)strtol(network + length + 1, NULL, 10);
    if (!inet_pton(family, memcpy(start, network, length), a) || !inet_pton(family, address, b))
        return -1;
    for (int bit = 0; bit < bits; bit++)
        if ((a[bit / 8] ^ b[bit / 8]) & (0x80 >> bit % 8))
            return -1;
    return bits;
}

struct value find_row(const struct tables *tables, enum table_id table, struct value key)
{
    struct value found = value_unknown();
    int best = 0;
    for (uint32_t i = 0; i < tables->rows[table].length; i++) {
        struct value row = tables->rows[table].items[i], own = row.members[0].value;
        int fit = values_match(own, key) - 1;
        if (table == TABLE_NETWORKS)
            fit = key.kind == VALUE_STRING ? prefix_holding(own.string, key.string) : -1;
        if (fit >= best) {
            best = fit;
            found = row;
        }
    }
    return found;
}
