/* `trawlctl delta import`. */
#include "tests/tool/trawlctl.h"

#include <sys/stat.h>
#include <unistd.h>

#define SQLITE_PAGES "/usr/share/doc/sqlite3"

/* "FROM|LABEL|TO" a line. */
static const char *links_of(struct run run)
{
    const char *lines = "";
    json_t *links = e2e_json_lines(run.out), *link;
    size_t i;
    json_array_foreach (links, i, link)
        lines = e2e_format("%s%s|%s|%s\n", lines, e2e_string(link, "from"), e2e_string(link, "label"),
                           e2e_string(link, "to"));
    return lines;
}

static const char *import_page(const char *html)
{
    e2e_write("p.html", html);
    return links_of(EXPECT_EXIT(CTL(NULL, "delta", "import", e2e_path(".")), 0, ""));
}

Test(import, links_are_resolved_as_a_browser_would)
{
    static const char *const cases[][2] = {
        {"b.html#part", "http://h/top/d/b.html"},
        {"#part", "http://h/top/d/a%20%231.html"},
        {"", "http://h/top/d/a%20%231.html"},
        {"?q=1&amp;r=a b", "http://h/top/d/a%20%231.html?q=1&r=a%20b"},
        {"a %231.html", "http://h/top/d/a%20%231.html"},
        {" ../x/.././caf%c3%a9%7E.html\n", "http://h/top/café~.html"},
        {"café%2Fb%ff", "http://h/top/d/café%2Fb%FF"},
        {"..\\b.html", "http://h/top/b.html"},
        {"../../../../b.html", "http://h/b.html"},
        {"/b.html", "http://h/b.html"},
        {".", "http://h/top/d/index.htm"},
        {"..", "http://h/top/"},
        {"../d", "http://h/top/d/index.htm"},
        {"//Other.example", "http://other.example/"},
        {"HTTPS://user:secret@Other.example:443/a/../B?c#d", "https://other.example/B?c"},
        {"http://[::1]:8080", "http://[::1]:8080/"},
    };
    const char *html = "<a href=mailto:a@b>m</a><a href='javascript:go()'>j</a><a name=n>n</a>", *expected = "";
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        html = e2e_format("%s<a href=\"%s\">%zu</a>", html, cases[i][0], i);
        expected = e2e_format("%shttp://h/top/d/a%%20%%231.html|%zu|%s\n", expected, i, cases[i][1]);
    }
    cr_assert_eq(mkdir(e2e_path("d"), 0700), 0);
    cr_assert_eq(symlink("..", e2e_path("d/loop")), 0);
    e2e_write("d/a #1.html", html);
    e2e_write("d/index.htm", "");
    struct run run = CTL(NULL, "delta", "import", e2e_path("./"), "--base", "http://H:80/top");
    const char *links = links_of(EXPECT_EXIT(run, 0, "16 links from 2 pages; left out 2"));
    cr_expect_str_eq(links, expected, "%s", links);
}

