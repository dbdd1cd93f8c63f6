/* The console in a real browser, from an empty appliance to one with subscribers, tables and rules that are edited. */
#include "tests/console/page.h"

static void send_the_first_event(void)
{
    go("");
    browser_await_text("td", e2e_format("127.0.0.1:%u", trawl->udp_port));
    browser_await_text("td", e2e_format("%s/v1/events", trawl->url));
    browser_await_text("td", "syslog, as Log");
    browser_screenshot("empty");
    browser_double_click_button("Send");
    browser_await_text("[role=status]", "It was taken");
    cr_assert_eq(appliance_stat(trawl, "events_received"), 1);
    struct run run =
        e2e_run(ARGS("sh", "-c", browser_eval("all('.welcome pre')[0].textContent.split('\\n')[0]")), NULL);
    ASSERT_HAS(run.out, "\"messages\":1,\"rejected_count\":0");
    browser_type("textarea", KEY_SELECT_ALL "{\"room\":1}");
    browser_click_button("Send");
    browser_await_text(".problem", "1 event rejected: ");
    assert_page_lacks("type=NAME");
}

static void follow_the_rejects(void)
{
    appliance_send(trawl, "{" MARKUP);
    WAIT_UNTIL(appliance_stat(trawl, "events_rejected") == 2);
    browser_click(".warning a[href$=rejects]");
    browser_await_text("td", "{" MARKUP);
    ASSERT_HAS(browser_eval("all('tbody tr')[0].cells[1].textContent"), "127.0.0.1:");
    cr_assert_str_eq(browser_eval("all('tbody tr').map(row => row.cells[2].textContent)"), "bad_json,no_type");
    go("input");
    browser_await_text("[aria-label='Types seen'] td", "room string, value number");
    browser_await_text("[aria-label=Sources]", "no source can lag");
    assert_no_markup_got_in();
    browser_screenshot("input");
}

static void save_once(void)
{
    browser_double_click_button("Save");
    browser_await_text("[role=status]", "Saved: 1 rule added.");
    cr_assert_str_eq(browser_eval("all('.problem').map(line => line.textContent).join('')"), "");
}

static void fill_in_the_form(void)
{
    publish(trawl, "{\"type\":\"Vent\",\"fan\":{\"speed\":2},\"room\":\"hall\"}");
    go("editor");
    browser_await_text("[name=type]", "Temperature (seen, not declared)");
    browser_type("[name=name]", "unvented");
    browser_click("[name=shape] [value=repeated]");
    browser_click("[name=expected] [value=Vent]");
    browser_click("[name=key] [value=room]");
    browser_type("[name=suppress]", "1h");
    browser_await_text(".code", "groupBy f.room\n  consume e\n  suppress 1h");
    browser_await_text(".findings:not(.stale)", "It compiles");
    browser_click("[name=shape] [value=each]");
    browser_await_text(".code", "e.value\n  groupBy e.room\n  suppress 1h");
    browser_click("[name=shape] [value=absence]");
    browser_type("[name=within]", KEY_SELECT_ALL "10ms");
    browser_type("[name=labels]", "severity=high");
    browser_click_button("Add a condition");
    browser_await_text("form .warning", "The condition on room needs a value");
    browser_click_button("Save");
    browser_await_text(".problem", "It does not compile: something is missing");
    browser_screenshot("form");
    browser_click("[aria-label='Remove the condition']");
    save_once();
    publish(trawl, "{\"type\":\"Temperature\",\"room\":\"a\",\"value\":1}\n"
                   "{\"type\":\"Temperature\",\"room\":\"b\",\"value\":2}\n");
    WAIT_UNTIL(json_array_size(appliance_notifications(trawl, "rule=unvented")) == 2);
}

static void begin_another_rule(void)
{
    browser_click("[role=status] a[href$=editor]");
    browser_await(TEXT_AREA " == ''");
    browser_type("[name=name]", "second");
    browser_await_text(".code", "rule second");
    browser_type(".code textarea", KEY_SELECT_ALL "rule warm onEvent Temprature t getData t.room");
    browser_await_text(".findings .caution", "did you mean 'Temperature'?");
    cr_assert_str_eq(browser_eval("all('mark.doubtful').map(mark => mark.textContent)"), "Temprature");
    browser_type(".code textarea", KEY_SELECT_ALL "rule warm onEvent Temperature t getData t.room where t.value > 30");
    browser_click_button("Try it on");
    browser_await_text("[aria-label=Trial]", "2 matches");
    browser_type(".code textarea", " ");
    browser_await("!all('[aria-label=Trial] .match').length && !document.body.innerText.includes('2 matches')");

    go("rules");
    browser_await_text("td", "severity=high");
    browser_click("a.primary");
    browser_await_text(".warning", "not saved");
    cr_assert_str_eq(browser_eval(TEXT_AREA), "");
    browser_click_button("Restore it");
    save_once();
    ASSERT_HAS(source_of("warm"), "> 30");
}

