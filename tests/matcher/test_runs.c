/* A burst of events for joins is matched as a run, in which some go ahead of others. It must end as the same events do
 * when they come one at a time. */
#include "codec/json.h"
#include "dataplane/pipeline/core.h"
#include "tests/matcher/rig.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define BURSTS 60
#define EVENT_BYTES 192
#define LIST "[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]"

struct trial {
    const char *rules; /* named r and s, among others */
    const char *types; /* a letter for each, as often as it is to come */
    uint32_t rule_work;
    size_t rule_state;
    bool has_busy_key;
};

struct arrangement {
    enum clock_kind clock;
    unsigned keys, cores, shards;
};

static uint64_t draw(uint64_t *seed, uint64_t below)
{
    return hash_word(++*seed) % below;
}

/* A millisecond after the last, but for a few that are late. A few have a key that cannot be joined. */
static struct datagram write_event(char *room, const struct trial *trial, unsigned keys, unsigned number,
                                   uint64_t *seed)
{
    static const char *const odd_keys[] = {"null", "[1]", "\"one\"", "1.0"};
    char key[16];
    if (trial->has_busy_key && draw(seed, 2))
        snprintf(key, sizeof key, "-1");
    else if (draw(seed, 150))
        snprintf(key, sizeof key, "%u", number / 4 * (keys > 100) + (unsigned)draw(seed, keys));
    else
        snprintf(key, sizeof key, "%s", odd_keys[draw(seed, COUNT_OF(odd_keys))]);
    unsigned time = 1000 + number - (draw(seed, 200) ? 0 : 30);
    char type = trial->types[draw(seed, strlen(trial->types))];
    unsigned account = (unsigned)draw(seed, 2), x = (unsigned)draw(seed, 100);
    int length =
        snprintf(room, EVENT_BYTES,
                 "{\"type\":\"%c\",\"ts\":%u.%03u,\"k\":%s,\"account\":%u,\"x\":%u,\"s\":\"%u\",\"l\":" LIST "}", type,
                 time / 1000, time % 1000, key, account, x, number);
    return (struct datagram){room, (uint32_t)length, .identity = number % 256 < 70 ? hash_word(number + 1) : 0};
}

static void submit(struct rig *rig, const struct datagram *burst, size_t at_once)
{
    for (size_t done = 0; done < PIPELINE_BURST; done += at_once)
        pipeline_submit(rig->core, burst + done, at_once, rig->now);
    for (unsigned turn = 0; turn < 4; turn++)
        for (unsigned core = 0; core < rig->pipeline->options.cores; core++)
            pipeline_poll(&rig->pipeline->cores[core], rig->now);
}

static void note_match(void *context, const struct notification *notification)
{
    struct buffer *out = &((struct rig *)context)->matches;
    buffer_printf(out, "%.*s@%" PRId64, TEXT_ARGS(notification->rule), notification->time);
    for (uint32_t i = 0; i < notification->event_count; i++)
        buffer_printf(out, ",%" PRIu64 "=%" PRIx64, notification->events[i].number, notification->identities[i]);
    json_write_value(out, &notification->data);
    buffer_add_char(out, '\0');
}

static struct rig *create(const struct trial *trial, const struct arrangement *arrangement)
{
    struct pipeline_options options = pipeline_default_options();
    options.clock = arrangement->clock;
    options.cores = arrangement->cores;
    options.shards = arrangement->shards;
    options.limits.rule_work = trial->rule_work ? trial->rule_work : options.limits.rule_work;
    options.limits.rule_state = trial->rule_state ? trial->rule_state : options.limits.rule_state;
    struct rig *rig = rig_create(options, trial->rules);
    for (unsigned core = 0; core < options.cores; core++)
        rig->pipeline->cores[core].sink.notify = note_match;
    return rig;
}

