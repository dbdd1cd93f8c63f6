/* Random events for fixed rules of five kinds or for random rules of every form, and the comparison of an appliance's
 * matches with `trawlctl run`'s. */
#pragma once

#include "tests/e2e/e2e.h"

extern const char plot_rules[];

/* Set `random`, and zero the rest. */
struct plot {
    uint64_t random;
    struct buffer events;
    const char *path; /* of a file with them all */
    int64_t count, milliseconds;
    struct world *world; /* with random rules */
    const char *rules;
};

/* Makes random rules and tables, in layers that feed each other, and gives them to the appliance. */
void plot_add_layers(struct plot *plot, struct appliance *appliance);
void plot_free(struct plot *plot);

unsigned plot_pick(struct plot *plot, unsigned choices);
/* The last part ends with two more events, which fire every deadline. */
void plot_add_part(struct plot *plot, int events, bool last);

json_t *plot_expected(const struct plot *plot, const char *lateness);
/* In any order, and with distinct ids. `context` is shown on failure. */
void plot_compare(const struct plot *plot, const char *lateness, json_t *stored, const char *context);
