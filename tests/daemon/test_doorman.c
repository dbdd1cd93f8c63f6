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

Test(doorman, only_a_connection_that_owes_headers_is_shut)
{
    int dripping[2], served[2];
    cr_assert(!socketpair(AF_UNIX, SOCK_STREAM, 0, dripping) && !socketpair(AF_UNIX, SOCK_STREAM, 0, served));
    struct doorman *doorman = doorman_start((struct doorman_rules){500 * MILLISECOND, SECOND, 8}, &(struct error){0});
    struct visitor *prompt = doorman_enter(doorman, served[0]);
    doorman_admit(prompt);
    struct visitor *slow = doorman_enter(doorman, dripping[0]);
    WAIT_UNTIL(is_shut(dripping));
    cr_assert_not(is_shut(served));
    doorman_await(doorman, prompt);
    WAIT_UNTIL(is_shut(served));
    doorman_leave(doorman, slow);
    doorman_leave(doorman, prompt);
    doorman_stop(doorman);
}
