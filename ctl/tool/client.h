/* trawlctl's use of the appliance's HTTP API. */
#pragma once

#include "base/events/catalog.h"
#include "client/api.h"
#include "ctl/tool/options.h"

/* Finds the server from --server or $TRAWL_SERVER, and does not connect yet. NULL after saying why. */
struct client *client_create(const struct arguments *arguments);

/* The object that the server answers with; NULL after saying why not. `body` may be NULL, and is taken. */
json_t *client_request(struct client *client, const char *method, const char *path, json_t *body);
/* The same, for a command that makes one request. */
json_t *client_ask(const struct arguments *arguments, const char *method, const char *path, json_t *body);

/* The declarations in the answer to GET /v1/server. NULL after saying why. */
struct catalog *client_read_catalog(const json_t *server);
