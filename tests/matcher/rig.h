/* A pipeline on one thread that takes RDL and datagrams as text, and writes down what it notifies. Any failure to set
 * up fails the test. */
#pragma once

#include "dataplane/pipeline/pipeline.h"

#include <criterion/criterion.h>

struct rig {
    struct pipeline *pipeline;
    struct pipeline_core *core;
    struct counters counters;
    struct catalog *catalog;
    uint32_t generation;
    nanos now;
    struct buffer matches; /* "rule(1,2){data} " for each */
    struct error last_rejection;
};

/* Default options with the event clock. */
struct pipeline_options rig_event_clock(void);

struct rig *rig_create(struct pipeline_options options, const char *rules);
void rig_destroy(struct rig *rig);

/* A rule's id comes from its name, so adding a name again replaces it. */
bool rig_try_add(struct rig *rig, const char *rules, struct error *error);
void rig_add(struct rig *rig, const char *rules);
void rig_remove(struct rig *rig, const char *name);

/* One datagram; ' stands for ". */
void rig_send(struct rig *rig, const char *format, ...) PRINTF_LIKE(2);

/* The matches since the last call, sorted, with ' for " and a space between each two. */
const char *rig_take(struct rig *rig);

/* Through export and import. */
void rig_copy_state(struct rig *from, struct rig *to);

struct rule_stats rig_stats(struct rig *rig, const char *name);
struct rule_sharing rig_sharing(struct rig *rig, const char *name);

/* The bytes that all shards have taken from their pools. */
size_t rig_state_bytes(const struct rig *rig);

#define assert_matches(rig, expected)                                                                                  \
    do {                                                                                                               \
        const char *taken = rig_take(rig);                                                                             \
        cr_assert_str_eq(taken, expected, "got <%.2000s>, wanted <%.2000s>", taken, expected);                         \
    } while (0)
