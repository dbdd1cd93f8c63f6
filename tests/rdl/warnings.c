#include "tests/rdl/compile.h"

#define RULE "rule r onEvent E e getData "
#define WHERE RULE "* where "
#define TYPED "event E (price int, name string) table T (id int, note string)\n"
#define HAVING(window) RULE "e.k " window " having "

static void expect_quiet(const char *source)
{
    struct rdl_unit *unit = compile_ok(source);
    cr_expect_eq(unit->warning_count, 0, "%s: %s", source, unit->warnings[0].message);
    rdl_unit_free(unit);
}

Test(warnings, text_that_a_function_cannot_give)
{
    expect_warning(WHERE "lower(e.x) == @'ABC'", "write that in lower case");
    expect_warning(WHERE "@'Abc' != lower(e.x)", "no capital letters");
    expect_warning(WHERE "upper(e.x) contains @'ABc'", "write that in upper case");
    expect_warning(WHERE "lower(e.x) startsWith @'C:'", "lower case");
    expect_warning(WHERE "trim(lower(e.x)) endsWith @'.EXE'", "lower case");
    expect_warning(WHERE "lower(e.x) not in ('a', @'B')", "lower case");
    expect_warning(WHERE "split(lower(e.x), ',')[0] == @'B'", "lower case");
    expect_warning(WHERE "lower(e.x) matches @/^Error.+$/", "lower case");
    expect_warning(WHERE "trim(e.x) startsWith @' a'", "remove the space");
    expect_warning(WHERE "substr(e.x, 2, 3) == @'abcd'", "at most 3 characters");
    expect_quiet(WHERE "lower(e.x) == 'É1-a' and lower(e.y) > 'A' and upper(lower(e.x)) == 'A' and "
                       "lower(e.x) matches /\\S|A/ and lower(e.x) matches /A/i and trim(e.x) startsWith 'a ' and "
                       "trim(e.x) contains ' ' and substr(e.x, 0, 2) == 'éé' and concat(lower(e.x), e.y) == 'A'");
}

Test(warnings, operands_of_a_kind_that_cannot_work)
{
    expect_warning(WHERE "e.a + @'x' == 'ax'", "concat(a, b)");
    expect_warning(RULE "@lower(e.a) * 2 as n", "convert a string with number()");
    expect_warning(RULE "sum(@e.x > 1) as n within 1s", "if(test, 1, 0)");
    expect_warning(RULE "concat(e.a, @e.b / 2) as s", "round()");
    expect_warning(RULE "trim(@split(e.a, ',')) as s", "any()");
    expect_warning(RULE "* groupBy @split(e.a, ',')", "is a list");
    expect_warning(WHERE "@e.a + 1", "compare it");
    expect_warning(WHERE "e.x and @len(e.a)", "compare it");
    expect_warning(WHERE "@len(e.x) startsWith '1'", "is an integer");
    expect_warning(WHERE "e.x startsWith @1", "write text in quotes");
    expect_warning(TYPED RULE "max(@e.name) as n within 1s", "is a string");
    expect_warning(TYPED WHERE "lower(@e.price) == 'a'", "is an integer");
    expect_warning(TYPED WHERE "@e.name[0] == 'a'", "substr()");
    expect_warning(TYPED WHERE "@T[e.price] == 'a'", "columns");
    expect_warning(TYPED WHERE "exists T[@e.name]", "no row is ever found");
    expect_warning(TYPED "rule r onEvent F f getData @len(f.x) as name emit E", "is dropped");
    expect_quiet(TYPED "rule r onEvent F f getData f.x / 2 as price, concat(f.a, 1, round(f.b / 2)) as name, "
                       "if(f.a, 1, 'x') + 1 as n, coalesce(f.a, 'x') * 2 as m, T[f.x * 1.0].note as o emit E");
}

Test(warnings, tests_across_kinds)
{
    expect_warning(WHERE "extract(e.x, /\\d+/) == @404", "convert with number()");
    expect_warning(WHERE "hour(time(e)) in (1, @'2')", "never match");
    expect_warning(WHERE "number(e.x) > @lower(e.y)", "never match");
    expect_warning(WHERE "split(e.x, ',') contains @1", "never match");
    expect_warning(WHERE "cidr(e.x, '10.0.0.0/8') == @'true'", "without quotes");
    expect_warning(WHERE "@(e.x > 1) < e.y", "no order");
    expect_warning(WHERE "@split(e.x, ',') == e.y", "only with a literal");
    expect_quiet(WHERE "split(e.x, ',') == 'a' and split(e.x, ',') contains e.y and e.l contains 1 and len(e.x) == 2.0 "
                       "and lower(e.x) == e.y and 1 == 2");
}

