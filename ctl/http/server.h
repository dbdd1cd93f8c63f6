/* The HTTP server. This folder owns connections, limits, routing, tokens and origins, and knows no route: it is given
 * a table of them (route.h), which read and answer requests through request.h.
 *
 * Each connection has a thread, so a slow client delays nobody else. One more thread enforces the timeouts. */
#pragma once

#include "ctl/http/auth.h"

struct http_server;

/* Takes the address, and fills in its port if that was 0. Connections wait there until `http_start`. */
struct http_server *http_open(struct auth *auth, struct endpoint *address, struct error *error);
bool http_start(struct http_server *server, struct router router, struct error *error);
/* Gives answers that are under way a moment to finish. */
void http_close(struct http_server *server);
