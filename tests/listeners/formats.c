/* Listeners with formats on a real appliance: rejections, the sender, the pre-filter and the event log. */
#include "tests/listeners/support.h"

struct ports {
    uint16_t syslog, text, json, xml, plain;
};

/* The first has a format, which events over HTTP must not take. */
static struct appliance *start_with_each_format(struct ports *ports)
{
    *ports = (struct ports){e2e_free_port(), e2e_free_port(), e2e_free_port(), e2e_free_port(), e2e_free_port()};
    return appliance_start(ARGS("--udp", listener_on(ports->syslog, "format=syslog,type=Log"), "--udp",
                                listener_on(ports->text, "format=text,type=Line"), "--udp",
                                listener_on(ports->json, "format=json,type=Row"), "--udp",
                                listener_on(ports->xml, "format=xml"), "--udp", listener_on(ports->plain, "")));
}

static void post(struct appliance *trawl, const char *event)
{
    struct reply reply = appliance_request(trawl, "POST", "/v1/events", event);
    cr_assert_eq(reply.status, 200, "%s", reply.body);
}

Test(listeners, wrong_options_are_named)
{
    static const char *const cases[][2] = {
        {"format=text", "needs type=T"},
        {"type=", "a name of 1 to 255 bytes"},
        {"type=A,type=B", "given twice"},
        {"format=json,zone=+01:00", "for syslog only"},
        {"format=syslog,zone=Europe/Olso", "such as +02:00"},
        {"format=syslog,records=a", "only JSON"},
        {"charset=klingon", "no character set named"},
        {"charset=latin1//IGNORE", "no character set named"},
        {"format=Feed,charset=latin1", "is for text"},
        {"format=syslog,year=2020", "is for files"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct run run = e2e_run(
            ARGS(e2e_program("trawld"), "--data", e2e_path("data"), "--udp", listener_on(0, cases[i][0])), NULL);
        cr_expect_eq(run.status, 2);
        EXPECT_WORDS(run.err, cases[i][1]);
    }
}

Test(listeners, what_does_not_fit_is_counted_and_shown)
{
    struct ports ports;
    struct appliance *trawl = start_with_each_format(&ports);
    send_in_turn(trawl, ports.syslog, "(heat 27)");
    send_in_turn(trawl, ports.text, "\n");
    send_in_turn(trawl, ports.json, "(heat 28)");
    send_in_turn(trawl, ports.xml, "(heat 29)");
    static const char *const reasons[] = {"bad_syslog", "unknown_encoding", "bad_json", "bad_xml"};
    json_t *rejects;
    WAIT_UNTIL(json_array_size(rejects = e2e_at(appliance_get(trawl, "/v1/rejects"), "rejects")) == COUNT_OF(reasons));
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        cr_expect_str_eq(e2e_string(json_array_get(rejects, i), "reason"), reasons[i]);
        cr_expect_eq(appliance_stat(trawl, e2e_format("drops.%s", reasons[i])), 1);
    }
    cr_expect_str_eq(e2e_string(rejects, "0.excerpt"), "(heat 27)");
    appliance_stop(trawl);
}

#define FORGED "{\"type\":\"A\",\"udp\":{\"source\":\"10.0.0.1\",\"port\":1,\"length\":5}}"
#define SENDER_RULE "rule r onEvent A a getData a.udp.source as s, a.udp.port > 1 as p, a.udp.length as n\n"

Test(listeners, a_sender_cannot_forge_its_source)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, SENDER_RULE "event B (udp bool) rule own onEvent B b getData b.udp as u");
    const char *const messages[] = {"(A)", FORGED, "(A :udp 7)", "(B true)"};
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        send_in_turn(trawl, trawl->udp_port, messages[i]);
    post(trawl, FORGED);
    const char *expected = "r {`s`:`127.0.0.1`,`p`:true,`n`:null}\nr {`s`:`127.0.0.1`,`p`:true,`n`:5}\n"
                           "r {`s`:`127.0.0.1`,`p`:true,`n`:null}\nown {`u`:true}\nr {`s`:null,`p`:null,`n`:5}\n";
    expect_stored(trawl, expected);
    expect_matches(
        ctl_output(trawl, ARGS("history", "--rule", "-"), SENDER_RULE "rule own onEvent B b getData b.udp as u"),
        expected);
    appliance_stop(trawl);
}

