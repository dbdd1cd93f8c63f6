/* What the tests of the console in a browser share. */
#pragma once

#include "tests/console/browser.h"
#include "tests/daemon/support.h"

#define MARKUP "<img src=x onerror=alert(1)><script>alert(2)</script>"
#define TEXT_AREA "all('.code textarea')[0].value"

/* The appliance whose console is open. */
extern struct appliance *trawl;

void go(const char *view);
void assert_no_markup_got_in(void);
void assert_page_lacks(const char *text);
const char *source_of(const char *rule);
/* As someone else would, behind the page's back. */
void replace_rule(const char *text);
/* Adds it to the file "tokens", and returns it. */
const char *add_token(const char *name, const char *roles);
void sign_in(const char *token);

/* Runs them in one browser, and then stops the appliance. */
void take_steps(void (*const *steps)(void), size_t count);
