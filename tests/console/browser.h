/* Headless Chromium, driven through ChromeDriver's WebDriver protocol. Both are found in PATH, and end with the test.
 * The browser can resolve no host, so it reaches only 127.0.0.1. */
#pragma once

#include "tests/e2e/e2e.h"

#define KEY_TAB "\ue004"
#define KEY_ENTER "\ue007"
#define KEY_CONTROL "\ue009"
#define KEY_RELEASE "\ue000" /* of Control */
#define KEY_SELECT_ALL KEY_CONTROL "a" KEY_RELEASE
#define KEY_LEFT "\ue012"

void browser_start(void);
void browser_stop(void);
void browser_open(const char *url);

/* The value of a JavaScript expression, as a string. In it, `all(selector)` gives an array of elements. */
const char *browser_eval(const char *expression);
/* Waits until an expression is true. On failure it shows the page's text. */
void browser_await(const char *expression);
/* Waits until some element that the selector finds is shown, and has the text. */
void browser_await_text(const char *selector, const char *text);

/* These wait for the element. */
void browser_click(const char *selector);
void browser_type(const char *selector, const char *keys);
void browser_click_button(const char *label);
void browser_double_click_button(const char *label);
void browser_await_question(void);
/* Waits for a question, checks that it has the text, and says yes or no. */
void browser_answer(const char *text, bool yes);
void browser_back(void);
void browser_set_width(int pixels);

/* Fails the test if a script has thrown, or the page has broken its own content policy. */
void browser_check_log(void);
/* Writes NAME.png into $TRAWL_SCREENSHOTS, if that is set. */
void browser_screenshot(const char *name);
