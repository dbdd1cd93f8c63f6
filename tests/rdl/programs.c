#include "tests/rdl/compile.h"

#include <unistd.h>

static void expect_written(const char *condition, const char *canonical)
{
    struct buffer source = {0}, out = {0};
    buffer_printf(&source, "table T (k string, note string) rule r onEvent E e, F not getData * where %s", condition);
    struct rdl_unit *unit = compile_ok(buffer_string(&source));
    const struct program *program = unit->rules[0].program;
    rdl_write_expr(&out, program, program_first(program, program->where));
    cr_expect_str_eq(buffer_string(&out), canonical ? canonical : condition);
    rdl_unit_free(unit);
    buffer_free(&source);
    buffer_free(&out);
}

Test(programs, expressions_group_as_the_grammar_says)
{
    expect_written("(e.a or ((e.b AND (e.c and e.d)) or !(e.f == 1)))", "e.a or e.b and e.c and e.d or not e.f == 1");
    expect_written("((e.a - e.b) - (e.c - (e.d * 2))) % 3 > -(e.x)", "(e.a - e.b - (e.c - e.d * 2)) % 3 > -e.x");
    expect_written("e.a - -(5) == -9223372036854775808", "e.a - -5 == -9223372036854775808");
    expect_written("not (e.a in (1, 2.50, 'x\\'\\u00e9\\u0000'))", "e.a not in (1, 2.5, \"x'é\\u0000\")");
    expect_written("cidr(e.ip, '10.1.2.3/8')", "cidr(e.ip, \"10.0.0.0/8\")");
    expect_written("(e.a or e.b) and (e.c < 1) == true", NULL);
    expect_written("not not.in and exists e.`Wind Speed`.where and e.sıcaklık.温度 > time(not)", NULL);
    expect_written("e.a / 2 > 1 and extract(e.s, /a\\/(#\\\\)/i) matches /\"/ and e.q == \"“x”\"", NULL);
}

Test(programs, lists_tables_and_functions_are_written_back)
{
    expect_written("e.a[0].b.c[-1][e.i + 1] == split(e.s, \",\")[2] and exists e.a[0].`x y`", NULL);
    expect_written("exists T[e.a] and T[lower(e.b)].note == \"x\" and (e.a + 1)[0] == 1", NULL);
    expect_written(
        "any(a in e.x, all(b in a.y, b > a.z[0]) and exists a) or any(c in e.x, c)",
        "any(item in e.x, all(item2 in item.y, item2 > item.z[0]) and exists item) or any(item in e.x, item)");
    expect_written("search(e, r'C:\\temp\\') or search(e.a, R\"'\\n\")",
                   "search(e, \"C:\\\\temp\\\\\") or search(e.a, \"'\\\\n\")");
    expect_written("HOUR(time(e), '+02:00') < weekday(e.t)", "hour(time(e), \"+02:00\") < weekday(e.t)");
    expect_written("concat(e.a, 1, coalesce(e.b, substr(trim(upper(e.c)), 0, len(e.d)))) == e.e", NULL);
    expect_written("distance(floor(e.a), ceil(e.b), round(e.c), sqrt(log(pow(e.d, 2)))) > 1", NULL);
}

Test(programs, newer_keywords_are_still_names)
{
    struct rdl_unit *unit = compile_ok(
        "event table as emit (every int, session int, labels string, events int, only int, any int, r string)\n"
        "table table (network string) table not (k int)\n"
        "rule table onEvent table consume, not r getData consume.every as emit, r.all as table where r.r == 'x'\n"
        "rule emit onEvent every session -> any all getData session.first, all.last where exists not[all.x]\n"
        "  and table[all.y].network == 'a' within 1s consume session emit only only labels labels = 1\n"
        "layout L bigEndian type text(1) at 0 length u8 at 1 message \"A\" r (x u8 at 2) table after (k int)");
    cr_expect_eq(unit->rule_count, 2);
    cr_expect(text_equal(program_emitted_type(unit->rules[1].program), TEXT("only")));
    rdl_unit_free(unit);
}

