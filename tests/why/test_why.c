/* `trawlctl rule why`. The events of a test are numbered from 1, in the order in which it publishes them. */
#include "tests/cluster/site.h"
#include "tests/daemon/support.h"

#define EVENT_CLOCK "--clock", "event", "--lateness", "0s"

static struct appliance *start(const char *const *flags, const char *rules)
{
    struct appliance *trawl = appliance_start(flags);
    appliance_add_rules(trawl, rules);
    return trawl;
}

/* Each is JSON without its braces and its first key, and with ' for ". */
static const char *lines_of(const char *const *events)
{
    const char *lines = "";
    for (; *events; events++)
        lines = e2e_format("%s{'type':%s}\n", lines, *events);
    for (char *quote; (quote = strchr(lines, '\''));)
        *quote = '"';
    return lines;
}

#define PUBLISH(trawl, ...) post_events(trawl, lines_of(ARGS(__VA_ARGS__)))

static json_t *expect_of_id(struct appliance *trawl, const char *rule, const char *id, const char *verdict,
                            const char *words)
{
    json_t *answer = appliance_get(trawl, e2e_format("/v1/rules/%s/why?event=%s", rule, id));
    cr_expect(strcmp(e2e_string(answer, "verdict"), verdict) == 0 && strstr(e2e_string(answer, "summary"), words),
              "wanted %s and '%s': %s", verdict, words, e2e_json_text(answer));
    cr_expect_eq(json_is_true(e2e_at(answer, "matched")), strcmp(verdict, "matched") == 0);
    return answer;
}

/* The appliance's own messages take numbers too, so the ids come from a query. */
static json_t *expect(struct appliance *trawl, const char *rule, size_t number, const char *verdict, const char *words)
{
    json_t *events = e2e_json_lines(appliance_request(trawl, "GET", "/v1/history?xpath=/fipa-message", NULL).body);
    return expect_of_id(trawl, rule, e2e_string(json_array_get(events, number - 1), "event"), verdict, words);
}

Test(why, gives_each_condition_of_a_filter)
{
    struct appliance *trawl = start(NULL, "event Heat (value int) event Fire extends Heat ()\n"
                                          "rule hot onEvent Heat h getData * where h.value > 25\n"
                                          "rule odd onEvent A a getData * where a.x > 1 and\n"
                                          "  (lower(a.s) matches /^b/ or not any(t in a.tags, t == 'x'))");
    PUBLISH(trawl, "'Heat','value':21", "'Fire','value':30", "'A','x':'5'", "'A','x':2,'s':'Abc','tags':['x']", "'A'");
    json_t *answer = expect(trawl, "hot", 1, "condition", "h.value > 25 is false, with h.value = 21");
    cr_expect_str_eq(e2e_json_text(e2e_at(answer, "conditions.0.values")), "{\"h.value\":21}");
    expect(trawl, "hot", 2, "matched", "It matched");
    expect(trawl, "hot", 3, "other_type", "Its type is A, and the rule reads only Heat h");
    expect(trawl, "odd", 3, "condition", "a.x is a string and 1 is an integer");
    answer = expect(trawl, "odd", 4, "condition", "is false");
    cr_expect_str_eq(e2e_json_text(e2e_at(answer, "conditions.2.values")), "{\"a.s\":\"Abc\",\"lower(a.s)\":\"abc\"}");
    cr_expect_str_eq(e2e_string(answer, "conditions.4.result"), "true");
    cr_expect_eq(e2e_integer(answer, "conditions.4.depth"), 2);
    answer = expect(trawl, "odd", 5, "condition", "a.x is missing");
    cr_expect_str_eq(e2e_string(answer, "conditions.0.result"), "unknown");
    appliance_stop(trawl);
}

