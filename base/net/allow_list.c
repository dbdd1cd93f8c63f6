#include "base/net/allow_list.h"

static bool add(struct allow_list *list, const char *text, bool ipv4_only, struct error *error)
{
    do {
        struct text item = {text, strcspn(text, ",")};
        struct network network;
        uint32_t address;
        if (!network_parse(text_trim(item), &network) || (ipv4_only && network.size != sizeof address))
            return error_set(error, "'%.*s' is not %s network; write one such as 10.0.0.0/8", BRIEFLY(item),
                             ipv4_only ? "an IPv4" : "a");
        if (list->count == ALLOW_MAX_NETWORKS)
            return error_set(error, "at most %d networks can be given", ALLOW_MAX_NETWORKS);
        if (network.size == sizeof address) {
            memcpy(&address, network.bytes, sizeof address);
            list->ipv4[list->ipv4_count].address = ntohl(address);
            list->ipv4[list->ipv4_count++].mask = (uint32_t)(UINT64_MAX << (32 - network.prefix));
        } else {
            list->ipv6[list->count - list->ipv4_count] = network;
        }
        list->count++;
        text += item.length;
    } while (*text++);
    return true;
}

bool allow_list_add(struct allow_list *list, const char *text, struct error *error)
{
    return add(list, text, false, error);
}

bool allow_list_add_ipv4(struct allow_list *list, const char *text, struct error *error)
{
    return add(list, text, true, error);
}

bool allow_list_has(const struct allow_list *list, struct endpoint host)
{
    if (!host.is_ipv6)
        return allow_list_has_ipv4(list, endpoint_compact(host).address);
    struct network address = endpoint_network(host);
    for (unsigned i = 0; i < list->count - list->ipv4_count; i++)
        if (network_contains(&list->ipv6[i], &address))
            return true;
    return false;
}
