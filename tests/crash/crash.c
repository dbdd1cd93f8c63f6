/* Kills trawld, its dataplane and the publisher at random points, on a bad network, and then compares the stored
 * notifications with those of `trawlctl run`. TRAWL_CRASH_SEED and TRAWL_CRASH_ROUNDS choose the rounds: round i has
 * the seed plus i, which fixes its events, settings and victims, though not the timing.
 *
 * The input grows in parts, and each part has its kills, so that they land while events are on their way. */
#include "base/hash.h"
#include "tests/crash/plot.h"
#include "tests/e2e/relay.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <unistd.h>

#define DEFAULT_ROUNDS 10
#define PARTS 3
#define EVENTS_PER_PART 400
#define RATE "8000"
#define DATAGRAMS_PER_PART 16 /* at least, as a rule */
#define SLOW_RATE "300"       /* so that a part lasts until trawld's first timed checkpoint */

enum victim {
    VICTIM_DAEMON,
    VICTIM_DATAPLANE,
    VICTIM_PUBLISHER,
    VICTIM_COUNT
};

struct round {
    uint64_t seed;
    struct plot plot;
    const char *lateness, *encoding, *spool;
    struct appliance *trawl;
    struct relay *relay;
    struct process *publisher;
    bool slow;
};

static struct {
    unsigned kills[VICTIM_COUNT], in_flight, dropped, duplicated, delayed;
    size_t matches;
} totals;

static void start_publisher(struct round *round)
{
    round->publisher =
        process_start(ARGS(e2e_program("trawlctl"), "publish", round->plot.path, "--reliable", "--spool", round->spool,
                           "--rate", round->slow ? SLOW_RATE : RATE, "--encoding", round->encoding, "--server",
                           round->trawl->url, "--udp", e2e_format("127.0.0.1:%u", round->relay->port)),
                      NULL);
}

/* The publisher may have finished, which it must have done well. */
static void end_publisher(struct round *round, int signal)
{
    int status = signal ? process_stop(round->publisher, signal) : process_wait(round->publisher);
    cr_assert(status == 0 || (signal && status == 128 + signal),
              "seed %" PRIu64 ": the publisher ended with status %d:\n%s\ntrawld said:\n%s", round->seed, status,
              process_err(round->publisher), process_err(round->trawl->process));
}

static int open_dataplane(struct round *round)
{
    int dataplane = -1;
    json_t *server;
    WAIT_UNTIL(json_is_true(e2e_at(server = appliance_get(round->trawl, "/v1/server"), "dataplane.running")) &&
               (dataplane = pidfd_open((pid_t)e2e_integer(server, "dataplane.pid"), 0)) >= 0);
    return dataplane;
}

static void strike(struct round *round, enum victim victim, int dataplane)
{
    totals.kills[victim]++;
    if (victim == VICTIM_DATAPLANE) {
        pidfd_send_signal(dataplane, SIGKILL, NULL, 0);
    } else if (victim == VICTIM_PUBLISHER) {
        end_publisher(round, SIGKILL);
        start_publisher(round);
    } else {
        cr_assert_eq(process_stop(round->trawl->process, SIGKILL), 128 + SIGKILL, "seed %" PRIu64 ": trawld ended: %s",
                     round->seed, process_err(round->trawl->process));
        appliance_restart(round->trawl);
    }
}

/* A second kill may follow the first, and so land in its recovery. */
static void publish_part(struct round *round)
{
    int dataplane = open_dataplane(round);
    start_publisher(round);
    if (round->slow) {
        long long checkpoints = appliance_stat(round->trawl, "checkpoints");
        WAIT_UNTIL(appliance_stat(round->trawl, "checkpoints") > checkpoints);
        round->slow = false;
    }
    unsigned moment = round->relay->forwarded + plot_pick(&round->plot, DATAGRAMS_PER_PART);
    WAIT_UNTIL(round->relay->forwarded >= moment || !process_running(round->publisher));
    usleep(plot_pick(&round->plot, 2000));
    totals.in_flight += process_running(round->publisher);
    enum victim first = plot_pick(&round->plot, VICTIM_COUNT), second = plot_pick(&round->plot, 2 * VICTIM_COUNT);
    strike(round, first, dataplane);
    if (second < VICTIM_COUNT && (second != VICTIM_DATAPLANE || first == VICTIM_PUBLISHER)) {
        usleep(plot_pick(&round->plot, 2) ? plot_pick(&round->plot, 5000) : plot_pick(&round->plot, 150000));
        strike(round, second, dataplane);
    }
    close(dataplane);
    end_publisher(round, 0);
}

