/* What plain publishing (publish.c) and reliable publishing (publish_reliably.c) share. */
#pragma once

#include "codec/encode.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/feed.h"
#include "ctl/tool/udp_link.h"

struct publication {
    const struct arguments *arguments;
    struct feed feed;
    enum encoding encoding;
    bool asks_server; /* --udp may make that unnecessary */
    struct catalog *catalog;
    struct buffer event; /* the latest, encoded */
    nanos interval;      /* between events; 0 for no --rate */
    nanos next_event;

    const char *address; /* for `udp_link_open`; it borrows from the arguments or the server's answer */
    bool verbatim;       /* messages go as they were read, each in a datagram of its own */
};

/* Counts an event, and returns the time to sleep until before sending it; 0 when it may go now. */
nanos publication_pace(struct publication *publication);

/* Takes the declarations from the answer to GET /v1/server, and sets `address` and `verbatim`. `client` and `server`
 * are NULL without a server. Input that has no type takes its listener's. False after saying why the listener cannot
 * read what would be sent. */
bool publication_aim(struct publication *publication, struct client *client, const json_t *server);

/* The feed has been started. */
bool publish_reliably(struct publication *publication, nanos timeout);
