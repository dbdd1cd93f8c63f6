/* Rules that feed rules: their order, their limits, and that no arrangement of cores changes their matches. */
#include "tests/matcher/rig.h"

#include "codec/json.h"
#include "dataplane/pipeline/core.h"

#include <stdio.h>

/* ---- Order ---- */

Test(chains, a_step_goes_by_depth_and_then_by_name)
{
    struct rig *rig =
        rig_create(rig_event_clock(), "rule a onEvent Mid m getData 'deep' as who emit only Out\n"
                                      "rule c onEvent In i getData 'c' as who emit only Out\n"
                                      "rule b onEvent In i getData 'b' as who emit only Out\n"
                                      "rule z onEvent In i getData i.n emit only Mid\n"
                                      "rule seen onEvent Out o getData collect(o.who) as all every 3 events");
    rig_send(rig, "{'type':'In','ts':1,'n':1}");
    assert_matches(rig, "seen(1){'all':['b','c','deep']}");
    rig_destroy(rig);
}

Test(chains, a_change_of_depth_changes_the_order_and_keeps_the_state)
{
    struct rig *rig =
        rig_create(rig_event_clock(), "rule a onEvent P p -> not Q q getData 'a' as who within 5s emit only Out\n"
                                      "rule b onEvent R r -> not Q q getData 'b' as who within 5s emit only Out\n"
                                      "rule seen onEvent Out o getData collect(o.who) as all every 2 events");
    rig_send(rig, "{'type':'P','ts':0}\n{'type':'R','ts':0}\n{'type':'P','ts':6}\n{'type':'R','ts':6}");
    assert_matches(rig, "seen(1){'all':['a','b']}");
    rig_add(rig, "rule feeds_a onEvent X x getData x.n emit P");
    rig_send(rig, "{'type':'P','ts':12}\n{'type':'R','ts':12}");
    assert_matches(rig, "seen(1){'all':['b','a']}");
    rig_remove(rig, "feeds_a");
    rig_send(rig, "{'type':'Y','ts':20}");
    assert_matches(rig, "seen(2){'all':['a','b']}");
    rig_destroy(rig);
}

Test(chains, an_event_emitted_at_a_deadline_comes_before_the_deeper_deadlines_of_that_instant)
{
    struct rig *rig =
        rig_create(rig_event_clock(), "rule z onEvent A a -> not B b getData a.k within 5s emit only Gone\n"
                                      "rule waits onEvent A a -> not Gone g getData a.k where g.k == a.k within 5s\n"
                                      "rule hour onEvent Gone g getData count() as n every 5000000001ns");
    rig_send(rig, "{'type':'A','ts':0,'k':1}");
    rig_send(rig, "{'type':'X','ts':60}");
    assert_matches(rig, "hour(1){'n':1}");
    rig_destroy(rig);
}

Test(chains, a_subtype_feeds_the_rules_on_its_parent_and_a_misfit_is_counted)
{
    struct rig *rig = rig_create(rig_event_clock(), "event Alert (level int)  event Fire extends Alert ()\n"
                                                    "rule fire onEvent Smoke s getData s.level emit Fire\n"
                                                    "rule any onEvent Alert a getData a.level");
    rig_send(rig, "{'type':'Smoke','ts':1,'level':3.0}");
    assert_matches(rig, "any(1){'a.level':3} fire(1){'s.level':3.0}");
    rig_send(rig, "{'type':'Smoke','ts':2,'level':'high'}");
    assert_matches(rig, "fire(2){'s.level':'high'}");
    cr_assert_eq(rig_stats(rig, "fire").unfit, 1);
    cr_assert_eq(counter_read(&rig->counters.emitted_unfit), 1);
    rig_destroy(rig);
}

Test(chains, a_cycle_through_a_live_rule_is_refused_and_changes_nothing)
{
    struct error error;
    struct rig *rig = rig_create(rig_event_clock(), "rule up onEvent A a getData a.n emit B\n"
                                                    "rule down onEvent C c getData c.n emit A");
    cr_assert(!rig_try_add(rig, "rule down onEvent B b getData b.n emit A", &error));
    cr_assert(strstr(error.message, "cycle"), "%s", error.message);
    rig_send(rig, "{'type':'C','ts':1,'n':7}");
    assert_matches(rig, "down(1){'c.n':7} up(1){'a.n':7}");
    rig_add(rig, "rule up onEvent C c getData c.n emit B  rule down onEvent B b getData b.n emit A");
    rig_send(rig, "{'type':'C','ts':2,'n':8}");
    assert_matches(rig, "down(2){'b.n':8} up(2){'c.n':8}");
    rig_destroy(rig);
}

