/* Where notifications may be delivered. */
#pragma once

#include "base/net/allow_list.h"

#define TARGET_MAX_BYTES 2048

/* For delivery, to which loopback is always open. Fails with FAILURE_FORBIDDEN. */
bool target_check_allowed(const struct allow_list *list, struct endpoint address, struct error *error);

struct target_policy {
    const struct allow_list *allowed;
    struct endpoint api;       /* this appliance's --http */
    _Atomic uint16_t api_port; /* which may be known only once it is bound */
};

/* For an HTTP request, which must also not come back to this appliance. Fails with FAILURE_FORBIDDEN. */
bool target_check_http(const struct target_policy *policy, struct endpoint address, struct error *error);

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
