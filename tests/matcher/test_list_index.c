/* The indexes and the pre-filter against the evaluator alone, on random rules and events full of lists. Each rule has a
 * twin in another pipeline whose test is inside an if(), which hides it from both. */
#include "tests/matcher/rig.h"

#include "base/scope.h"
#include "dataplane/pipeline/core.h"

#include <stdio.h>

#define ROUNDS 12
#define RULES 400
#define EVENTS 150

struct writer {
    uint64_t state;
    struct buffer out;
};

static unsigned below(struct writer *writer, unsigned count)
{
    return (unsigned)(hash_word(++writer->state) % count);
}

#define ONE_OF(writer, ...) ((const char *[]){__VA_ARGS__}[below(writer, COUNT_OF(((const char *[]){__VA_ARGS__})))])

static void say(struct writer *writer, const char *text)
{
    buffer_add_string(&writer->out, text);
}

static void write_scalar(struct writer *writer)
{
    const char *format = ONE_OF(writer, "%u", "%u", "%u.5", "'key%u'", "'KEY%u'", "'10.%u.0.1'");
    buffer_printf(&writer->out, format, below(writer, 12));
}

static void write_value(struct writer *writer, unsigned depth)
{
    unsigned kind = below(writer, depth < 3 ? 8 : 3);
    if (kind < 3) {
        if (below(writer, 8))
            write_scalar(writer);
        else
            say(writer, ONE_OF(writer, "null", "true", "false"));
    } else if (kind < 6) {
        say(writer, "[");
        for (unsigned i = 0, count = below(writer, 4); i < count; i++) {
            say(writer, i ? "," : "");
            write_value(writer, depth + 1);
        }
        say(writer, "]");
    } else {
        say(writer, "{'p':");
        write_value(writer, depth + 1);
        say(writer, ONE_OF(writer, ",'q':", ",'p.q':"));
        write_value(writer, depth + 1);
        say(writer, "}");
    }
}

static void write_subject(struct writer *writer, unsigned members)
{
    bool lowered = !below(writer, 10);
    say(writer, lowered ? "lower(" : "");
    if (members && below(writer, 6))
        buffer_printf(&writer->out, "i%u", below(writer, 3) ? members - 1 : below(writer, members));
    else
        say(writer, ONE_OF(writer, "e.a", "e.b"));
    say(writer, ONE_OF(writer, "", "", "", "", ".p", ".p", ".p.q", "[0]"));
    say(writer, lowered ? ")" : "");
}

static void write_simple_test(struct writer *writer, const char *subject, bool ranges_only)
{
    unsigned number = below(writer, 12), other = below(writer, 12);
    const char *format = ranges_only || below(writer, 3) == 0
                             ? ONE_OF(writer, "%1$s > %2$u and %1$s < %3$u", "%1$s >= %2$u and %1$s <= %2$u.5",
                                      "%1$s <= %2$u", "%1$s > 'key%2$u'")
                             : ONE_OF(writer, "%1$s == %2$u", "%1$s != %2$u", "%1$s == 'key%2$u'",
                                      "%1$s in (%2$u, 'key%3$u')", "%1$s startsWith 'key%2$u'", "%1$s endsWith 'y%2$u'",
                                      "cidr(%1$s, '10.%2$u.0.0/16')", "%1$s contains %2$u", "%1$s contains 'key%2$u'",
                                      "%1$s matches /^key%2$u$/", "search(%1$s, 'Key%2$u')", "%1$s == true");
    buffer_printf(&writer->out, format, subject, number, other);
}

static void write_test(struct writer *writer, unsigned depth, unsigned members, bool ranges_only)
{
    unsigned kind = below(writer, depth < 3 ? 8 : 3);
    say(writer, below(writer, 5) ? "(" : "not (");
    if (kind < 3) {
        size_t start = writer->out.length;
        char subject[32];
        write_subject(writer, members);
        snprintf(subject, sizeof subject, "%s", buffer_string(&writer->out) + start);
        writer->out.length = start;
        write_simple_test(writer, subject, ranges_only);
    } else if (kind < 5) {
        write_test(writer, depth + 1, members, ranges_only);
        say(writer, ONE_OF(writer, " and ", " and ", " or "));
        write_test(writer, depth + 1, members, ranges_only);
    } else {
        buffer_printf(&writer->out, "%s(i%u in ", kind < 7 ? "any" : "all", members);
        write_subject(writer, members);
        say(writer, ", ");
        write_test(writer, depth + 1, members + 1, ranges_only);
        say(writer, ")");
    }
    say(writer, ")");
}