/* One core lets the rules of depth 1 run ahead within a burst. */
Test(chains, deadlines_that_emitted_events_set_fire_in_their_place_within_a_burst)
{
    struct rig *rig =
        rig_create(rig_event_clock(), "rule beat onEvent A a getData a.n emit only Beat\n"
                                      "rule stops onEvent Beat a -> not Beat b getData a.n within 2s emit only Stop\n"
                                      "rule again onEvent Stop s -> Beat b getData s.n, b.n within 2s");
    rig_send(rig, "(A :ts 0 :n 0)\n(A :ts 1 :n 1)\n(A :ts 4 :n 4)\n(A :ts 9 :n 9)\n(A :ts 12 :n 12)");
    assert_matches(rig, "again(1,1){'s.n':1,'b.n':4} again(1,1){'s.n':9,'b.n':12}");
    rig_destroy(rig);
}

/* ---- Ids, gaps and saved state ---- */

struct marks_seen {
    struct match_id ids[8];
    bool gaps[8];
    uint32_t events[8];
    unsigned count;
};

static void note_marks(void *context, const struct notification *match)
{
    struct marks_seen *seen = context;
    cr_assert_lt(seen->count, COUNT_OF(seen->ids));
    seen->ids[seen->count] = notification_id(match);
    seen->events[seen->count] = match->event_count;
    seen->gaps[seen->count++] = match->gap;
}

static struct rig *rig_noting_marks(struct marks_seen *seen, const char *rules)
{
    struct rig *rig = rig_create(rig_event_clock(), rules);
    pipeline_attach(rig->pipeline, 0, &(struct pipeline_sink){seen, note_marks}, &rig->counters);
    return rig;
}

Test(chains, matches_with_the_same_events_have_different_ids)
{
    struct marks_seen seen = {0};
    struct rig *rig = rig_noting_marks(&seen, "rule hops onEvent A a getData count() as n within 2s every 1s emit Hop\n"
                                              "rule each onEvent Hop h getData h.n");
    rig_send(rig, "{'type':'A','ts':0.5}");
    pipeline_finish(rig->core, true);
    cr_assert_eq(seen.count, 4);
    for (unsigned i = 0; i < seen.count; i++)
        for (unsigned j = 0; j < i; j++)
            cr_assert(memcmp(&seen.ids[i], &seen.ids[j], sizeof *seen.ids) != 0);
    rig_destroy(rig);
}

Test(chains, a_gap_reaches_whatever_rests_on_the_lost_input)
{
    struct marks_seen seen = {0};
    struct rig *rig =
        rig_noting_marks(&seen, "rule quiet onEvent A a -> not B b getData a.k within 10s emit only Quiet\n"
                                "rule told onEvent Quiet q getData q.k\n"
                                "rule paid onEvent O o -> P p getData o.k within 100s emit only Paid\n"
                                "rule unpaid onEvent Ship s -> not Paid p getData s.k within 5s");
    rig_send(rig, "{'type':'A','ts':0}");
    pipeline_add_outage(rig->core, &(struct outage){SECOND, 2 * SECOND, OUTAGE_LOSS});
    rig_send(rig, "{'type':'Ship','ts':50}\n{'type':'Ship','ts':103}");
    pipeline_finish(rig->core, true);
    cr_assert_eq(seen.count, 3);
    cr_assert(seen.gaps[0], "the filter's event had one");
    cr_assert(seen.gaps[1], "a lost O could have been paid in its span");
    cr_assert(!seen.gaps[2], "by then it could not");
    rig_destroy(rig);
}

Test(chains, saved_state_keeps_what_an_emitted_event_stands_for)
{
    static const char rules[] = "rule quiet onEvent A a -> B b -> not C c getData a.k within 5s emit only Quiet\n"
                                "rule then onEvent Quiet q -> D d getData q.k within 1m";
    struct marks_seen kept = {0}, moved = {0};
    struct rig *from = rig_noting_marks(&kept, rules), *to = rig_noting_marks(&moved, rules);
    pipeline_add_outage(from->core, &(struct outage){0, 1, OUTAGE_LOSS});
    rig_send(from, "{'type':'A','ts':0}\n{'type':'B','ts':1}\n{'type':'X','ts':10}");
    rig_send(to, "{'type':'X','ts':10}");
    rig_copy_state(from, to);
    rig_send(from, "{'type':'D','ts':11}");
    rig_send(to, "{'type':'D','ts':11}");
    cr_assert(kept.count == 1 && kept.events[0] == 3 && kept.gaps[0]);
    cr_assert_arr_eq(&moved, &kept, sizeof kept);
    rig_destroy(from);
    rig_destroy(to);
}

/* ---- Limits ---- */

