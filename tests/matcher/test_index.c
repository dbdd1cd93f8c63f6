/* Each shape of rule, in numbers: the index must find the one that matches, and offer few others for testing. */
#include "tests/matcher/rig.h"

#include "dataplane/pipeline/core.h"

#define RULES 2000
#define FEW 40

/* In both, %1$d is the number of the rule, and %2$d and %3$d are its digits in base 50. */
static const struct shape {
    const char *test, *attributes;
    int rules;
} shapes[] = {
    {"e.s == 'k%1$d'", "'s':'k%1$d'"},
    {"e.n == %1$d.0", "'n':%1$d"},
    {"e.n == %2$d and e.m >= %3$d and e.m < %3$d.5 and e.same == 1", "'n':%2$d,'m':%3$d.25,'same':1"},
    {"e.n >= %2$d and e.n < %2$d.5 and e.m > %3$d and e.m <= %3$d.5", "'n':%2$d,'m':%3$d.5"},
    {"e.n > 1700000000%1$04d0 and e.n < 1700000000%1$04d9", "'n':1700000000%1$04d5"},
    {"e.n >= %1$d and e.n < 1e300 and e.m <= %1$d and e.m > -1e300", "'n':%1$d,'m':%1$d"},
    {"e.s > 'k%1$04d' and e.s < 'k%1$04dz'", "'s':'k%1$04dm'"},
    {"e.s in ('a%1$d', 'b%1$d') and e.n in (1, 2, 3, 4, 5, 6)", "'s':'b%1$d','n':5.0"},
    {"e.s == 'a%1$d' or e.n == %1$d or (e.m > %1$d and e.m < %1$d.5)", "'s':'a%1$d','n':%1$d,'m':%1$d.25"},
    {"not (e.n != %1$d or e.flag)", "'n':%1$d,'flag':false"},
    {"e.s startsWith '/api/%1$d/'", "'s':'/api/%1$d/users'"},
    {"e.s endsWith '.h%1$d.example'", "'s':'www.h%1$d.example'"},
    {"cidr(e.s, '10.%2$d.%3$d.0/24')", "'s':'10.%2$d.%3$d.9'"},
    {"cidr(e.s, '2001:db8:%1$d::/48')", "'s':'2001:db8:%1$d::9'"},
    {"lower(e.s) == 'k%1$d'", "'s':'K%1$d'"},
    {"e.n - e.m > %1$d and e.n - e.m < %1$d.5", "'n':%1$d.25,'m':0"},
    {"e.s contains '<%1$d>'", "'s':'a <%1$d> b <%1$d>'"},
    {"e.s contains '/%1$d.cdn.example.com'", "'s':'https://%1$d.cdn.example.com/a'"},
    {"e.s contains 't%1$d'", "'s':['x','t%1$d','t%1$d']"},
    {"e.s contains %1$d", "'s':[%1$d.0,%1$d,true]"},
    {"e.s == 'k%1$d'", "'s':['x','k%1$d',7,'k%1$d']"},
    {"e.a.s in ('a%1$d', 'b%1$d')", "'a':[{'s':'a%1$d'},{'s':'b%1$d'}]"},
    {"e.a.s endsWith '.h%1$d.example'", "'a.s':['www.other.example','www.h%1$d.example']"},
    {"cidr(e.s, '10.%2$d.%3$d.0/24')", "'s':['::1','10.%2$d.%3$d.9','10.%2$d.%3$d.10']"},
    {"e.n >= %1$d and e.n < %1$d.5", "'n':[%1$d.75,%1$d.25]"},
    {"lower(e.s) startsWith 'k%1$d/'", "'s':['K%1$d/a','x']"},
    {"any(i in e.n, i >= %1$d and i < %1$d.5)", "'n':[-1,%1$d.25,9999]"},
    {"any(i in e.a, i.n >= %2$d and i.n < %2$d.5 and i.m > %3$d and i.m <= %3$d.5)",
     "'a':[{'n':-1,'m':99},{'n':%2$d,'m':%3$d.5},{'n':99,'m':-1}]"},
    {"any(i in e.a, i.n > 0 and any(j in i.b, j.s == 'k%1$d'))", "'a':[{'n':1,'b':[{'s':'x'},{'s':'k%1$d'}]}]"},
    {"any(i in e.n, i > %1$d.5) and any(i in e.n, i < %1$d.25)", "'n':[%1$d.75,%1$d]"},
    {"not all(i in e.s, i != 'k%1$d')", "'s':['x','k%1$d']"},
    {"split(e.s, '/')[1] == 'k%1$d'", "'s':'a/k%1$d'"},
    {"search(e, '<k%1$d>')", "'a':[{'s':'a <K%1$d> b'},'<k%1$d>']"},
    {"e.s matches /^(a|b)[%2$d]\\D(%3$d)$/", "'s':['x','a%2$d-%3$d']", 150},
    {"e.only%1$d > 0", "'only%1$d':1"},
    {"e.s matches /code %1$d\\b/i", "'s':'CODE %1$d'", 150},
    {"e.s matches /^(a|b)[%2$d]\\D(%3$d)$/", "'s':'a%2$d-%3$d'", 150},
};

