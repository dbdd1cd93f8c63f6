/* The console in a real browser, when replies are slow, others make changes, and input is awkward. */
#include "tests/console/page.h"

#define HOT(limit) "rule hot onEvent heat h getData h.value where h.value > " #limit "\n"
#define COLD "rule cold onEvent heat h getData h.value where h.value < 0"

/* trawld gets these requests at once, but the page gets their replies only when they are released. */
static void hold_replies(const char *pattern)
{
    browser_eval(e2e_format("(window.plainFetch = fetch, window.held = [], window.fetch = async (path, options) => {"
                            "const reply = await plainFetch(path, options);"
                            "if (/%s/.test(`${options.method} ${path}`)) await new Promise(go => held.push(go));"
                            "return reply; })",
                            pattern));
}

static void await_held_reply(void)
{
    browser_await("held.length > 0");
}

/* A later request's round trip lets the page deal with them. */
static void release_replies(void)
{
    browser_eval("(window.fetch = plainFetch, window.settled = false, held.forEach(go => go()), "
                 "fetch('healthz').then(() => setTimeout(() => window.settled = true, 50)))");
    browser_await("settled");
}

static void remove_behind_the_page(const char *path)
{
    cr_assert_eq(appliance_request(trawl, "DELETE", path, NULL).status, 200);
}

static void save_several_rules_beside_someone_else(void)
{
    go("editor?rule=hot");
    browser_await_text(".code", "> 25");
    browser_type(".code textarea", KEY_SELECT_ALL "event Fan (speed int)\n" HOT(30) COLD);
    hold_replies("GET v1.rules.hot");
    browser_click_button("Save");
    await_held_reply();
    replace_rule("rule cold onEvent frost f getData *");
    release_replies();
    browser_await_text(".problem", "nothing was saved");
    ASSERT_HAS(source_of("cold"), "frost");
    browser_click_button("Save");
    browser_await_question();
    replace_rule("event Fan (rpm int)");
    browser_answer("under the name cold.\n\nSave it?", true);
    browser_await_text(".problem", "nothing was saved");
    browser_click_button("Save");
    browser_answer("changes the declaration of Fan", true);
    browser_await_text("[role=status]", "2 rules replaced");
}

static void leave_before_the_reply(void)
{
    go("rule?name=cold");
    browser_await_text("button", "Remove");
    hold_replies("DELETE|POST v1.rules.r");
    browser_click_button("Remove");
    browser_answer("cold", true);
    await_held_reply();
    go("editor");
    browser_type(".code textarea", COLD);
    release_replies();
    cr_assert_str_eq(browser_eval("location.hash"), "#/editor");

    /* The reply to one save must not take the draft of the next text. */
    hold_replies("POST v1.rules.replace");
    browser_click_button("Save");
    await_held_reply();
    browser_click("nav a[href$=editor]");
    browser_await(TEXT_AREA " == ''");
    browser_type(".code textarea", "rule next");
    browser_click_button("Discard it");
    release_replies();
    browser_click("nav a[href$=editor]");
    browser_await_text(".warning", "not saved");
    browser_click_button("Restore it");
    cr_assert_str_eq(browser_eval(TEXT_AREA), "rule next");

    hold_replies("POST v1.rules.check$");
    browser_click_button("Save");
    await_held_reply();
    go("tables");
    browser_await_text("h1", "Tables");
    release_replies();
    browser_await_text(".problem", "on an earlier page failed: It does not compile");

    go("why?name=none");
    browser_type("[name=event]", "(heat 1)");
    hold_replies("why");
    browser_click_button("Explain");
    await_held_reply();
    browser_type("[name=rule]", KEY_SELECT_ALL "hot");
    release_replies();
    assert_page_lacks("no rule named");
    browser_click_button("Explain");
    browser_await_text("[aria-label=Answer]", "fails");
}

static void watch_a_rule_change_and_go(void)
{
    go("rule?name=cold");
    browser_await_text(".source", "< 0");
    replace_rule("rule cold onEvent heat h # \xe2\x80\xae\n getData h.value where h.value < 0");
    browser_await_text(".source", "# \\u202e\n");
    remove_behind_the_page("/v1/rules/cold");
    browser_await_text(".problem", "no rule named 'cold'");
    browser_await("!/Disable|Source/.test(document.body.innerText)");
}

