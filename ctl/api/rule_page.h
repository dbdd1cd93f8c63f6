/* Some of the rules, chosen by a request's `contains`, `after` and `limit`. */
#pragma once

#include "base/vector.h"
#include "ctl/api/api.h"

struct rule_page {
    VECTOR(uint64_t) ids; /* ascending; the caller frees the items */
    uint64_t total;       /* rules whose name has the text, on this page or not */
};

/* With either lock held. `limit` is the default; the request's may be at most `most`. */
bool rule_page_choose(const struct request *request, uint64_t limit, uint64_t most, struct rule_page *page,
                      struct error *error);
