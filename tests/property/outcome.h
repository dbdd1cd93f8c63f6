/* Notifications as lines of text, so that two sets of them can be sorted and compared. */
#pragma once

#include "tests/property/model.h"

/* A zeroed one is empty. */
struct outcome {
    struct buffer lines; /* of char *, each starting "ID/VERSION " */
};

/* 1 and 1.0 are written alike, members are sorted, and null members are left out. */
void outcome_write_value(struct buffer *out, const struct value *value);

void outcome_add(struct outcome *outcome, struct world *world, uint64_t rule, uint32_t version, nanos time,
                 const uint64_t *ids, size_t count, const struct value *data);

/* The first line that only one of them has, or NULL. */
const char *outcome_difference(struct outcome *expected, struct outcome *actual, bool *missing);

/* Drops the expected lines that did not come, where `may_miss` allows that for their rule. */
void outcome_forgive(struct outcome *expected, const struct outcome *actual,
                     bool (*may_miss)(const void *context, unsigned rule, unsigned version), const void *context);
