/* The routes of the HTTP API, which docs/api.md describes. A star in a path stands for one segment. */
#pragma once

#include "base/bounds.h"
#include "ctl/http/request.h"
#include "ctl/http/role.h"
#include "rdl/rdl.h"

#define SMALL_BODY_BYTES (64 * KIB)
#define EVENTS_BODY_BYTES (64 * MIB)
#define AGENT_BODY_BYTES (4 * MIB)

typedef bool route_fn(struct request *request, struct error *error);

struct route {
    const char *method, *path;
    const char *parameters; /* the query's names, with spaces between */
    size_t limit;           /* on the body */
    route_fn *answer;
    enum role roles; /* who may call it besides an admin; so nobody, if it is left out */
};

/* A part of ctl/ keeps its routes in an array of its own that ends with {0}, and names the array in routes.c. This
 * counts through all of them, and gives NULL past the last. */
const struct route *route_at(size_t index);
/* `name` is what the path's star stood for, still encoded. */
const struct route *route_find(const char *method, const char *url, struct text *name, struct error *error);

route_fn route_server, route_flow, route_stats, route_sources, route_rejects, route_list_types, route_show_type,
    route_add_rules, route_list_rules, route_remove_rules, route_show_rule, route_remove_rule, route_explain_rule,
    route_publish, route_notifications, route_history, route_subscribe, route_list_subscriptions, route_unsubscribe,
    route_renew, route_pull, route_backup, route_agent, route_openapi;

extern const struct route channel_routes[];

/* What the routes' files share. */

enum stats_effort {
    STATS_IN_FULL,
    STATS_AT_ONCE, /* waits for nothing and looks at no rule, so it lacks the flagged ones */
};

/* What /v1/stats answers. */
json_t *stats_json(struct daemon *daemon, enum stats_effort effort);
/* Sets `warnings` and `warning_count`. */
void add_rule_warnings(json_t *answer, const struct rdl_unit *unit);
/* The `rule` and `owner` parameters. */
struct match_filter;
bool parse_match_filter(const struct request *request, struct match_filter *filter, struct error *error);

/* [{"limit":...,"count":...,"advice":...}] */
void write_rule_limits(struct buffer *out, const struct rule_stats *stats);
json_t *diagnostics_json(const struct rdl_diagnostic *diagnostics, size_t count);
bool require_event_log(const struct daemon *daemon, struct error *error);
/* As `timestamp_parse_bound`. Leaves `time` alone when `text.data` is NULL. */
bool parse_time(const char *name, struct text text, nanos *time, struct error *error);
/* The subscription id in the path. */
bool parse_subscription_id(const struct request *request, uint64_t *id, struct error *error);
/* The `wait` parameter; 0 without one. */
bool parse_wait(const struct request *request, nanos *wait, struct error *error);
/* "start", which is no earlier than `start`; "now"; or a token. */
bool parse_place(struct daemon *daemon, struct text from, uint64_t start, struct store_place *place,
                 struct error *error);

void sources_add_stats(struct daemon *daemon, json_t *stats);

/* ---- cluster.c ---- */

extern const struct route cluster_routes[];
