/* What a peer must know of the events: a template for each type, with a slot for each attribute that a `where` reads.
 * A peer's tests fail on a value of the wrong kind, so each slot also records what the events put in it. */
#pragma once

#include "base/events/event.h"
#include "rdl/program.h"

#define MAX_TEMPLATES 64
#define TEMPLATE_MAX_SLOTS 64

enum slot_kind {
    SLOT_NUMBER = 1,
    SLOT_STRING = 2,
    SLOT_BOOL = 4,
    SLOT_OTHER = 8, /* a list, an object, or a string that holds NUL */
};

struct slot {
    struct text path; /* as in an EXPR_ATTRIBUTE */
    unsigned kinds;   /* a mask of `enum slot_kind` */
    bool sometimes_missing;
};

/* Template N is `tN` and slot N is `sN`. A timed template ends with the slots `order` and `time`. */
struct fact_type {
    struct text type;
    bool timed;
    nanos hold; /* how long a window may still want one of its facts; PROGRAM_NO_DURATION when none does */
    unsigned slot_count;
    struct slot slots[TEMPLATE_MAX_SLOTS];
};

struct templates {
    unsigned count;
    bool fractions; /* some literal or slot has a number that is not whole */
    struct fact_type templates[MAX_TEMPLATES];
};

bool templates_add_rule(struct templates *schema, const struct program *program, struct error *error);

/* The position of a template or slot, or -1. */
int templates_find(const struct templates *schema, struct text type);
int fact_type_find_slot(const struct fact_type *type, struct text path);

enum slot_kind slot_kind_of(const struct value *value);
/* The event's value for the slot, which records its kind. */
struct value slot_take(struct slot *slot, const struct event *event);
/* A peer hashes 30 and 30.0 apart, so whole numbers are always given to it as integers. */
struct value slot_normalise(struct value value);
