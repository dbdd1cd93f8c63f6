#include "tests/console/page.h"

struct appliance *trawl;

void go(const char *view)
{
    browser_open(e2e_format("%s/#/%s", trawl->url, view));
}

void assert_no_markup_got_in(void)
{
    cr_assert_str_eq(browser_eval("all('main img, main script, main a b, main h1 b, .node b').length"), "0");
}

void assert_page_lacks(const char *text)
{
    const char *page = browser_eval("document.body.textContent + location.href + JSON.stringify(sessionStorage) + "
                                    "all('input, textarea').map(control => control.value)");
    cr_assert_not(strstr(page, text), "the page has %s", text);
}

const char *source_of(const char *rule)
{
    return e2e_string(appliance_get(trawl, e2e_format("/v1/rules/%s", rule)), "source");
}

void replace_rule(const char *text)
{
    cr_assert_eq(appliance_request(trawl, "POST", "/v1/rules?replace=true", text).status, 200);
}

const char *add_token(const char *name, const char *roles)
{
    struct run run =
        e2e_run(ARGS(e2e_program("trawlctl"), "token", "add", e2e_path("tokens"), name, roles, "--table"), NULL);
    cr_assert_eq(run.status, 0, "%s", run.err);
    return e2e_format("%.*s", (int)strcspn(run.out, "\n"), run.out);
}

void sign_in(const char *token)
{
    browser_await_text("dialog", "needs a token");
    browser_type("#token", e2e_format("%s" KEY_ENTER, token));
}

void take_steps(void (*const *steps)(void), size_t count)
{
    browser_start();
    for (size_t i = 0; i < count; i++) {
        steps[i]();
        browser_check_log();
    }
    browser_stop();
    appliance_stop(trawl);
}
