/* What the live rules ask for, from a sample that is all of them when they are few. */
#pragma once

#include "ctl/channels/path.h"
#include "ctl/registry/registry.h"

#define RULE_SAMPLE_SIZE 2048

/* It changes when the sample does, and is 0 when there are no rules. */
uint64_t rule_sample_digest(struct registry *registry);

typedef void interest_fn(void *context, const struct path *interest);
bool rule_sample_read(struct registry *registry, interest_fn *take, void *context, struct error *error);
