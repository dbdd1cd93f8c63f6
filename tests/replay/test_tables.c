/* An appliance's tables: their changes, and reading them as they stood. */
#include "storage/tables.h"
#include "tests/replay/story.h"

#include <unistd.h>

#define TABLE "table Blocked (net network, reason string)\n"
#define BLOCKED_BODY " onEvent Conn c getData Blocked[c.ip].reason as why where exists Blocked[c.ip]\n"
#define RULES TABLE "rule blocked" BLOCKED_BODY
#define ROWS "/v1/tables/Blocked/rows"
#define CONN(ip) "{\"type\":\"Conn\",\"ip\":\"" ip "\"}\n"

static const char *table_command(struct appliance *trawl, const char *const *arguments, const char *input)
{
    struct run run = appliance_ctl(trawl, arguments, input);
    cr_assert_eq(run.status, 0, "%s", run.err);
    return run.out;
}

#define TABLE_DO(trawl, ...) table_command(trawl, ARGS("table", __VA_ARGS__), NULL)

static void load(struct appliance *trawl, const char *rows)
{
    table_command(trawl, ARGS("table", "load", "Blocked", "-"), rows);
}

static void expect_refusal(struct run run, const char *words)
{
    cr_assert_eq(run.status, 1, "%s", run.err);
    ASSERT_HAS(run.err, words);
}

static const char *reasons(json_t *notifications)
{
    const char *all = "";
    for (size_t i = 0; i < json_array_size(notifications); i++)
        all = e2e_format("%s%s ", all, e2e_string(json_array_get(notifications, i), "data.why"));
    return all;
}

#define CHANGING_REASONS "wide narrow wide six new "

static void change_between_events(struct appliance *trawl)
{
    publish(trawl, CONN("10.1.1.1"));
    load(trawl, "net,reason\n10.0.0.0/8,first\n10.0.0.0/8,wide\n2001:db8::/32,six\n");
    publish(trawl, CONN("10.1.1.1"));
    TABLE_DO(trawl, "put", "Blocked", "10.1.0.0/16,narrow");
    publish(trawl, CONN("10.1.1.1"));
    TABLE_DO(trawl, "rm", "Blocked", "10.1.0.0/16");
    publish(trawl, CONN("10.1.1.1") CONN("2001:db8::1"));
    load(trawl, "{\"net\":\"10.1.1.1\",\"reason\":\"new\"}\n");
    publish(trawl, CONN("10.1.1.1") CONN("2001:db8::1"));
}

Test(tables, history_and_since_read_a_table_as_it_stood_after_a_crash)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, RULES);
    change_between_events(trawl);
    cr_assert_str_eq(reasons(appliance_notifications(trawl, "")), CHANGING_REASONS);
    appliance_kill(trawl);
    appliance_restart(trawl);

    cr_expect_str_eq(reasons(ctl_lines(trawl, ARGS("history", "--rule", "-"), "rule past" BLOCKED_BODY)),
                     CHANGING_REASONS);
    ctl_lines(trawl, ARGS("rule", "add", "-", "--since", "start"), "rule late" BLOCKED_BODY);
    publish(trawl, CONN("10.1.1.1"));
    cr_expect_str_eq(reasons(appliance_notifications(trawl, "rule=late")), CHANGING_REASONS "new ");
    appliance_stop(trawl);
}

Test(tables, a_backup_has_the_rows_and_their_past)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, RULES);
    change_between_events(trawl);
    table_command(trawl, ARGS("backup", e2e_path("backup")), NULL);
    appliance_stop(trawl);
    trawl->data = e2e_path("restored");
    struct run run = e2e_run(ARGS(e2e_program("trawlctl"), "restore", e2e_path("backup"), "--data", trawl->data), NULL);
    cr_assert_eq(run.status, 0, "%s", run.err);
    appliance_restart(trawl);
    cr_expect_str_eq(TABLE_DO(trawl, "show", "Blocked"), "{\"net\":\"10.1.1.1\",\"reason\":\"new\"}\n");
    cr_expect_str_eq(reasons(ctl_lines(trawl, ARGS("history", "--rule", "-"), "rule past" BLOCKED_BODY)),
                     CHANGING_REASONS);
    appliance_stop(trawl);
}

Test(tables, a_held_event_keeps_what_it_looked_up_through_a_crash)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, TABLE "rule pair onEvent Conn c -> Done d getData Blocked[c.ip].reason as why,"
                                     " Blocked[d.ip].reason as now where c.ip == d.ip within 1h");
    load(trawl, "net,reason\n10.0.0.1,before\n");
    publish(trawl, CONN("10.0.0.1"));
    load(trawl, "net,reason\n10.0.0.1,after\n");
    appliance_kill(trawl);
    appliance_restart(trawl);
    publish(trawl, "{\"type\":\"Done\",\"ip\":\"10.0.0.1\"}");
    cr_expect_str_eq(matches(trawl, ""), "pair=\"before\",\"after\"");
    appliance_stop(trawl);
}

