/* Runs the examples in the manual. A fenced block's opening line says what it is:
 *
 *     rdl                    must compile
 *     json events [FLAG]     input for the rules above it
 *     csv FILE               a file for that flag to name
 *     json notifications     what those must give
 *     rdl wrong, text error  rules that must not compile, and the message, which may also be a warning */
#include "tests/cases/expect.h"

#include <unistd.h>

struct page {
    const char *name;
    const char *flag; /* of the last events, or NULL */
    unsigned runs, inputs;
};

static void run_block(struct page *page, const char *label, const char *body)
{
    const char *trawlctl = e2e_program("trawlctl");
    if (!strcmp(label, "rdl") || !strcmp(label, "rdl wrong")) {
        e2e_write("rules.rdl", body);
        struct run check = e2e_run(ARGS(trawlctl, "check", "rules.rdl"), NULL);
        cr_assert_eq(check.status, !strcmp(label, "rdl wrong"), "%s:\n%s%s", page->name, body, check.err);
    } else if (!strcmp(label, "text error")) {
        struct run check = e2e_run(ARGS(trawlctl, "check", "rules.rdl"), NULL);
        cr_assert(strstr(check.err, body), "%s shows another message than:\n%s", page->name, check.err);
    } else if (text_starts_with(text_of(label), TEXT("json events"))) {
        e2e_write("events.jsonl", body);
        page->flag = strstr(label, "--");
        page->inputs++;
    } else if (text_starts_with(text_of(label), TEXT("csv "))) {
        e2e_write(label + strlen("csv "), body);
    } else if (!strcmp(label, "json notifications")) {
        struct run run = e2e_run(ARGS(trawlctl, "run", "rules.rdl", "events.jsonl", "--json", page->flag), NULL);
        expect_notifications(e2e_format("%s, example %u", page->name, ++page->runs), run, body);
    } else {
        cr_assert(!strcmp(label, "text") || !strcmp(label, "sh"), "%s has a block labelled '%s'", page->name, label);
    }
}

static struct page check_blocks(const char *name)
{
    struct page page = {name};
    const char *at = e2e_read(e2e_format("%s/docs/%s", TRAWL_SOURCE_DIR, name));
    cr_assert_eq(chdir(e2e_path(".")), 0);
    while ((at = strstr(at, "\n```"))) {
        const char *label = at + strlen("\n```"), *label_end = strchrnul(label, '\n');
        const char *end = strstr(label_end, "\n```\n");
        cr_assert_not_null(end, "%s has an open block", name);
        run_block(&page, e2e_format("%.*s", (int)(label_end - label), label),
                  e2e_format("%.*s", (int)(end - label_end), label_end + 1));
        at = end + strlen("\n```");
    }
    return page;
}

static void run_page(const char *name)
{
    struct page page = check_blocks(name);
    cr_assert(page.runs > 0 && page.runs == page.inputs);
}

Test(manual, reference)
{
    run_page("rdl.md");
}

Test(manual, windows)
{
    run_page("windows.md");
}

Test(manual, chaining)
{
    run_page("chaining.md");
}

Test(manual, sequences)
{
    run_page("sequences.md");
}

Test(manual, tables)
{
    run_page("tables.md");
}

Test(manual, functions)
{
    run_page("functions.md");
}

/* Its examples share their events. */
Test(manual, esper)
{
    cr_assert_geq(check_blocks("esper.md").runs, 30);
}

Test(manual, layouts)
{
    check_blocks("layouts.md");
}

Test(manual, costs)
{
    check_blocks("costs.md");
}

Test(manual, cookbook)
{
    run_page("cookbook.md");
}
