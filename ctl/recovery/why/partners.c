#include "ctl/recovery/why/partners.h"

#include "ctl/recovery/why/words.h"

struct pair {
    struct trial *trial;
    const struct program *program;
    unsigned role, other;
};

/* Sets `words` to " with p.order == 7", or if it fails to why the subject has no key. */
static bool describe_key(const struct pair *pair, struct phrase *words)
{
    const struct plan *plan = pair->trial->plan;
    struct buffer key = LOCAL_BUFFER(2048);
    for (const struct side *side = plan->sides; side < plan->sides + plan->side_count; side++) {
        const struct expr *known = key_from(plan, side, pair->role, pair->other);
        if (!known)
            continue;
        struct value value = evaluation_value(pair->trial->evaluation, known);
        if (!value_is_scalar(&value)) {
            *words = unknown_cause(pair->trial->evaluation, known);
            return false;
        }
        if (key.length < key.capacity / 2)
            buffer_printf(&key, " %s %s == %s", key.length ? "and" : "with",
                          expr_phrase(pair->program, side->expr).string, value_phrase(value).string);
    }
    *words = phrase_of("%s", buffer_string(&key));
    return true;
}

/* The replay may see an event before its turn, so the times decide where they differ. */
static bool is_before(const struct pair *pair, const struct candidate *candidate)
{
    nanos time = pair->trial->subject.time;
    return candidate->bound.time == time ? candidate->came_first : candidate->bound.time < time;
}

static nanos distance_of(const struct pair *pair, const struct candidate *candidate)
{
    nanos own = pair->trial->subject.time, other = candidate->bound.time;
    return nanos_add(GREATER(own, other), -LESSER(own, other));
}

static bool is_in_order(const struct pair *pair, const struct candidate *candidate)
{
    return !pair->program->ordered || is_before(pair, candidate) == (pair->other < pair->role);
}

static bool is_in_time(const struct pair *pair, const struct candidate *candidate)
{
    return pair->program->kind == RULE_CURRENT || distance_of(pair, candidate) <= pair->program->within;
}

static const struct candidate *choose(const struct pair *pair)
{
    const struct candidates *candidates = &pair->trial->partners[pair->role][pair->other];
    if (pair->program->kind == RULE_CURRENT)
        return candidates->latest.is_set ? &candidates->latest : NULL;
    const struct candidate *best = NULL;
    int best_score = -1;
    for (unsigned i = 0; i < 4; i++) {
        const struct candidate *candidate = &candidates->of[i / 2][i % 2];
        int score = 4 * is_in_order(pair, candidate) + 2 * is_in_time(pair, candidate) + candidate->passes;
        if (candidate->is_set && score > best_score)
            best = candidate, best_score = score;
    }
    return best;
}

static struct phrase describe_none(const struct pair *pair, const char *key)
{
    const struct program *program = pair->program;
    struct phrase wanted = variable_phrase(program, pair->other);
    if (program->kind == RULE_CURRENT)
        return phrase_of("no %s%s had come before it", wanted.string, key);
    const char *side = !program->ordered ? "of" : pair->other < pair->role ? "before" : "after";
    bool is_open = (!program->ordered || pair->other > pair->role) &&
                   pair->trial->clock <= nanos_add(pair->trial->subject.time, program->within);
    return phrase_of("no %s%s %s within %s %s it%s", wanted.string, key, is_open ? "has come" : "came",
                     duration_phrase(program->within).string, side, is_open ? ", though one still may" : "");
}

static enum partners_finding explain_pair(const struct pair *pair, struct conditions *conditions, struct phrase *reason)
{
    const struct program *program = pair->program;
    const struct plan *plan = pair->trial->plan;
    struct phrase key, failure = {0};
    if (!describe_key(pair, &key)) {
        *reason = phrase_of("it has no key to find a %s by, because %s", variable_phrase(program, pair->other).string,
                            key.string);
        return KEY_UNKNOWN;
    }
    const struct candidate *nearest = choose(pair);
    if (!nearest) {
        *reason = describe_none(pair, key.string);
        return PARTNER_MISSING;
    }
    conditions->evaluation->events[pair->other] = &nearest->bound;
    for (size_t i = 0; i < plan->conjuncts.count; i++)
        if (conjunct_is_of_pair(&plan->conjuncts.items[i], pair->role, pair->other))
            conditions_add(conditions, plan->conjuncts.items[i].test, program_variable_name(program, pair->other),
                           &nearest->bound.id, &failure);
    struct phrase id = id_phrase(&nearest->bound.id);
    if (!is_in_order(pair, nearest) || !is_in_time(pair, nearest))
        *reason = phrase_of("%s; event %s came %s %s it", describe_none(pair, key.string).string, id.string,
                            distance_of(pair, nearest) ? duration_phrase(distance_of(pair, nearest)).string : "just",
                            is_before(pair, nearest) ? "before" : "after");
    else if (failure.string[0])
        *reason =
            phrase_of("the %s %s%s is event %s, and for it %s", program->kind == RULE_CURRENT ? "latest" : "nearest",
                      variable_phrase(program, pair->other).string, key.string, id.string, failure.string);
    else
        return PARTNERS_FOUND;
    return PARTNER_MISSING;
}

enum partners_finding partners_explain(struct trial *trial, struct conditions *conditions, unsigned role,
                                       struct phrase *reason)
{
    const struct program *program = trial->query->program;
    trial->evaluation->events[role] = &trial->subject;
    for (unsigned other = 0; other < program->variable_count; other++) {
        if (other == role || !(trial->plan->plain >> other & 1))
            continue;
        enum partners_finding finding = explain_pair(&(struct pair){trial, program, role, other}, conditions, reason);
        if (finding != PARTNERS_FOUND)
            return finding;
    }
    return PARTNERS_FOUND;
}