static void expect_table_of_arrival(const char *key, const char *tags)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, e2e_format(TABLE "rule pair onEvent Conn c -> Done d getData Blocked[%s].reason as why"
                                                " where c.ip == d.ip within 1h",
                                          key));
    load(trawl, "net,reason\n10.0.0.1,before\n");
    publish(trawl, e2e_format("{\"type\":\"Conn\",\"ip\":\"10.0.0.1\",\"tags\":[%s]}", tags));
    for (int i = 0; i < 3; i++)
        load(trawl, "net,reason\n10.0.0.1,after\n");
    publish(trawl, "{\"type\":\"Done\",\"ip\":\"10.0.0.1\"}");
    cr_expect_str_eq(matches(trawl, ""), "pair=\"before\"");
    appliance_stop(trawl);
}

Test(tables, a_held_event_reads_the_table_of_its_arrival_though_its_key_misuses_a_list)
{
    expect_table_of_arrival("if(c.tags + 1 == c.n, c.other, c.ip)", "1");
}

Test(tables, a_held_event_reads_the_table_of_its_arrival_though_its_key_is_costly)
{
    const char *tags = "0";
    for (int i = 0; i < 9; i++)
        tags = e2e_format("%s,%s,%s", tags, tags, tags);
    expect_table_of_arrival("if(c.tags == 7, c.other, c.ip)", tags);
}

Test(tables, an_event_that_waits_for_the_clock_reads_the_table_that_it_arrived_under)
{
    struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--lateness", "1h"));
    const char *body = " onEvent Conn c getData Blocked[c.ip].reason as why within 1s having count() > 0\n";
    appliance_add_rules(trawl, e2e_format(TABLE "rule held%s", body));
    load(trawl, "net,reason\n10.0.0.1,before\n");
    publish(trawl, "{\"type\":\"Conn\",\"ip\":\"10.0.0.1\",\"ts\":\"2020-01-01T00:00:10Z\"}");
    TABLE_DO(trawl, "put", "Blocked", "10.0.0.1,after");
    publish(trawl, "{\"type\":\"Conn\",\"ip\":\"10.0.0.1\",\"ts\":\"2020-01-01T00:00:05Z\"}");
    appliance_kill(trawl);
    appliance_restart(trawl);
    publish(trawl, "{\"type\":\"Tick\",\"ts\":\"2020-01-01T02:00:00Z\"}");
    WAIT_UNTIL(json_array_size(appliance_notifications(trawl, "")) == 2);
    cr_expect_str_eq(reasons(appliance_notifications(trawl, "")), "after before ");
    cr_expect_str_eq(reasons(ctl_lines(trawl, ARGS("history", "--rule", "-"), e2e_format("rule past%s", body))),
                     "after before ");
    appliance_stop(trawl);
}

Test(tables, a_row_expires_at_one_place_in_the_log)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, RULES);
    TABLE_DO(trawl, "put", "Blocked", "10.0.0.0/8,lasting", "10.0.0.2,renewed", "--ttl", "1h");
    TABLE_DO(trawl, "put", "Blocked", "10.0.0.1,brief", "10.0.0.2,brief", "--ttl", "1s");
    TABLE_DO(trawl, "put", "Blocked", "10.0.0.2,renewed");
    ASSERT_HAS(TABLE_DO(trawl, "show", "Blocked", "10.0.0.0/8"), "\"trawl:expires\":");
    WAIT_UNTIL((publish(trawl, CONN("10.0.0.1")), strstr(matches(trawl, ""), "lasting")));
    publish(trawl, CONN("10.0.0.2"));
    const char *live = reasons(appliance_notifications(trawl, ""));
    ASSERT_HAS(live, "lasting renewed ");
    cr_expect_str_eq(reasons(ctl_lines(trawl, ARGS("history", "--rule", "-"), "rule past" BLOCKED_BODY)), live);
    appliance_stop(trawl);
}

