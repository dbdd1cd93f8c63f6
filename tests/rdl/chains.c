/* The checks across rules that feed one another. */
#include "tests/rdl/compile.h"

#define EMITS(name, reads, rest) "rule " name " onEvent " reads " e getData e.k " rest "\n"
#define SEQUENCE "rule s onEvent X x -> Y y getData x.k within 1s\n"

static void expect_quiet(const char *source)
{
    struct rdl_unit *unit = compile_ok(source);
    cr_expect_eq(unit->warning_count, 0, "%s: %s", source, unit->warnings[0].message);
    rdl_unit_free(unit);
}

Test(chains, a_cycle_is_named_at_its_last_rule)
{
    expect_error("@" EMITS("a", "A", "emit A"), "reads the A events that it emits");
    expect_error(EMITS("a", "A", "emit B") "@" EMITS("b", "B", "emit only A") EMITS("c", "B", "emit C"),
                 "a cycle through");
    expect_error("event A (k int) event B extends A ()\n@" EMITS("a", "A", "emit B"), "a cycle");
    expect_error("@rule a onEvent A a -> not B b getData a.k within 1s emit B", "a cycle");
    expect_quiet("event A (k int) event B extends A ()\n" EMITS("a", "B", "emit A"));
}

/* Each rule has that many variables of the type that the one before emits. */
static const char *chain_of(int rules, int variables, bool marks_last)
{
    static struct buffer source;
    buffer_clear(&source);
    for (int i = 0; i < rules; i++) {
        buffer_printf(&source, "%srule r%d onEvent T%d a", marks_last && i == rules - 1 ? "@" : "", i, i);
        for (int variable = 1; variable < variables; variable++)
            buffer_printf(&source, ", T%d v%d", i, variable);
        buffer_printf(&source, " getData a.k %s emit T%d\n", variables > 1 ? "within 1s" : "", i + 1);
    }
    return buffer_string(&source);
}

Test(chains, depth_and_events_have_limits)
{
    expect_quiet(chain_of(CHAIN_MAX_DEPTH, 1, false));
    expect_error(chain_of(CHAIN_MAX_DEPTH + 1, 1, true), "a chain of more than 16 rules");
    expect_quiet(chain_of(7, 2, false));
    expect_error(chain_of(8, 2, true), "more than 128 input events");
}

Test(chains, steps_that_one_event_can_make_draw_a_warning)
{
    expect_warning(EMITS("a", "In", "emit X") EMITS("b", "In", "emit Y") "@" SEQUENCE, "by the rules 'a' and 'b'");
    expect_warning(EMITS("a", "In", "emit M") EMITS("m", "M", "emit X") EMITS("b", "In", "emit Y") "@" SEQUENCE,
                   "by the rules 'm' and 'b'");
    expect_warning(EMITS("a", "In", "where e.s startsWith 'F' emit X")
                       EMITS("b", "In", "where e.s == 'Fail' emit Y") "@" SEQUENCE,
                   "one input event");
    expect_quiet(EMITS("a", "In", "where e.s == 'no' emit X") EMITS("b", "In", "where e.s == 'yes' emit Y") SEQUENCE);
    expect_quiet(EMITS("a", "In", "emit X") EMITS("b", "Other", "emit Y") SEQUENCE);
    expect_quiet(EMITS("a", "In", "emit X") EMITS("b", "X", "emit Y") SEQUENCE);
    expect_quiet(EMITS("a", "In", "emit X") EMITS("b", "In", "every 1m emit Y") SEQUENCE);
}
