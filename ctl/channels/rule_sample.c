/* The sample is the first rules in a hash table, so it is both random and steady. */
#include "ctl/channels/rule_sample.h"

#include "ctl/channels/interest.h"
#include "ctl/registry/recompiler.h"

#include <stdlib.h>

struct survey {
    interest_fn *take;
    void *context;
    struct rule_index rules;
    struct catalog *catalog;
};

uint64_t survey_digest(struct registry *registry)
{
    uint64_t digest = 0;
    const struct rule *rule;
    pthread_rwlock_rdlock(&registry->state);
    for (size_t count = 0, at = 0; count < SURVEY_RULES && (rule = table_next(&registry->rules.by_id, &at)); count++)
        digest += hash_combine(hash_word(rule->id), rule->version);
    pthread_rwlock_unlock(&registry->state);
    return digest;
}

static bool copy_sample(struct survey *survey, const struct registry *registry, struct error *error)
{
    const struct rule *live;
    for (size_t at = 0; survey->rules.by_id.count < SURVEY_RULES && (live = table_next(&registry->rules.by_id, &at));)
        if (!rule_index_add_copy(&survey->rules, live))
            return error_no_memory(error);
    return (survey->catalog = catalog_copy(registry->catalog, error));
}

static bool take_program(void *context, UNUSED struct rule *rule, const struct program *program,
                         UNUSED struct error *error)
{
    const struct survey *survey = context;
    struct path interest;
    for (unsigned variable = 0; variable < program->variable_count; variable++)
        if (interest_of(program, variable, &interest))
            survey->take(survey->context, &interest);
    return true;
}

bool survey_rules(struct registry *registry, interest_fn *take, void *context, struct error *error)
{
    struct survey survey = {take, context};
    pthread_rwlock_rdlock(&registry->state);
    bool going = copy_sample(&survey, registry, error);
    pthread_rwlock_unlock(&registry->state);
    struct recompiler recompiler = {survey.catalog, take_program, &survey};
    going = going && recompiler_take_stored(&recompiler, registry->store, &survey.rules, error);
    recompiler_free(&recompiler);
    rule_index_free(&survey.rules);
    catalog_free(survey.catalog);
    return going;
}