Test(listeners, an_event_held_for_lateness_keeps_its_sender_for_later_rules)
{
    struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--lateness", "10s"));
    send_in_turn(trawl, trawl->udp_port, "{\"type\":\"A\",\"ts\":100,\"udp\":{\"source\":\"10.0.0.1\"}}");
    appliance_add_rules(trawl, SENDER_RULE);
    send_in_turn(trawl, trawl->udp_port, "(B :ts 200)");
    expect_stored(trawl, "r {`s`:`127.0.0.1`,`p`:true,`n`:null}\n");
    appliance_stop(trawl);
}

/* Each rule needs text that its message does not spell out. */
Test(listeners, the_prefilter_dismisses_only_what_cannot_match)
{
    struct ports ports;
    struct appliance *trawl = start_with_each_format(&ports);
    appliance_add_rules(trawl, "rule escape onEvent Log l getData 1 as n where l.sd.a.b == \"left]right\"\n"
                               "rule cef onEvent Log l getData 2 as n where l.kv.msg == \"this=that\"\n"
                               "rule replaced onEvent Log l getData 3 as n where l.text contains \"caf\\ufffd noir\"\n"
                               "rule line onEvent Line l getData 4 as n where l.text contains \"\\ufffdtude\"\n"
                               "rule row onEvent Row r getData 5 as n where r.n > 1\n"
                               "rule entity onEvent doc d getData 6 as n where d.s == \"split word\"");
    /* It is built in the background. */
    WAIT_UNTIL(
        (send_in_turn(trawl, ports.syslog, "<13>nothing of note\n"), appliance_stat(trawl, "events_prefiltered") > 0));
    long long dismissed = appliance_stat(trawl, "events_prefiltered");
    send_in_turn(trawl, ports.text, "one\n\ntwo\n");
    send_in_turn(trawl, ports.xml, "<other/>");
    cr_expect_eq(appliance_stat(trawl, "events_prefiltered"), dismissed + 3);
    send_in_turn(trawl, ports.syslog, "<13>1 - - - - - [a b=\"left\\]right\"]");
    send_in_turn(trawl, ports.syslog, "<13>CEF:0|a|b|c|d|e|1|msg=this\\=that");
    send_in_turn(trawl, ports.syslog, "<13>caf\xe9 noir");
    send_in_turn(trawl, ports.text, "\xe9tude");
    send_in_turn(trawl, ports.json, "{\"n\":2}");
    send_in_turn(trawl, ports.xml, "<doc><s>split&#32;wo<!---->rd</s></doc>");
    expect_stored(trawl, "escape {`n`:1}\ncef {`n`:2}\nreplaced {`n`:3}\nline {`n`:4}\nrow {`n`:5}\nentity {`n`:6}\n");
    appliance_stop(trawl);
}

Test(listeners, the_prefilter_passes_what_rules_derive)
{
    static const char *const tests[] = {"l.severity <= 3", "l.ts contains \"-01-05T09\"",
                                        "l.udp.source == \"127.0.0.1\""};
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        struct ports ports;
        struct appliance *trawl = start_with_each_format(&ports);
        appliance_add_rules(trawl, e2e_format("event Base () event Log extends Base (severity int)\n"
                                              "rule r onEvent %s l getData 1 as n where %s",
                                              i ? "Base" : "Log", tests[i]));
        WAIT_UNTIL((send_in_turn(trawl, ports.plain, "(other)"), appliance_stat(trawl, "events_prefiltered") > 0));
        send_in_turn(trawl, ports.syslog, "<11>Jan  5 09:30:00 h a: t");
        expect_stored(trawl, "r {`n`:1}\n");
        appliance_stop(trawl);
    }
}

Test(listeners, the_prefilter_passes_what_a_syslog_text_gives)
{
    struct ports ports;
    struct appliance *trawl = start_with_each_format(&ports);
    appliance_add_rules(
        trawl, "rule cef onEvent Log l getData l.repeated as n where l.cef.severity == 8 and l.host == 'Front Door'\n"
               "rule leef onEvent Log l getData l.repeated as n where l.kv.user == 'Ann Lee'\n"
               "rule id onEvent Log l getData 1 as n where l.json.id == 17293822569102704641");
    WAIT_UNTIL((send_in_turn(trawl, ports.syslog, "<13>other"), appliance_stat(trawl, "events_prefiltered") > 0));
    send_in_turn(trawl, ports.syslog, "<13>Jan  5 09:30:00 Front Door CEF:0|Ubiquiti|b|c|d|e|High|");
    send_in_turn(trawl, ports.syslog, "<13>a: message repeated 12 times: [ LEEF:1.0|a|b|c|d|user=Ann Lee#011n=1]");
    send_in_turn(trawl, ports.syslog, "<13>a: {\"id\":17293822569102704641}");
    expect_stored(trawl, "cef {`n`:null}\nleef {`n`:12}\nid {`n`:1}\n");
    appliance_stop(trawl);
}

