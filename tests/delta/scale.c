/* The work of a query must grow with the graph and not with its square. Work is counted in steps, never in time. */
#include "tests/delta/spread.h"

#include <criterion/criterion.h>
#include <stdio.h>

#define LENGTH 4000

/* 0 -> 1 -> ... -> length, and a hub that leads to them all. */
static struct delta *chain_query(const char *query, int length, const struct delta_limits *limits)
{
    struct error error;
    struct delta *delta = delta_create(limits, &error);
    bool fine = delta_compile(delta, text_of(query), &(struct rdl_diagnostic){0}, &error);
    for (int i = 0; fine && i < length; i++) {
        char from[16], to[16];
        snprintf(from, sizeof from, "%d", i);
        snprintf(to, sizeof to, i + 1 < length ? "%d" : "end", i + 1);
        fine = delta_add_edge(delta, text_of(from), TEXT("next"), text_of(to), &error) &&
               delta_add_edge(delta, TEXT("hub"), text_of(from), text_of(from), &error);
    }
    cr_assert(fine, "%s: %s", query, error.message);
    return delta;
}

static struct delta_facts run_on_chain(const char *query, int length)
{
    struct error error;
    struct delta *delta = chain_query(query, length, &(struct delta_limits){600 * SECOND, GIB});
    cr_assert(delta_evaluate(delta, &error), "%s: %s", query, error.message);
    struct delta_facts facts = delta_facts(delta);
    delta_free(delta);
    return facts;
}

Test(scale, reachability_and_equality_are_not_quadratic)
{
    static const struct {
        const char *query;
        int more; /* members than the chain has edges */
    } cases[] = {
        {"TC(0)", 0},
        {"{x | x in All & x != 0}", 1},
        {"{x | x in All & \"end\" is in TC(x)}", 1},
        {"{<x, y> | x in All & y in All & x = y}", 2},
        {"TC(D({l: <x, y> | x in All & l: y in x}, 0))", 0},
        {"fix q. (q = q + 0 + U(q))", 0},
        {"fix q. (q = q + {l: y | x in q + {0} & l: y in x})", 0},
        {"fix q. (q = q + 0 + U({{l: y | l: y in x} | x in q}))", 0},
        {"fix q. (q = q + {0} + {y | y in All & exists x in q. y is in x})", 1},
        {"fix q. (q = q + {0} + {y | y in All & y in U(q)})", 1},
        {"fix q. (q = q + {x | x in All & exists y in x. (y is \"end\" or y is in q)})", 1},
        {"fix q. (q = q + {x | x in All & exists y in x. (y = \"end\" or y in q)})", 1},
        {"fix q. (q = q + {x | x in All & y in x & y is in q + {\"end\"}})", 1},
        {"fix q. (q = q + {\"end\"} + {x | x in All & exists y in q. y in x})", 2},
        {"fix q. (q = q + {\"end\"} + {x | x in All & exists z in q. exists y in x. y is z})", 2},
        {"fix q. (q = q + {\"end\"} + {x | y in q & x in All & y is in x})", 2},
        {"fix q. (q = q + {x | x in All & x is not \"hub\" & forall y in x. y is in q})", 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct delta_facts small = run_on_chain(cases[i].query, LENGTH / 4);
        struct delta_facts large = run_on_chain(cases[i].query, LENGTH);
        cr_expect_eq(large.members, (uint64_t)(LENGTH + cases[i].more), "%s has %zu", cases[i].query,
                     (size_t)large.members);
        cr_expect_lt(large.steps, small.steps * 5, "%s: %zu steps, then %zu", cases[i].query, (size_t)small.steps,
                     (size_t)large.steps);
    }
}

static bool give_up_soon(void *asked)
{
    return ++*(int *)asked > 20;
}

Test(scale, endless_queries_meet_their_limits)
{
    static const char idle[] = "exists x in All. exists y in All. exists z in All. Local(x, {}) or Local(y, {}) or "
                               "Local(z, {})";
    int asked = 0;
    const struct {
        const char *query;
        struct delta_limits limits;
        enum delta_failure code;
        const char *message;
    } cases[] = {
        {"fix q. (q = q + {q})", {600 * SECOND, 8 * MIB}, DELTA_OVER_LIMIT, "memory limit of 8 MiB"},
        {"fix q. (q = q + {{}} + {{x} | x in q & x != 0})", {600 * SECOND, 8 * MIB}, DELTA_OVER_LIMIT, "memory limit"},
        {idle, {600 * SECOND, GIB, give_up_soon, &asked}, DELTA_UNAVAILABLE, "stopped"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        struct delta *delta = chain_query(cases[i].query, LENGTH, &cases[i].limits);
        cr_assert_not(delta_evaluate(delta, &error));
        cr_expect(error.code == (int)cases[i].code && strstr(error.message, cases[i].message), "%s", error.message);
        cr_expect_leq(delta_facts(delta).peak_bytes, cases[i].limits.memory);
        delta_free(delta);
    }
}

static struct delta_facts run_spread(struct spread *spread, const char *query)
{
    struct error error;
    struct delta *delta = delta_create(&(struct delta_limits){600 * SECOND, GIB}, &error);
    spread->questions = spread->answer_bytes = 0;
    cr_assert(delta_compile(delta, text_of(query), &(struct rdl_diagnostic){0}, &error) &&
                  spread_evaluate(spread, delta, &error),
              "%s", error.message);
    struct delta_facts facts = delta_facts(delta);
    delta_free(delta);
    return facts;
}

Test(scale, only_what_is_reached_leaves_its_server)
{
    static char names[LENGTH + 1][200];
    static struct spread_edge edges[LENGTH + 1] = {{"start", "", names[0], 1}};
    for (int i = 0; i <= LENGTH; i++)
        snprintf(names[i], sizeof names[i], "%0190d", i);
    for (int i = 0; i < LENGTH; i++)
        edges[i + 1] = (struct spread_edge){names[i], "", names[i + 1], i < LENGTH / 2 ? 2 : 4};
    struct spread spread = {edges, COUNT_OF(edges)};

    cr_expect_eq(run_spread(&spread, "U(\"start\")").edges, 2);
    cr_expect_lt(spread.answer_bytes, 4 * KIB);

    /* Each server walks its whole stretch in one go. Frontiers and answers are both over a page. */
    cr_expect_eq(run_spread(&spread, "TC(\"start\")").members, LENGTH + 1);
    cr_expect_lt(spread.questions, 100);
    cr_expect_lt(spread.answer_bytes, sizeof names * 4);
}
