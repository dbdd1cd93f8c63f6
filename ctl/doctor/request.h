/* What to check. */
#pragma once

#include "dataplane/link/settings.h"

#include <jansson.h>

struct doctor_request {
    const char *root;             /* what stands before /sys; "" for this machine */
    const struct port_spec *port; /* NULL surveys every NIC, and then nothing fails */
    struct core_list cores;
    /* The `link` of /v1/server, or NULL. It is asked for only when DPDK may hold a NIC. */
    const json_t *(*appliance_link)(void *context);
    void *context;
};