Test(listeners, a_named_zone_and_wrapped_records_live_and_from_the_log)
{
    uint16_t syslog = e2e_free_port(), json = e2e_free_port();
    struct appliance *trawl = appliance_start(
        ARGS("--udp", listener_on(syslog, "format=syslog,type=Log,zone=Europe/Oslo"), "--udp",
             listener_on(json, "type=Call,records=Records"), "--udp", listener_on(e2e_free_port(), "")));
    const char *rules = "rule log onEvent Log l getData l.ts as t where l.json.note == \"two\\twords\"\n"
                        "rule call onEvent Call c getData c.n as n where c.name == \"Stop\"";
    appliance_add_rules(trawl, rules);
    WAIT_UNTIL((send_in_turn(trawl, syslog, "<13>other"), appliance_stat(trawl, "events_prefiltered") > 0));
    send_in_turn(trawl, syslog, "<13>Jul  1 2025 12:00:00 h a: {\"note\":\"two\\twords\"}");
    send_in_turn(trawl, json, "{\"Records\":[{\"name\":\"List\",\"n\":1},{\"name\":\"Stop\",\"n\":2}]}");
    ctl_output(trawl, ARGS("publish", "-", "--type", "Call", "--records", "Records"),
               "{\"Records\":[{\"name\":\"Stop\",\"n\":3}]}");
    const char *expected = "log {`t`:`2025-07-01T12:00:00+02:00`}\ncall {`n`:2}\ncall {`n`:3}\n";
    expect_stored(trawl, expected);
    struct run refused = appliance_ctl(trawl, ARGS("publish", "-", "--udp", listener_on(json, "")), "(Call)");
    cr_expect(refused.status == 1 && strstr(refused.err, "wrapped in a list"), "%s", refused.err);
    post(trawl, "(other)"); /* and so all is on disk */

    appliance_kill(trawl);
    trawl->flags = ARGS("--udp", listener_on(syslog, ""));
    appliance_restart(trawl);
    expect_matches(ctl_output(trawl, ARGS("history", "--rule", "-"), rules), expected);
    appliance_stop(trawl);
}

Test(listeners, a_character_set_holds_live_in_run_and_from_the_log)
{
    uint16_t plain = e2e_free_port(), text = e2e_free_port(), syslog = e2e_free_port(), any = e2e_free_port();
    struct appliance *trawl = appliance_start(
        ARGS("--udp", listener_on(any, "charset=shift_jis"), "--udp",
             listener_on(text, "format=text,type=Log,charset=windows-1251"), "--udp",
             listener_on(syslog, "format=syslog,type=Log,charset=koi8-r"), "--udp", listener_on(plain, "")));
    const char *rules = "rule r onEvent Log l getData l.text as t where l.text contains \"ошибка\"";
    appliance_add_rules(trawl, rules);
    WAIT_UNTIL((send_in_turn(trawl, plain, "(other)"), appliance_stat(trawl, "events_prefiltered") > 0));
    const char *lines = "ok\n\xee\xf8\xe8\xe1\xea\xe0 \x98\n"; /* windows-1251 has no 0x98 */
    send_in_turn(trawl, text, lines);
    send_in_turn(trawl, syslog, "<13>Jan  5 09:30:00 h a: \xcf\xdb\xc9\xc2\xcb\xc1");
    /* The last letter ends in the byte of a backslash. */
    send_in_turn(trawl, any,
                 "{\"type\":\"Log\",\"text\":\"\x84\x80\x84\x8a\x84\x79\x84\x71\x84\x7b\x84\x70\x95\x5c\"}");
    ctl_output(trawl, ARGS("publish", "-"), "(Log :text \"ошибка!\")");
    const char *expected = "r {`t`:`ошибка \ufffd`}\nr {`t`:`ошибка`}\nr {`t`:`ошибка表`}\nr {`t`:`ошибка!`}\n";
    expect_stored(trawl, expected);
    expect_matches(
        ctl_output(trawl, ARGS("run", e2e_write("r.rdl", rules), "-", "--format", "text,type=Log,charset=windows-1251"),
                   lines),
        "r {`t`:`ошибка \ufffd`}\n");
    struct run refused = appliance_ctl(trawl, ARGS("publish", "-", "--udp", listener_on(any, "")), "(Log)");
    cr_expect(refused.status == 1 && strstr(refused.err, "reads shift_jis"), "%s", refused.err);
    refused = appliance_ctl(trawl, ARGS("publish", "-", "--udp", listener_on(any, ""), "--reliable"), "(Log)");
    cr_expect(refused.status == 1 && strstr(refused.err, "reads shift_jis"), "%s", refused.err);
    post(trawl, "(other)"); /* and so all is on disk */

    appliance_kill(trawl);
    trawl->flags = ARGS("--udp", listener_on(any, "charset=latin1"));
    appliance_restart(trawl);
    expect_matches(ctl_output(trawl, ARGS("history", "--rule", "-"), rules), expected);
    appliance_stop(trawl);
}

