/* Seeded rounds in which reliable publishers that are up to ten seconds apart feed the real appliance, while it is
 * paused, killed, restarted, has its rules edited and runs out of disk. What it stores must equal a plain evaluation of
 * the same events in order of time. A seed fixes the events and the faults, but not the timing. */
#include "base/hash.h"
#include "tests/daemon/support.h"
#include "tests/e2e/disk.h"
#include "tests/log/publisher.h"

#include <signal.h>
#include <unistd.h>

#define PUBLISHERS 3
#define EVENTS 1800
#define STEP_MS 50 /* between two events, so that there are 200 in ten seconds */
#define SPREAD 200
#define KEYS 40
#define WINDOW_STEPS 40
#define STRIDE 60 /* events between two faults */
#define FIRST_MS 1700000000000

/* Each edit changes only what a match says, so the plain evaluation need not know when it took effect. */
#define RULES(more)                                                                                                    \
    "rule unpaid onEvent Order o -> not Payment p getData o.n as a" more(                                              \
        "o") " where o.k == p.k within 2s\n"                                                                           \
             "rule paid onEvent Order o -> Payment p getData o.n as a, p.n as b" more(                                 \
                 "p") " where o.k == p.k within 2s\n"                                                                  \
                      "rule busy onEvent Order o getData o.n as a, count() as b" more(                                 \
                          "o") " groupBy o.k within 2s\n"                                                              \
                               "rule price onEvent Payment p, latest Order o getData p.n as a, o.n as b" more(         \
                                   "p") " where p.k == o.k\n"                                                          \
                                        "rule low onEvent Payment p getData p.n as a" more("p") " where p.k < 4\n"
#define NOTHING(variable) ""
#define ITS_KEY(variable) ", " variable ".k as k"

enum fault {
    FAULT_PAUSE_DATAPLANE,
    FAULT_PAUSE_TRAWLD,
    FAULT_KILL_DATAPLANE,
    FAULT_KILL_TRAWLD,
    FAULT_RESTART,
    FAULT_EDIT,
    FAULT_FULL_DISK,
    FAULT_COUNT
};

struct story_event {
    bool is_order;
    unsigned key, publisher;
};

struct feed {
    struct test_publisher publisher;
    unsigned lag;                 /* in events */
    const char *sent[EVENTS + 3]; /* by sequence number */
    unsigned count, next_event;
};

struct simulation {
    uint64_t seed, drawn;
    struct appliance *trawl;
    const char *disk; /* NULL when it cannot be filled */
    struct story_event events[EVENTS];
    struct feed feeds[PUBLISHERS];
    unsigned position, edits;
};

static unsigned draw(struct simulation *simulation, unsigned below)
{
    return (unsigned)(hash_combine(simulation->seed, ++simulation->drawn) % below);
}

/* ---- Publishing ---- */

static void feed_send(struct feed *feed, const char *message)
{
    feed->sent[++feed->count] = message;
    publisher_send(&feed->publisher, feed->count, message);
}

static void publish_more(struct simulation *simulation, unsigned count)
{
    simulation->position += count;
    for (unsigned p = 0; p < PUBLISHERS; p++) {
        struct feed *feed = &simulation->feeds[p];
        for (; feed->next_event < EVENTS && feed->next_event + feed->lag < simulation->position; feed->next_event++) {
            unsigned n = feed->next_event;
            const struct story_event *event = &simulation->events[n];
            if (event->publisher == p)
                feed_send(feed, e2e_format("(%s :n %u :k %u :ts %ld)", event->is_order ? "Order" : "Payment", n,
                                           event->key, FIRST_MS + (long)n * STEP_MS));
        }
    }
}

static bool resend(struct simulation *simulation)
{
    bool done = true;
    for (struct feed *feed = simulation->feeds; feed < simulation->feeds + PUBLISHERS; feed++) {
        uint64_t acknowledged = publisher_poll(&feed->publisher).acknowledged;
        for (uint64_t sequence = acknowledged + 1; sequence <= feed->count; sequence++)
            publisher_send(&feed->publisher, sequence, feed->sent[sequence]);
        done &= acknowledged == feed->count;
    }
    return done;
}

/* ---- Faults, each with events on their way ---- */

static void pause_process(struct simulation *simulation, pid_t pid)
{
    kill(pid, SIGSTOP);
    publish_more(simulation, STRIDE / 2);
    usleep(1000 * (50 + draw(simulation, 600)));
    kill(pid, SIGCONT);
}

static void fill_disk(struct simulation *simulation)
{
    struct appliance *trawl = simulation->trawl;
    leave_free(simulation->disk, 4 * MIB);
    publish_more(simulation, STRIDE / 2);
    WAIT_UNTIL(resend(simulation) || appliance_request(trawl, "GET", "/healthz", NULL).status == 503);
    resend(simulation);
    cr_assert_eq(unlink(e2e_format("%s/filler", simulation->disk)), 0);
    WAIT_UNTIL(appliance_request(trawl, "GET", "/healthz", NULL).status == 200);
}