static void expect_same_counts(struct rig *together, struct rig *singly, const char *rule)
{
    struct rule_stats got = rig_stats(together, rule), wanted = rig_stats(singly, rule);
    cr_assert(got.matches == wanted.matches && got.skipped == wanted.skipped && got.late == wanted.late &&
                  got.misused_lists == wanted.misused_lists && !memcmp(got.limited, wanted.limited, sizeof got.limited),
              "the counts of %s", rule);
}

/* Returns the stats of the rule r. */
static struct rule_stats compare(const struct trial *trial, const struct arrangement *arrangement)
{
    struct rig *together = create(trial, arrangement), *singly = create(trial, arrangement);
    uint64_t seed = 0;
    for (unsigned number = 0; number < BURSTS * PIPELINE_BURST;) {
        char events[PIPELINE_BURST][EVENT_BYTES];
        struct datagram burst[PIPELINE_BURST];
        for (size_t i = 0; i < PIPELINE_BURST; i++)
            burst[i] = write_event(events[i], trial, arrangement->keys, number++, &seed);
        together->now = singly->now = SECOND + number * MILLISECOND;
        submit(together, burst, PIPELINE_BURST);
        submit(singly, burst, 1);
        /* Only the matches of one core have an order. */
        cr_assert(arrangement->cores > 1 || text_equal(buffer_text(&together->matches), buffer_text(&singly->matches)),
                  "the matches up to event %u, with %u keys", number, arrangement->keys);
        char *wanted = strdup(rig_take(singly));
        assert_matches(together, wanted);
        free(wanted);
    }
    expect_same_counts(together, singly, "r");
    expect_same_counts(together, singly, "s");
    struct rule_stats stats = rig_stats(together, "r");
    rig_destroy(together);
    rig_destroy(singly);
    return stats;
}

static void compare_everywhere(struct trial trial)
{
    static const struct arrangement arrangements[] = {{CLOCK_KIND_EVENT, 150, 1, 1},   {CLOCK_KIND_EVENT, 10, 1, 1},
                                                      {CLOCK_KIND_EVENT, 150, 1, 3},   {CLOCK_KIND_EVENT, 150, 2, 4},
                                                      {CLOCK_KIND_ARRIVAL, 150, 1, 1}, {CLOCK_KIND_ARRIVAL, 150, 2, 4}};
    for (size_t i = 0; i < COUNT_OF(arrangements); i++)
        cr_assert_gt(compare(&trial, &arrangements[i]).matches, 10, "arrangement %zu", i);
}

#define PAIR(name, account, rest)                                                                                      \
    "rule " name " onEvent A a -> B b getData a.x, b.x where a.account == " account " and a.k == b.k and " rest "\n"

Test(runs, pairs)
{
    compare_everywhere(
        (struct trial){PAIR("r", "0", "b.x > a.x + 20 within 300ms") PAIR("s", "1", "b.x < a.x within 300ms"), "AB"});
}

Test(runs, windows_of_several_lengths_that_end_within_a_burst)
{
    compare_everywhere(
        (struct trial){PAIR("r", "0", "b.x > a.x within 90ms") PAIR("s", "1", "b.x < a.x within 7ms"), "AB"});
}

Test(runs, rows_with_text_and_tests_that_need_the_evaluator)
{
    compare_everywhere((struct trial){PAIR("r", "0", "a.s != b.s and b.x > 50 + a.x within 1s")
                                          PAIR("s", "1", "abs(a.x - b.x) < 9 within 1s"),
                                      "AB"});
}

Test(runs, joins_that_share_a_store_or_use_events_up)
{
    compare_everywhere((struct trial){PAIR("r", "0", "b.x > a.x within 1s") PAIR("s", "0", "b.x < a.x within 1s")
                                          PAIR("t", "1", "b.x > a.x within 1s consume a"),
                                      "AB"});
}

Test(runs, sequences_of_three)
{
    compare_everywhere((struct trial){"rule r onEvent A a -> B b -> C c getData a.x, b.x, c.x"
                                      " where a.k == b.k and b.k == c.k and b.x > a.x and c.x > b.x within 1s\n"
                                      "rule s onEvent D d -> C c getData d.x where d.k == c.k and d.x < c.x within 1s",
                                      "ABCD"});
}

