/* Pages on other sites, by the headers that a browser sends for them. */
#include "ctl/http/origin.h"
#include "tests/access/support.h"

static struct reply get(struct appliance *trawl, const char *path, const char *const *headers)
{
    return e2e_http("GET", e2e_format("%s%s", trawl->url, path), headers, (struct text){0});
}

Test(browsers, hosts_and_origins)
{
    struct host_names names = {0};
    struct error error;
    cr_assert(host_names_add(&names, "trawl.example,,b", &error) && !host_names_add(&names, "a:80", &error));
    const char *const own[] = {
        "", "127.0.0.1", "10.1.2.3:80", "[::1]:7401", "LocalHost:1", "localhost.", "Trawl.example:7401", "b"};
    const char *const foreign[] = {
        "localhost.example", "127.0.0.1.example:7401", "x.trawl.example", "trawl.exampl", ":80", ".",
        "[example]",         "localhost:80@example"};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        cr_assert(host_is_own(text_of(own[i]), &names), "%s", own[i]);
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        cr_assert_not(host_is_own(text_of(foreign[i]), &names), "%s", foreign[i]);
    cr_assert(origin_is_own(TEXT("http://a:1"), TEXT("A:1"), false) &&
              origin_is_own(TEXT("https://a"), TEXT("a"), false));
    cr_assert_not(origin_is_own(TEXT("http://a:1"), TEXT("a:1"), true) ||
                  origin_is_own(TEXT("http://a:12"), TEXT("a:1"), false) ||
                  origin_is_own(TEXT("http://"), TEXT(""), false) || origin_is_own(TEXT("null"), TEXT("null"), false));
}

Test(browsers, another_site_can_neither_drive_nor_read_the_api)
{
    struct appliance *trawl = appliance_start(ARGS("--allow-host", "trawl.example"));
    const char *const *const strangers[] = {
        ARGS("Origin: http://other.example"),
        ARGS("Origin: http://127.0.0.1:1"),
        ARGS("Host: rebound.example:7401", "Origin: http://rebound.example:7401", "Sec-Fetch-Site: same-origin"),
        ARGS("Host: rebound.example:7401"),
        ARGS("Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"),
        ARGS("Sec-Fetch-Site: same-site", "Sec-Fetch-Dest: script"),
    };
    const char *rules = e2e_format("%s/v1/rules", trawl->url);
    for (size_t i = 0; i < COUNT_OF(strangers); i++) {
        expect_status(e2e_http("POST", rules, strangers[i], TEXT(HOT_RULE)), 403);
        expect_status(get(trawl, "/v1/notifications", strangers[i]), 403);
    }
    cr_assert_eq(appliance_stat(trawl, "rules"), 0);
    cr_assert_null(strcasestr(e2e_http("OPTIONS", rules, strangers[0], (struct text){0}).headers, "Access-Control"));

    expect_status(get(trawl, "/healthz", strangers[4]), 200);
    expect_status(get(trawl, "/healthz", strangers[5]), 403);
    struct reply own =
        e2e_http("POST", rules,
                 ARGS("Host: trawl.example:7401", "Origin: http://trawl.example:7401", "Sec-Fetch-Site: same-origin"),
                 TEXT(HOT_RULE));
    expect_status(own, 200);
    ASSERT_HAS(own.headers, "Cross-Origin-Resource-Policy: same-origin");
    appliance_stop(trawl);

    trawl->flags = ARGS("--tokens", tokens_file());
    appliance_restart(trawl);
    expect_status(get(trawl, "/v1/stats", ARGS("Host: any.example", "Authorization: Bearer " BOB)), 200);
    expect_status(get(trawl, "/v1/stats", ARGS("Origin: http://other.example", "Authorization: Bearer " BOB)), 403);
    appliance_stop(trawl);
}