static void expect_window(const char *clauses, enum window_kind window, nanos within, nanos step, uint32_t events)
{
    struct buffer source = {0};
    buffer_printf(&source, "rule r onEvent E e getData count(e) as n %s", clauses);
    struct rdl_unit *unit = compile_ok(buffer_string(&source));
    const struct program *program = unit->rules[0].program;
    cr_expect(program->kind == RULE_AGGREGATE && program->window == window && program->within == within &&
                  (window == WINDOW_SESSION ? program->session : program->every) == step &&
                  program->window_events == events && program->uses_time == !events &&
                  program_has_deadlines(program) == (step > 0),
              "%s", clauses);
    cr_expect_eq(program_first(program, program->items)->words, 1);
    rdl_unit_free(unit);
    buffer_free(&source);
}

Test(programs, each_window_is_recognised)
{
    const nanos none = PROGRAM_NO_DURATION;
    expect_window("within 2s", WINDOW_SLIDING, 2 * SECOND, none, 0);
    expect_window("every 2s", WINDOW_HOPPING, 2 * SECOND, 2 * SECOND, 0);
    expect_window("every 2 s within 20000s", WINDOW_HOPPING, 20000 * SECOND, 2 * SECOND, 0);
    expect_window("session 3s", WINDOW_SESSION, none, 3 * SECOND, 0);
    expect_window("session 3s within 2s", WINDOW_SESSION, 2 * SECOND, 3 * SECOND, 0);
    expect_window("within 10 EVENTS", WINDOW_LAST_EVENTS, none, none, 10);
    expect_window("every 1 events", WINDOW_BATCH, none, none, 1);
}

Test(programs, counted_variables_keep_their_bounds)
{
    struct rdl_unit *unit = compile_ok(
        "rule a onEvent not N n -> A a+ -> B b -> C c* -> D d -> E e{2,5}->F f getData * within 1s consume e, b\n"
        "rule b onEvent A a -> B b{3,} getData count(b) as n, top(b.x - a.x, 4) as t within 1s\n"
        "rule c onEvent A a -> B b{0,0} getData * within 1s");
    const struct program *a = unit->rules[0].program, *b = unit->rules[1].program, *c = unit->rules[2].program;
    static const uint32_t bounds[][3] = {{0, 0, 0}, {1, 1, PROGRAM_UNBOUNDED}, {3, 0, PROGRAM_UNBOUNDED}, {5, 2, 5}};
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        cr_expect(a->variables[bounds[i][0]].least == bounds[i][1] && a->variables[bounds[i][0]].most == bounds[i][2]);
    cr_expect(a->kind == RULE_COUNTED && a->counted == 0x2b && a->consumed == 0x24 && a->items.count == 3);
    cr_expect(!program_has_deadlines(a) && program_has_deadlines(b) && c->kind == RULE_ABSENCE && c->counted == 2);
    cr_expect(a->variables[2].related == 4 && !b->variables[0].related);
    const struct expr *count = program_first(b, b->items), *top = expr_next(count);
    cr_expect(count->variable == 1 && count[1].variable == 1 && top->variable == 1 && top->detail == 4);
    rdl_unit_free(unit);
}

Test(programs, emitted_attributes_and_labels_are_named)
{
    struct rdl_unit *unit = compile_ok("event Bar as bar ()\n"
                                       "rule r onEvent T t getData t.geo.lat, (t.s), t.lat as `a.b` emit bar\n"
                                       "labels a = r'\\', `b-c` = (1, -2.5, TRUE, 'x'), id = 17293822569102704641");
    const struct program *program = unit->rules[0].program;
    const struct expr *name = program_first(program, program->emit);
    static const char *const names[] = {"Bar", "lat", "s", "a.b"};
    cr_assert(program->emit.count == COUNT_OF(names) && !program->emit_only);
    for (size_t i = 0; i < COUNT_OF(names); i++, name = expr_next(name))
        cr_expect(text_equal(expr_text(name), text_of(names[i])));
    uint64_t room[128];
    struct buffer out = {0};
    rdl_write_labels(&out, labels_read(program_first(program, program->labels), room));
    cr_expect_str_eq(buffer_string(&out),
                     "a = \"\\\\\", `b-c` = (1, -2.5, true, \"x\"), id = \"17293822569102704641\"");
    buffer_free(&out);
    rdl_unit_free(unit);
}

