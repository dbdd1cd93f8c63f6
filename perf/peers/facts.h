/* A workload's events as another engine is given them: decoded beforehand, with only the attributes that rules test. */
#pragma once

#include "perf/peers/templates.h"
#include "perf/workload/workload.h"

struct fact {
    int type; /* -1 when no rule wants it */
    nanos time;
    struct value *slots; /* strings end in NUL */
    void *held;          /* for the engine's use */
};

struct facts {
    const struct workload *workload;
    const char *peer; /* its name, for messages */
    struct templates schema;
    struct fact *events;
    struct arena values;
};

/* Fails, naming the rule, when one is of a kind that no peer is given. */
struct facts *facts_create(const struct workload *workload, const char *peer, struct error *error);
void facts_destroy(struct facts *facts);

/* Names the rule before the error's message, and returns false. */
bool facts_refuse_rule(const struct facts *facts, const struct rdl_rule *rule, struct error *error);

static inline unsigned slot_total(const struct fact_type *type)
{
    return type->slot_count + (type->timed ? 2 : 0);
}
