/* A query over the event log: the matches of some rules, or the messages that an XPath expression selects. Results are
 * JSON lines, each with a token to go on after it. One thread owns a query. */
#pragma once

#include "ctl/recovery/replayer.h"
#include "ctl/recovery/xpath.h"
#include "rdl/rdl.h"

/* Results that one burst may make, and so that are held at once. */
#define HISTORY_MAX_STEP_BYTES (256 * MIB)

struct feeders;

/* Its pointers are borrowed until the query is freed, and its texts only while it is created. */
struct history_query {
    struct store *store;
    struct text source;          /* of the rules or the expression */
    const struct rdl_unit *unit; /* the rules, compiled; or NULL */
    struct xpath *xpath;         /* otherwise this */
    const struct catalog *catalog;
    size_t stored_types;
    struct matcher_limits limits;
    struct time_range range;
    struct text token; /* when given, it has the range */
    uint64_t limit;
    struct burst_source *source_of_events; /* not yet open; NULL for the store's own log */
    bool ignores_deleted;                  /* as in `struct replay_options` */
    struct tables *tables;
    const struct feeders *feeders; /* the live rules that emit what the query's rules read; NULL for none */
};

struct history;

/* Fails with STORE_BAD_TOKEN, or with STORE_EXPIRED when retention has deleted what the token or the range needs. */
struct history *history_create(const struct history_query *query, struct error *error);
void history_free(struct history *history);

/* Looks at one burst or message, and appends its results. Where it first finds that events were not logged, or that
 * a rule is at a limit, there is also a line {"warning":{...}}. */
enum replay_step history_step(struct history *history, struct buffer *out, struct error *error);
