/* Killing a dataplane that has hung, so that it is started again like one that died. A core that is only slow must be
 * spared, since a restart loses input: any turn of its loop, or any count that it adds to, is a sign of life.
 */
#include "dataplane/link/link.h"
#include "dataplane/link/link_private.h"

#include <poll.h>
#include <signal.h>

#define LOOK_INTERVAL (100 * MILLISECOND)
/* A longer gap between looks means that trawld itself was held up, and perhaps the dataplane with it. */
#define LONGEST_GAP (2 * SECOND)

static uint64_t read_pulse(const struct link *link, unsigned core)
{
    struct totals totals = link_core_totals(link, core);
    uint64_t pulse = counter_read(&link->memory->cores[core].turns);
    for (int total = 0; total < TOTAL_COUNT; total++)
        pulse += totals.of[total];
    return pulse;
}

void link_watch(struct link *link, nanos now)
{
    struct watchdog *watchdog = &link->watchdog;
    nanos seen = link->memory->trawld_seen;
    if (seen && now - seen > LINK_STALL)
        link->memory->trawld_resumed = now;
    link->memory->trawld_seen = now;

    nanos patience = link->memory->settings.watchdog, gap = now - watchdog->last_look;
    if (!patience || !link->pid || gap < LOOK_INTERVAL)
        return;
    watchdog->last_look = now;
    bool hung = false;
    for (unsigned core = 0; core < link->cores; core++) {
        uint64_t pulse = read_pulse(link, core);
        watchdog->still_for[core] = pulse != watchdog->pulses[core] || gap > LONGEST_GAP || watchdog->excused
                                        ? 0
                                        : watchdog->still_for[core] + gap;
        watchdog->pulses[core] = pulse;
        hung |= watchdog->still_for[core] >= patience;
    }
    /* Once it has exited, its pid may soon be another's. */
    if (hung && poll(&(struct pollfd){.fd = link->exit_fd, .events = POLLIN}, 1, 0) == 0) {
        watchdog->fired = true;
        kill(link->pid, SIGKILL);
    }
}

bool link_has_hung(const struct link *link)
{
    return link->watchdog.fired;
}
