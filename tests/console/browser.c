#include "tests/console/browser.h"

#include <unistd.h>

#define ELEMENT_KEY "element-6066-11e4-a52e-4f735466cecf"

static const char *base;

/* Takes `body`, which may be NULL. */
static struct reply attempt(const char *method, const char *path, json_t *body)
{
    char *text = body ? json_dumps(body, 0) : NULL;
    struct reply reply = e2e_http(method, e2e_format("%s%s", base, path), ARGS("Content-Type: application/json"),
                                  text ? text_of(text) : (struct text){0});
    free(text);
    json_decref(body);
    return reply;
}

static json_t *command(const char *method, const char *path, json_t *body)
{
    struct reply reply = attempt(method, path, body);
    cr_assert_eq(reply.status, 200, "%s: %ld %.600s", path, reply.status, reply.body);
    return e2e_at(reply.json, "value");
}

void browser_start(void)
{
    uint16_t port = e2e_free_port();
    process_start(ARGS("env", e2e_format("HOME=%s", e2e_path("")), e2e_format("TMPDIR=%s", e2e_path("")),
                       "chromedriver", e2e_format("--port=%u", port)),
                  NULL);
    base = e2e_format("http://127.0.0.1:%u", port);
    WAIT_UNTIL(attempt("GET", "/status", NULL).status == 200);
    /* Chromium's sandbox does not start as root. */
    json_t *flags = json_pack("[s,s,s,s,s,s,s,s,s,s,s,s*]", "--headless", "--disable-gpu", "--disable-quic",
                              "--no-first-run", "--disable-background-networking", "--disable-component-update",
                              "--disable-sync", "--remote-debugging-pipe", "--window-size=1280,900",
                              "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                              e2e_format("--user-data-dir=%s", e2e_path("profile")), geteuid() ? NULL : "--no-sandbox");
    json_t *session = command("POST", "/session",
                              json_pack("{s:{s:{s:{s:o},s:{s:s},s:{s:I}}}}", "capabilities", "alwaysMatch",
                                        "goog:chromeOptions", "args", flags, "goog:loggingPrefs", "browser", "SEVERE",
                                        "timeouts", "implicit", (json_int_t)(E2E_PATIENCE / MILLISECOND / 2)));
    base = e2e_format("%s/session/%s", base, e2e_string(session, "sessionId"));
}

void browser_stop(void)
{
    command("DELETE", "", NULL);
}

void browser_open(const char *url)
{
    command("POST", "/url", json_pack("{s:s}", "url", url));
}

static const char *evaluate(const char *expression, json_t *arguments)
{
    const char *script =
        e2e_format("const all = selector => [...document.querySelectorAll(selector)]; return String(%s);", expression);
    return json_string_value(
        command("POST", "/execute/sync", json_pack("{s:s,s:O}", "script", script, "args", arguments)));
}

const char *browser_eval(const char *expression)
{
    json_t *none = json_array();
    const char *value = evaluate(expression, none);
    json_decref(none);
    return value;
}

static void await(const char *expression, json_t *arguments, const char *wanted)
{
    for (nanos start = clock_monotonic(); strcmp(evaluate(expression, arguments), "true") != 0; usleep(30000))
        if (clock_monotonic() - start > E2E_PATIENCE)
            cr_assert_fail("gave up waiting for %s; the page says:\n%.1500s", wanted,
                           browser_eval("document.body.innerText"));
    json_decref(arguments);
}

void browser_await(const char *expression)
{
    await(expression, json_array(), expression);
}

void browser_await_text(const char *selector, const char *text)
{
    await("all(arguments[0]).some(element => element.checkVisibility() && element.textContent.includes(arguments[1]))",
          json_pack("[s,s]", selector, text), e2e_format("<%s> in %s", text, selector));
}

static void act(const char *using, const char *locator, const char *action, json_t *body)
{
    json_t *element = command("POST", "/element", json_pack("{s:s,s:s}", "using", using, "value", locator));
    command("POST", e2e_format("/element/%s/%s", e2e_string(element, ELEMENT_KEY), action), body);
}

void browser_click(const char *selector)
{
    act("css selector", selector, "click", json_object());
}

void browser_click_button(const char *label)
{
    act("xpath", e2e_format("//button[.='%s']", label), "click", json_object());
}

void browser_type(const char *selector, const char *keys)
{
    act("css selector", selector, "value", json_pack("{s:s}", "text", keys));
}

/* The pause lets the first click's work finish, as it does for a person. */
void browser_double_click_button(const char *label)
{
    json_t *element = command("POST", "/element",
                              json_pack("{s:s,s:s}", "using", "xpath", "value", e2e_format("//button[.='%s']", label)));
    json_t *actions = json_pack("[{s:s,s:O,s:i,s:i}]", "type", "pointerMove", "origin", element, "x", 0, "y", 0);
    for (int i = 0; i < 4; i++)
        json_array_append_new(actions,
                              json_pack("{s:s,s:i}", "type", i % 2 ? "pointerUp" : "pointerDown", "button", 0));
    json_array_insert_new(actions, 3, json_pack("{s:s,s:i}", "type", "pause", "duration", 60));
    command("POST", "/actions",
            json_pack("{s:[{s:s,s:s,s:o}]}", "actions", "type", "pointer", "id", "mouse", "actions", actions));
}

void browser_await_question(void)
{
    WAIT_UNTIL(attempt("GET", "/alert/text", NULL).status == 200);
}

void browser_answer(const char *text, bool yes)
{
    browser_await_question();
    const char *question = json_string_value(command("GET", "/alert/text", NULL));
    cr_assert(strstr(question, text), "the page asks: %s", question);
    command("POST", yes ? "/alert/accept" : "/alert/dismiss", json_object());
}

void browser_back(void)
{
    command("POST", "/back", json_object());
}

void browser_set_width(int pixels)
{
    command("POST", "/goog/cdp/execute",
            json_pack("{s:s,s:{s:i,s:i,s:i,s:b}}", "cmd", "Emulation.setDeviceMetricsOverride", "params", "width",
                      pixels, "height", 900, "deviceScaleFactor", 1, "mobile", false));
}

void browser_check_log(void)
{
    json_t *entries = command("POST", "/se/log", json_pack("{s:s}", "type", "browser"));
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        cr_assert_str_eq(e2e_string(entry, "source"), "network", "%s", e2e_string(entry, "message"));
    }
}

void browser_screenshot(const char *name)
{
    const char *folder = getenv("TRAWL_SCREENSHOTS");
    if (!folder)
        return;
    struct run run = e2e_run(ARGS("sh", "-c", "base64 -d >\"$0\"", e2e_format("%s/%s.png", folder, name)),
                             json_string_value(command("GET", "/screenshot", NULL)));
    cr_assert_eq(run.status, 0, "%s", run.err);
}