static void edit_beside_someone_else(void)
{
    go("editor?rule=warm");
    browser_await_text(".code", "> 30");
    browser_type(".code textarea", "999");
    go("rule?name=warm");
    browser_click("a[href*='editor?rule']");
    browser_await_text(".warning", "not saved");
    cr_assert_str_eq(browser_eval(TEXT_AREA), source_of("warm"));

    browser_type(".code textarea", ".5");
    replace_rule("rule warm onEvent Temperature t getData t.room where t.value > 33");
    browser_click_button("Save");
    browser_answer("> 33", false);
    browser_await_text("[role=status]", "Nothing was saved");
    ASSERT_HAS(source_of("warm"), "> 33");

    /* A change while the question is open is not overwritten either. */
    browser_click_button("Save");
    browser_await_question();
    replace_rule("rule warm onEvent Temperature t getData t.room where t.value > 34");
    browser_answer("> 33", true);
    browser_await_text(".problem", "nothing was saved");
    ASSERT_HAS(source_of("warm"), "> 34");
    browser_click_button("Save");
    browser_answer("> 34", true);
    browser_await_text("[role=status]", "1 rule replaced");
    browser_type(".code textarea", "5");
    browser_click_button("Save");
    browser_await_text("[role=status]", "1 rule replaced");
    ASSERT_HAS(source_of("warm"), "> 30.55");

    browser_type(".code textarea", KEY_SELECT_ALL "rule unvented onEvent Vent v getData *");
    browser_click_button("Save");
    browser_answer("live under the name unvented", false);
    browser_await_text("[role=status]", "Nothing was saved");
    ASSERT_HAS(source_of("unvented"), "not Vent");
}

static void ask_why(void)
{
    publish(trawl, "{\"type\":\"Temperature\",\"room\":\"" MARKUP "\",\"value\":44}");
    go("rule?name=warm");
    browser_click(".match summary");
    browser_await_text(".events pre", "\"value\":44");
    assert_no_markup_got_in();
    browser_screenshot("match");
    browser_click(".events a");
    browser_await_text("[aria-label=Answer] tr", "holdst.value > 30.55t.value 44");
    browser_type("[name=event]", KEY_SELECT_ALL "{\"type\":\"Temperature\",\"value\":21}");
    browser_click_button("Explain");
    browser_await_text("[aria-label=Answer] tr", "failst.value > 30.55t.value 21");
    browser_type("[name=event]", KEY_SELECT_ALL "{\"type\":\"Temperature\",\n\"value\":\"hot\"}");
    browser_click_button("Explain");
    browser_await("all('[aria-label=Answer] tbody tr').some(row => row.cells[0].innerText == 'unknown' && "
                  "row.cells[3].innerText.includes('string'))");
    browser_screenshot("why");
    browser_type("[name=rule]", KEY_SELECT_ALL "unvented");
    browser_type("[name=event]", KEY_SELECT_ALL "{\"type\":\"Temperature\",\"room\":\"a\"}\n"
                                                "{\"type\":\"Vent\",\"room\":\"a\"}");
    browser_click_button("Explain");
    browser_await_text("[aria-label=Answer]", "cancels the match");
}

static void disable_and_enable(void)
{
    go("rule?name=warm");
    browser_await_text("main", "It last matched at");
    browser_click_button("Disable");
    browser_await_text(".warning", "It is disabled");
    cr_assert(json_is_false(e2e_at(appliance_get(trawl, "/v1/rules/warm"), "enabled")));
    go("rules");
    browser_await_text("td", "filter, disabled");
    browser_back();
    browser_await_text(".prose", "warm");
    browser_await("!document.body.innerText.includes('Loading')");
    cr_assert_str_eq(browser_eval("all('.problem').map(line => line.textContent).join('')"), "");
    browser_click_button("Enable");
    browser_await_text("button", "Disable");
    cr_assert(json_is_true(e2e_at(appliance_get(trawl, "/v1/rules/warm"), "enabled")));
}

static void subscribe_to(const char *target)
{
    browser_type("[name=to]", target);
    browser_double_click_button("Subscribe");
    browser_await_text("[role=status]", "was added");
}

