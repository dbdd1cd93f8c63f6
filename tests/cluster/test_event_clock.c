/* Publishers that are each in order give the matches of sorted input, at whichever nodes they publish. */
#include "tests/cluster/site.h"
#include "tests/crash/plot.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <signal.h>

#define PUBLISHERS 3
#define STEPS 600
#define STEP_MILLISECONDS 50
#define STEPS_IN_A_ROUND 20
#define ROUNDS (STEPS / STEPS_IN_A_ROUND)

struct publisher {
    struct appliance *node;
    int lag; /* in rounds, each of which is a second of events */
    int socket;
    struct buffer rounds[ROUNDS];
};

static void make_events(struct plot *plot, struct publisher *publishers)
{
    for (int step = 0; step < STEPS; step++) {
        size_t start = plot->events.length;
        char type = "AABBCCD"[plot_pick(plot, 7)];
        unsigned key = plot_pick(plot, 12), value = plot_pick(plot, 100);
        buffer_printf(&plot->events, "{\"type\":\"%c\",\"n\":%d,\"k\":%u,\"v\":%u,\"ts\":%" PRId64 "}\n", type, step,
                      key, value, 1700000000000 + step * STEP_MILLISECONDS);
        buffer_add(&publishers[step % PUBLISHERS].rounds[step / STEPS_IN_A_ROUND], plot->events.data + start,
                   plot->events.length - start);
    }
    plot->path = e2e_write("events.jsonl", buffer_string(&plot->events));
}

Test(event_clock, publishers_ten_seconds_apart_give_the_matches_of_sorted_input)
{
    struct site site = site_start(ARGS("--clock", "event", "--idle", "3s"));
    struct appliance *spare = node_start(site.nats->url, "d", ARGS("--clock", "event", "--idle", "3s"));
    appliance_add_rules(site.c, plot_rules);
    struct publisher publishers[PUBLISHERS] = {{site.a, 0}, {site.a, 4}, {site.b, 10}};
    struct plot plot = {.random = 3};
    make_events(&plot, publishers);
    for (int i = 0; i < PUBLISHERS; i++)
        publishers[i].socket = e2e_udp_open(&(uint16_t){0});

    for (int round = 0; round < ROUNDS + 10; round++) {
        for (struct publisher *publisher = publishers; publisher < publishers + PUBLISHERS; publisher++) {
            int own = round - publisher->lag;
            if (own < 0 || own >= ROUNDS)
                continue;
            struct buffer *events = &publisher->rounds[own];
            struct sockaddr_in to = {AF_INET, htons(publisher->node->udp_port), {htonl(INADDR_LOOPBACK)}};
            cr_assert_gt(sendto(publisher->socket, events->data, events->length, 0, (struct sockaddr *)&to, sizeof to),
                         0);
            buffer_free(events);
        }
        /* The later rounds come once the sources no longer hold the clock just for being new. */
        WAIT_UNTIL(clock_monotonic() - wait_start > (round < 12 ? 0 : 170 * MILLISECOND));
        if (round == 20)
            kill(site.c->process->pid, SIGTERM); /* whose waiting events go on in its checkpoints */
    }
    json_t *stored = await_notifications(spare, "", json_array_size(plot_expected(&plot, "0s")));
    plot_compare(&plot, "0s", stored, "live");
    struct run run = appliance_ctl(spare, ARGS("history", "--rule", e2e_write("rules.rdl", plot_rules)), NULL);
    plot_compare(&plot, "0s", e2e_json_lines(run.out), run.err);
    buffer_free(&plot.events);
}

Test(event_clock, the_clock_runs_on_when_every_publisher_is_silent)
{
    struct site site = site_start(ARGS("--clock", "event", "--idle", "1s"));
    appliance_add_rules(site.c, "rule silent onEvent Beat a -> not Beat b getData a.k where a.k == b.k within 500ms");
    post_events(site.a, e2e_format("{\"type\":\"Beat\",\"k\":1,\"ts\":%" PRId64 "}", clock_wall() / MILLISECOND));
    await_notifications(site.b, "", 1);
}

