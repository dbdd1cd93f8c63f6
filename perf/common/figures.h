/* Statistics, and results. Every measure gives one JSON object, whose member names end in their unit. */
#pragma once

#include "base/scope.h"
#include "base/timestamp.h"

#include <jansson.h>
#include <stdio.h>

/* These sort the values, of which there must be at least one. */
double figures_median(double *values, size_t count);
/* {"samples", "p50_UNIT", "p90_UNIT", "p99_UNIT", "p99.9_UNIT", "p99.99_UNIT", "max_UNIT"}, by nearest rank. */
json_t *figures_percentiles(double *values, size_t count, const char *unit);

static inline double seconds_since(nanos start)
{
    return (double)(clock_monotonic() - start) / SECOND;
}

void figures_set(json_t *result, const char *name, double value);
void figures_set_count(json_t *result, const char *name, uint64_t count);

/* Adds an empty object, and returns it. */
json_t *figures_add_part(json_t *result, const char *name);
/* The number at a path such as "clips/events_per_s", or NAN. */
double figures_get(const json_t *result, const char *path);

struct figure_text {
    char string[32];
};

/* For people: "29,370", "12.5", "0.0312". */
struct figure_text figures_format(double value);

/* One member a line, with the names of nested members joined by dots. */
void figures_write_table(struct buffer *out, const json_t *result);

/* A line on standard error. */
void progress(const char *format, ...) PRINTF_LIKE(1);
