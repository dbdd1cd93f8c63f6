/* The sample is the first rules in a hash table, so it is both random and steady. */
#include "ctl/channels/rule_sample.h"

#include "base/scope.h"
#include "ctl/channels/interest.h"
#include "ctl/registry/recompiler.h"

struct sample {
    interest_fn *take;
    void *context;
    struct rule_index rules;
    struct catalog *catalog;
};

uint64_t rule_sample_digest(struct registry *registry)
{
    uint64_t digest = 0;
    const struct rule *rule;
    HOLD_READ_LOCK(&registry->state);
    for (size_t count = 0, at = 0; count < RULE_SAMPLE_SIZE && (rule = table_next(&registry->rules.by_id, &at));
         count++)
        digest += hash_combine(hash_word(rule->id), rule->version);
    return digest;
}

static bool copy_sample(struct sample *sample, struct registry *registry, struct error *error)
{
    HOLD_READ_LOCK(&registry->state);
    const struct rule *live;
    for (size_t at = 0;
         sample->rules.by_id.count < RULE_SAMPLE_SIZE && (live = table_next(&registry->rules.by_id, &at));)
        if (!rule_index_add_copy(&sample->rules, live))
            return error_no_memory(error);
    return (sample->catalog = catalog_copy(registry->catalog, error));
}

static bool take_program(void *context, UNUSED struct rule *rule, const struct program *program,
                         UNUSED struct error *error)
{
    const struct sample *sample = context;
    struct path interest;
    for (unsigned variable = 0; variable < program->variable_count; variable++)
        if (interest_of(program, variable, &interest))
            sample->take(sample->context, &interest);
    return true;
}

bool rule_sample_read(struct registry *registry, interest_fn *take, void *context, struct error *error)
{
    struct sample sample = {take, context};
    bool going = copy_sample(&sample, registry, error);
    SCOPED(recompiler) recompiler = {sample.catalog, take_program, &sample};
    going = going && recompiler_take_stored(&recompiler, registry->store, &sample.rules, error);
    rule_index_free(&sample.rules);
    catalog_free(sample.catalog);
    return going;
}
