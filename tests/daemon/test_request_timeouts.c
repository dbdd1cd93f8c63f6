#include "ctl/http/request_timeouts.h"
#include "tests/e2e/e2e.h"

#include <sys/socket.h>

static bool can_drip(int socket)
{
    return send(socket, "x", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

/* Reads what was dripped, as a server would. */
static bool is_shut(const int pair[2])
{
    return !can_drip(pair[1]) || recv(pair[0], &(char){0}, 1, MSG_DONTWAIT) != 1;
}

Test(request_timeouts, only_a_connection_that_owes_headers_is_shut)
{
    int dripping[2], served[2];
    cr_assert(!socketpair(AF_UNIX, SOCK_STREAM, 0, dripping) && !socketpair(AF_UNIX, SOCK_STREAM, 0, served));
    struct request_timeouts *timeouts =
        timeouts_start((struct timeout_limits){500 * MILLISECOND, SECOND, 8}, &(struct error){0});
    struct request_timer *prompt = timeouts_add(timeouts, served[0]);
    timeouts_suspend(prompt);
    struct request_timer *slow = timeouts_add(timeouts, dripping[0]);
    WAIT_UNTIL(is_shut(dripping));
    cr_assert_not(is_shut(served));
    timeouts_expect_headers(timeouts, prompt);
    WAIT_UNTIL(is_shut(served));
    timeouts_remove(timeouts, slow);
    timeouts_remove(timeouts, prompt);
    timeouts_stop(timeouts);
}
