/* What plain publishing (publish.c) and reliable publishing (publish_reliably.c) share. */
#pragma once

#include "codec/encode.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/feed.h"

/* Keeps to --rate. */
struct pace {
    nanos interval; /* between events; 0 for no --rate */
    nanos next_event;
};

/* Counts an event, and returns the time to sleep until before sending it; 0 when it may go now. */
nanos pace_event(struct pace *pace);

/* Whether to ask the server, though --udp may have made that unnecessary. */
bool publish_has_server(const struct arguments *arguments, enum encoding encoding);

/* The feed has its options, and has not been started. */
enum exit_status publish_reliably(const struct arguments *arguments, struct feed *feed, enum encoding encoding,
                                  struct pace pace);