Test(why, summarises_long_lists_and_reads_tables_as_they_were)
{
    const char *tests = "false";
    for (int i = 0; i < 300; i++)
        tests = e2e_format("%s or a.s endsWith 'x%d'", tests, i);
    struct appliance *trawl = start(NULL, e2e_format("table T (k string, n int)\n"
                                                     "rule listed onEvent A a getData * where T[a.s].n > 1\n"
                                                     "rule long onEvent A a getData * where %s",
                                                     tests));
    PUBLISH(trawl, "'A','s':'ax250'");
    cr_assert_eq(appliance_ctl(trawl, ARGS("table", "put", "T", "ax250,1"), NULL).status, 0);
    PUBLISH(trawl, "'A','s':'ax250'", "'A','s':'other'");
    cr_assert_eq(appliance_ctl(trawl, ARGS("table", "put", "T", "ax250,2"), NULL).status, 0);
    expect(trawl, "listed", 1, "condition", "the table T has nothing for the key \"ax250\"");
    expect(trawl, "listed", 2, "condition", "T[a.s].n = 1");
    json_t *answer = expect(trawl, "long", 1, "matched", "");
    cr_expect_eq(json_array_size(e2e_at(answer, "conditions")), 2);
    cr_expect_str_eq(e2e_string(answer, "conditions.1.test"), "a.s endsWith \"x250\"");
    cr_expect_eq(e2e_integer(expect(trawl, "long", 3, "condition", "\"other\""), "conditions.0.parts_omitted"), 298);
    appliance_stop(trawl);
}

Test(why, follows_a_deep_expression_to_its_cause)
{
    const char *sum = "a.x";
    for (int i = 0; i < 240; i++)
        sum = e2e_format("%s + 1", sum);
    struct appliance *trawl =
        start(NULL, e2e_format("rule deep onEvent A a getData * where %s > 0\n"
                               "rule choice onEvent A a getData * where if(a.b, a.x, 1 / a.z) > 0",
                               sum));
    PUBLISH(trawl, "'A','b':false,'z':0");
    expect(trawl, "deep", 1, "condition", "a.x is missing");
    expect(trawl, "choice", 1, "condition", "1 / a.z divides by zero");
    appliance_stop(trawl);
}

Test(why, sees_emitted_events_as_partners)
{
    struct appliance *trawl =
        start(NULL, "rule clean onEvent Raw r getData r.user as k emit only A\n"
                    "rule seq onEvent A a -> B b getData * where a.k == b.k and b.v > 1 + a.k within 1h");
    PUBLISH(trawl, "'Raw','user':1", "'B','k':1,'v':0", "'Raw','user':2", "'Other'");
    expect(trawl, "clean", 1, "matched", "only emits");
    expect(trawl, "seq", 2, "no_partner", "a.k = 1");
    ASSERT_HAS(e2e_string(expect(trawl, "seq", 3, "no_partner", "no B b with b.k == 2"), "notes.0"),
               "the A that another rule emitted for the event: {\"k\":2}");
    ASSERT_HAS(e2e_string(expect(trawl, "seq", 4, "other_type", ""), "notes.0"), "such as clean");
    appliance_stop(trawl);
}

Test(why, follows_an_event_into_what_was_emitted_for_it)
{
    struct appliance *trawl =
        start(ARGS(EVENT_CLOCK), "rule took onEvent A a -> B b getData b.v - a.v as d within 10s emit only Took\n"
                                 "rule gone onEvent A a -> not C c getData a.v as v within 5s emit only Gone\n"
                                 "rule slow onEvent Took t getData * where t.d > 5\n"
                                 "rule next onEvent Took t -> Y y getData * within 1m\n"
                                 "rule many onEvent Gone g getData count() as n within 1m having count() > 1");
    PUBLISH(trawl, "'A','ts':1,'v':1", "'Y','ts':2", "'B','ts':2,'v':4", "'Z','ts':20");
    expect(trawl, "slow", 1, "condition", "t.d > 5 is false, with t.d = 3");
    expect(trawl, "slow", 3, "condition", "t.d = 3");
    expect(trawl, "next", 1, "no_partner", "came just before it");
    expect(trawl, "next", 2, "no_partner", "came just after it");
    expect(trawl, "many", 1, "having", "count() = 1");
    expect(trawl, "many", 2, "other_type", "");
    appliance_stop(trawl);
}

