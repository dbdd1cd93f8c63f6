/* Bare ACL messages on /acc. */
#include "codec/acl.h"
#include "tests/daemon/support.h"

static struct arena arena;

static struct acl_message read_message(const char *text)
{
    struct acl_message message;
    struct error error;
    cr_assert(arena.base || arena_init(&arena, DECODE_ARENA_BYTES, &error));
    cr_assert(acl_parse(text_of(text), &arena, &message, &error), "%s: %s", error.message, text);
    return message;
}

static const char *string_of(struct text text)
{
    return e2e_format("%.*s", TEXT_ARGS(text));
}

/* Checks the reply's act and representation, and returns its content. */
static const char *say(struct appliance *trawl, const char *message, const char *act)
{
    struct reply reply = appliance_request(trawl, "POST", "/acc", message);
    cr_assert_eq(reply.status, 200, "%s", reply.body);
    struct acl_message answer = read_message(reply.body), asked = read_message(message);
    cr_assert_str_eq(string_of(answer.act), act, "%s", reply.body);
    cr_assert_eq(answer.representation, asked.representation);
    cr_assert(text_equal(acl_find(&answer, TEXT("in-reply-to")), acl_find(&asked, TEXT("reply-with"))));
    return string_of(answer.content);
}

/* The quoted value after `marker`. */
static const char *quoted_after(const char *text, const char *marker)
{
    ASSERT_HAS(text, marker);
    const char *value = strstr(text, marker) + strlen(marker);
    return string_of((struct text){value, strcspn(value, "\"\r")});
}

static struct reply pull(const char *agreement, const char *token)
{
    const char *url = e2e_format("%s?from=%s", quoted_after(agreement, ":url \""),
                                 token ? token : quoted_after(agreement, ":token \""));
    return e2e_http("GET", url, NULL, (struct text){0});
}

static const char *subscription(const char *sender, const char *conversation, int above, const char *more)
{
    return e2e_format("(subscribe :sender (agent-identifier :name %s) :conversation-id %s :reply-with ask %s\n"
                      " :content \"rule rule_1 onEvent heat h getData h.value where h.value > %d\")",
                      sender, conversation, more, above);
}

Test(agents, labels_come_as_a_parameter_of_the_match)
{
    struct appliance *trawl = appliance_start(NULL);
    const char *agreement =
        say(trawl,
            "(subscribe :sender (agent-identifier :name ann@lab) :conversation-id c :reply-with ask "
            ":content \"rule r onEvent heat h getData h.value labels note = 'a\\\") :X-gap b'\")",
            "agree");
    publish(trawl, "(heat 27)");
    struct acl_message match = read_message(pull(agreement, NULL).body);
    cr_expect_str_eq(string_of(match.content), "((matched (r :value 27)))");
    cr_expect_str_eq(string_of(acl_find(&match, TEXT("X-labels"))), "(object :note \"a\\\") :X-gap b\")");
    cr_expect_eq(acl_find(&match, TEXT("X-gap")).length, 0);
    appliance_stop(trawl);
}

Test(agents, rule_names_are_private_and_matches_come_in_the_conversation)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "rule rule_1 onEvent heat h getData h.value where h.value < 0");
    const char *ann = say(trawl, subscription("ann@lab", "c1", 25, ""), "agree");
    const char *bob = say(trawl, subscription("bob@lab", "c1", 50, ""), "agree");
    ASSERT_HAS(say(trawl, subscription("ann@lab", "c2", 0, ""), "refuse"), "already exists");
    say(trawl, "(inform :sender probe :content \"((heat 30))\" :reply-with e1)", "confirm");

    appliance_kill(trawl);
    appliance_restart(trawl);
    struct reply pulled = pull(ann, NULL);
    struct acl_message match = read_message(pulled.body);
    cr_assert_str_eq(string_of(match.act), "inform");
    cr_assert_str_eq(string_of(match.receivers[0].name), "ann@lab");
    cr_assert_str_eq(string_of(match.content), "((matched (rule_1 :value 30)))");
    cr_assert_str_eq(string_of(acl_find(&match, TEXT("conversation-id"))), "c1");
    cr_assert_str_eq(string_of(acl_find(&match, TEXT("in-reply-to"))), "ask");
    cr_assert_str_empty(pull(ann, quoted_after(pulled.headers, "Trawl-End-Token: ")).body);
    cr_assert_str_empty(pull(bob, NULL).body);
    cr_assert_str_empty(matches(trawl, "rule=rule_1"));

    say(trawl, "(cancel :sender eve@lab :conversation-id c1)", "failure");
    say(trawl, "(unsubscribe :sender eve@lab :content rule_1)", "failure");
    say(trawl, "(cancel :sender ann@lab :conversation-id c1)", "inform");
    cr_assert_eq(pull(ann, NULL).status, 404);
    publish(trawl, "(heat 60)");
    ASSERT_HAS(pull(bob, NULL).body, ":value 60");
    cr_assert_str_eq(matches(trawl, "rule=rule_1&owner=ann%40lab"), "rule_1=30");
    cr_assert_str_eq(e2e_string(appliance_notifications(trawl, ""), "1.owner"), "bob@lab");
    say(trawl, "(unsubscribe : sender bob@lab : content (rule_1))", "inform");
    cr_assert(appliance_stat(trawl, "rules") == 1 && appliance_stat(trawl, "subscriptions") == 0);
    appliance_stop(trawl);
}

