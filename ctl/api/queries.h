/* What history and Delta queries share. Each runs on its connection's thread, at a low priority. */
#pragma once

#include "base/thread.h"

#include "ctl/api/api.h"
#include "ctl/recovery/catch_up.h"
#include "ctl/recovery/time_range.h"

/* Adds to `api->queries` even when it refuses. The caller takes that back when the query ends. */
bool admit_query(struct api *api, struct error *error);
/* What one query may use. */
struct matcher_limits query_limits(const struct registry *registry);
/* For work that must not hold the registry's lock. The caller frees it. */
struct catalog *copy_catalog(struct registry *registry, struct error *error);
/* The `since` and `until` parameters. */
bool parse_range(const struct request *request, struct time_range *range, struct error *error);

/* A thread cannot take its priority back, so the answer must close the connection. */
#define QUERY_NICENESS 10
