/* The console in a real browser. Starting one is slow, so each test takes many steps. */
#include "tests/cluster/site.h"
#include "tests/console/page.h"

#define RULES                                                                                                          \
    "event Temperature (room string, value number) event Order (id int) event Payment (order int)\n"                   \
    "rule too_hot onEvent Temperature t getData t.room, t.value where t.value > 35\n"                                  \
    "rule also_hot onEvent Temperature t getData t.room where t.value > 35 suppress 1h\n"                              \
    "rule `<b>a/b</b> & c?` onEvent Note n getData n.text, n.id where n.text != \"" MARKUP "x\"\n"
#define HOT_EVENT "{\"type\":\"Temperature\",\"room\":\"lab\",\"value\":41}\n"

static bool overview_is_live(void)
{
    post_lines(trawl, HOT_EVENT "{\"type\":\n");
    return strcmp(browser_eval("all('.chart path').filter(path => path.getAttribute('d')).length"), "5") == 0;
}

static void watch_the_overview(void)
{
    go("");
    browser_await_text("#status", "running");
    WAIT_UNTIL(overview_is_live());
    browser_await_text("[aria-label='Busiest rules'] a", "too_hot");
    browser_await_text("[aria-label=Drops] td", "bad_json");
    browser_await_text("[aria-label='Cores and rings'] td", "Core 0");
    browser_type(".chart svg", KEY_LEFT);
    browser_await_text(".legend", "at ");
    browser_screenshot("overview");
}

static void read_the_feed(void)
{
    browser_type("nav a[href$=feed]", KEY_ENTER);
    browser_await_text(".match", "t.room \"lab\"");
    publish(trawl, "{\"type\":\"Note\",\"id\":9007199254740993,\"text\":\"" MARKUP "\\u202e\"}");
    browser_await_text(".match", "n.text \"" MARKUP "\\u202e\"  n.id 9007199254740993");
    browser_type(".match summary", KEY_ENTER);
    browser_await_text(".match pre", "\"rule\": \"<b>a/b</b> & c?\"");
    browser_await_text("button", "Resume");
    assert_no_markup_got_in();
    browser_screenshot("feed");

    browser_type(".match a", KEY_ENTER);
    browser_await_text("h1", "<b>a/b</b> & c?");
    browser_await_text(".source", MARKUP);
    browser_await_text(".node.test", "n.text != \"<img");
    browser_await_text(".match", MARKUP);
    assert_no_markup_got_in();
    browser_screenshot("rule");
    browser_click_button("Remove");
    browser_answer("Its subscriptions end", true);
    browser_await_text(".toolbar", "2 rules");
}

static void publish_flood(int value)
{
    struct buffer flood = {0};
    for (int i = 0; i < 5000; i++)
        buffer_add_string(&flood, HOT_EVENT);
    buffer_printf(&flood, "(Temperature last %d)\n", value);
    publish(trawl, buffer_string(&flood));
    buffer_free(&flood);
    browser_await_text(".match", e2e_format("\"last\"  t.value %d", value));
}

static void outlast_a_flood_and_a_restart(void)
{
    go("feed?rule=too_*");
    browser_await_text(".match", "too_hot");
    publish_flood(77);
    browser_await_text(".gap", "left out");
    cr_assert_leq(atoi(browser_eval("all('.matches li').length")), 300);

    appliance_kill(trawl);
    browser_await_text("#status", "reconnecting");
    browser_await_text(".problem", "not answering");
    appliance_restart(trawl);
    publish(trawl, "(Temperature back 88)");
    browser_await_text(".match", "\"back\"");
    browser_await_text("#status", "running");
    cr_assert_str_eq(browser_eval("all('.match').slice(0, 2).map(row => row.textContent.match(/t.value (\\d+)/)[1])"),
                     "88,77", "a restart must neither lose nor repeat a match");
    cr_assert_str_eq(browser_eval("all('.problem').map(line => line.textContent)"), "");
}

