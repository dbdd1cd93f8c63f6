/* State exported midway, and imported by another pipeline, must give what an unbroken run gives. */
#include "tests/matcher/rig.h"

#include "dataplane/pipeline/core.h"

#define EVENTS 600

static const char *const rules[] = {
    "rule pair onEvent A a, B b getData * where a.k == b.k and a.v < b.v within 9s\n",
    "rule pair_too onEvent A a, B b getData a.s where a.k == b.k and b.v == 2 within 9s\n",
    "rule three onEvent A a -> B b -> C c getData a.s, c.v where a.k == c.k and b.v == c.v within 12s\n",
    "rule quiet onEvent A a -> B b -> not C c getData b.s where a.k == b.k and c.k == a.k within 7s\n",
    "rule now onEvent A a, latest B b, C c by (s) getData a.v, b.v where a.k == b.k and c.v == a.v\n",
    ("rule sums onEvent A a getData sum(a.v / 3) as s, min(a.v) as m, distinct(a.s) as d, prev(a.s) as p groupBy a.k "
     "within 30s\n"),
    "rule last onEvent B b getData prev(b.list) as p groupBy b.s\n",
    "rule rare onEvent C c getData c.v groupBy c.k suppress 20s\n",
};

static struct rig *start(unsigned shards, bool reversed)
{
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        buffer_add_string(&text, rules[reversed ? COUNT_OF(rules) - 1 - i : i]);
    struct pipeline_options options = rig_event_clock();
    options.shards = shards;
    struct rig *rig = rig_create(options, buffer_string(&text));
    buffer_free(&text);
    return rig;
}

static void send_events(struct rig *rig, int first, int end)
{
    rig->core->lane->next.number = (uint64_t)first + 1;
    for (int n = first; n < end; n++) {
        unsigned random = (unsigned)hash_word((uint64_t)n + 1);
        rig_send(rig, "{'type':'%c','ts':%d.5,'k':%u,'v':%u,'s':'s%u','list':[1,{'n':%d}]}", "ABC"[random % 3], n / 2,
                 random / 3 % 5, random / 15 % 4, random / 60 % 3, n);
    }
}

Test(transfer, partitions_carry_on_in_another_process)
{
    for (int cut = 100; cut < EVENTS; cut += 137) {
        struct rig *before = start(3, false), *after = start(5, true);
        send_events(before, 0, cut);
        rig_take(before);
        struct error error;
        struct buffer state = {0};
        for (int partition = 0; partition < MATCHER_PARTITIONS; partition++)
            pipeline_export(before->core, partition, &state);
        cr_assert(pipeline_import(after->core, buffer_text(&state), &error), "%s", error.message);

        send_events(before, cut, EVENTS);
        send_events(after, cut, EVENTS);
        char *expected = strdup(rig_take(before));
        for (size_t i = 0; i < COUNT_OF(rules); i++) {
            char *name = strndup(rules[i] + 5, strcspn(rules[i] + 5, " "));
            cr_assert_gt(rig_stats(after, name).matches, 0, "%s", name);
            free(name);
        }
        assert_matches(after, expected);
        free(expected);
        buffer_free(&state);
        rig_destroy(before);
        rig_destroy(after);
    }
}

Test(transfer, state_that_is_cut_short_or_newer_is_refused)
{
    struct rig *rig = start(1, false), *other = start(1, false);
    send_events(rig, 0, 50);
    struct buffer state = {0};
    struct error error;
    pipeline_export(rig->core, ALL_PARTITIONS, &state);
    cr_assert_not(pipeline_import(other->core, (struct text){state.data, state.length - 1}, &error));
    cr_assert(strstr(error.message, "cut short"));
    cr_assert_not(shard_import(other->core->shards[0], pipeline_ruleset(other->pipeline),
                               (struct text){state.data + 8, state.length - 9}, &error));
    cr_assert(strstr(error.message, "damaged"));
    state.data[8] = 99;
    cr_assert_not(pipeline_import(other->core, buffer_text(&state), &error));
    cr_assert(strstr(error.message, "format 99.1"));
    buffer_free(&state);
    rig_destroy(rig);
    rig_destroy(other);
}