static void cause(struct simulation *simulation, enum fault fault)
{
    struct appliance *trawl = simulation->trawl;
    publish_more(simulation, STRIDE / 2);
    if (fault == FAULT_PAUSE_DATAPLANE || fault == FAULT_PAUSE_TRAWLD) {
        pause_process(simulation, fault == FAULT_PAUSE_TRAWLD ? trawl->process->pid : appliance_dataplane_pid(trawl));
    } else if (fault == FAULT_KILL_DATAPLANE) {
        long long restarts = appliance_stat(trawl, "dataplane_restarts");
        kill(appliance_dataplane_pid(trawl), SIGKILL);
        WAIT_UNTIL(appliance_stat(trawl, "dataplane_restarts") > restarts);
    } else if (fault == FAULT_KILL_TRAWLD || fault == FAULT_RESTART) {
        (fault == FAULT_RESTART ? appliance_stop : appliance_kill)(trawl);
        publish_more(simulation, STRIDE / 2);
        appliance_restart(trawl);
    } else if (fault == FAULT_EDIT) {
        struct reply reply = appliance_request(trawl, "POST", "/v1/rules?replace=true",
                                               ++simulation->edits % 2 ? RULES(ITS_KEY) : RULES(NOTHING));
        cr_assert_eq(reply.status, 200, "%s", reply.body);
    } else if (simulation->disk) {
        fill_disk(simulation);
    }
    WAIT_UNTIL(resend(simulation));
}

/* ---- The plain evaluation ---- */

static void add_match(json_t *counts, const char *rule, long long a, long long b, int change)
{
    const char *key = e2e_format("%s %lld %lld", rule, a, b);
    json_object_set_new(counts, key, json_integer(json_integer_value(json_object_get(counts, key)) + change));
}

static void evaluate(const struct story_event *events, json_t *counts)
{
    for (int n = 0; n < EVENTS; n++) {
        int orders = 0, payments = 0, latest = -1;
        for (int other = 0; other < EVENTS; other++) {
            if (events[other].key != events[n].key)
                continue;
            latest = events[other].is_order && other < n ? other : latest;
            orders += events[other].is_order && other <= n && other >= n - WINDOW_STEPS;
            bool pays = events[n].is_order && !events[other].is_order && other > n && other <= n + WINDOW_STEPS;
            payments += pays;
            if (pays)
                add_match(counts, "paid", n, other, 1);
        }
        if (events[n].is_order)
            add_match(counts, "busy", n, orders, 1);
        if (events[n].is_order && !payments)
            add_match(counts, "unpaid", n, 0, 1);
        if (!events[n].is_order && latest >= 0)
            add_match(counts, "price", n, latest, 1);
        if (!events[n].is_order && events[n].key < 4)
            add_match(counts, "low", n, 0, 1);
    }
}

static void compare(struct simulation *simulation)
{
    json_t *counts = json_object(), *stored = appliance_notifications(simulation->trawl, ""), *value;
    evaluate(simulation->events, counts);
    for (size_t i = 0; i < json_array_size(stored); i++) {
        json_t *match = json_array_get(stored, i);
        if (strcmp(e2e_string(match, "rule"), "end") != 0)
            add_match(counts, e2e_string(match, "rule"), e2e_integer(match, "data.a"),
                      json_integer_value(json_object_get(e2e_at(match, "data"), "b")), -1);
        cr_assert_null(json_object_get(match, "gap"), "seed %lu: reliable events are never lost", simulation->seed);
    }
    const char *match;
    json_object_foreach (counts, match, value)
        cr_assert_eq(json_integer_value(value), 0, "seed %lu: '%s' is %s", simulation->seed, match,
                     json_integer_value(value) > 0 ? "missing" : "false or doubled");
    json_decref(counts);
}

/* ---- A round ---- */

static void begin(struct simulation *simulation)
{
    const char *data = simulation->disk ? simulation->disk : e2e_path("data");
    const char *shards = e2e_format("%u", 1 + draw(simulation, 4));
    static const char *flags[] = {"--clock", "event",  "--idle", "6s", "--disk-reserve", "128M", "--shards",
                                  NULL,      "--data", NULL,     NULL};
    flags[7] = shards;
    flags[9] = e2e_format("%s/%lu", data, simulation->seed);
    simulation->trawl = appliance_start(flags);
    appliance_add_rules(simulation->trawl, RULES(NOTHING) "rule end onEvent End e getData count() as a within 1s");
    for (unsigned n = 0; n < EVENTS; n++)
        simulation->events[n] = (struct story_event){draw(simulation, 2), draw(simulation, KEYS),
                                                     n < PUBLISHERS ? n : draw(simulation, PUBLISHERS)};
    for (unsigned p = 0; p < PUBLISHERS; p++) {
        simulation->feeds[p].publisher = publisher_of(simulation->trawl, p + 1);
        simulation->feeds[p].lag = p == 1 ? SPREAD : p * draw(simulation, SPREAD / 2);
    }
}

static void run_round(uint64_t seed, const char *disk)
{
    static struct simulation simulation;
    simulation = (struct simulation){seed, .disk = disk};
    begin(&simulation);
    publish_more(&simulation, SPREAD + PUBLISHERS);
    /* Every kind of fault comes once in each turn, in a new order. */
    for (unsigned done = 0; simulation.position < EVENTS + SPREAD;) {
        unsigned fault = draw(&simulation, FAULT_COUNT);
        done = done + 1 == 1U << FAULT_COUNT ? 0 : done;
        if (!(done >> fault & 1))
            cause(&simulation, fault);
        done |= 1U << fault;
    }
    for (unsigned i = 0; i < 2 * PUBLISHERS; i++)
        feed_send(&simulation.feeds[i % PUBLISHERS],
                  e2e_format("(End :ts %ld)", FIRST_MS + (2L + i) * EVENTS * STEP_MS));
    WAIT_UNTIL(resend(&simulation) && *matches(simulation.trawl, "rule=end"));
    compare(&simulation);
    appliance_stop(simulation.trawl);
}

Test(simulation, faults_and_skew_change_no_match)
{
    const char *disk = try_small_disk();
    uint64_t first = e2e_setting("TRAWL_SIMULATION_SEED", 1);
    for (uint64_t seed = first; seed < first + e2e_setting("TRAWL_SIMULATION_ROUNDS", 1); seed++)
        run_round(seed, disk);
}