Test(event_clock, events_that_find_no_room_to_wait_are_matched_early_and_leave_a_gap)
{
    struct appliance *node =
        node_start(nats_start("")->url, "a", ARGS("--clock", "event", "--idle", "1h", "--total-state", "16M"));
    appliance_add_rules(node, "rule lone onEvent A a -> not B b getData a.n as n within 500ms");
    for (int n = 0; n < 10; n++)
        post_events(node,
                    e2e_format("{\"type\":\"A\",\"n\":%d,\"ts\":%d,\"text\":\"%0500000d\"}", n, 1700000000 + n, 0));
    json_t *stored;
    WAIT_UNTIL(json_array_size(stored = appliance_notifications(node, "")) > 0);
    cr_expect(e2e_integer(stored, "0.data.n") == 0 && json_is_true(e2e_at(stored, "0.gap")));
    cr_expect_gt(appliance_stat(node, "events_released_early"), 0);
}

static const char *event_at(const char *type, int k, nanos time)
{
    return e2e_format("{\"type\":\"%s\",\"k\":%d,\"ts\":%" PRId64 "}\n", type, k, time / MILLISECOND);
}

Test(event_clock, down_time_does_not_count_for_live_datagrams)
{
    struct appliance *node = node_start(nats_start("")->url, "a", ARGS("--clock", "event", "--idle", "1s"));
    appliance_add_rules(node, "rule silent onEvent Beat a -> not Beat b getData a.k as k where a.k == b.k within 2s");
    appliance_send(node, e2e_format("%s%s", event_at("Beat", 0, clock_wall()), event_at("Beat", 1, clock_wall())));
    WAIT_UNTIL(appliance_stat(node, "cluster_events_forwarded") == 2);
    appliance_stop(node);
    WAIT_UNTIL(clock_monotonic() - wait_start > 2500 * MILLISECOND);
    appliance_restart(node);
    /* The second of these is past the deadlines, even as they were put off. */
    nanos now = clock_wall();
    appliance_send(node, e2e_format("%s%s", event_at("Beat", 1, now + 11 * SECOND),
                                    event_at("Beat", 1, now + 12500 * MILLISECOND)));
    json_t *match, *stored = await_notifications(node, "", 2);
    size_t index;
    json_array_foreach (stored, index, match) {
        nanos time;
        cr_assert(timestamp_parse(text_of(e2e_string(match, "time")), &time));
        if (e2e_integer(match, "data.k"))
            cr_expect_gt(time, now + 14 * SECOND);
        else
            cr_expect(json_is_true(e2e_at(match, "gap")));
    }
}

/* A silent source holds the clock, so every change is answered before the first takes effect. */
Test(event_clock, each_event_meets_one_version_while_several_changes_wait_for_the_clock)
{
    const char *const versions[] = {"", ", count() as n within 1h groupBy t.k",     "",
                                    "", ", count() as n within 1h groupBy t.k + 1", ""};
    const int count = COUNT_OF(versions);
    const nanos start = 1700000000 * SECOND;
    struct appliance *node = node_start(nats_start("")->url, "a", ARGS("--clock", "event", "--idle", "3s"));
    await_settled(node, 1);
    appliance_send(node, event_at("Other", 0, start));
    WAIT_UNTIL(appliance_stat(node, "events_received") == 1);
    for (int v = 0; v < count; v++) {
        const char *rule = e2e_format("rule each onEvent T t getData t.k as k%s", versions[v]);
        cr_assert_lt(appliance_request(node, "POST", "/v1/rules?replace=1", rule).status, 300);
        post_events(node, event_at("T", v, start + (v + 1) * SECOND));
    }
    /* This one is from the time of the first version with state. */
    post_events(node, event_at("T", count, start + 1500 * MILLISECOND));
    appliance_add_rules(node, "rule done onEvent End e getData count() as n within 1h");
    post_events(node, event_at("End", 0, start + 60 * SECOND));
    await_notifications(node, "rule=done", 1);

    json_t *match, *stored = await_notifications(node, "rule=each", count + 1);
    bool met[COUNT_OF(versions) + 1] = {0};
    size_t index;
    json_array_foreach (stored, index, match) {
        long long k = e2e_integer(match, "data.k");
        cr_expect_not(met[k], "event %lld met two versions", k);
        met[k] = true;
        bool has_state = json_object_get(e2e_at(match, "data"), "n");
        cr_expect_eq(has_state, k == count || *versions[k], "event %lld met the wrong version", k);
    }
}