static void write_a_rule(void)
{
    go("editor");
    browser_type("[name=name]", "very hot");
    browser_click_button("Add a condition");
    browser_type("[name=attribute]", "value");
    browser_type("[name=value]", "70");
    browser_await_text(".findings", "It compiles: 1 rule");
    cr_assert_str_eq(browser_eval("all('textarea')[0].value"),
                     "rule `very hot`\n  onEvent Temperature e\n  getData e.room, e.value\n  where e.value > 70");
    browser_type("textarea", KEY_CONTROL KEY_ENTER);
    browser_await_text("[aria-label=Trial]", "2 matches in the last 5 minutes");
    browser_await_text("[aria-label=Trial] .match", "\"back\"");
    cr_assert_eq(appliance_stat(trawl, "rules"), 2);

    browser_type("textarea", " and e.rom == 'x'");
    browser_await_text(".findings .error", "did you mean 'room'");
    cr_assert_str_eq(browser_eval("all('mark').map(mark => mark.textContent)"), "e.rom");
    browser_screenshot("editor");
    browser_click(".findings button");
    cr_assert_str_eq(browser_eval("document.activeElement.value.slice(document.activeElement.selectionStart)"),
                     "e.rom == 'x'");
    browser_click_button("Save");
    browser_await_text(".problem", "has no attribute 'rom'");

    /* The form leaves changed text alone until it is told otherwise. */
    browser_type("[name=shape]", "when enough");
    browser_type("[name=key]", "room");
    ASSERT_HAS(browser_eval("all('textarea')[0].value"), "e.rom");
    browser_click_button("Replace the text with this rule");
    browser_click_button("Save");
    browser_await_text("[role=status]", "1 rule added");
    json_t *added = appliance_get(trawl, "/v1/rules/very%20hot");
    cr_assert_str_eq(e2e_string(added, "kind"), "aggregate");
    ASSERT_HAS(e2e_string(added, "source"), "groupBy e.room");

    browser_type("[name=type]", "Order");
    browser_type("[name=shape]", "when another");
    browser_type("[name=expected]", "Payment");
    browser_type("[name=key]", "id");
    browser_await_text(".code",
                       "onEvent Order e -> not Payment f\n  getData e.id\n  where f.order == e.id\n  within 1m");
    browser_await_text(".findings", "Already live: very hot");

    go("editor?rule=too_hot");
    browser_await_text(".code", "t.value > 35");
    browser_type("textarea", " and t.value < 500");
    browser_click_button("Save");
    browser_await_text("[role=status]", "1 rule replaced");
}

static void choose_a_shape(const char *shape, const char *text)
{
    browser_click(e2e_format("[name=shape] [value=%s]", shape));
    browser_await_text(".code", text);
    const char *written = browser_eval("all('textarea')[0].value");
    ASSERT_HAS(appliance_request(trawl, "POST", "/v1/rules/check", written).body, "\"diagnostics\":[],\"rules\":1");
}

static void expect_coloured(const char *kind, const char *words)
{
    cr_expect_str_eq(browser_eval(e2e_format("all('.code .%s').map(span => span.textContent).join(' ')", kind)), words);
}

static void write_the_newer_forms(void)
{
    browser_eval("sessionStorage.clear()");
    go("editor");
    browser_type("[name=type]", "Temperature");
    browser_type("[name=emit]", "Busy");
    choose_a_shape("session", "session 1m");
    browser_type("[name=key]", "room");
    choose_a_shape("period", "count() as events\n  every 1m\n  groupBy e.room\n  emit Busy");
    choose_a_shape("repeated", "Temperature e{3,} -> Temperature f\n  getData last(e.room) as room");

    browser_type("textarea",
                 KEY_SELECT_ALL "table T (k string) rule paths onEvent File f "
                                "getData len(f.every) as n where any(p in f.paths, p == r'C:\\' or exists T[p]) "
                                "and lower(f.kind) != 'EXE' labels note = '" MARKUP "'");
    browser_await_text(".findings .caution", "no capital letters");
    cr_assert_str_eq(browser_eval("all('mark.doubtful').map(mark => mark.textContent)"), "File,'EXE'");
    expect_coloured("keyword", "table rule onEvent getData as where in or exists and labels");
    expect_coloured("call", "len any lower");
    expect_coloured("literal", "r'C:\\' 'EXE' '" MARKUP "'");
    browser_screenshot("warning");
    browser_click_button("Save");
    browser_await_text("[role=status]", "1 rule added");
    publish(trawl, "{\"type\":\"File\",\"paths\":[\"C:\\\\\"],\"kind\":\"x\"}");
    go("feed");
    browser_await_text(".match .label", "note \"" MARKUP "\"");
    assert_no_markup_got_in();
    cr_assert_eq(appliance_request(trawl, "DELETE", "/v1/rules/paths", NULL).status, 200);
}