Test(list_index, finds_what_the_evaluator_alone_finds)
{
    struct writer writer = {0};
    uint64_t matches = 0, candidates = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        SCOPED(buffer) rules = {0};
        SCOPED(buffer) twins = {0};
        for (unsigned i = 0; i < RULES; i++) {
            buffer_clear(&writer.out);
            write_test(&writer, round % 3, 0, round % 2);
            const char *test = buffer_string(&writer.out);
            buffer_printf(&rules, "rule r%u onEvent E e getData 0 as n where %s\n", i, test);
            buffer_printf(&twins, "rule r%u onEvent E e getData 0 as n where if(%s, true, false)\n", i, test);
        }
        struct rig *indexed = rig_create(pipeline_default_options(), buffer_string(&rules));
        struct rig *plain = rig_create(pipeline_default_options(), buffer_string(&twins));
        pipeline_compact(indexed->pipeline);
        for (unsigned i = 0; i < EVENTS; i++) {
            buffer_clear(&writer.out);
            say(&writer, "{'type':'E','a':");
            write_value(&writer, 0);
            say(&writer, ONE_OF(&writer, ",'b':", ",'b':", ",'b.p':", ",'a.p':"));
            write_value(&writer, 0);
            const char *event = (say(&writer, "}"), buffer_string(&writer.out));
            rig_send(indexed, "%s", event);
            rig_send(plain, "%s", event);
            candidates += indexed->core->lane->own.search->candidate_count;
            const char *found = rig_take(indexed), *wanted = rig_take(plain);
            cr_assert_str_eq(found, wanted, "round %u, %s:\n%.700s\nin place of\n%.700s", round, event, found, wanted);
        }
        matches += counter_read(&plain->counters.notifications);
        rig_destroy(indexed);
        rig_destroy(plain);
    }
    cr_assert_gt(matches, ROUNDS * RULES * EVENTS / 50);
    cr_assert_lt(candidates, ROUNDS * RULES * EVENTS * 3 / 4);
    buffer_free(&writer.out);
}

Test(list_index, repeated_members_do_not_multiply_at_each_level)
{
    SCOPED(buffer) text = {0};
    for (int i = 0; i < 16; i++)
        buffer_printf(&text,
                      "rule r%d onEvent E e getData 0 as n where e.a == %d and e.b == %d and e.c == %d and e.d == %d\n",
                      i, i & 1, i >> 1 & 1, i >> 2 & 1, i >> 3);
    struct rig *rig = rig_create(pipeline_default_options(), buffer_string(&text));
    buffer_clear(&text);
    for (int i = 0; i < 200; i++)
        buffer_add_string(&text, i ? ",1" : "1");
    const char *ones = buffer_string(&text);
    rig_send(rig, "{'type':'E','a':[%s],'b':[%s],'c':[%s],'d':[%s]}", ones, ones, ones, ones);
    assert_matches(rig, "r15(1){'n':0}");
    cr_assert_eq(rig->core->lane->own.search->candidate_count, 1);
    rig_destroy(rig);
}

Test(list_index, the_prefilter_takes_only_literals_that_the_message_must_spell)
{
    static const struct {
        const char *test, *message;
        bool has_literal;
    } cases[] = {
        {"e.a.b == 'needle'", "{'type':'E','a':[{'b':'x'},{'b':'needle'}]}", true},
        {"e.a.b == 'needle'", "{'type':'E','a.b':'needle'}", true},
        {"any(i in e.a, i.b startsWith 'needle')", "{'type':'E','a':[{'b':'needles'}]}", true},
        {"not all(i in e.a, i != 'needle')", "{'type':'E','a':['needle']}", true},
        {"e.a[-1].b == 'needle'", "{'type':'E','a':[{'b':'needle'}]}", true},
        {"all(i in e.a, i == 'needle')", "{'type':'E','a':[]}"},
        {"e.a != 'needle'", "{'type':'E','a':[]}"},
        {"'needle' startsWith e.a", "{'type':'E','a':['ne']}"},
        {"search(e, 'needle')", "{'type':'E','a':['NEEDLE']}"},
        {"any(i in upper(e.a), i == 'NEEDLE')", "{'type':'E','a':['needle']}"},
        {"upper(e.a)[0] == 'NEEDLE'", "{'type':'E','a':['needle']}"},
        {"concat(e.a, e.b) == 'needle'", "{'type':'E','a':'nee','b':'dle'}"},
        {"coalesce(e.a, 'needle') == 'needle'", "{'type':'E'}"},
        {"any(i in split('needle', ','), i == 'needle')", "{'type':'E'}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED(buffer) rule = {0};
        buffer_printf(&rule, "rule r onEvent E e getData 0 as n where %s", cases[i].test);
        struct rig *rig = rig_create(pipeline_default_options(), buffer_string(&rule));
        rig_send(rig, "%s", cases[i].message);
        cr_expect_str_eq(rig_take(rig), "r(1){'n':0}", "%s", cases[i].test);
        rig_send(rig, "{'type':'E','a':['hay']}");
        cr_expect_eq(counter_read(&rig->counters.events_prefiltered), cases[i].has_literal, "%s", cases[i].test);
        rig_destroy(rig);
    }
}