Test(why, names_the_missing_partner)
{
    struct appliance *trawl =
        start(ARGS(EVENT_CLOCK), "rule seq onEvent A a -> B b getData * where a.k == b.k and b.v > a.v within 10s\n"
                                 "rule now onEvent A a, B b getData * where a.k == b.k and a.v < 5\n"
                                 "rule few onEvent A a{2,} -> B b getData b.k where a.k == b.k within 10s");
    PUBLISH(trawl, "'A','ts':100,'k':1,'v':5", "'B','ts':101,'k':2,'v':9", "'B','ts':102,'k':1,'v':3",
            "'B','ts':115,'k':1,'v':9", "'B','ts':116", "'A','ts':117,'k':3,'v':1", "'B','ts':90,'k':3,'v':2",
            "'A','ts':118,'k':4,'v':1", "'B','ts':119,'k':4,'v':2");
    expect(trawl, "seq", 2, "no_partner", "no A a with a.k == 2 came within 10s before it");
    json_t *answer = expect(trawl, "seq", 3, "no_partner", "b.v > a.v is false, with b.v = 3 and a.v = 5");
    cr_expect_str_eq(e2e_string(answer, "conditions.0.variable"), "a");
    expect(trawl, "seq", 4, "no_partner", "came 15s before it");
    expect(trawl, "seq", 5, "unknown_key", "b.k is missing");
    expect(trawl, "seq", 6, "no_partner", "though one still may");
    expect(trawl, "seq", 7, "late", "It came 27s late");
    expect(trawl, "seq", 8, "matched", "1970-01-01T00:01:59Z");
    expect(trawl, "now", 2, "no_partner", "no A a with a.k == 2 had come before it");
    expect(trawl, "now", 4, "no_partner", "a.v < 5 is false");
    expect(trawl, "few", 3, "count", "the count of A a is 1, and must be at least 2");
    expect(trawl, "few", 1, "counted", "only counted");
    appliance_stop(trawl);
}

Test(why, follows_an_absence_to_its_end)
{
    struct appliance *trawl =
        start(ARGS(EVENT_CLOCK), "rule unpaid onEvent O o -> not P p getData o.k where p.k == o.k within 10s");
    PUBLISH(trawl, "'O','ts':100,'k':1", "'O','ts':101,'k':2", "'P','ts':105,'k':1", "'P','ts':112,'k':2",
            "'O','ts':113,'k':3");
    const char *payment = e2e_string(expect(trawl, "unpaid", 3, "cancels", "cancels the match of event"), "event");
    expect(trawl, "unpaid", 1, "cancelled", payment);
    expect(trawl, "unpaid", 2, "matched", "00:01:51Z");
    expect(trawl, "unpaid", 4, "no_partner", "none was waiting");
    expect(trawl, "unpaid", 5, "waiting", "1970-01-01T00:02:03Z, has yet to pass");
    appliance_stop(trawl);
}

Test(why, gives_the_values_of_having_and_what_suppressed_a_match)
{
    struct appliance *trawl = start(
        ARGS(EVENT_CLOCK), "rule busy onEvent R r getData r.k within 10s groupBy r.k having count() > 1 suppress 1m\n"
                           "rule sums onEvent R r getData r.k every 10s groupBy r.k having sum(r.v) > 5");
    PUBLISH(trawl, "'R','ts':100,'k':1,'v':1", "'R','ts':101,'k':1,'v':2", "'R','ts':102,'k':1,'v':3",
            "'R','ts':103,'k':2,'v':4", "'R','ts':104", "'R','ts':125,'k':1,'v':1", "'R','ts':105,'k':1,'v':1");
    expect(trawl, "busy", 1, "having", "count() > 1 is false, with count() = 1");
    expect(trawl, "busy", 2, "matched", "");
    expect(trawl, "busy", 3, "suppressed", "for the same group at 1970-01-01T00:01:41Z");
    expect(trawl, "busy", 5, "unknown_key", "r.k is missing");
    expect(trawl, "busy", 7, "late", "20s late");
    expect(trawl, "sums", 1, "matched", "in a window that matched at 1970-01-01T00:01:49.999999999Z");
    expect(trawl, "sums", 4, "having", "sum(r.v) = 4");
    expect(trawl, "sums", 6, "waiting", "yet to close");
    expect(trawl, "sums", 7, "late", "20s late");
    appliance_stop(trawl);
}