static void see_the_network(void)
{
    go("network");
    browser_await_text(".node.rule", "also_hot");
    cr_assert_str_eq(browser_eval("all('.node.shared').map(node => node.innerText.split('\\n'))"),
                     "test,shared by 2,Temperature t,t.value > 35");
    cr_assert_str_eq(browser_eval("all('.graph path').length"), "3");
    browser_type(".node.rule", "");
    browser_await("all('.node.lit').length == 3 && all('.node').length == 4");
    browser_screenshot("network");
}

static void find_a_rule_among_many(void)
{
    struct buffer rules = {0};
    for (int i = 1; i <= 5000; i++)
        buffer_printf(&rules, "rule order_%d onEvent Order o getData o.id where o.id == %d\n", i, i);
    appliance_add_rules(trawl, buffer_string(&rules));
    buffer_free(&rules);
    publish(trawl, "(Order 4321)\n(Order 4321)\n");
    go("rules");
    browser_await_text(".toolbar", "1–50 of 5,003 rules");
    browser_click_button("Next");
    browser_await_text(".toolbar", "51–100 of");
    cr_assert_str_eq(browser_eval("all('tbody tr').length + ' ' + all('tbody a')[0].textContent"), "50 order_48");
    browser_screenshot("rules");
    browser_click("tbody a");
    browser_await_text("h1", "order_48");
    browser_back();
    browser_await_text(".toolbar", "51–100 of");
    browser_type("main", "/");
    browser_type(":focus", "r_4321");
    browser_await("all('tbody td').slice(0, 3).map(cell => cell.textContent) == 'order_4321,filter,2'");
    go("network");
    browser_await("all('.node.rule').length == 25");
}

static void see_the_channel_tree(void)
{
    cr_assert_eq(
        appliance_request(trawl, "POST", "/v1/channels", "{\"path\":\"Job/country=IE/city=\\\"<i>\\\"\"}").status, 201);
    go("channels");
    browser_await_text(".node", "country=IE");
    browser_await_text(".node.pinned", "city=\"<i>\"");
    browser_screenshot("channels");
    browser_open(browser_eval("all('.node').find(node => node.textContent.includes('country=IE')).href"));
    browser_await_text("pre", "where e.country == \"IE\"");
    browser_await("all('.node').length == 2 && all('.graph path').length == 1");
}

static const char *shown(const char *selector)
{
    return browser_eval(
        e2e_format("all('%s').filter(one => one.checkVisibility()).map(one => one.textContent)", selector));
}

