/* What a measure runs: compiled rules, and events encoded one to a message. Built-in workloads and users' files take
 * the same way in. */
#pragma once

#include "codec/encode.h"
#include "matcher/ruleset.h"
#include "perf/common/options.h"
#include "rdl/rdl.h"

#include <jansson.h>

/* What a jumbo frame holds. */
#define WORKLOAD_MAX_MESSAGE 8972

struct workload {
    const char *name; /* of the built-in workload or the rule file */
    struct rdl_unit *unit;
    double compile_seconds;
    struct ruleset_change change; /* installs every rule, with ids from 1 */
    bool stateful;                /* some rule remembers events or notifications */
    bool uses_time;
    bool knows_notifications; /* of a whole pass, from a count that does not use the matcher */
    uint64_t notifications;

    struct buffer table_edit; /* which `change` borrows */
    uint64_t row_count;
    double rows_read_seconds;

    enum encoding encoding;
    const char *layout_name;      /* "layout" or "feed", in place of the encoding; or NULL */
    struct message_format format; /* of the listener that takes the messages */
    const char *time_path;        /* NULL when the first event has no time, which means the arrival clock */
    size_t event_count, longest_message;
    uint64_t skipped; /* bad records, each of which has been reported */
    struct buffer bytes, offsets;
};

void workload_free(struct workload *workload);

static inline struct text workload_message(const struct workload *workload, size_t index)
{
    const size_t *offsets = (const size_t *)workload->offsets.data;
    return (struct text){workload->bytes.data + offsets[index], offsets[index + 1] - offsets[index]};
}

/* Appends its declarations, and its first `count` rules. */
void workload_write_rules(struct buffer *out, const struct workload *workload, size_t count);

/* Adds the members that every result starts with. */
void workload_describe(const struct workload *workload, json_t *result);
