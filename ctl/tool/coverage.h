/* Explains why nothing matched: notices the types and attributes that rules name and the input never has, and the
 * attributes that a rule takes for numbers and the input has only as strings. */
#pragma once

#include "base/events/event.h"
#include "rdl/rdl.h"

struct coverage;

/* NULL when out of memory. The unit must outlast it. */
struct coverage *coverage_create(const struct rdl_unit *unit);
void coverage_free(struct coverage *coverage);

/* Costs nothing once everything has been seen. */
void coverage_see(struct coverage *coverage, const struct event *event);

/* A type that never came is usual, so it is named only with `thorough`, or when the input has one spelt much like it.
 */
void coverage_warn(const struct coverage *coverage, bool thorough);

/* Calls `visit` for each attribute at any depth that is not an object, with its path as a rule would write it. */
typedef void attribute_fn(void *context, struct text path, const struct value *value);
void event_each_attribute(const struct event *event, attribute_fn *visit, void *context);
