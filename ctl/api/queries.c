#include "base/scope.h"
#include "ctl/api/internal.h"
#include "ctl/recovery/replayer.h"

#define MAX_QUERIES 8
#define STATE_SHARE 4 /* each may hold this part of --total-state */

bool admit_query(struct api *api, struct error *error)
{
    return ++api->queries <= MAX_QUERIES ||
           error_set_code(error, FAILURE_UNAVAILABLE,
                          "the limit of %d history or Delta queries at once has been reached; try again shortly",
                          MAX_QUERIES);
}

struct matcher_limits query_limits(const struct registry *registry)
{
    struct matcher_limits limits = replay_limits_of(registry->settings);
    limits.total_state /= STATE_SHARE;
    return limits;
}

struct catalog *copy_catalog(struct registry *registry, struct error *error)
{
    HOLD_READ_LOCK(&registry->state);
    return catalog_copy(registry->catalog, error);
}

bool parse_range(const struct request *request, struct time_range *range, struct error *error)
{
    *range = ALL_TIME;
    return time_bound_parse("since", request_query(request, "since"), &range->since, error) &&
           time_bound_parse("until", request_query(request, "until"), &range->until, error) &&
           (range->since <= range->until || error_set_code(error, FAILURE_BAD_REQUEST, "since is later than until"));
}