Test(tables, every_event_finds_one_version_while_the_table_is_replaced)
{
    struct appliance *trawl = appliance_start(ARGS("--shards", "2", "--cores", two_cores()));
    appliance_add_rules(trawl, RULES);
    load(trawl, "net,reason\n10.0.0.0/8,v0\n");
    const char *events = CONN("10.0.0.1");
    for (int i = 0; i < 9; i++)
        events = e2e_format("%s%s", events, events);
    struct process *publisher = process_start(ARGS(e2e_program("trawlctl"), "--server", trawl->url, "publish",
                                                   e2e_write("traffic.jsonl", events), "--rate", "1000"),
                                              NULL);
    for (int i = 1; process_running(publisher); i++) {
        const char *row = e2e_format("{\"net\":\"10.0.0.0/8\",\"reason\":\"v%d\"}", i);
        cr_assert_eq(appliance_request(trawl, i % 2 ? "PUT" : "POST", ROWS, row).status, 200);
    }
    json_t *live = appliance_notifications(trawl, "");
    cr_expect_eq(json_array_size(live), 512);
    cr_expect_str_eq(reasons(ctl_lines(trawl, ARGS("history", "--rule", "-"), "rule past" BLOCKED_BODY)),
                     reasons(live));
    appliance_stop(trawl);
}

Test(tables, a_refused_load_changes_nothing)
{
    struct appliance *trawl = appliance_start(ARGS("--table-memory", "1M"));
    appliance_add_rules(trawl, RULES);
    load(trawl, "# a feed\n10.0.0.1 ; listed\n\n// more\n2001:db8::/32\n");
    struct buffer many = {0};
    for (int i = 0; i < 65536; i++)
        buffer_printf(&many, "10.1.%d.%d\n", i / 256, i % 256);
    const char *const refused[][2] = {
        {buffer_string(&many), "--table-memory"}, {"10.0.0.2\n10.0.0.256\n", "10.0.0.256"}, {"", "empty"}};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        expect_refusal(appliance_ctl(trawl, ARGS("table", "load", "Blocked", e2e_write("rows", refused[i][0])), NULL),
                       refused[i][1]);
        expect_failure(appliance_request(trawl, "PUT", ROWS, refused[i][0]), i ? 400 : 413, refused[i][1]);
    }
    buffer_free(&many);
    cr_expect_eq(e2e_integer(appliance_get(trawl, "/v1/tables/Blocked"), "rows"), 2);
    appliance_stop(trawl);
}

Test(tables, a_declaration_changes_only_as_its_rules_and_rows_allow)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, RULES);
    load(trawl, "net,reason\n10.0.0.1,kept\n");
    ASSERT_HAS(table_command(trawl, ARGS("rule", "explain", "blocked", "--table"), NULL),
               "as the table stood when c arrived");
    const char *const *replace = ARGS("rule", "add", "-", "--replace");
    expect_refusal(appliance_ctl(trawl, replace, "table Blocked (net network)"), "blocked");
    expect_refusal(appliance_ctl(trawl, replace, "table Blocked (net string, reason string)"), "clear");
    expect_refusal(appliance_ctl(trawl, ARGS("table", "drop", "Blocked"), NULL), "blocked");

    table_command(trawl, replace, "table Blocked (net network, score int, reason string)");
    TABLE_DO(trawl, "put", "Blocked", "10.0.0.2,7,added");
    appliance_kill(trawl);
    appliance_restart(trawl);
    publish(trawl, CONN("10.0.0.1") CONN("10.0.0.2"));
    cr_expect_str_eq(matches(trawl, ""), "blocked=\"kept\" blocked=\"added\"");

    table_command(trawl, ARGS("rule", "rm", "blocked"), NULL);
    TABLE_DO(trawl, "drop", "Blocked");
    appliance_add_rules(trawl, "table Blocked (name string)");
    cr_expect_str_eq(TABLE_DO(trawl, "show", "Blocked"), "");
    appliance_stop(trawl);
}

/* While the appliance is stopped. */
static bool has_one_version(struct appliance *trawl)
{
    struct error error;
    struct table_span span;
    struct store *store = store_open(trawl->data, &STORE_DEFAULT_OPTIONS, &error);
    cr_assert(store && store_find_table_span(store, 0, 0, &span, &error), "%s", error.message);
    store_close(store);
    return span.until == UINT32_MAX;
}

Test(tables, old_rows_go_when_the_log_no_longer_needs_them)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, RULES);
    change_between_events(trawl);
    appliance_stop(trawl);
    cr_assert_not(has_one_version(trawl));
    trawl->flags = ARGS("--retain-events", "1ms");
    for (unsigned seconds = 3; !has_one_version(trawl); seconds *= 2) {
        cr_assert_lt(seconds, 30);
        appliance_restart(trawl);
        publish(trawl, CONN("10.1.1.1"));
        sleep(seconds);
        appliance_stop(trawl);
    }
    appliance_restart(trawl);
    cr_expect_str_eq(TABLE_DO(trawl, "show", "Blocked"), "{\"net\":\"10.1.1.1\",\"reason\":\"new\"}\n");
    appliance_stop(trawl);
}
