/* The HTTP server: limits, and the way from a request to its route (routes.h). Each connection has a thread, so a slow
 * client delays nobody else. */
#pragma once

#include "ctl/daemon/daemon.h"

struct http_server;

/* Takes the --http address. Connections wait there until `http_start`. */
struct http_server *http_open(struct daemon *daemon, struct error *error);
bool http_start(struct http_server *server, struct error *error);
/* Gives answers that are under way a moment to finish. */
void http_close(struct http_server *server);

/* With the port that port 0 was given. */
struct endpoint http_address(const struct http_server *server);
