/* One Delta query over a graph of linked events; docs/delta.md defines the language. One thread owns a query.
 *
 *     delta_create, delta_compile and delta_select; then delta_add_event for each event;
 *     then delta_evaluate and delta_write.
 *
 * An error's code is an `enum delta_failure`. After one, the query is fit only to be freed. */
#pragma once

#include "base/events/event.h"
#include "ctl/delta/budget.h"
#include "rdl/rdl.h"

#define DELTA_DEFAULT_EDGES "Link(from, label, to)"
#define DELTA_DEFAULT_TIME (60 * SECOND)
#define DELTA_DEFAULT_MEMORY GIB
#define DELTA_MAX_MEMORY (16 * GIB) /* so that 32 bits number everything */

struct delta;

struct delta *delta_create(const struct delta_limits *limits, struct error *error);
void delta_free(struct delta *delta);

/* Borrows the text. `diagnostic` is filled when the code is DELTA_BAD_QUERY. */
bool delta_compile(struct delta *delta, struct text query, struct rdl_diagnostic *diagnostic, struct error *error);

/* Says which events are edges: "Link(from, label, to), Call(caller, callee)". */
bool delta_select(struct delta *delta, struct text edges, struct error *error);

/* `catalog`, which may be NULL, tells aliases and subtypes. */
bool delta_add_event(struct delta *delta, const struct catalog *catalog, const struct event *event,
                     struct error *error);
bool delta_add_edge(struct delta *delta, struct text from, struct text label, struct text to, struct error *error);

/* Ends the loading. `delta_evaluate` does so too. */
bool delta_settle(struct delta *delta, struct error *error);
bool delta_evaluate(struct delta *delta, struct error *error);

/* What a user should know about the result, a line each. */
struct text delta_warnings(const struct delta *delta);

enum delta_format {
    DELTA_JSON, /* lines */
    DELTA_DOT,
};

/* The text lasts as long as the query. */
bool delta_write(struct delta *delta, enum delta_format format, struct text *text, struct error *error);

struct delta_facts {
    uint64_t vertices, edges;
    uint64_t members; /* of the result; for a formula, 1 when it is true */
    uint64_t steps;   /* a measure of work that does not depend on the machine */
    size_t peak_bytes;
};

struct delta_facts delta_facts(const struct delta *delta);