Test(programs, a_declared_name_with_dots_is_reached_by_its_path)
{
    rdl_unit_free(compile_ok("event E (id int, `id.orig_h` string) rule r onEvent E e getData e.id.orig_h, e.id"));
    expect_error("event E (`id.p` int) rule r onEvent E e getData * where e.id.p == @'80'", "never true");
}

Test(programs, a_known_table_changes_only_when_asked)
{
    struct rdl_unit *known = compile_ok("table T (net network, why string) event T (x int)");
    struct rdl_options keep = {known->catalog}, replace = {known->catalog, true};
    struct rdl_unit *used = rdl_compile(TEXT("rule r onEvent T t getData T[t.ts].why as why"), &keep);
    struct rdl_unit *refused = rdl_compile(TEXT("table T (net string, why string)"), &keep);
    struct rdl_unit *changed = rdl_compile(TEXT("table T (net string, why string)"), &replace);
    cr_expect_eq(used->rule_count, 1);
    cr_expect(refused->diagnostic_count == 1 &&
              strstr(refused->diagnostics[0].message, "It was: table T (net network, why string)"));
    cr_expect_eq(catalog_find_table(changed->catalog, TEXT("T"))->source.table, TABLE_EXACT);
    struct rdl_unit *units[] = {known, used, refused, changed};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        rdl_unit_free(units[i]);
}

Test(programs, expressions_keep_the_bytes_that_checkpoints_hash)
{
    struct rdl_unit *unit = compile_ok("rule r onEvent E e getData * having not prev(time(e)) or prev(time(e), 1)");
    const struct program *program = unit->rules[0].program;
    const struct expr wanted[] = {{9, 0, 0, 6}, {10, 0, 0, 3}, {37, 0, 0, 2},
                                  {7, 0, 0, 1}, {37, 0, 0, 2}, {7, 0, 0, 1}};
    cr_expect_arr_eq(program_first(program, program->having), wanted, sizeof wanted);
    cr_expect(EXPR_RESERVED == 38 && EXPR_ALL == 95);
    rdl_unit_free(unit);
}

Test(programs, digits_too_long_for_an_integer_equal_an_id)
{
    expect_written("e.a == 17293822569102704641", "e.a == \"17293822569102704641\"");
    expect_written("e.a not in (1, 17293822569102704641)", "e.a not in (1, \"17293822569102704641\")");
    expect_written("e.a < 10000000000000000000", "e.a < 1e+19");
}

Test(programs, each_kind_is_recognised)
{
    struct rdl_unit *unit = compile_ok("rule in onEvent rule event getData event.count as max // comment\n"
                                       "  rule b onEvent A a by (k, geo.cell), latest B b getData a.`x y`.z\n"
                                       "rule c onEvent A a, A b getData * suppress 1.5 m within 10MS\n"
                                       "rule d onEvent A a -> B b -> not C c getData * within 0s\n"
                                       "rule e onEvent A a getData PREV(a.x) as p groupBy a.k, a.j");
    cr_assert_eq(unit->rule_count, 5);
    for (size_t i = 0; i < 5; i++) {
        cr_expect_eq(unit->rules[i].program->kind, i);
        cr_expect_eq(unit->rules[i].program->uses_time, i == RULE_WINDOW || i == RULE_ABSENCE);
        cr_expect_eq(unit->rules[i].program->ordered, i == RULE_ABSENCE);
    }
    const struct rdl_rule *rules = unit->rules;
    const struct program *current = rules[1].program;
    cr_expect(text_equal(rules[0].source, TEXT("rule in onEvent rule event getData event.count as max")));
    cr_expect(rules[1].line == 2 && rules[1].column == 3 && current->variables[1].latest);
    cr_expect(text_equal(expr_text(expr_next(program_first(current, current->variables[0].by))), TEXT("geo\0cell\0")));
    cr_expect(text_equal(expr_text(program_first(current, current->item_names)), TEXT("a.x y.z")));
    cr_expect(rules[2].program->within == 10 * MILLISECOND && rules[2].program->suppress == 90 * SECOND);
    cr_expect(rules[3].program->within == 0 && rules[3].program->items.count == 2);
    cr_expect(rules[4].program->within == PROGRAM_NO_DURATION && rules[4].program->group_by.count == 2);
    rdl_unit_free(unit);
}