static size_t candidates_of_last_event(const struct rig *rig)
{
    return rig->core->lane->own.search->candidate_count;
}

static void check_shape(const struct shape *shape)
{
    int count = shape->rules ? shape->rules : RULES;
    struct buffer text = {0}, format = {0};
    buffer_printf(&format, "rule r%%1$d onEvent E e getData 0 as n where %s # %%2$d %%3$d\n", shape->test);
    for (int i = 0; i < count; i++)
        buffer_printf(&text, buffer_string(&format), i, i / 50, i % 50);
    struct pipeline_options options = pipeline_default_options();
    options.prefilter = false;
    struct rig *rig = rig_create(options, buffer_string(&text));
    pipeline_compact(rig->pipeline);

    buffer_clear(&format);
    buffer_printf(&format, "{'type':'E',%s,'unused':'%%1$d %%2$d %%3$d'}", shape->attributes);
    for (int i = 0, sent = 1; i < count; i += 7, sent++) {
        rig_send(rig, buffer_string(&format), i, i / 50, i % 50);
        buffer_clear(&text);
        buffer_printf(&text, "r%d(%d){'n':0}", i, sent);
        const char *taken = rig_take(rig);
        cr_assert_str_eq(taken, buffer_string(&text), "%s: got <%s> for rule %d", shape->test, taken, i);
        cr_assert_leq(candidates_of_last_event(rig), FEW, "%s: %zu candidates", shape->test,
                      candidates_of_last_event(rig));
    }
    buffer_free(&text);
    buffer_free(&format);
    rig_destroy(rig);
}

Test(index, every_shape_is_indexed)
{
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        check_shape(&shapes[i]);
}

Test(index, rules_with_an_expression_each_leave_a_common_expression_indexed)
{
    struct buffer rules = {0};
    for (int i = 0; i < 1500; i++)
        buffer_printf(&rules,
                      "rule near%d onEvent E e getData 0 as n where abs(e.x - %d) < 1\n"
                      "rule named%d onEvent E e getData 0 as n where lower(e.s) == 'k%d'\n",
                      i, i, i, i);
    struct rig *rig = rig_create(pipeline_default_options(), buffer_string(&rules));
    rig_send(rig, "(E :x 17 :s K9)");
    assert_matches(rig, "named9(1){'n':0} near17(1){'n':0}");
    cr_assert_eq(candidates_of_last_event(rig), 1500 + 1);
    buffer_free(&rules);
    rig_destroy(rig);
}

Test(index, a_long_list_is_not_copied_for_each_of_many_alternatives)
{
    struct buffer rule = {0};
    buffer_add_string(&rule, "rule r onEvent E e getData e.n where e.n in (0");
    for (int i = 1; i < 100000; i++)
        buffer_printf(&rule, ",%d", i * 2);
    buffer_add_string(&rule, ") and (e.m < 0");
    for (int i = 0; i < 1000; i++)
        buffer_printf(&rule, " or e.m > %d and e.m < %d.5", i, i);
    buffer_add_string(&rule, ")");
    struct rig *rig = rig_create(pipeline_default_options(), buffer_string(&rule));
    rig_send(rig, "(E :n 18 :m 700.25) (E :n 19 :m 700.25) (E :n 20 :m 700.75)");
    assert_matches(rig, "r(1){'e.n':18}");
    buffer_free(&rule);
    rig_destroy(rig);
}

Test(index, a_burst_with_more_matches_than_fit_at_once_loses_none)
{
    struct buffer rules = {0};
    for (int i = 0; i < 3000; i++)
        buffer_printf(&rules, "rule r%d onEvent E e getData e.value where e.value != %d\n", i, i + 1);
    struct rig *rig = rig_create(pipeline_default_options(), buffer_string(&rules));
    struct datagram burst[PIPELINE_BURST];
    for (size_t i = 0; i < COUNT_OF(burst); i++)
        burst[i] = (struct datagram){"(E 0) (E 1)", 11};
    pipeline_submit(rig->core, burst, COUNT_OF(burst), 0);
    cr_assert_eq(counter_read(&rig->counters.notifications), COUNT_OF(burst) * (3000 + 2999));
    buffer_free(&rules);
    rig_destroy(rig);
}

Test(index, an_event_cannot_forge_the_parameters_of_its_message)
{
    struct rig *rig =
        rig_create(pipeline_default_options(), "rule r onEvent E e getData e.acl.ontology as o, e.acl.sender as s");
    rig_send(rig, "(inform :sender real :content (E :acl (p :sender forged :ontology forged)))");
    assert_matches(rig, "r(1){'o':null,'s':'real'}");
    rig_destroy(rig);
}
