/* Joins that differ only in a constant are searched together. Each must match just as it does alone. */
#include "tests/matcher/rig.h"

static const char *const numbers[] = {
    "-7",
    "-2.5",
    "-1",
    "0",
    "0.5",
    "1",
    "1.01",
    "2",
    "3",
    "5",
    "7",
    "7.0",
    "12",
    "1e300",
    "9007199254740991",
    "9007199254740993",
    "-9223372036854775807",
};

/* Each has a constant where it says %s. */
static const char *const forms[] = {
    "A a -> B b getData a.x within 20s where a.k == b.k and b.x > a.x + %s",
    "A a -> A b getData a.x within 4s where b.x >= a.x * %s",
    "A a, B b getData a.x within 20s where b.x - a.x > %s",
    "A a, B b getData a.x within 20s where a.k == b.k and abs(a.x - b.x) < %s and b.x + 1 > a.x / 2",
    "A a -> B b getData a.x within 20s groupBy a.k suppress 3s where not (a.x / %s <= b.x)",
    "A a -> B b -> A c getData a.x within 3s where a.k == b.k and c.x < (b.x - %s) * 2",
    "A a, B b getData a.x where a.k == b.k and b.x > a.x + %s",
    "A a by (x), latest B b by (x) getData a.x where a.x - %s < b.x or a.x * 3 == b.k",
    "A a by (x), B b by (x) getData a.x where a.x / b.x > %s",
    "A a, C c by (k, x), B b getData a.x where a.k == c.k and c.k == b.k and b.x > c.x + %s",
};

static const char *rule_of(struct buffer *out, const char *form, size_t number)
{
    const char *place = strstr(form, "%s");
    buffer_clear(out);
    buffer_printf(out, "rule r%zu onEvent %.*s%s%s%c", number, (int)(place - form), form, numbers[number], place + 2,
                  0);
    return out->data;
}

static void send_random(struct rig *rig, unsigned random, unsigned second)
{
    const char *odd[] = {"'text'", "null", "[1]"}, *types[] = {"A", "A", "B", "B", "C"};
    unsigned pick = (random >> 16) % (COUNT_OF(numbers) + COUNT_OF(odd));
    rig_send(rig, "{'type':'%s','k':%u,'x':%s,'ts':%u}", types[(random >> 8) % COUNT_OF(types)], random >> 12 & 1,
             pick < COUNT_OF(numbers) ? numbers[pick] : odd[pick - COUNT_OF(numbers)], second);
    rig_take(rig);
}

/* A member can only be left out, and never adds a match, so equal counts mean equal matches. */
Test(families, members_match_as_they_do_alone_while_others_come_and_go)
{
    struct buffer rule = {0}, all = {0};
    for (const char *const *form = forms; form < forms + COUNT_OF(forms); form++) {
        struct rig *alone[COUNT_OF(numbers)];
        buffer_clear(&all);
        for (size_t i = 0; i < COUNT_OF(numbers); i++) {
            alone[i] = rig_create(rig_event_clock(), rule_of(&rule, *form, i));
            buffer_printf(&all, "%s\n%c", rule.data, 0);
            all.length--;
        }
        struct rig *together = rig_create(rig_event_clock(), all.data);
        uint64_t total = 0;
        for (unsigned n = 0, random = 7; n < 240; n++) {
            random = random * 1103515245 + 12345;
            send_random(together, random, n / 4);
            for (size_t i = 0; i < COUNT_OF(numbers); i++)
                send_random(alone[i], random, n / 4);
            if (n == 80)
                rig_remove(together, "r5");
            if (n == 160) {
                rig_add(together, rule_of(&rule, *form, 5));
                rig_remove(alone[5], "r5");
                rig_add(alone[5], rule.data);
            }
        }
        for (size_t i = 0; i < COUNT_OF(numbers); i++) {
            struct rule_stats wanted = rig_stats(alone[i], FORMATTED("r%zu", i));
            cr_expect_eq(rig_stats(together, FORMATTED("r%zu", i)).matches, wanted.matches, "%s",
                         rule_of(&rule, *form, i));
            total += wanted.matches;
            rig_destroy(alone[i]);
        }
        cr_expect_gt(total, 100, "%s", *form);
        rig_destroy(together);
    }
    buffer_free(&rule);
    buffer_free(&all);
}

Test(families, current_values_start_no_walk_that_a_later_step_would_end)
{
    struct pipeline_options options = rig_event_clock();
    options.limits.rule_work = 4;
    struct buffer rules = {0};
    for (int i = 0; i < 9; i++)
        buffer_printf(&rules,
                      "rule r%d onEvent A a, latest B b, latest C c by (x) getData c.x"
                      " where a.k == b.k and b.k == c.k and c.x > b.x + %d\n",
                      i, 20 + i);
    struct rig *rig = rig_create(options, buffer_string(&rules));
    for (int x = 0; x < 15; x++)
        rig_send(rig, "(B :k 1 :x 0 :ts 1)(C :k 1 :x %d :ts 1)", x);
    for (int n = 0; n < 15000; n++)
        rig_send(rig, "(A :k 1 :ts 1)");
    rig_send(rig, "(B :k 1 :x -8 :ts 1)(A :k 1 :ts 1)");
    struct rule_stats second = rig_stats(rig, "r1");
    cr_expect(!rule_stats_flagged(&second) && second.matches == 1 && !rig_stats(rig, "r2").matches);
    cr_expect(rig_stats(rig, "r0").limited[RULE_LIMIT_WORK], "the first walk is in no family");
    buffer_free(&rules);
    rig_destroy(rig);
}

/* With one unit of work for each event, a join that looks at ten held events each time soon runs out. */
Test(families, a_member_that_cannot_match_does_no_work)
{
    struct pipeline_options options = rig_event_clock();
    options.limits.rule_work = 1;
    struct buffer rules = {0};
    buffer_add_string(&rules, "rule first onEvent A a -> A b getData b.x where b.x > a.x + 99 within 10s\n");
    for (int i = 0; i < 8; i++)
        buffer_printf(&rules, "rule r%d onEvent A a -> A b getData b.x where b.x > a.x + %d within 10s\n", i, 5 + i);
    buffer_add_char(&rules, 0);
    struct rig *rig = rig_create(options, rules.data);
    for (int n = 0; n < 10000; n++)
        rig_send(rig, "(A :x %d :ts %d)", n % 5, n);
    rig_send(rig, "(A :x 7 :ts 10000)");
    for (int i = 0; i < 8; i++) {
        struct rule_stats stats = rig_stats(rig, FORMATTED("r%d", i));
        cr_expect(!rule_stats_flagged(&stats) && stats.matches == (i < 2 ? 4U - 2 * (unsigned)i : 0), "r%d", i);
    }
    cr_expect(rig_stats(rig, "first").limited[RULE_LIMIT_WORK], "the first join is in no family");
    buffer_free(&rules);
    rig_destroy(rig);
}