Test(why, knows_when_the_rule_was_not_there)
{
    struct appliance *trawl = appliance_start(NULL);
    PUBLISH(trawl, "'A','k':1");
    appliance_add_rules(trawl, "rule r onEvent A a getData * rule pair onEvent A a -> B b getData * within 1h");
    PUBLISH(trawl, "'B'", "'A','k':2");
    cr_assert_eq(appliance_ctl(trawl, ARGS("rule", "disable", "r"), NULL).status, 0);
    PUBLISH(trawl, "'A','k':3");
    expect(trawl, "r", 1, "before_rule", "before the rule was added");
    expect(trawl, "pair", 2, "no_partner", "");
    cr_expect_eq(json_array_size(e2e_at(expect(trawl, "r", 3, "matched", ""), "notes")), 0);
    expect(trawl, "r", 4, "disabled", "");
    const char *past = "rule past onEvent A a getData count() as n within 1h having count() > 2";
    cr_assert_eq(appliance_request(trawl, "POST", "/v1/rules?since=start", past).status, 200);
    expect(trawl, "past", 3, "having", "count() = 2");
    expect(trawl, "past", 4, "matched", "");
    appliance_stop(trawl);
}

Test(why, tells_of_events_that_are_held_or_rejected)
{
    struct appliance *trawl = start(ARGS("--clock", "event", "--lateness", "1m"), "rule r onEvent A a getData *");
    PUBLISH(trawl, "'A','ts':100");
    cr_assert_eq(appliance_request(trawl, "POST", "/v1/events", "{\"type\":\"A\"}").status, 422);
    expect(trawl, "r", 1, "waiting", "still held");
    expect(trawl, "r", 2, "rejected", "ts");
    appliance_stop(trawl);
}

Test(why, waits_with_a_filter_that_suppresses)
{
    struct appliance *trawl =
        start(ARGS("--clock", "event", "--idle", "1h"), "rule r onEvent A a getData * suppress 5s");
    PUBLISH(trawl, "'A','ts':100");
    cr_assert_eq(json_array_size(appliance_notifications(trawl, "")), 0);
    expect(trawl, "r", 1, "waiting", "still held");
    appliance_stop(trawl);
}

Test(why, knows_of_a_late_event_that_suppressed_another)
{
    struct appliance *trawl = start(ARGS(EVENT_CLOCK), "rule r onEvent A a getData * suppress 5s");
    PUBLISH(trawl, "'B','ts':100", "'A','ts':10", "'A','ts':101");
    expect(trawl, "r", 3, "suppressed", "matched at 1970-01-01T00:01:40Z");
    appliance_stop(trawl);
}

Test(why, tells_counted_neighbours_apart)
{
    struct appliance *trawl = start(ARGS(EVENT_CLOCK), "rule r onEvent S s -> A a{2,} -> not X x -> B b getData s.k\n"
                                                       "  where a.k == s.k and x.k == s.k and b.k == s.k within 1m");
    PUBLISH(trawl, "'S','ts':1,'k':1", "'A','ts':2,'k':1", "'B','ts':3,'k':1", "'A','ts':4,'k':1", "'X','ts':5,'k':1",
            "'B','ts':6,'k':1");
    expect(trawl, "r", 3, "count", "the count of A a is 1");
    expect(trawl, "r", 6, "count", "an event that not X x rules out.");
    appliance_stop(trawl);
}

Test(why, names_what_consume_used_up)
{
    struct appliance *trawl =
        start(ARGS(EVENT_CLOCK), "rule one onEvent A a -> B b getData * within 1m consume a, b\n"
                                 "rule many onEvent A a{2,} -> B b getData b.ts within 1m consume a\n"
                                 "rule slow onEvent A a -> B b getData * within 1m consume a, b suppress 1m\n"
                                 "rule back onEvent B b -> A a getData * within 1m consume a");
    PUBLISH(trawl, "'A','ts':1", "'A','ts':2", "'B','ts':3", "'B','ts':4", "'B','ts':5", "'A','ts':6");
    const char *second = e2e_string(expect(trawl, "one", 2, "matched", "00:00:04Z"), "event");
    expect(trawl, "one", 5, "consumed",
           e2e_format("Event %s suits it as A a, but consume used that up in a match at 1970-01-01T00:00:04Z", second));
    expect(trawl, "many", 4, "consumed", "events that it counts");
    expect(trawl, "slow", 4, "suppressed", "had matched at 1970-01-01T00:00:03Z");
    expect(trawl, "slow", 5, "suppressed", "would have matched at 1970-01-01T00:00:05Z");
    expect(trawl, "back", 4, "consumed", "as A a, but consume used that up in a match at 1970-01-01T00:00:06Z");
    appliance_stop(trawl);
}

