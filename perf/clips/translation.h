/* A rule program as a defrule. */
#pragma once

#include "perf/clips/engine.h"
#include "perf/peers/templates.h"

struct translation {
    const struct templates *schema; /* having seen every event */
    struct engine *engine;
    const struct program *program;
    struct buffer *out;
    struct error *error;
    /* The CLIPS variable of each slot of each of the rule's variables. Joined slots share one. */
    unsigned names[RULE_MAX_VARIABLES][TEMPLATE_MAX_SLOTS];
};

/* The caller sets all but `names`. */
bool translate_rule(struct translation *t, size_t number);

/* ---- For translate_rule. ---- */

/* Writes a CLIPS test that is true just when RDL's three-valued `condition` has the value `wanted`. */
bool translate_condition(struct translation *t, const struct expr *condition, bool wanted);
void translate_literal(struct buffer *out, struct value value);
/* The position of an EXPR_ATTRIBUTE's slot, and the slot. */
unsigned translation_slot_index(const struct translation *t, const struct expr *attribute);
const struct slot *translation_slot(const struct translation *t, const struct expr *attribute);