static void use_the_form_on_awkward_events(void)
{
    publish(trawl, "{\"type\":\"Odd\",\"a`b\":1,\"c\\nd\":2,\"\":3,\"fine one\":4,\"events\":5}");
    go("editor");
    browser_click("[name=type] [value=Odd]");
    browser_type("[name=labels]", "agent=007, note=\"a, b\"");
    browser_await_text(".code", "getData e.`fine one`, e.`events`\n  labels agent = \"007\", note = \"a, b\"");
    browser_click("[name=shape] [value=repeated]");
    browser_await_text(".code", "count(e) as event_count");
    browser_await_text(".findings:not(.stale)", "It compiles");
    for (int i = 0; i < 3; i++)
        browser_click_button("Add a condition");
    browser_double_click_button("×");
    cr_assert_str_eq(browser_eval("all('.condition').length"), "2");
}

static void fill_an_awkward_table(void)
{
    appliance_add_rules(trawl, "table Quota (name string, reset number)");
    go("table?name=Quota");
    browser_type("[name=name]", "ann" KEY_ENTER);
    browser_await_text("[role=status]", "The row ann was put");
    hold_replies("POST");
    browser_type("[name=name]", "bob" KEY_ENTER);
    await_held_reply();
    browser_type("[name=name]", KEY_SELECT_ALL "cy");
    release_replies();
    browser_await_text("td", "bob");
    cr_assert_str_eq(browser_eval("all('tbody td:first-child').map(cell => cell.textContent).sort() + ' ' + "
                                  "all('[name=name]')[0].value"),
                     "ann,bob cy");

    const char *files[][2] = {{"name,reset\n\xe9,1\n", "save the file as UTF-8"},
                              {"name;reset\na;1,234\n", "write numbers as in 1234.5"},
                              {"name;reset\na;1.234\n", "remove the point if"}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        browser_type("[type=file]", e2e_write(e2e_format("%zu.csv", i), files[i][0]));
        browser_click_button("Load");
        browser_answer("Quota", true);
        browser_await_text("main", files[i][1]);
        assert_page_lacks(" --");
    }
    remove_behind_the_page("/v1/tables/Quota");
    browser_await("!/Remove|Put the row/.test(document.body.innerText)");
}

static void turn_pages(void)
{
    struct buffer rules = {0}, names = {0};
    for (int i = 1; i <= 120; i++)
        buffer_printf(&rules, "rule page_%d onEvent P p getData *\n", i);
    appliance_add_rules(trawl, buffer_string(&rules));
    go("rules?contains=page_");
    browser_await_text(".toolbar", "1–50 of");
    browser_click_button("Next");
    browser_await_text(".toolbar", "51–100 of");
    hold_replies("v1.rules");
    browser_click_button("Previous");
    browser_click_button("Next");
    release_replies();
    browser_await_text(".toolbar", "1–50 of");
    browser_click_button("Next");
    browser_await("all('tbody a')[0].textContent == 'page_51'");

    for (int i = 1; i <= 30; i++)
        buffer_printf(&names, "%s\"page_%d\"", i > 1 ? "," : "", i);
    const char *body = e2e_format("{\"names\":[%s]}", buffer_string(&names));
    cr_assert_eq(appliance_request(trawl, "POST", "/v1/rules/remove", body).status, 200);
    browser_await_text(".toolbar", "of 90 rules");
    browser_click_button("Next");
    browser_await_text(".toolbar", "71–90 of 90 rules");
    buffer_free(&rules);
    buffer_free(&names);
}

static void fit_a_phone(void)
{
    publish(trawl, "(heat 99)");
    browser_set_width(380);
    go("rule?name=hot");
    browser_click(".match summary");
    browser_click(".events a");
    browser_await_text("[aria-label=Answer] tr", "holds");
    browser_screenshot("narrow");
    cr_assert_str_eq(browser_eval("document.documentElement.scrollWidth <= innerWidth"), "true");
}

static void see_the_example_follow_the_appliance(void)
{
    go("input");
    browser_await_text("pre", "\"type\":\"Fan\"");
    replace_rule("event Fan (blades int)");
    browser_await_text("pre", "blades");
    ASSERT_HAS(browser_eval("all('textarea')[0].value"), "blades");
}

static void lose_the_server(void)
{
    appliance_kill(trawl);
    browser_click("nav a[href$=input]");
    browser_await_text(".empty", "Not available");
    browser_await("!document.body.innerText.includes('Loading')");
    appliance_restart(trawl);
    browser_await_text("pre", "curl");
}

Test(console, outlasts_interruptions)
{
    trawl = appliance_start(NULL);
    appliance_add_rules(trawl, HOT(25));
    void (*const steps[])(void) = {save_several_rules_beside_someone_else,
                                   leave_before_the_reply,
                                   watch_a_rule_change_and_go,
                                   use_the_form_on_awkward_events,
                                   fill_an_awkward_table,
                                   turn_pages,
                                   fit_a_phone,
                                   see_the_example_follow_the_appliance,
                                   lose_the_server};
    take_steps(steps, COUNT_OF(steps));
}