Test(warnings, numbers_out_of_reach)
{
    expect_warning(WHERE "hour(time(e)) >= @24", "from 0 to 23");
    expect_warning(WHERE "weekday(time(e)) in (6, @0)", "from 1 to 7");
    expect_warning(WHERE "@0 > abs(e.x)", "at least 0");
    expect_warning(WHERE "len(e.x) == @1.5", "a whole number");
    expect_warning(WHERE "bitand(e.x, 4) == @1", "bits of 4");
    expect_warning(HAVING("within 10 events") "count() > @10", "from 1 to 10");
    expect_warning(HAVING("every 10 events") "count() < @10", "always 10");
    expect_warning("rule r onEvent F f{2,4} -> S s getData * within 1s having count(f) > @4", "from 2 to 4");
    expect_warning(HAVING("within 2 events") "@prev(e.x, 2) > 1", "too short");
    expect_warning(RULE "@e.x % 0 as n", "other than 0");
    expect_warning(RULE "@substr(e.x, -1, 1) as n", "from the end");
    expect_warning(RULE "@split(e.x, '') as n", "separator");
    expect_quiet(HAVING("within 2 events") "hour(e.t) <= 0 and weekday(e.t) >= 7 and len(e.x) != -1 and "
                                           "count() == 2 and prev(e.x) > 1 and bitand(e.x, 6) == 2");
}

Test(warnings, an_empty_window_never_fires)
{
    expect_warning(HAVING("every 1m") "@count() < 2", "E a -> not E b");
    expect_warning(HAVING("every 1m") "@count() == 0", "absence");
    expect_warning(HAVING("within 5m every 1m") "@e.k == 1 and 3 >= distinct(e.x)", "absence");
    expect_warning(HAVING("session 1m") "@not count() > 1 or max(e.x) > 1", "absence");
    expect_warning(HAVING("within 1m") "@count() == 0", "absence");
    expect_quiet(HAVING("every 1m") "count() < 2 and count() > 0");
    expect_quiet(HAVING("every 1m") "count() == 1 or sum(e.x) < 2");
    expect_quiet(HAVING("within 1m") "count() < 2");
}

Test(warnings, conditions_that_contradict_each_other)
{
    expect_warning(WHERE "e.x == 404 and e.y and @e.x == 500", "join them with 'or'");
    expect_warning(WHERE "e.x < 3 and @5 < e.x", "no single value");
    expect_warning(WHERE "e.x >= 3 and @e.x < 3.0", "no single value");
    expect_warning(WHERE "e.x != 'a' or @e.x != 'b'", "not in");
    expect_quiet(WHERE "e.x >= 3 and e.x <= 3 and e.x != 4 and e.y == 4 and e.x > 2 and (e.z == 1 or e.z == 2) and "
                       "(e.w < 5 or e.w >= 5) and e.v != 1 and e.v != 2");
}

Test(warnings, a_string_that_was_meant_raw)
{
    expect_warning(WHERE "e.x == \"@\\temp\\new\"", "r\"\\temp\\new\"");
    expect_warning(WHERE "e.x == 'C:@\\temp files'", "raw string");
    expect_warning(WHERE "e.x endsWith 'Windows@\\notepad.exe'", "raw string");
    expect_warning(WHERE "e.x == 'CORP@\\bob'", "raw string");
    expect_warning(WHERE "e.x == 'users@\\tom\\notes'", "raw string");
    expect_warning(WHERE "search(e, 'C:\\\\Users@\\tom')", "every backslash");
    expect_quiet(WHERE "e.x in (r'\\temp\\new', 'C:\\\\temp\\\\new', 'a\\tb\\tc', 'one\\ntwo', '\\r\\n', '\\t', "
                       "'\\tat java.lang', 'Error:\\nno such file', '\\u0009emp', 'say \\'no\\'')");
}