Test(chains, a_runaway_chain_is_flagged_and_silences_only_what_it_feeds)
{
    struct pipeline_options options = rig_event_clock();
    options.limits.rule_matches = 20;
    options.shards = 3;
    struct rig *rig =
        rig_create(options, "rule fans onEvent A a -> B b getData a.n within 1s emit only Pair\n"
                            "rule fans_more onEvent A a -> Pair p getData p.n within 1s emit only More\n"
                            "rule relay onEvent More m getData m.n emit only Relayed\n"
                            "rule missing onEvent W w -> not Relayed r getData w.n where r.n == w.n within 2s\n"
                            "rule apart onEvent W w -> not Z z getData w.n within 2s");
    rig_send(rig, "{'type':'W','ts':0,'n':-1}");
    for (int n = 0; n < 10; n++)
        rig_send(rig, "{'type':'A','ts':0,'n':%d}", n);
    rig_send(rig, "{'type':'B','ts':0.5}");
    rig_send(rig, "{'type':'W','ts':10,'n':-2}");
    pipeline_finish(rig->core, true);
    assert_matches(rig, "apart(1){'w.n':-1} apart(13){'w.n':-2} missing(13){'w.n':-2}");
    struct rule_stats fans = rig_stats(rig, "fans"), apart = rig_stats(rig, "apart"),
                      missing = rig_stats(rig, "missing");
    cr_assert(!rule_stats_flagged(&fans) && !rule_stats_flagged(&apart) && rule_stats_flagged(&missing));
    cr_assert_eq(rig_stats(rig, "fans_more").limited[RULE_LIMIT_MATCHES], 80);
    cr_assert_eq(rig_stats(rig, "relay").matches, 20);
    rig_destroy(rig);
}

/* ---- Any number of cores, taking turns in any order ---- */

#define BURSTS 400
#define EVENT_BYTES 96

static const char steady_rules[] =
    "rule sorts onEvent A a getData a.k, a.n, a.j where a.n % 3 == 0 emit only E\n"
    "rule pairs onEvent A a, B b getData b.j as k, a.n, b.n as j where a.k == b.j within 2ms emit E\n"
    "rule quiet onEvent B a -> not A b getData a.j as k, a.n where a.k == b.k within 1ms emit F\n"
    "rule bars onEvent E e getData first(e.n) as n, last(e.n) % 7 as k, count() as j groupBy e.k every 2ms emit F\n"
    "rule next onEvent F f -> B b getData f.n, b.j as k where f.k == b.k within 1ms suppress 100us emit G\n"
    "rule order onEvent F f getData f.n, prev(f.n) as before\n"
    "rule late onEvent A a -> not G g getData a.n where g.k == a.k within 1ms\n"
    "rule tells onEvent G g getData g.n, g.k\n"
    "rule input onEvent D d getData d.n\n"
    "rule plain onEvent A a -> B b getData a.n, b.n as m where a.k == b.k within 1ms\n";

/* Each is a rule to add, or the name of one to remove. The last few leave no rule that emits, and begin again. */
static const char *const changes[] = {
    "rule above onEvent C c getData c.k, c.n, c.j emit only B",
    "rule top onEvent D d -> not C c getData d.k, d.n, d.j where c.k == d.k within 500us emit only C2",
    "rule above onEvent C2 c getData c.k, c.n, c.j emit only A",
    "top",
    "above",
    "sorts",
    "pairs",
    "quiet",
    "bars",
    "next",
    steady_rules,
};

struct team {
    struct rig *rig;
    uint64_t random, digest, matches;
    struct member_core {
        struct team *team;
        struct pipeline_core *core;
    } cores[4];
    char events[BURSTS][PIPELINE_BURST][EVENT_BYTES];
};

static unsigned below(uint64_t *random, unsigned bound)
{
    return (unsigned)(hash_word(++*random) % bound);
}

static void digest_match(void *context, const struct notification *match)
{
    const struct member_core *member = context;
    struct team *team = member->team;
    /* A commit goes by this, and must have exactly the matches of its bursts. */
    if (team->rig->pipeline->options.clock == CLOCK_KIND_EVENT)
        team->digest += hash_combine(match->rule_id, pipeline_datagrams_before(member->core));
    char room[256];
    struct buffer data = buffer_fixed(room, sizeof room);
    json_write_value(&data, &match->data);
    team->digest += hash_combine(hash_combine(hash_text(buffer_text(&data)), match->rule_id),
                                 (uint64_t)match->time + match->event_count);
    team->matches++;
}

static void poll_some(struct team *team, unsigned polls)
{
    struct pipeline *pipeline = team->rig->pipeline;
    while (polls--)
        pipeline_poll(&pipeline->cores[below(&team->random, pipeline->options.cores)], team->rig->now);
}

