#include "ctl/api/queries.h"

#include "ctl/api/routes.h"
#include "ctl/recovery/rebuild.h"

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_QUERIES 8
#define STATE_SHARE 4 /* each may hold this part of --total-state */
#define NICENESS 10

bool admit_query(struct daemon *daemon, struct error *error)
{
    return ++daemon->queries <= MAX_QUERIES ||
           error_set_code(error, FAILURE_UNAVAILABLE,
                          "the limit of %d history or Delta queries at once has been reached; try again shortly",
                          MAX_QUERIES);
}

struct matcher_limits query_limits(const struct daemon *daemon)
{
    struct matcher_limits limits = daemon_replay_limits(daemon);
    limits.total_state /= STATE_SHARE;
    return limits;
}

bool parse_range(const struct request *request, struct time_range *range, struct error *error)
{
    *range = ALL_TIME;
    return parse_time("since", request_query(request, "since"), &range->since, error) &&
           parse_time("until", request_query(request, "until"), &range->until, error) &&
           (range->since <= range->until || error_set_code(error, FAILURE_BAD_REQUEST, "since is later than until"));
}

void lower_thread_priority(void)
{
    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, (id_t)getpid()) + NICENESS);
}

bool client_has_gone(int socket)
{
    return poll(&(struct pollfd){socket, POLLRDHUP}, 1, 0) > 0;
}
