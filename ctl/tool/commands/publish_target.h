/* Which of an appliance's listeners `publish` sends to, and whether it passes messages on as they were read. */
#pragma once

#include "ctl/input/input.h"
#include "ctl/tool/client.h"

struct publish_target {
    const char *address; /* for `udp_link_open`; it borrows from the arguments or the server's answer */
    bool verbatim;       /* the listener has the input's format */
};

/* `client` and `server` are NULL without a server. Input that has no type takes its listener's. False after saying
 * why the listener cannot read what would be sent. */
bool publish_target_choose(const struct arguments *arguments, struct client *client, const json_t *server,
                           struct input_options *input, struct publish_target *target);
