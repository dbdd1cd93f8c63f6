/* The rules that a replay needs besides its own, because they emit what those read. The log has only input events. */
#pragma once

#include "ctl/registry/recompiler.h"

/* Zeroed, there are none. */
struct feeders {
    VECTOR(struct rule_install) installs; /* they only emit, and notify nobody */
    nanos reach;                          /* how long an input event can go on affecting what they emit */
    uint32_t oldest, newest;              /* of their versions */
    uint64_t fingerprint;

    struct rule_index rules; /* copies */
    struct rule_index left_out;
    struct recompiler compiled;
    VECTOR(struct rdl_unit *) units;
};

/* For a live rule that the replay has its own version of. False when out of memory. */
bool feeders_leave_out(struct feeders *feeders, struct rule *rule);
/* Lists the live rules that feed these, at any distance. The live rules must not change meanwhile. */
bool feeders_list(struct feeders *feeders, const struct rule_index *live, const struct catalog *catalog,
                  const struct rule_install *readers, size_t count, struct error *error);
/* Then makes `installs`. The catalog is the one that the live rules have. */
bool feeders_compile(struct feeders *feeders, struct store *store, const struct catalog *catalog, struct error *error);

/* In place of those, for recovery: the rules that emitted after this generation, and have ended since. */
bool feeders_read_former(struct feeders *feeders, struct store *store, uint32_t generation, struct error *error);

void feeders_free(struct feeders *feeders);
