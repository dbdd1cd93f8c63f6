/* Subscribing and watching by glob. */
#include "ctl/registry/glob.h"
#include "ctl/registry/glob_index.h"
#include "ctl/registry/type_filter.h"
#include "tests/access/support.h"

#include <fnmatch.h>

static const char *rule_named(const char *name)
{
    return e2e_format("rule `%s` onEvent heat h getData h.value\n", name);
}

static int subscribe(struct appliance *trawl, const char *first, const char *second)
{
    uint16_t port;
    int socket = e2e_udp_open(&port);
    expect_run(
        appliance_ctl(trawl, ARGS("subscribe", "--to", e2e_format("udp://127.0.0.1:%u", port), first, second), NULL), 0,
        "");
    return socket;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The rules of the notifications that are waiting, in order of name. */
static const char *received(int socket)
{
    const char *names[16], *all = "";
    size_t count = 0;
    while (count < COUNT_OF(names) && has_input(socket))
        names[count++] = e2e_string(e2e_json_lines(e2e_format("%s\n", e2e_udp_receive(socket).data)), "0.rule");
    qsort((void *)names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++)
        all = e2e_format("%s%s%s", all, i ? " " : "", names[i]);
    return all;
}

static void publish_and_send(struct appliance *trawl, long long datagrams)
{
    long long before = appliance_stat(trawl, "notifications_sent");
    publish(trawl, "(heat 1)");
    WAIT_UNTIL(appliance_stat(trawl, "notifications_sent") >= before + datagrams);
}

Test(globs, match_as_a_shell_does)
{
    const struct {
        const char *glob, *name;
        bool fits;
    } cases[] = {{"a*", "a", true},
                 {"a*", "ba", false},
                 {"?[", "a[", true},
                 {"[é-ë]", "ê", true},
                 {"[а-я]?", "жЖ", true},
                 {"[а-я]", "Ж", false},
                 {"[!а-я]é", "😁é", true},
                 {"[аб]", "в", false},
                 {"a*", "A1", false},
                 {"*/*", ".a/b", true},
                 {"caf?", "café", true},
                 {"caf??", "café", false},
                 {"[a-c]1", "b1", true},
                 {"[!a]*", "a", false},
                 {"a\\*?", "a*b", true},
                 {"a\\*?", "abb", false},
                 {"*0*0*0*0*0*0*0*0*0*0*0*0*1", e2e_format("%0200d", 0), false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert_eq(globs_match((struct text){cases[i].glob, strlen(cases[i].glob) + 1}, text_of(cases[i].name)),
                     cases[i].fits, "%s", cases[i].glob);
}

Test(globs, a_set_limits_the_characters_past_ascii)
{
    struct buffer globs = {0};
    struct error error;
    const char *wide = "";
    for (int i = 0; i < 64; i++)
        wide = e2e_format("%sж", wide);
    cr_assert(globs_add(&globs, text_of(e2e_format("%s*", wide)), &error));
    cr_assert_not(globs_add(&globs, text_of(e2e_format("[%s]", wide)), &error));
    ASSERT_HAS(error.message, "at most 63");
    buffer_free(&globs);
}

Test(globs, agree_with_the_c_library_on_ascii)
{
    static const char *const parts[] = {"a", "b", "*", "?", "[ab]", "[!a]", "[a-b]", "[]a]", "[a-]", "\\*", "-", "]"};
    unsigned seed = 1, fitting = 0;
    for (int round = 0; round < 50000; round++) {
        char room[40], name[8] = "";
        struct buffer glob = buffer_fixed(room, sizeof room);
        for (int i = rand_r(&seed) % 5; i >= 0; i--)
            buffer_add_string(&glob, parts[(size_t)rand_r(&seed) % COUNT_OF(parts)]);
        for (int i = rand_r(&seed) % 6 - 1; i >= 0; i--)
            name[i] = "aabb*-]"[rand_r(&seed) % 7];
        bool expected = fnmatch(buffer_string(&glob), name, 0) == 0;
        if (globs_match((struct text){room, glob.length + 1}, text_of(name)) != expected)
            cr_assert_fail("'%s' and '%s'", room, name);
        fitting += expected;
    }
    cr_assert_gt(fitting, 1000);
}

Test(globs, cover_later_rules_and_outlive_earlier_ones)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, e2e_format("%s%s%s", rule_named("a1"), rule_named("b*"), rule_named("b1")));
    int glob = subscribe(trawl, "a*", NULL), exact = subscribe(trawl, "b*", NULL), mixed = subscribe(trawl, "b1", "?1");
    ASSERT_HAS(appliance_request(trawl, "POST", "/acc",
                                 "(subscribe :sender x :content \"rule a9 onEvent heat h getData h.value\")")
                   .body,
               "(agree");
    appliance_add_rules(trawl, e2e_format("%s%s", rule_named("a\"2"), rule_named("b2")));
    for (int round = 0; round < 2; round++) {
        publish_and_send(trawl, 5);
        cr_assert_str_eq(received(glob), "a\"2 a1");
        cr_assert_str_eq(received(exact), "b*");
        cr_assert_str_eq(received(mixed), "a1 b1");
        appliance_kill(trawl);
        appliance_restart(trawl);
    }
    cr_assert_str_eq(matches(trawl, "rule=a%22*"), "a\"2=1 a\"2=1");
    cr_assert_str_eq(matches(trawl, "rule=b*"), "b*=1 b*=1");
    cr_assert_str_eq(matches(trawl, "rule=a*&owner=x"), "a9=1 a9=1");

    expect_run(appliance_ctl(trawl, ARGS("rule", "rm", "a1", "a\"2", "b1", "b*"), NULL), 0, "");
    json_t *list = e2e_at(appliance_get(trawl, "/v1/subscriptions"), "subscriptions");
    cr_assert_eq(json_array_size(list), 3);
    cr_assert_str_eq(e2e_string(list, "0.globs.0"), "a*");
    appliance_add_rules(trawl, rule_named("a1"));
    publish_and_send(trawl, 2);
    cr_assert_str_eq(e2e_format("%s,%s", received(glob), received(mixed)), "a1,a1");
    appliance_stop(trawl);
}

Test(globs, nothing_is_lost_or_doubled_while_rules_are_added)
{
    struct appliance *trawl = appliance_start(NULL);
    subscribe(trawl, "r*", NULL);
    const char *events = "";
    for (int i = 0; i < 100; i++)
        events = e2e_format("%s(heat 1)\n", events);
    struct process *publisher = process_start(
        ARGS("sh", "-c",
             "for i in $(seq 300); do cat \"$0\"; done | exec \"$1\" --server \"$2\" publish - --rate 20000",
             e2e_write("events", events), e2e_program("trawlctl"), trawl->url),
        NULL);
    WAIT_UNTIL(appliance_stat(trawl, "events_received") > 0);
    for (int i = 0; i < 12; i++)
        appliance_add_rules(trawl, rule_named(e2e_format("r%d", i)));
    cr_assert_eq(process_wait(publisher), 0, "%s", process_err(publisher));
    publish(trawl, "(heat 1)");
    WAIT_UNTIL(appliance_stat(trawl, "notifications_sent") + appliance_stat(trawl, "drops.notification_not_sent") ==
               appliance_stat(trawl, "notifications"));
    cr_assert_geq(appliance_stat(trawl, "notifications_sent"), 12);
    appliance_stop(trawl);
}

static void count_found(UNUSED void *context, void *count)
{
    ++*(unsigned *)count;
}

/* The `number`th of all the texts that can be spelled from these characters, shortest first. */
static const char *spelled(unsigned number, const char *alphabet)
{
    char text[16] = "", *next = text;
    for (unsigned base = (unsigned)strlen(alphabet); number; number = (number - 1) / base)
        *next++ = alphabet[(number - 1) % base];
    return e2e_format("%s", text);
}

Test(glob_index, finds_what_trying_every_glob_finds)
{
    static unsigned found[37449]; /* every glob of up to five of the characters */
    struct glob_index index = {0};
    for (unsigned i = 0; i < COUNT_OF(found); i++) {
        const char *glob = spelled(i, "ab*?[]!\\");
        cr_assert(glob_index_add(&index, (struct text){glob, strlen(glob) + 1}, &found[i]));
    }
    cr_assert(glob_index_build(&index));
    for (unsigned number = 1; number < 85; number++) {
        const char *name = spelled(number, "ab[]");
        memset(found, 0, sizeof found);
        glob_index_search(&index, text_of(name), count_found, NULL);
        for (unsigned i = 0; i < COUNT_OF(found); i++)
            if (found[i] != glob_matches(index.globs.items[i].glob, text_of(name)))
                cr_assert_fail("%s was found %u times for %s", index.globs.items[i].glob, found[i], name);
    }
    glob_index_free(&index);
}

Test(glob_index, tries_only_the_globs_that_may_fit)
{
    static const char *const forms[][2] = {{"t%d_*", "t%d_x"},
                                           {"*_t%d", "x_t%d"},
                                           {"*_t%d_*", "x_t%d_x"},
                                           {"production_*_t%d", "production_x_t%d"},
                                           {"[a-z]?_t%d_*", "xy_t%d_x"}};
    for (size_t form = 0; form < COUNT_OF(forms); form++) {
        struct glob_index index = {0};
        unsigned found = 0;
        for (int i = 0; i < 1000; i++) {
            const char *glob = e2e_format(forms[form][0], i);
            cr_assert(glob_index_add(&index, (struct text){glob, strlen(glob) + 1}, &found));
        }
        cr_assert(glob_index_build(&index));
        for (int i = 0; i < 2000; i++)
            glob_index_search(&index, text_of(FORMATTED(forms[form][1], i)), count_found, NULL);
        cr_expect_eq(found, 1000, "%s", forms[form][0]);
        cr_expect_eq(index.tried, 1000, "%s", forms[form][0]);
        glob_index_free(&index);
    }
}

Test(type_filter, passes_the_rules_that_have_all_the_bits_of_some_name)
{
    struct type_filter filter = {0};
    uint64_t names[500];
    for (int i = 0; i < (int)COUNT_OF(names); i++) {
        type_filter_add(&filter, text_of(FORMATTED("T%d", i)));
        names[i] = rule_type_bits(text_of(FORMATTED("T%d", i)));
    }
    for (int i = 0; i < 2000; i++) {
        struct rule rule = {.digest.type_bits = rule_type_bits(text_of(FORMATTED("T%d", i))) |
                                                rule_type_bits(text_of(FORMATTED("U%d", i)))};
        bool expected = false;
        for (size_t name = 0; name < COUNT_OF(names); name++)
            expected |= (rule.digest.type_bits & names[name]) == names[name];
        cr_assert_eq(type_filter_passes(&filter, &rule), expected, "rule %d", i);
    }
    type_filter_free(&filter);
}