Test(why, says_that_a_rule_was_warming_up)
{
    struct appliance *trawl = start(NULL, "rule r onEvent not A e -> A a getData a.k where e.k == a.k within 1h");
    PUBLISH(trawl, "'A','k':1");
    expect(trawl, "r", 1, "warming_up", "had not yet watched for 1h");
    appliance_stop(trawl);
}

Test(why, reads_senders_and_groups_beside_whole_events)
{
    struct appliance *trawl = start(NULL, "rule r onEvent A a -> B b getData * where a.udp.source == b.udp.source\n"
                                          "  and a.udp.port < 0 within 1h\n"
                                          "rule s onEvent A a getData * groupBy a.name suppress 1h");
    const char *event = e2e_format("{\"type\":\"A\",\"name\":\"%s\"}", e2e_noise(5000, 1));
    appliance_send(trawl, e2e_format("[%s,%s,{\"type\":\"B\"}]", event, event));
    await_notifications(trawl, "rule=s", 1);
    expect(trawl, "r", 3, "no_partner", "with a.udp.source == \"127.0.0.1\" is event");
    expect(trawl, "s", 2, "suppressed", "");
    appliance_stop(trawl);
}

Test(why, blames_a_limit_for_a_match_that_is_not_stored)
{
    struct appliance *trawl =
        start(ARGS("--rule-matches", "1"), "rule r onEvent A a -> B b getData * where a.k == b.k within 1h");
    PUBLISH(trawl, "'A','k':1", "'A','k':1", "'B','k':1");
    json_t *match = json_array_get(appliance_notifications(trawl, ""), 0);
    size_t dropped = strcmp(e2e_string(match, "events.0"), "0.1.0.1.0") == 0 ? 2 : 1;
    expect(trawl, "r", dropped, "limit", "--rule-matches");
    appliance_stop(trawl);
}

Test(why, explains_a_file_as_if_it_were_all_the_input)
{
    struct appliance *trawl = start(NULL, "rule seq onEvent A a -> B b getData * where a.k == b.k within 10s\n"
                                          "rule hot onEvent heat h getData * where h.value > 25");
    const char *events = lines_of(ARGS("'A','ts':1,'k':1", "'B','ts':2,'k':1", "'B','ts':15,'k':1"));
    struct run run = appliance_ctl(trawl, ARGS("rule", "why", "seq", e2e_write("events.jsonl", events)), NULL);
    cr_assert_eq(run.status, 0, "%s", run.err);
    json_t *answers = e2e_json_lines(run.out);
    cr_expect_str_eq(e2e_string(answers, "0.verdict"), "matched");
    ASSERT_HAS(e2e_string(answers, "2.summary"), "event 1 came 14s before it");
    run = appliance_ctl(trawl, ARGS("rule", "why", "hot", "-", "--table"), "(heat 21) (heat 30)");
    ASSERT_HAS(run.out, "h:\n  false    h.value > 25\n             h.value = 21\n");
    ASSERT_HAS(run.out, "event 2: matched\nIt would match.");
    cr_expect_eq(appliance_request(trawl, "POST", "/v1/rules/hot/why", "{broken").status, 400);
    cr_expect_eq(appliance_request(trawl, "GET", "/v1/rules/hot/why", NULL).status, 400);
    cr_expect_eq(appliance_request(trawl, "POST", "/v1/rules/cold/why", "(heat 1)").status, 404);
    cr_expect_eq(appliance_stat(trawl, "notifications"), 0);
    appliance_stop(trawl);
}

