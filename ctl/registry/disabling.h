/* A disabled rule is live as a stand-in: a version of it that can never match, and has only its name, kind and labels.
 * Its own text waits in the store. So disabling and enabling are edits, and nothing that runs rules knows of them. */
#pragma once

#include "ctl/registry/rule_index.h"
#include "rdl/rdl.h"
#include "storage/types.h"

/* Appends the stand-in's text, and a line end. */
void stand_in_write(struct buffer *out, const struct rdl_rule *rule);

/* The text that the user gave. */
static inline struct text stored_rule_text(const struct stored_rule *rule)
{
    return rule->disabled_source.length ? rule->disabled_source : rule->source;
}

/* The first of its versions with that text, since when it has at most been disabled, enabled or compiled again. */
static inline uint32_t stored_rule_first_version(const struct stored_rule *rule)
{
    return rule->counted_from ? rule->counted_from : rule->version;
}
