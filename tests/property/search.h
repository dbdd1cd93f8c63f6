/* The naive evaluator's work on one rule. */
#pragma once

#include "tests/property/model.h"

/* Plain variables that match, or an event that entered a window, or a window that closed. */
struct match {
    struct binding binding;
    struct step step;
    size_t trigger; /* the position of the event that completed it; 0 for a deadline */
    size_t positions[MAX_VARIABLES];
    struct value group[2];
};

struct search {
    struct world *world;
    const struct rule *rule;
    const struct sample **events; /* of the rule's types, but for those that it passes over as late */
    bool *used;
    size_t count;
    nanos first_clock, final_clock;

    size_t trigger, chosen[MAX_VARIABLES];
    struct binding binding;
    struct buffer matches;
};

bool same_group(const struct rule *rule, const struct match *a, const struct match *b);

/* Replaces the matches, which are the events that entered, with the windows that fire. */
void find_windows(struct search *search);
