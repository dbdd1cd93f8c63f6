/* A real appliance with the two lines of a feed whose layout is named `feed`. */
#pragma once

#include "tests/layouts/support.h"

#define EACH_TICK "rule each onEvent Tick t getData t.n as n\n"
#define COUNTER "rule counted onEvent Tick t getData t.n, count() as total within 1h\n"

struct lines {
    struct appliance *trawl;
    uint16_t a, b;
};

/* `cores` may be NULL, for the default. */
struct lines start_lines(const char *b_options, const char *cores, const char *lanes);

/* Sends it, and waits until it has been taken. */
void deliver(struct appliance *trawl, uint16_t port, struct text datagram);

/* The values at a path in each match, with a space after each. */
const char *column(json_t *matches, const char *path);
json_t *await_matches(struct appliance *trawl, const char *rule, size_t count);

/* The lines of JSON from a trawlctl that succeeds. */
json_t *ctl(struct appliance *trawl, const char *const *arguments);