Test(programs, declarations_apply_wherever_they_stand)
{
    struct rdl_unit *unit = compile_ok("rule r onEvent heat h getData h.value, h.ts, h.acl.sender, h.udp.port\n"
                                       "event Heat as heat extends reading (`the room` string)\n"
                                       "EVENT Reading as reading (value number)");
    struct buffer out = {0};
    rdl_write_declaration(&out, catalog_find(unit->catalog, TEXT("heat")));
    cr_expect_str_eq(buffer_string(&out), "event Heat as heat extends Reading (`the room` string)");
    cr_expect(text_equal(program_type(unit->rules[0].program, 0), TEXT("Heat")));
    cr_expect_eq(unit->declaration_count, 2);
    buffer_free(&out);
    rdl_unit_free(unit);
}

Test(programs, a_known_type_changes_only_when_asked)
{
    struct rdl_unit *known = compile_ok("event A as a (x int) event B extends A ()");
    struct rdl_options keep = {known->catalog}, replace = {known->catalog, true};
    struct rdl_unit *same = rdl_compile(TEXT("event B extends a ()"), &keep);
    struct rdl_unit *refused = rdl_compile(TEXT("event A (y int)"), &keep);
    struct rdl_unit *changed = rdl_compile(TEXT("event A (y int) rule r onEvent B b getData b.y"), &replace);
    cr_expect(catalog_count(same->catalog) == 2 && same->declaration_count == 1);
    cr_expect(refused->diagnostic_count == 1 && strstr(refused->diagnostics[0].message, "--replace"));
    cr_expect(changed->rule_count == 1 && catalog_find(changed->catalog, TEXT("B"))->version == 2);
    struct rdl_unit *units[] = {known, same, refused, changed};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        rdl_unit_free(units[i]);
}

static void expect_like_the_clean_file(struct text saved)
{
    struct rdl_unit *clean = compile_ok("#c\nrule r onEvent E e #c\ngetData 'é😀' as x"), *unit = compile_text(saved);
    cr_assert_eq(unit->rule_count, 1, "%.*s", TEXT_ARGS(saved));
    cr_expect_eq(unit->rules[0].line, 2);
    cr_expect_arr_eq(unit->rules[0].program, clean->rules[0].program, clean->rules[0].program->size);
    rdl_unit_free(clean);
    rdl_unit_free(unit);
}

Test(programs, files_are_read_as_editors_save_them)
{
    expect_like_the_clean_file(TEXT("\xef\xbb\xbf#c\r\nrule r onEvent E e #c\r\ngetData 'é😀' as x\r\n"));
    expect_like_the_clean_file(TEXT("#c\rrule r onEvent E e #c\rgetData 'é😀' as x"));
    expect_like_the_clean_file(TEXT("#c\nrule\u00a0r onEvent E\u3000e #c\u2028getData 'é😀' as x"));
    static const uint16_t wide[] = u"\ufeff#c\r\nrule r onEvent E e #c\r\ngetData 'é😀' as x";
    char swapped[sizeof wide];
    swab(wide, swapped, sizeof wide);
    expect_like_the_clean_file((struct text){(const char *)wide, sizeof wide - 2});
    expect_like_the_clean_file((struct text){swapped, sizeof wide - 2});

    const struct text damaged[] = {{(const char *)wide, sizeof wide - 3}, {(const char *)(wide + 1), sizeof wide - 4}};
    for (size_t i = 0; i < COUNT_OF(damaged); i++) {
        struct rdl_unit *unit = compile_text(damaged[i]);
        cr_expect(unit->diagnostic_count == 1 && strstr(unit->diagnostics[0].message, "UTF-16"));
        rdl_unit_free(unit);
    }
    expect_error("\nrule r onEvent E e getData * where e.x == 'caf@\xe9'", "Latin-1");
}
