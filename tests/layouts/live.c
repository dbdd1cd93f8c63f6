/* Layouts on the real appliance, and in its log. */
#include "codec/reliable.h"
#include "tests/dataplane/traffic.h"
#include "tests/layouts/lines.h"

Test(live, a_listener_rejects_until_its_layout_is_declared)
{
    struct lines lines = start_lines(",feed=2", NULL, NULL);
    struct appliance *trawl = lines.trawl;
    cr_expect(strstr(process_err(trawl->process), "'feed' is neither a built-in format nor a declared layout"));
    deliver(trawl, lines.a, mold_packet("ONE", 1, 1, 0));
    WAIT_UNTIL(strstr(appliance_request(trawl, "GET", "/v1/rejects", NULL).body, "no layout named 'feed'"));
    WAIT_UNTIL(appliance_stat(trawl, "events_logged") == 1);

    ctl(trawl, ARGS("rule", "add", e2e_write("feed.rdl", MOLD_LAYOUT EACH_TICK), "--since", "start"));
    deliver(trawl, lines.a, mold_packet("ONE", 2, 1, 0));
    deliver(trawl, lines.b, mold_packet("ONE", 2, 1, 0));
    deliver(trawl, lines.a, TEXT("{\"type\":\"Tick\",\"n\":9}"));
    cr_expect_str_eq(column(await_matches(trawl, "each", 2), "data.n"), "2 2 ");
    cr_expect(appliance_stat(trawl, "drops.unknown_layout") == 1 && appliance_stat(trawl, "drops.bad_layout") == 1);
    cr_expect_str_eq(column(ctl(trawl, ARGS("type", "list")), "kind"), "\"event\" \"layout\" ");
    cr_expect_str_eq(e2e_string(ctl(trawl, ARGS("type", "show", "feed", "--json")), "0.makes.0"), "Tick");
    appliance_stop(trawl);
}

Test(live, no_first_byte_is_special_and_nothing_is_prefiltered)
{
    struct lines lines = start_lines("", NULL, NULL);
    appliance_add_rules(lines.trawl, "layout feed bigEndian message Raw (first u8)\n"
                                     "rule raw onEvent Raw r getData r.first, r.udp.source");
    char bytes[40] = {0, RELIABLE_QUERY, 1};
    for (unsigned first = 0xb0; first < 0xc0; first++) {
        bytes[0] = (char)first;
        deliver(lines.trawl, lines.a, (struct text){bytes, sizeof bytes});
    }
    deliver(lines.trawl, lines.a, TEXT("{}"));
    json_t *last = json_array_get(await_matches(lines.trawl, "raw", 17), 16);
    cr_expect_eq(json_integer_value(json_object_get(e2e_at(last, "data"), "r.first")), '{');
    cr_expect_str_eq(json_string_value(json_object_get(e2e_at(last, "data"), "r.udp.source")), "127.0.0.1");
    appliance_stop(lines.trawl);
}

Test(live, replay_gives_what_was_matched_live)
{
    struct lines lines = start_lines("", NULL, NULL);
    struct appliance *trawl = lines.trawl;
    appliance_add_rules(trawl, MOLD_LAYOUT EACH_TICK COUNTER);
    deliver(trawl, lines.a, mold_packet("ONE", 1, 2, 0));
    deliver(trawl, lines.a, mold_packet("ONE", 4, 1, 0));
    deliver(trawl, lines.b, mold_packet("ONE", 1, 2, 0));
    deliver(trawl, lines.b, mold_packet("ONE", 2, 4, 0));
    const char *narrower = "layout feed bigEndian header 20 count u16 at 18 sequence u64 at 10 per message by text(10) "
                           "at 0 length u16 prefix type text(1) at 0 message \"T\" Tick (n u8 at 3)";
    ctl(trawl, ARGS("rule", "add", "--replace", e2e_write("second.rdl", narrower)));
    deliver(trawl, lines.a, mold_packet("ONE", 5, 2, 0x700));
    json_t *live = await_matches(trawl, "each", 6);
    cr_expect_str_eq(column(live, "data.n"), "1 2 4 3 5 7 ");

    appliance_kill(trawl);
    appliance_restart(trawl);
    json_t *history = ctl(trawl, ARGS("history", "--rule", e2e_write("each.rdl", EACH_TICK)));
    cr_expect_str_eq(column(history, "data.n"), column(live, "data.n"));
    cr_expect_str_eq(column(history, "events"), column(live, "events"));
    cr_expect_str_eq(column(ctl(trawl, ARGS("history", "--xpath", "//content")), "event"), column(live, "events.0"));
    ctl(trawl,
        ARGS("rule", "add", "--since", "start", e2e_write("late.rdl", "rule late onEvent Tick t getData t.n as n")));
    cr_expect_str_eq(column(await_matches(trawl, "late", 6), "events"), column(live, "events"));
    deliver(trawl, lines.b, mold_packet("ONE", 7, 1, 0));
    cr_expect_str_eq(column(await_matches(trawl, "counted", 7), "data.total"), "1 2 3 4 5 6 7 ");
    appliance_stop(trawl);
}

static void check_cores(const char *lanes)
{
    enum {
        ROUNDS = 10,
        EACH = 60
    };
    struct lines lines = start_lines("", two_cpus(), lanes);
    struct appliance *trawl = lines.trawl;
    appliance_add_rules(trawl, MOLD_LAYOUT "rule each onEvent Tick t getData distinct(t.n) as n within 1h");
    long long sent = 0;
    for (unsigned first = 1; first < ROUNDS * EACH; first += EACH) {
        for (unsigned n = first; n < first + EACH; n++) {
            if (n % 7 && ++sent)
                e2e_udp_send(lines.a, mold_packet("ONE", n, 1, 0));
            if (n % 3 == 0 && ++sent)
                e2e_udp_send(lines.b, mold_packet("ONE", n - 2, 3, 0));
        }
        WAIT_UNTIL(appliance_stat(trawl, "datagrams_received") == sent);
    }
    WAIT_UNTIL(appliance_stat(trawl, "notifications_stored") == ROUNDS * EACH);
    cr_expect_eq(appliance_stat(trawl, "events_received"), ROUNDS * EACH);
    cr_expect_eq(appliance_stat(trawl, "sequence_missed"), appliance_stat(trawl, "sequence_recovered"));
    json_t *history = ctl(trawl, ARGS("history", "--rule",
                                      e2e_write("all.rdl", "rule all onEvent Tick t getData "
                                                           "distinct(t.n) as n within 1h")));
    cr_assert_eq(json_array_size(history), ROUNDS * EACH);
    cr_expect_eq(e2e_integer(json_array_get(history, ROUNDS * EACH - 1), "data.n"), ROUNDS * EACH);
    appliance_stop(trawl);
}

Test(live, lanes_share_the_numbers)
{
    check_cores("2");
}

Test(live, a_helper_core_keeps_to_the_verdicts)
{
    check_cores("1");
}