Test(import, labels_bases_and_broken_markup)
{
    static const char *const cases[][2] = {
        {"<A HREF=x>\n One&nbsp; <b>two</b> <i>&lt;3</i><br>four </A>", "p.html|One two <3 four|x\n"},
        {"<a href=x><img alt=Logo></a><a href=y><img alt=no>Text</a><map><area href=z alt=Area></map>",
         "p.html|Logo|x\np.html|Text|y\np.html|Area|z\n"},
        {"<a href=x>one<a href=y>two", "p.html|one|x\np.html|two|y\n"},
        {"<!-- <a href=x>c</a> --><script>'<a href=y>'</script><a href=z>z<script>s</script></a>", "p.html|z|z\n"},
        {"<html><body></body></html><a href=x>late</a>", "p.html|late|x\n"},
        {"<a href=x>x</a><base href=sub/><base href=no/>", "p.html|x|sub/x\n"},
        {"<base href='https://far.example/a/b'><a href=c>c</a>", "p.html|c|https://far.example/a/c\n"},
        {"<a href=/>root</a>", "p.html|root|/\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *links = import_page(cases[i][0]);
        cr_expect_str_eq(links, cases[i][1], "%s gave %s", cases[i][0], links);
    }
    const char *deep = "<a href=x>deep</a>";
    for (int i = 0; i < 100; i++)
        deep = e2e_format("<div><font><div><font><div><font>%s", deep);
    cr_expect_str_eq(import_page(deep), "p.html|deep|x\n");
    cr_expect_str_eq(import_page(e2e_format("<a href=x>%01023dé and more</a>", 0)),
                     e2e_format("p.html|%01023d|x\n", 0));
}

Test(import, character_sets)
{
    static const char *const cases[][2] = {
        {"<a href=x>café</a>", "café"},
        {"\xef\xbb\xbf<meta charset=koi8-r><a href=x>café</a>", "café"},
        {"<?xml version='1.0' encoding='iso-8859-1'?><a href=x>caf\xe9</a>", "café"},
        {"<meta charset=latin1>\x81<a href=x>caf\xe9 \x80</a>", "café €"},
        {"<meta charset='KOI8-R'><a href=x>\xc4\xc1</a>", "да"},
        {"<meta http-equiv=content-type content='text/html; charset=Shift_JIS'><a href=x>\x93\xfa</a>", "日"},
        {"<meta charset=utf-8>\xff<a href=x>é\xff</a>", "é\xef\xbf\xbd"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *links = import_page(cases[i][0]);
        cr_expect_str_eq(links, e2e_format("p.html|%s|x\n", cases[i][1]), "%zu gave %s", i, links);
    }
    static const char *const writers[] = {"printf '<a href=x>é</a>' | iconv -f UTF-8 -t UTF-16",
                                          "printf 'a\\0b<a href=x>é</a>'"};
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        const char *command = e2e_format("%s > $2/p.html && $1 delta import $2", writers[i]);
        struct process *import = shell_start(command, e2e_path("."));
        cr_assert_eq(process_wait(import), 0);
        cr_expect_str_eq(each_member(process_out(import), "label"), "\"é\"");
    }
    e2e_write("p.html", "<p>\n<a href=x>\xe4\xe0</a>");
    EXPECT_HAS(CTL(NULL, "delta", "import", e2e_path(".")).err, "p.html:2: warning: bytes that are not valid");
    e2e_write("p.html", "<meta charset=martian><a href=x>\xe4\xe0</a>");
    e2e_write("q.html", "<a href=y>y</a>");
    struct run run = CTL(NULL, "delta", "import", e2e_path("."));
    cr_expect_str_eq(links_of(EXPECT_EXIT(run, 1, "p.html: error: the character set 'martian'")), "q.html|y|y\n");
    EXPECT_HAS(CTL(NULL, "delta", "import", e2e_path("."), "--charset", "cp1251").out, "да");
}

Test(import, nothing_is_fetched)
{
    const char *secret = e2e_write("secret.txt", "<a href=leak>leak</a>");
    const char *links = import_page(e2e_format("<!DOCTYPE html SYSTEM 'file://%s' [<!ENTITY e SYSTEM 'file://%s'>]>"
                                               "<iframe src=secret.txt></iframe><a href=secret.txt>&e;</a>",
                                               secret, secret));
    cr_expect_str_eq(links, "p.html|&e;|secret.txt\n");
}

Test(import, mistakes)
{
    EXPECT_EXIT(CTL(NULL, "delta", "import", e2e_path(".")), 1, "has no pages");
    EXPECT_EXIT(CTL(NULL, "delta", "import", e2e_path("absent")), 1, "absent: cannot be opened");
    EXPECT_EXIT(CTL(NULL, "delta", "import", e2e_write("p.html", "")), 1, "is not a folder");
    EXPECT_EXIT(CTL(NULL, "delta", "import", ".", "--base", "example.org"), 2, "--base takes the folder's URL");
    EXPECT_EXIT(CTL(NULL, "delta", "import", ".", "--charset", "martian"), 2, "iconv -l");
    cr_assert_eq(truncate(e2e_path("p.html"), 65 << 20), 0);
    EXPECT_EXIT(CTL(NULL, "delta", "import", e2e_path(".")), 1, "over the limit of 64 MiB");
}

Test(import, the_sqlite_manual)
{
    if (access(SQLITE_PAGES "/lang_select.html", R_OK) != 0)
        cr_skip_test("Debian's sqlite3-doc is not installed, or its pages were left out");
    struct run import = CTL(NULL, "delta", "import", SQLITE_PAGES);
    EXPECT_HAS(EXPECT_EXIT(import, 0, "").out, "\"from\":\"c3ref/open.html\",\"label\":\"Home\",\"to\":\"index.html\"");
    const char *links = e2e_write("links.jsonl", import.out);

    struct run run = CTL(NULL, "delta", "--file", links,
                         "let home = \"index.html\"; {x | x in LTC(home) & exists y in x. Occur(\"ietf.org\", y)}");
    EXPECT_HAS(EXPECT_EXIT(run, 0, "").out, "\"vertex\":\"json1.html\"");

    /* Each holds for any sound site, and sets one construct against another. */
    run = CTL(NULL, "delta", "--file", links,
              "let home = \"index.html\"; let pages = {x | x in {home} + TC(home)};"
              "let edges = {l: <x, y> | x in pages & l: y in x};"
              "let back = fix q. (q = q + {x | x in All & exists y in x. (y is home or y is in q)});"
              "\"c3ref/open.html\" is in pages & \"lang_select.html\" is in back & "
              "(forall x in All. (x is in back & home is in TC(x)) or (x is not in back & home is not in TC(x))) & "
              "fix r. (r = r + home + U(r)) = TC(home) & LTC(home) != TC(home) & D(edges, home) = home & "
              "D({l: p | l: p in edges & l != \"VACUUM\"}, home) != home");
    cr_expect_str_eq(run.out, "{\"value\":true}\n", "%s", run.err);
}
