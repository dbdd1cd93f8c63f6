/* A client of trawld's HTTP API. Any thread may call. Each fails on any status but 2xx, with the server's message. */
#pragma once

#include "client/api.h"

#define GET(path) ((struct request){"GET", path})
#define POST(path, ...) ((struct request){"POST", path, __VA_ARGS__})

/* The caller drops the answer. */
json_t *api_ask(const char *server, struct request request, struct error *error);
/* For an answer that is of no use. */
bool api_call(const char *server, struct request request, struct error *error);
/* For an answer in JSON Lines. A line that is an error or a warning is a failure. */
bool api_count_lines(const char *server, struct request request, uint64_t *lines, struct error *error);