static void use_tokens(void)
{
    const char *reader = add_token("reader", "subscribe"), *admin = add_token("boss", "admin");
    const char *publisher = add_token("sender", "publish");
    appliance_stop(trawl);
    trawl = appliance_start(ARGS("--tokens", e2e_path("tokens")));
    cr_expect_eq(appliance_request(trawl, "GET", "/healthz", NULL).status, 200);
    cr_expect_eq(appliance_request(trawl, "GET", "/metrics", NULL).status, 401);
    go("editor");
    sign_in("not-a-token-of-this-appliance");
    browser_await_text("dialog", "That token was refused");
    browser_screenshot("sign-in");
    sign_in(reader);
    browser_type("textarea", HOT_RULE);
    browser_await_text(".findings", "It compiles");
    browser_await_text("[aria-label=RDL]", "needs a token with the role admin");
    cr_assert_str_eq(browser_eval("all('main button').some(button => button.textContent == 'Save')"), "false");
    cr_assert_str_eq(browser_eval("document.cookie + localStorage.length + location.hash"), "0#/editor");

    browser_click_button("Sign out");
    sign_in(admin);
    browser_type("textarea", HOT_RULE);
    browser_click_button("Save");
    browser_await_text("[role=status]", "1 rule added");

    browser_click_button("Sign out");
    sign_in(reader);
    go("rule?name=hot");
    browser_await_text(".source", "h.value");
    cr_assert_str_eq(shown("main .toolbar :is(a, button)"), "Why?,Subscribe,Try a change");
    go("input");
    browser_await_text("[aria-label='Rejected messages']", "role admin");
    browser_await_text("[aria-label='Send an event']", "role publish");
    browser_await_text("pre", "Bearer $TRAWL_TOKEN");

    browser_eval("sessionStorage.setItem('trawl.token', 'a-token-that-has-been-removed')");
    browser_await_text("#status", "not allowed");
    sign_in(publisher);
    browser_await("all('textarea')[0]?.value.includes('Temperature')");
    cr_assert_str_eq(shown("nav a, #status"), "Input,Cluster");
    browser_click_button("Send");
    browser_await_text("[role=status]", "It was taken");
    cr_assert_str_eq(shown(".problem"), "");
}

static void await_owners(const char *names)
{
    browser_await(
        e2e_format("[...new Set(all('[aria-label=Partitions] td:nth-child(2)').map(cell => cell.textContent))]"
                   ".sort() == '%s'",
                   names));
}

static void see_a_cluster(void)
{
    go("cluster");
    browser_await_text("main", "not part of a cluster");
    appliance_stop(trawl);
    struct nats *nats = nats_start("");
    trawl = node_start(nats->url, "a", NULL);
    struct appliance *other = node_start(nats->url, "b", NULL);
    go("cluster");
    browser_await_text(".tiles", "Nodes up2 of 2");
    browser_await_text("[aria-label=Nodes] td", "a (this one)");
    await_owners("a,b");
    browser_screenshot("cluster");
    const char *metrics = appliance_request(trawl, "GET", "/metrics", NULL).body;
    ASSERT_HAS(metrics, "# TYPE trawl_cluster_connected gauge\ntrawl_cluster_connected 1\n");
    cr_expect_eq(e2e_run(ARGS("promtool", "check", "metrics"), metrics).status, 0);
    appliance_add_rules(other, HOT_RULE);
    const char *subscription = e2e_format("{\"rule\":\"hot\",\"to\":\"http://127.0.0.1:%u/\"}", e2e_free_port());
    cr_assert_eq(appliance_request(other, "POST", "/v1/subscriptions", subscription).status, 201);
    post_events(other, "(heat 27)\n");
    browser_click("#troubles a");
    browser_await_text("td", "1, since 20");
    go("rule?name=hot");
    browser_click(".match summary");
    browser_click(".events a");
    browser_await_text("[aria-label=Answer] tr", "holdsh.value > 25");
    go("editor?rule=hot");
    browser_await_text(".code", "> 25");
    browser_type(".code textarea", "0");
    browser_click_button("Save");
    browser_await_text("[role=status]", "1 rule replaced");
    go("cluster");
    appliance_stop(other);
    await_owners("a");
}

Test(console, works_in_a_browser)
{
    trawl = appliance_start(NULL);
    appliance_add_rules(trawl, RULES);
    void (*const steps[])(void) = {
        watch_the_overview, read_the_feed,         see_the_network,      outlast_a_flood_and_a_restart,
        write_a_rule,       write_the_newer_forms, see_the_channel_tree, find_a_rule_among_many,
        use_tokens,         see_a_cluster};
    take_steps(steps, COUNT_OF(steps));
}