Test(why, works_across_a_cluster)
{
    const char *url = nats_start("")->url;
    struct appliance *a = node_start(url, "a", NULL), *b = node_start(url, "b", NULL);
    await_settled(a, 2);
    await_settled(b, 2);
    appliance_add_rules(a, "rule unpaid onEvent O o -> not P p getData o.k where p.k == o.k within 1h\n"
                           "rule seen onEvent O o getData o.k");
    PUBLISH(a, "'O','k':1", e2e_format("'O','k':2,'text':'%s'", e2e_noise(700000, 1)));
    PUBLISH(b, "'P','k':1");
    json_t *orders = await_notifications(b, "rule=seen", 2);
    size_t paid = json_integer_value(json_object_get(e2e_at(orders, "0.data"), "o.k")) == 1 ? 0 : 1;
    const char *first = e2e_string(json_array_get(orders, paid), "events.0");
    const char *second = e2e_string(json_array_get(orders, !paid), "events.0");
    json_t *large = appliance_get(b, e2e_format("/v1/events/%s", second));
    cr_expect_str_eq(e2e_string(large, "attributes.text"), e2e_noise(700000, 1));
    expect_of_id(b, "seen", first, "matched", "");
    expect_of_id(b, "unpaid", first, "cancelled", "came in time");
    expect_of_id(a, "unpaid", second, "waiting", "has yet to pass");
    appliance_stop(a);
    struct reply reply = appliance_request(b, "GET", e2e_format("/v1/events/%s", first), NULL);
    cr_expect_eq(reply.status, 503);
    ASSERT_HAS(reply.body, "only the node that logged it");
}

static void expect_counts(struct appliance *node, long long count)
{
    WAIT_UNTIL(e2e_integer(appliance_get(node, "/v1/rules/last"), "matches") == count);
    long long pair = e2e_integer(appliance_get(node, "/v1/rules/pair"), "matches");
    long long alone = e2e_integer(appliance_get(node, "/v1/rules/alone"), "matches");
    cr_expect(pair == count && alone == count, "%lld and %lld, not %lld", pair, alone, count);
}

Test(counts, go_on_through_disabling_and_restarts_in_a_cluster)
{
    const char *url = nats_start("")->url;
    struct appliance *a = node_start(url, "a", NULL), *b = node_start(url, "b", NULL);
    await_settled(a, 2);
    await_settled(b, 2);
    appliance_add_rules(a, "rule pair onEvent A a -> B b getData a.k as k where a.k == b.k within 1h emit only P\n"
                           "rule last onEvent P p getData p.k\n"
                           "rule alone onEvent B b getData b.k as k emit only Q");
    PUBLISH(a, "'A','k':1", "'B','k':1");
    PUBLISH(b, "'A','k':2", "'B','k':2");
    expect_counts(a, 2);
    cr_assert_eq(appliance_ctl(a, ARGS("rule", "disable", "pair", "last", "alone"), NULL).status, 0);
    expect_counts(b, 2);
    cr_assert_eq(appliance_ctl(b, ARGS("rule", "enable", "pair", "last", "alone"), NULL).status, 0);
    PUBLISH(b, "'A','k':3", "'B','k':3");
    expect_counts(a, 3);
    appliance_stop(b);
    appliance_restart(b);
    await_settled(b, 2);
    expect_counts(b, 3);
}

Test(why, follows_a_clusters_event_clock)
{
    struct appliance *node = node_start(nats_start("")->url, "a", ARGS(EVENT_CLOCK));
    await_settled(node, 1);
    PUBLISH(node, "'A','ts':99,'k':1");
    appliance_add_rules(node, "rule seq onEvent A a -> B b getData * where a.k == b.k within 10s");
    PUBLISH(node, "'B','ts':100,'k':1", "'A','ts':101,'k':2", "'B','ts':102,'k':2", "'B','ts':50,'k':2",
            "'C','ts':200");
    await_notifications(node, "", 1);
    expect(node, "seq", 1, "before_rule", "");
    expect(node, "seq", 2, "no_partner", "no A a with a.k == 1");
    expect(node, "seq", 4, "matched", "");
    expect(node, "seq", 5, "late", "52s late");
}
