/* Runs the patterns of `extract`, and counts their work.
 *
 * PCRE2 does not say how long a match took, and its own limit starts again at each place in the text. So a short text
 * gets a quick try under a small limit, and all else runs with a callout before each item of the pattern, which counts
 * exactly and takes several times as long. */
#pragma once

#include "base/value.h"
#include "matcher/expr/pattern.h"

/* One for each core. */
struct extractor;

struct extractor *extractor_create(void);
void extractor_destroy(struct extractor *extractor);

struct extraction {
    struct value value; /* borrows from the text */
    uint64_t work;      /* depends on the pattern, the text and `most_work` alone */
    bool finished;
};

struct extraction extractor_run(struct extractor *extractor, const struct pattern *pattern, struct text text,
                                uint64_t most_work);