static void look_after_subscribers(void)
{
    /* An appliance refuses a match, which is no event. */
    struct appliance *refuser = appliance_start(NULL);
    go("subscriptions?rule=warm");
    browser_click("form summary");
    browser_type("[name=headers]", "X-Key: hunter2");
    browser_type("[name=batch]", "5");
    browser_click("form summary");
    subscribe_to(e2e_format("http://ann:hunter2@127.0.0.1:%u/hook?key=hunter2", e2e_free_port()));
    browser_type("[name=labels]", "severity=high");
    browser_click("[name=from] [value=start]");
    subscribe_to(e2e_format("%s/v1/events", refuser->url));
    cr_assert_eq(appliance_stat(trawl, "subscriptions"), 2);
    publish(trawl, "{\"type\":\"Temperature\",\"room\":\"a\",\"value\":50}");
    browser_await_text("#troubles", "2 subscriptions failing");
    cr_assert_str_neq(browser_eval("all('#status')[0].className"), "good");
    browser_await_text("tr", "json, in batches of 5failing: ");
    browser_await_text("td", "1, since 20");
    browser_await_text("td", "all rules with severity=high");
    assert_page_lacks("hunter2");
    browser_screenshot("subscriptions");

    browser_click("a[href$='id=2']");
    browser_await_text("[aria-label='Refused matches'] .match", "status 422");
    browser_screenshot("subscription");
    long long tries = appliance_stat(refuser, "events_rejected");
    browser_click_button("Send them again");
    WAIT_UNTIL(appliance_stat(refuser, "events_rejected") > tries);
    browser_click_button("End");
    browser_answer("End subscription 2", true);
    browser_await_text(".toolbar", "1 subscription");
    browser_click_button("End");
    browser_answer("End subscription 1", true);
    browser_await("all('#status.good').length == 1 && !all('#troubles a').length");
    appliance_stop(refuser);
}

static void find_a_rare_match(void)
{
    appliance_add_rules(trawl, "rule Noisy onEvent noise n getData n.value");
    struct buffer noise = {0};
    for (int i = 0; i < 51000; i++)
        buffer_add_string(&noise, "(noise 1)\n");
    publish(trawl, buffer_string(&noise));
    buffer_free(&noise);
    go("rule?name=warm");
    browser_await("all('.match').length == 2");
    go("feed");
    browser_click_button("Show older matches");
    browser_await("all('.match').length == 100");
    browser_type("[name=rule]", "ARM");
    browser_await("all('.match b').map(name => name.textContent) == 'warm,warm'");
    go("feed?labels=severity%3Dhigh");
    browser_await("[...new Set(all('.match b').map(name => name.textContent))] == 'unvented'");

    go("rule?name=gone");
    browser_await_text(".problem", "no rule named 'gone'");
    browser_await("!document.body.innerText.includes('Loading')");
    assert_page_lacks("trawlctl");
}

static void change_a_table(void)
{
    appliance_add_rules(trawl, "table Blocked (net network, id int, reason string)");
    go("tables");
    browser_click("td a");
    browser_type("[name=net]", "2001:db8::/32");
    browser_type("[name=id]", "9007199254740993");
    browser_type("[name=reason]", MARKUP KEY_ENTER);
    browser_await_text("tr", "2001:db8::/329007199254740993" MARKUP);
    assert_no_markup_got_in();
    browser_screenshot("table");
    browser_type("[type=file]", e2e_write("rows.csv", "net,reason\n10.0.0.0/8,inside\n192.0.2.0/24,test\n"));
    browser_click_button("Load");
    browser_answer("rows.csv", true);
    browser_await_text("[role=status]", "2 rows");
    browser_type("[name=key]", "10.1.2.3");
    browser_await_text(".toolbar", "1 of 2 rows");
    browser_click_button("Remove");
    browser_answer("10.0.0.0/8", true);
    browser_await_text(".empty", "No row has that key");
    browser_click_button("Remove all rows");
    browser_answer("Blocked", true);
    browser_await_text("[role=status]", "0 rows");
}

static void see_each_source_lag(void)
{
    appliance_stop(trawl);
    const char *ipv6 = e2e_format("[::1]:%u", e2e_free_port());
    trawl = appliance_start(ARGS("--clock", "event", "--source", "host", "--idle", "1h", "--tcp", ipv6, "--mqtt",
                                 e2e_format("127.0.0.1:%u,topic=plant/heat", e2e_free_port())));
    publish(trawl,
            "{\"type\":\"Beat\",\"host\":\"slow\",\"ts\":1000}\n{\"type\":\"Beat\",\"host\":\"fast\",\"ts\":1030}\n");
    go("input");
    browser_await(
        "all('[aria-label=Sources] tbody tr').map(row => row.cells[0].innerText + ' ' + row.cells[3].innerText) "
        "== 'slow 30 s,fast none'");
    browser_await_text("tr", e2e_format("TCP%s", ipv6));
    browser_await_text("tr", "topic plant/heatdisconnected");
    browser_await_text("#troubles", "1 broker disconnected");
    browser_click_button("Send");
    browser_await_text("[role=status]", "It was taken");
}

Test(console, serves_from_the_first_event_on)
{
    trawl = appliance_start(ARGS("--tcp", e2e_format("127.0.0.1:%u,format=syslog,type=Log", e2e_free_port())));
    void (*const steps[])(void) = {send_the_first_event, follow_the_rejects,       fill_in_the_form,
                                   begin_another_rule,   edit_beside_someone_else, ask_why,
                                   disable_and_enable,   look_after_subscribers,   find_a_rare_match,
                                   change_a_table,       see_each_source_lag};
    take_steps(steps, COUNT_OF(steps));
}