Test(agents, a_subscription_with_no_conversation_ends_without_one)
{
    struct appliance *trawl = appliance_start(NULL);
    say(trawl, "(subscribe :sender ann :content \"rule plain onEvent T t getData *\")", "agree");
    say(trawl, "(subscribe :sender ann :conversation-id c :content \"rule kept onEvent T t getData *\")", "agree");
    say(trawl, "(subscribe :sender bob :content \"rule plain onEvent T t getData *\")", "agree");
    expect_failure(appliance_request(trawl, "GET", "/v1/rules/kept", NULL), 404, "--owner");
    say(trawl, "(unsubscribe :sender ann)", "inform");
    say(trawl, "(cancel :sender ann)", "failure");
    cr_assert_eq(json_array_size(list_rules(trawl)), 2);
    cr_assert_str_eq(e2e_string(list_rules(trawl), "0.name"), "kept");
    cr_assert_str_eq(e2e_string(list_rules(trawl), "1.owner"), "bob");
    appliance_stop(trawl);
}

Test(agents, xml_is_answered_in_its_own_dialect)
{
    struct appliance *trawl = appliance_start(NULL);
    const char *rule = "rule mild onEvent heat h getData h.value where h.value &lt; 20";
    const char *fipa = say(trawl,
                           e2e_format("<fipa-message act=\"subscribe\"><sender><agent-identifier><name id=\"a\"/>"
                                      "</agent-identifier></sender><content>%s</content></fipa-message>",
                                      rule),
                           "agree");
    const char *paper =
        "<message><fipa-message>%s</fipa-message><messageparameter><sender>b</sender></messageparameter>"
        "<messageparameter><content>%s</content></messageparameter></message>";
    const char *agreed = say(trawl, e2e_format(paper, "subscribe", rule), "agree");
    say(trawl, e2e_format(paper, "inform", "(heat 15)"), "confirm");
    ASSERT_HAS(pull(fipa, NULL).body, "<messages>\n<fipa-message act=\"inform\">");
    ASSERT_HAS(pull(agreed, NULL).body, "<fipa-message>inform</fipa-message>");
    say(trawl, e2e_format(paper, "unsubscribe", rule), "inform");
    cr_assert_str_eq(e2e_string(list_rules(trawl), "0.owner"), "a");
    cr_assert_eq(appliance_stat(trawl, "rules"), 1);
    appliance_stop(trawl);
}

Test(agents, subscribing_again_renews_and_a_lease_takes_the_rules_with_it)
{
    struct appliance *trawl = appliance_start(NULL);
    const char *first = say(trawl, subscription("ann", "c", 25, ":X-lease 3600"), "agree");
    ASSERT_HAS(first, ":expires");
    say(trawl, subscription("ann", "c", 10, ":X-lease 2h"), "agree");
    publish(trawl, "(heat 15)");
    ASSERT_HAS(pull(first, NULL).body, ":value 15");
    say(trawl, subscription("ann", "c", 10, ":X-lease 0.001"), "agree");
    WAIT_UNTIL(appliance_stat(trawl, "rules") == 0);
    cr_assert_eq(pull(first, NULL).status, 404);
    appliance_stop(trawl);
}

Test(agents, queries_refusals_and_what_is_not_understood)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "event HeatEvent as heat (value number)");
    ASSERT_HAS(say(trawl, "(query-ref :sender a :content \"(class heat)\" :reply-with q)", "inform"),
               "event HeatEvent as heat (value number)");
    say(trawl, "(query-ref :sender a :content \"((class Cold))\")", "refuse");
    say(trawl, "(query-ref :sender a :content \"(weather today)\")", "not-understood");
    say(trawl, "(propose :sender a :content \"(deal)\")", "not-understood");
    ASSERT_HAS(say(trawl, "(inform :sender a :content \"(heat warm)\")", "failure"), "value");
    ASSERT_HAS(say(trawl, "(subscribe :sender a :content \"rule r onEvent heat h getData h.valeu\")", "refuse"), "1:");
    ASSERT_HAS(say(trawl, "(subscribe :content \"rule r onEvent heat h getData *\")", "refuse"), ":sender");
    say(trawl, "(subscribe :sender a)", "refuse");
    say(trawl, subscription("a", "c", 1, ":X-lease soon"), "refuse");
    cr_assert_eq(appliance_stat(trawl, "rules"), 0);

    struct reply reply = appliance_request(trawl, "POST", "/acc", "(inform :content \"");
    cr_assert_eq(reply.status, 400);
    cr_assert_str_eq(string_of(read_message(reply.body).act), "not-understood");
    appliance_stop(trawl);
}
