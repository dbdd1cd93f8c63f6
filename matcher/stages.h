/* The writer's side of `emit`: the stages that rules belong to, and their depths. rete/emission.h says what they are.
 */
#pragma once

#include "matcher/rete/emission.h"
#include "matcher/rete/node.h"
#include "matcher/view.h"

struct rete;

/* For a rule with `emit`. Joins it to its stage. NULL when out of memory. */
struct emitter *emitter_create(struct rete *network, const struct rule *rule, const struct rule_install *install);
/* Whether the rule counts for the depths from now on. Each of these does nothing with NULL. */
void emitter_set_ended(struct emitter *emitter, bool has_ended);
void emitter_free(struct rete *network, struct emitter *emitter);

/* NULL unless the rule emits. */
static inline struct emitter *emitter_of(const struct rule *rule)
{
    return rule && rule->outlet.kind == OUTLET_TERMINAL ? rule->terminal->terminal.emitter : NULL;
}

/* Writes each stage's depth on the shape's side, which no reader may be using, and sets the shape's own. */
bool stages_find_depths(struct rete *network, const struct catalog *catalog, struct chain_shape *shape,
                        struct error *error);
