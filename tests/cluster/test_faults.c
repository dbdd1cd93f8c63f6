/* Three hosts in network namespaces, each with a node and a NATS server, and the test on the bridge between them.
 * Each fault strikes while a reliable publisher is at work. TRAWL_CLUSTER_SEED chooses the events and the victims, and
 * TRAWL_CLUSTER_CUT_HOST cuts off a node's NATS server with it. */
#include "base/hash.h"
#include "tests/cluster/site.h"
#include "tests/crash/plot.h"
#include "tests/dataplane/namespaces.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define SERVERS "nats://10.78.0.1:4222,nats://10.78.0.2:4222,nats://10.78.0.3:4222"
#define EVENTS_PER_PART 500

struct host {
    int number, namespace;
    struct nats nats;
    struct appliance *node;
};

static struct {
    int bridge;
    struct host hosts[SITE_NODES];
    struct plot plot;
} world;

static void make_host(struct host *host, int number)
{
    *host = (struct host){number, enter_new_namespace()};
    shell(e2e_format("ip link add eth0 type veth peer name host%d netns /proc/%d/fd/%d;"
                     "ip address add 10.78.0.%d/24 dev eth0; ip link set eth0 up",
                     number, getpid(), world.bridge, number));
    host->nats.config = e2e_write(
        e2e_format("nats-%d.conf", number),
        e2e_format(
            "server_name: n%d\nlisten: 10.78.0.%d:4222\njetstream {store_dir: \"%s\"}\n"
            "cluster {name: test, listen: 10.78.0.%d:6222, routes: [nats://10.78.0.1:6222, nats://10.78.0.2:6222, "
            "nats://10.78.0.3:6222]}\n",
            number, number, e2e_path(e2e_format("nats-%d", number)), number));
    enter(world.bridge);
    shell(e2e_format("ip link set host%d master hub up", number));
    enter(host->namespace);
    nats_restart(&host->nats);
}

static void start_world(void)
{
    const char *seed = getenv("TRAWL_CLUSTER_SEED");
    world.plot.random = hash_word(seed ? strtoull(seed, NULL, 10) : 1);
    world.bridge = enter_new_namespace();
    shell("ip link add hub type bridge; ip address add 10.78.0.254/24 dev hub; ip link set hub up");
    for (int i = 0; i < SITE_NODES; i++)
        make_host(&world.hosts[i], i + 1);
    for (struct host *host = world.hosts; host < world.hosts + SITE_NODES; host++) {
        const char *http = e2e_format("10.78.0.%d:7401", host->number);
        enter(host->namespace);
        host->node = node_start(SERVERS, e2e_format("%c", 'a' + host->number - 1),
                                ARGS("--replicas", "3", "--clock", "event", "--lateness", "0s", "--http", http,
                                     "--allow-anonymous", "--udp", e2e_format("10.78.0.%d:7400", host->number)));
        host->node->url = e2e_format("http://%s", http);
    }
    enter(world.bridge);
    await_settled(world.hosts[0].node, SITE_NODES);
    appliance_add_rules(world.hosts[0].node, plot_rules);
}

static struct process *start_publisher(const struct host *host)
{
    return process_start(ARGS(e2e_program("trawlctl"), "publish", world.plot.path, "--reliable", "--spool",
                              e2e_path("spool"), "--rate", "1000", "--server", host->node->url),
                         NULL);
}

/* Returns once some of the new part, but not all, has gone in. */
static struct process *begin_part(const struct host *host, bool last)
{
    long long before = appliance_stat(host->node, "reliable_messages");
    plot_add_part(&world.plot, EVENTS_PER_PART, last);
    struct process *publisher = start_publisher(host);
    WAIT_UNTIL(appliance_stat(host->node, "reliable_messages") > before + 2 || !process_running(publisher));
    return publisher;
}

static void end_part(struct process *publisher, const struct host *reader, const char *fault, nanos struck)
{
    cr_assert_eq(process_wait(publisher), 0, "%s: %s", fault, process_err(publisher));
    json_t *stored = await_notifications(reader->node, "", json_array_size(plot_expected(&world.plot, "0s")));
    printf("%s: all was matched %.1f s later\n", fault, (double)(clock_monotonic() - struck) / SECOND);
    fflush(stdout);
    plot_compare(&world.plot, "0s", stored, e2e_format("%s\n%s", fault, process_err(reader->node->process)));
}

static void run_on(const struct host *host, const char *commands)
{
    enter(host->namespace);
    shell(commands);
    enter(world.bridge);
}

static void kill_an_appliance(struct host *victim, struct host *other, struct host *reader)
{
    struct process *publisher = begin_part(victim, false);
    appliance_kill(victim->node);
    nanos struck = clock_monotonic();
    process_stop(publisher, SIGKILL);
    end_part(start_publisher(other), reader, "an appliance was killed", struck);
    enter(victim->namespace);
    appliance_restart(victim->node);
    enter(world.bridge);
}

static void kill_a_server(struct host *victim, struct host *other, struct host *reader)
{
    struct process *publisher = begin_part(other, false);
    process_stop(victim->nats.process, SIGKILL);
    end_part(publisher, reader, "a NATS server was killed", clock_monotonic());
    enter(victim->namespace);
    nats_restart(&victim->nats);
    enter(world.bridge);
}

/* The node keeps what it could not forward, and sends it when it is let back. */
static void cut_off_a_node(struct host *victim, struct host *other, struct host *reader)
{
    struct process *publisher = begin_part(victim, true);
    const char *cut = getenv("TRAWL_CLUSTER_CUT_HOST") ? "oifname eth0 ip daddr != 10.78.0.254" : "tcp dport 4222";
    run_on(victim, e2e_format("nft 'add table ip cut; add chain ip cut out {type filter hook output priority 0;};"
                              "add rule ip cut out %s drop'",
                              cut));
    nanos struck = clock_monotonic();
    WAIT_UNTIL(appliance_stat(victim->node, "cluster_bytes_queued") > 0 || !process_running(publisher));
    process_stop(publisher, SIGKILL);
    end_part(start_publisher(other), reader, "a node was cut off", struck);
    run_on(victim, "nft delete table ip cut");
    WAIT_UNTIL(appliance_stat(victim->node, "cluster_bytes_queued") == 0);
}

Test(faults, acknowledged_events_are_matched_exactly_through_kills_and_a_cut)
{
    static void (*const faults[])(struct host *, struct host *, struct host *) = {kill_an_appliance, kill_a_server,
                                                                                  cut_off_a_node};
    start_world();
    struct host *hosts = world.hosts;
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        unsigned victim = plot_pick(&world.plot, SITE_NODES);
        faults[i](&hosts[victim], &hosts[(victim + 1) % SITE_NODES], &hosts[(victim + 2) % SITE_NODES]);
        await_settled(hosts[victim].node, SITE_NODES);
    }
    size_t count = json_array_size(plot_expected(&world.plot, "0s"));
    json_t *stored = await_notifications(hosts[0].node, "", count);
    plot_compare(&world.plot, "0s", stored, "at the end");
    for (int i = 1; i < SITE_NODES; i++)
        cr_assert(json_equal(stored, await_notifications(hosts[i].node, "", count)));
    buffer_free(&world.plot.events);
}
