/* A list of networks, as the --allow flags give it. A zeroed list is empty, and it holds no pointers. */
#pragma once

#include "base/net/endpoint.h"

#define ALLOW_MAX_NETWORKS 64

struct allow_list {
    unsigned count, ipv4_count;
    struct {
        uint32_t address, mask; /* in host order */
    } ipv4[ALLOW_MAX_NETWORKS];
    struct network ipv6[ALLOW_MAX_NETWORKS];
};

/* One network, or several with commas between. */
bool allow_list_add(struct allow_list *list, const char *text, struct error *error);
/* The same, for a list that only `allow_list_has_ipv4` will read. Refuses IPv6. */
bool allow_list_add_ipv4(struct allow_list *list, const char *text, struct error *error);

bool allow_list_has(const struct allow_list *list, struct endpoint host);

/* For a polling core. */
static inline bool allow_list_has_ipv4(const struct allow_list *list, uint32_t address)
{
    for (unsigned i = 0; i < list->ipv4_count; i++)
        if ((address & list->ipv4[i].mask) == list->ipv4[i].address)
            return true;
    return false;
}
