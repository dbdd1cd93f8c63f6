/* A replay of the events around one event, through the rule's probes (probes.h), and what they show of that event. */
#pragma once

#include "ctl/recovery/why/evaluation.h"
#include "ctl/recovery/why/probes.h"
#include "ctl/recovery/why/stored_matches.h"
#include "matcher/plan.h"

/* An event of another variable's type that has the subject's key. */
struct candidate {
    bool is_set, came_first, passes;
    struct bound_event bound;
    char *memory;
};

/* The nearest on each side of the subject, of those that pass their tests and of those that do not. */
struct candidates {
    struct candidate of[2][2]; /* by `passes` and `came_first` */
    struct candidate latest;   /* before the subject */
};

/* An event that `consume` took, and the time of that match. */
struct used_event {
    struct event_id id;
    nanos time;
};

struct trial {
    /* The caller sets these. */
    const struct why_query *query;
    const struct plan *plan;
    struct evaluation *evaluation;
    struct bound_event subject; /* its time becomes the one at which it was matched */
    unsigned readers;           /* a bit for each variable whose type it has */
    unsigned roles;             /* a bit for each variable whose own tests it passes */
    uint32_t first_generation;  /* whose events the rule saw */

    bool saw_subject;
    nanos lateness;
    nanos clock;          /* where the replay ended */
    bool ran_out_of_time; /* before it had gone far enough */
    bool lacks_past;      /* it began too late to have all that the rule held */
    bool after_gap, hit_limit;

    bool has_match; /* with the subject, leaving `suppress` aside */
    struct seen_match match;
    seen_matches unsuppressed, sent;
    VECTOR(struct used_event) used;

    bool is_cancelled, cancels;
    struct event_id canceller, cancelled;
    nanos cancelled_at;

    struct measures measures;
    bool has_measures, is_measured;
    struct recorded_values measured;
    nanos measured_at;
    char *measured_memory;

    struct candidates partners[RULE_MAX_VARIABLES][RULE_MAX_VARIABLES]; /* by role, and by the other variable */
};

/* For a subject that no variable reads: looks for the first event that another rule emitted for it, and that some
 * do. Sets `readers`, and if there are any, `emitted`, whose memory the caller frees. */
bool trial_find_emitted(struct trial *trial, struct candidate *emitted, struct error *error);

bool trial_run(struct trial *trial, struct error *error);
void trial_free(struct trial *trial);

/* The hash of the `groupBy` values of the evaluation's events, as in a `seen_match`. */
uint64_t trial_group(const struct trial *trial);

/* Whether a conjunct is about `other`, and no third variable. */
static inline bool conjunct_is_of_pair(const struct conjunct *conjunct, unsigned role, unsigned other)
{
    return (conjunct->variables & ~(1U << role)) == 1U << other;
}

/* What the subject, as `role`, makes a side of an equality of `other` equal to; or NULL. */
static inline const struct expr *key_from(const struct plan *plan, const struct side *side, unsigned role,
                                          unsigned other)
{
    return side->variable == other ? plan_equivalent(plan, side->expr, 1U << role) : NULL;
}

static inline bool program_closes_windows(const struct program *program)
{
    return program->window == WINDOW_HOPPING || program->window == WINDOW_SESSION || program->window == WINDOW_BATCH;
}

/* Whether an upper bound stands before the first plain variable. */
static inline bool program_warms_up(const struct program *program)
{
    for (unsigned variable = 0; program_is_counted(program, variable); variable++)
        if (program->variables[variable].most != PROGRAM_UNBOUNDED)
            return true;
    return false;
}