static void submit_burst(struct team *team, unsigned burst)
{
    struct pipeline *pipeline = team->rig->pipeline;
    struct datagram datagrams[PIPELINE_BURST];
    uint64_t random = burst * 1000;
    size_t count = 1 + below(&random, burst % 8 ? 6 : PIPELINE_BURST);
    for (unsigned i = 0; i < count; i++) {
        char type = "AAABBBCD"[below(&random, 8)];
        unsigned k = below(&random, 7), j = below(&random, 7);
        snprintf(team->events[burst][i], EVENT_BYTES, "(%c :ts 1.%06u :n %u :k %u :j %u)", type, burst * 250 + i / 8,
                 burst * 100 + i, k, j);
        datagrams[i] = (struct datagram){team->events[burst][i], (uint32_t)strlen(team->events[burst][i])};
    }
    struct pipeline_core *lane = &pipeline->cores[below(&team->random, pipeline->options.lanes)];
    while (!pipeline_ready(lane))
        poll_some(team, 1);
    pipeline_submit(lane, datagrams, count, team->rig->now);
}

static uint64_t digest_with(unsigned cores, unsigned lanes, unsigned shards, enum clock_kind clock)
{
    static struct team team;
    struct pipeline_options options = pipeline_default_options();
    options.cores = cores, options.lanes = lanes, options.shards = shards, options.clock = clock;
    team = (struct team){rig_create(options, steady_rules)};
    struct rig *rig = team.rig;
    for (unsigned core = 0; core < cores; core++) {
        team.cores[core] = (struct member_core){&team, &rig->pipeline->cores[core]};
        pipeline_attach(rig->pipeline, core, &(struct pipeline_sink){&team.cores[core], digest_match}, &rig->counters);
    }
    for (unsigned burst = 0, changed = 0; burst < BURSTS; burst++) {
        rig->now = SECOND + burst * 250 * MICROSECOND;
        submit_burst(&team, burst);
        poll_some(&team, below(&team.random, 3) ? 0 : below(&team.random, 12));
        if (burst % 32 != 31 || changed == COUNT_OF(changes))
            continue;
        /* A change falls between two bursts, so the time of it must be the same for all. */
        rig->now += 100 * MICROSECOND;
        while (clock == CLOCK_KIND_ARRIVAL && pipeline_clock(rig->core) < rig->now)
            poll_some(&team, 1), pipeline_poll(rig->core, rig->now);
        (strchr(changes[changed], ' ') ? rig_add : rig_remove)(rig, changes[changed]);
        changed++;
    }
    rig->now = 2 * SECOND;
    poll_some(&team, 200 * cores);
    for (unsigned lane = 0; lane < lanes; lane++)
        pipeline_finish(&rig->pipeline->cores[lane], true);
    for (unsigned core = 0; core < cores; core++)
        while (pipeline_progress(&rig->pipeline->cores[core]).time != NANOS_MAX)
            poll_some(&team, 1);
    cr_assert_gt(team.matches, 3000);
    cr_assert_eq(counter_read(&rig->counters.rule_limit), 0);
    rig_destroy(rig);
    return team.digest;
}

Test(chains, the_matches_do_not_depend_on_cores_lanes_or_shards, .timeout = 120)
{
    static const unsigned layouts[][3] = {{1, 1, 7}, {2, 1, 1}, {2, 1, 2}, {3, 1, 7}, {2, 2, 2}, {4, 2, 5}, {3, 3, 1}};
    for (enum clock_kind clock = CLOCK_KIND_ARRIVAL; clock <= CLOCK_KIND_EVENT; clock++) {
        uint64_t alone = digest_with(1, 1, 1, clock);
        for (size_t i = 0; i < COUNT_OF(layouts); i++)
            if (clock == CLOCK_KIND_ARRIVAL || layouts[i][1] == 1)
                cr_expect_eq(digest_with(layouts[i][0], layouts[i][1], layouts[i][2], clock), alone,
                             "%u cores, %u lanes, %u shards, clock %d", layouts[i][0], layouts[i][1], layouts[i][2],
                             clock);
    }
}

/* A ring holds a round's messages until its last pass, so a large burst has marks inside it. */
Test(chains, a_large_burst_goes_through_in_parts, .timeout = 120)
{
    struct pipeline_options options = rig_event_clock();
    options.cores = 2, options.shards = 2;
    struct rig *rig = rig_create(options, "rule sizes onEvent A a getData len(a.text) as n emit only Size\n"
                                          "rule total onEvent Size s getData sum(s.n) as n every 5 events");
    static char text[400 * KIB];
    memset(text, 'x', sizeof text - 1);
    struct buffer message = {0};
    for (int i = 0; i < 5; i++)
        buffer_printf(&message, "{'type':'A','ts':1,'text':'%s'}\n", text);
    rig_send(rig, "%s", buffer_string(&message));
    struct team team = {rig};
    poll_some(&team, 100);
    assert_matches(rig, "total(1){'n':2047995}");
    buffer_free(&message);
    rig_destroy(rig);
}
