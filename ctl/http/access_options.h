/* The flags that say who may use the API, and how. */
#pragma once

#include "base/net/allow_list.h"
#include "base/timestamp.h"
#include "ctl/http/origin.h"

#include <limits.h>

struct access_options {
    char tokens[PATH_MAX], tls_cert[PATH_MAX], tls_key[PATH_MAX];
    bool anonymous;
    struct allow_list agents;
    struct host_names hosts;
    nanos header_timeout; /* it includes the idle time before a request */
    nanos body_timeout;
};

/* Finds flags that do not go together, or that would leave the API open by accident. */
bool access_options_check(const struct access_options *access, struct endpoint http, struct error *error);

static inline bool access_uses_tls(const struct access_options *access)
{
    return access->tls_cert[0];
}

static inline const char *access_scheme(const struct access_options *access)
{
    return access_uses_tls(access) ? "https" : "http";
}