static void play(uint64_t seed, bool layered)
{
    static const char *const encodings[] = {"json", "binary", "content"};
    struct round round = {seed, {hash_word(seed)}, .spool = e2e_path(e2e_format("spool-%" PRIu64, seed))};
    round.slow = seed % 8 == 0;
    round.lateness = plot_pick(&round.plot, 3) ? "0s" : "500ms";
    round.encoding = layered ? "json" : encodings[plot_pick(&round.plot, COUNT_OF(encodings))];
    const char *shards = e2e_format("%u", 1 + plot_pick(&round.plot, 3));
    round.trawl = appliance_start(ARGS("--clock", "event", "--lateness", round.lateness, "--shards", shards,
                                       seed % 2 ? NULL : "--cores", two_cores()));
    if (layered)
        plot_add_layers(&round.plot, round.trawl);
    else
        appliance_add_rules(round.trawl, plot_rules);
    round.relay =
        relay_start(round.trawl->udp_port, (struct relay_faults){2 + plot_pick(&round.plot, 15), 10, 15}, seed);
    for (int part = 1; part <= PARTS; part++) {
        plot_add_part(&round.plot, layered ? EVENTS_PER_PART / 2 : EVENTS_PER_PART, part == PARTS);
        publish_part(&round);
    }
    json_t *stored = appliance_notifications(round.trawl, "");
    plot_compare(&round.plot, round.lateness, stored,
                 e2e_format("seed %" PRIu64 "; trawld said:\n%s", seed, process_err(round.trawl->process)));
    totals.matches += json_array_size(stored);
    totals.dropped += round.relay->dropped;
    totals.duplicated += round.relay->duplicated;
    totals.delayed += round.relay->delayed;
    relay_stop(round.relay);
    appliance_stop(round.trawl);
    e2e_run(ARGS("rm", "-r", round.trawl->data, round.spool), NULL);
    plot_free(&round.plot);
}

static void play_rounds(bool layered)
{
    uint64_t seed = e2e_setting("TRAWL_CRASH_SEED", 1), rounds = e2e_setting("TRAWL_CRASH_ROUNDS", DEFAULT_ROUNDS);
    for (uint64_t i = 0; i < rounds; i++)
        play(seed + i, layered);
    printf("%" PRIu64 " rounds from seed %" PRIu64
           ": %zu matches; killed trawld %u, the dataplane %u and the publisher "
           "%u times; %u of %" PRIu64 " parts were under way; dropped %u, doubled %u and delayed %u datagrams\n",
           rounds, seed, totals.matches, totals.kills[VICTIM_DAEMON], totals.kills[VICTIM_DATAPLANE],
           totals.kills[VICTIM_PUBLISHER], totals.in_flight, rounds * PARTS, totals.dropped, totals.duplicated,
           totals.delayed);
    fflush(stdout);
    cr_assert(totals.in_flight && totals.dropped && totals.duplicated && totals.delayed, "nothing was put to the test");
}

Test(crash, every_match_of_acknowledged_events_is_stored_once)
{
    play_rounds(false);
}

Test(crash, so_is_every_match_of_random_rules_in_layers)
{
    play_rounds(true);
}

Test(crash, a_restart_waits_for_the_old_dataplane_to_give_up_the_port)
{
    struct appliance *trawl = appliance_start(NULL);
    pid_t old = appliance_dataplane_pid(trawl);
    cr_assert_eq(kill(old, SIGSTOP), 0);
    process_stop(trawl->process, SIGKILL);
    struct process *waker = process_start(ARGS("sh", "-c", e2e_format("sleep 1; kill -CONT %d", old)), NULL);
    appliance_restart(trawl);
    cr_assert_neq(appliance_dataplane_pid(trawl), old);
    process_wait(waker);
    appliance_stop(trawl);
}
