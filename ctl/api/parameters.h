/* Reading the parameters that several routes take. */
#pragma once

#include "ctl/api/api.h"
#include "storage/reader.h"

struct match_filter;

/* The `rule` and `owner` parameters. */
bool parse_match_filter(const struct request *request, struct match_filter *filter, struct error *error);
/* The subscription id in the path. */
bool parse_subscription_id(const struct request *request, uint64_t *id, struct error *error);
/* Fails with FAILURE_FORBIDDEN unless the caller made it, or is an admin. */
bool check_subscription_owner(const struct stored_subscription *subscription, const struct caller *caller,
                              struct error *error);
/* Who is publishing, as `publisher_at` gives it. */
uint64_t request_client(const struct request *request);
/* The `wait` parameter; 0 without one. */
bool parse_wait(const struct request *request, nanos *wait, struct error *error);
/* "start", which is no earlier than `start`; "now"; or a token. */
bool parse_place(struct registry *registry, struct text from, uint64_t start, struct store_place *place,
                 struct error *error);
