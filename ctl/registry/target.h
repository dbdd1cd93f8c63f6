/* Where notifications may be delivered. */
#pragma once

#include "base/address.h"
#include "base/error.h"
#include "codec/packet.h"

#include <sys/socket.h>

#define ALLOW_MAX_NETWORKS 64
#define TARGET_MAX_BYTES 2048

struct allow_list {
    struct network networks[ALLOW_MAX_NETWORKS];
    size_t count;
};

/* One network, or several with commas between. */
bool allow_list_add(struct allow_list *list, const char *text, struct error *error);
bool allow_list_has(const struct allow_list *list, const struct sockaddr *address);
/* For delivery, to which loopback is always open. Fails with FAILURE_FORBIDDEN. */
bool allow_list_check(const struct allow_list *list, const struct sockaddr *address, struct error *error);

struct target_policy {
    const struct allow_list *allowed;
    _Atomic struct endpoint api; /* this appliance's --http, whose port may be known only once it is bound */
};

/* For an HTTP request, which must also not come back to this appliance. Fails with FAILURE_FORBIDDEN. */
bool target_check_http(const struct target_policy *policy, const struct sockaddr *address, struct error *error);

enum target_kind {
    TARGET_PULL, /* no URL: an agent fetches its matches */
    TARGET_UDP,
    TARGET_HTTP, /* https:// too */
};

/* These take a URL that `target_resolve` has accepted. */
enum target_kind target_kind_of(struct text url);
uint16_t target_udp_port(struct text url);
/* As far as its spelling shows. */
bool target_is_loopback(struct text url);
bool target_same_server(struct text a, struct text b);

/* Checks the URL, resolves its host, which may be slow, and checks every address that gives. `address` is set to the
 * first, for udp://. */
bool target_resolve(struct text url, const struct target_policy *policy, uint32_t *address, struct error *error);