#define EVERY_TYPE                                                                                                     \
    "rule log onEvent Log l getData l.ts as t\nrule line onEvent Line l getData l.text as t\nrule row onEvent Row r "  \
    "getData r.n as n\n"

Test(listeners, the_log_is_read_as_each_listener_was_set_then)
{
    struct ports ports;
    struct appliance *trawl = start_with_each_format(&ports);
    appliance_add_rules(trawl, "rule pair onEvent Log a -> Line b getData a.app as app, a.udp.source as s where b.text "
                               "contains a.app within 1h");
    send_in_turn(trawl, ports.syslog, "<13>Jan  5 09:30:00 h cron: t");
    send_in_turn(trawl, ports.text, "(inform :content x)");
    send_in_turn(trawl, ports.json, "{\"n\":1}");
    post(trawl, "(Row :n 2)"); /* and so all is on disk */
    const char *time = e2e_string(ctl_output(trawl, ARGS("history", "--rule", "-"), EVERY_TYPE), "0.data.t");
    EXPECT_WORDS(time, "-01-05T09:30:00Z");

    appliance_kill(trawl);
    trawl->flags = ARGS("--udp", listener_on(ports.syslog, "format=text,type=Line"), "--udp",
                        listener_on(ports.text, "format=syslog,type=Log,zone=+01:00"));
    appliance_restart(trawl);
    send_in_turn(trawl, ports.syslog, "<13>cron");
    expect_stored(trawl, "pair {`app`:`cron`,`s`:`127.0.0.1`}\n");

    const char *all = e2e_format(
        "log {`t`:`%s`}\nline {`t`:`(inform :content x)`}\nrow {`n`:1}\nrow {`n`:2}\nline {`t`:`<13>cron`}\n", time);
    expect_matches(ctl_output(trawl, ARGS("history", "--rule", "-"), EVERY_TYPE), all);
    json_t *found = ctl_output(trawl, ARGS("history", "--xpath", "//content[starts-with(., '((L')]"), NULL);
    cr_assert_eq(json_array_size(found), 3);
    EXPECT_WORDS(e2e_string(found, "0.message"), ":app cron");
    ctl_output(trawl, ARGS("rule", "add", "-", "--since", "start"), EVERY_TYPE);
    expect_stored(trawl, e2e_format("pair {`app`:`cron`,`s`:`127.0.0.1`}\n%s", all));
    appliance_stop(trawl);
}

Test(listeners, retention_by_type_knows_a_listeners_type)
{
    uint16_t port = e2e_free_port();
    struct appliance *trawl =
        appliance_start(ARGS("--udp", listener_on(port, "format=syslog,type=Log"), "--retain-type", "Log=1ms"));
    send_in_turn(trawl, port, "<13>brief");
    post(trawl, "(Row :n 2)");
    json_t *kept;
    WAIT_UNTIL(json_array_size(kept = ctl_output(trawl, ARGS("history", "--rule", "-"), EVERY_TYPE)) == 1);
    expect_matches(kept, "row {`n`:2}\n");
    appliance_stop(trawl);
}