Test(runs, deadlines_and_other_rules_between_the_events)
{
    compare_everywhere((struct trial){
        PAIR("r", "0",
             "b.x > a.x within 300ms") "rule s onEvent C c -> not B b getData c.x where c.k == b.k within 70ms\n"
                                       "rule filter onEvent D d getData d.x\n"
                                       "rule total onEvent E e getData count() as n groupBy e.k within 1s",
        "AAAAAAAAAAAAAAAAAAAABBBBBBBBBBBBBBBBBBBBCCDE"});
}

Test(runs, a_limit_on_state_refuses_the_same_events)
{
    struct trial trial = {PAIR("r", "0", "b.x > a.x within 300ms") PAIR("s", "1", "b.x < a.x within 300ms"), "AB",
                          .rule_state = 12 * KIB};
    struct rule_stats stats = compare(&trial, &(struct arrangement){CLOCK_KIND_EVENT, 150, 1, 1});
    cr_assert(stats.matches > 10 && stats.limited[RULE_LIMIT_STATE] > 10);
}

Test(runs, a_probe_with_no_result_still_pays_for_its_work)
{
    struct trial trial = {PAIR("r", "0", "b.x * a.x == 36 within 9s") PAIR("s", "1", "b.x * a.x == 37 within 9s"), "AB",
                          .rule_work = 1, .has_busy_key = true};
    struct rule_stats stats = compare(&trial, &(struct arrangement){CLOCK_KIND_EVENT, 150, 1, 1});
    cr_assert(stats.matches > 10 && stats.limited[RULE_LIMIT_WORK] > 10);
}

Test(runs, an_event_whose_test_ran_out_of_work_keeps_an_absence_silent_on_another_core)
{
    struct trial trial = {"rule r onEvent C c -> not B b getData c.x where c.k == b.k"
                          " and all(t in b.l, all(u in b.l, all(v in b.l, t + u + v == 0))) within 9ms\n"
                          "rule s onEvent D d getData d.x",
                          "BBBBBBBBBBBBBBBBBBBBBBBBBBBBBBC", .rule_work = 1};
    struct rule_stats stats = compare(&trial, &(struct arrangement){CLOCK_KIND_EVENT, 150, 2, 4});
    cr_assert_gt(stats.limited[RULE_LIMIT_EVALUATION], 100);
}

Test(runs, more_shards_than_a_word_has_bits)
{
    struct trial trial = {PAIR("r", "0", "b.x > a.x within 300ms") PAIR("s", "1", "b.x < a.x within 300ms"), "AB"};
    cr_assert_gt(compare(&trial, &(struct arrangement){CLOCK_KIND_EVENT, 150, 3, 96}).matches, 10);
}

Test(runs, what_was_stored_last_is_not_freed_early_after_a_restart)
{
    const char *rules = PAIR("r", "0", "b.x > a.x within 10s");
    struct rig *before = rig_create(rig_event_clock(), rules), *after = rig_create(rig_event_clock(), rules);
    char events[LEAST_RUN + 2][EVENT_BYTES];
    struct datagram burst[COUNT_OF(events)];
    for (unsigned i = 0; i < COUNT_OF(events); i++)
        burst[i] = (struct datagram){
            events[i], (uint32_t)snprintf(events[i], EVENT_BYTES, "(A :ts %u :k %u :account 0 :x 1)", 1 + i, i)};
    pipeline_submit(before->core, burst, COUNT_OF(burst), 0);
    rig_copy_state(before, after);
    rig_send(after, "(B :ts %zu :k %zu :x 2)", 10 + COUNT_OF(events), COUNT_OF(events) - 1);
    cr_assert_eq(rig_stats(after, "r").matches, 1);
    rig_destroy(before);
    rig_destroy(after);
}
