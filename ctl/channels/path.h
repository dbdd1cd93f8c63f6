/* A channel's path: a type, and tests that each narrow what comes before, as in Job/country=Ireland/weight<10.
 * The path alone says which events a channel holds, so a channel cannot change its meaning. */
#pragma once

#include "base/bounds.h"
#include "base/events/event.h"

#define PATH_MAX_STEPS 8
/* The path is also the name of the channel's rule. */
#define PATH_MAX_BYTES NAME_MAX_BYTES

/* A test of one attribute against a literal, or with no `orders`, a type. It borrows nothing, so it may be copied. */
struct step {
    uint8_t orders; /* the `enum order`s that pass */
    uint8_t name_length;
    struct value literal; /* a string's bytes follow the name */
    char bytes[PATH_MAX_BYTES];
};

/* These fail when the step could not be written in a path or in RDL. `attribute` has a dot between its names. */
bool step_of_type(struct step *step, struct text type);
bool step_of_test(struct step *step, struct text attribute, unsigned orders, const struct value *literal);

static inline struct text step_name(const struct step *step)
{
    return (struct text){step->bytes, step->name_length};
}

/* By name, then literal, then test; 0 only for steps that are written alike. */
int step_compare(const struct step *a, const struct step *b);
uint64_t step_hash(const struct step *step);
/* `value` is the event's for the step's attribute. */
bool step_passes(const struct step *step, const struct value *value);
void step_write(struct buffer *out, const struct step *step);

struct path {
    size_t count; /* with the type, which comes first */
    struct step steps[1 + PATH_MAX_STEPS];
};

/* A type's alias becomes its declared name. `catalog` may be NULL. */
bool path_parse(struct text text, const struct catalog *catalog, struct path *path, struct error *error);
/* The one way to write this path. */
void path_write(struct buffer *out, const struct path *path);
/* Its tests as an RDL condition on `e`; nothing for a type alone. */
void path_write_condition(struct buffer *out, const struct path *path);
/* A filter rule, named by the path, that gives each of the channel's events. */
void path_write_rule(struct buffer *out, const struct path *path);
