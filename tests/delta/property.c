/* Random queries on random graphs, against the naive evaluator. Every other round spreads the edges over servers. */
#include "tests/delta/random_query.h"
#include "tests/delta/spread.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_EDGES 160

struct round {
    struct query_maker maker;
    struct spread_edge edges[MAX_EDGES];
    size_t edge_count;
    const struct naive_form *query;
    struct buffer result;
};

static struct naive_world world;

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *given = getenv(name);
    return given ? strtoull(given, NULL, 10) : otherwise;
}

/* Few labels and low degrees, so that many vertices are equal or nearly so. Half the graphs are mostly chains. */
static void make_graph(struct round *round, int most_vertices)
{
    struct query_maker *maker = &round->maker;
    int count = maker->vertex_count = 2 + maker_pick(maker, most_vertices - 1), labels = 1 + maker_pick(maker, 2);
    bool chained = maker_pick(maker, 2);
    naive_reset(&world, count);
    round->edge_count = (size_t)(chained ? count + maker_pick(maker, 4) : maker_pick(maker, 3 * count));
    for (int i = 0; i < (int)round->edge_count; i++) {
        bool link = chained && i < count && maker_pick(maker, 12);
        int from = link ? i : maker_pick(maker, count), to = link ? (i + 1) % count : maker_pick(maker, count);
        int label = 3 + maker_pick(maker, labels) * !maker_pick(maker, 3);
        naive_add(&world, &world.sets[from], label, to);
        round->edges[i] = (struct spread_edge){naive_name(from), naive_labels[label], naive_name(to),
                                               1U << maker_pick(maker, 3) | !maker_pick(maker, 8)};
    }
}

static void evaluate_really(struct round *round, bool spread)
{
    struct error error;
    struct text result;
    struct delta *delta = delta_create(&(struct delta_limits){60 * SECOND, 256 * MIB}, &error);
    bool fine = delta && delta_compile(delta, text_of(round->query->text), &(struct rdl_diagnostic){0}, &error);
    for (const struct spread_edge *edge = round->edges; !spread && edge < round->edges + round->edge_count; edge++)
        fine = fine && delta_add_edge(delta, text_of(edge->from), text_of(edge->label), text_of(edge->to), &error);
    fine = fine && (spread ? spread_evaluate(&(struct spread){round->edges, round->edge_count}, delta, &error)
                           : delta_evaluate(delta, &error));
    buffer_clear(&round->result);
    if (fine && delta_write(delta, DELTA_JSON, &result, &error))
        buffer_add_text(&round->result, result);
    else
        cr_assert_fail("%s: %s", round->query->text, error.message);
    delta_free(delta);
}

static int vertex_named(const json_t *name)
{
    return (int)strtol(strrchr(json_string_value(name), '/') + 1, NULL, 10);
}

static int set_numbered(int *sets, const json_t *number)
{
    if (json_integer_value(number) >= NAIVE_MAX_SETS)
        longjmp(world.too_large, 1);
    int *set = &sets[json_integer_value(number)];
    return *set = *set ? *set : naive_new_set(&world);
}

/* Back from JSON to a set of the naive world. */
static int read_result(const char *lines)
{
    static json_t *line; /* so that a jump does not lose it */
    int sets[NAIVE_MAX_SETS] = {naive_new_set(&world)};
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        json_decref(line);
        line = json_loadb(lines, (size_t)(end - lines), 0, NULL);
        const json_t *vertex = json_object_get(line, "vertex"), *pair = json_object_get(line, "pair");
        int label = 0, member = vertex ? vertex_named(vertex)
                                : pair ? naive_new_set(&world)
                                       : set_numbered(sets, json_object_get(line, "set"));
        for (size_t i = 0; i < json_array_size(pair); i++)
            naive_add(&world, &world.sets[member], NAIVE_FIRST + (int)i, vertex_named(json_array_get(pair, i)));
        while (strcmp(naive_labels[label], json_string_value(json_object_get(line, "label"))) != 0)
            label++;
        naive_add(&world, &world.sets[set_numbered(sets, json_object_get(line, "in"))], label, member);
    }
    return sets[0];
}

/* Returns whether the naive evaluator could finish, and the result is not empty. */
static bool compare(struct round *round, uint64_t seed)
{
    if (setjmp(world.too_large))
        return false;
    int expected = naive_evaluate(&world, round->query);
    evaluate_really(round, seed % 2);
    world.work = 0;
    if (naive_same_result(&world, expected, read_result(buffer_string(&round->result))))
        return world.sets[expected].count;
    for (size_t i = 0; i < round->edge_count; i++)
        fprintf(stderr, "%s -%s-> %s\n", round->edges[i].from, round->edges[i].label, round->edges[i].to);
    cr_assert_fail("seed %zu: %s\nshould not give:\n%s", (size_t)seed, round->query->text,
                   buffer_string(&round->result));
    return false;
}

static void run_rounds(uint64_t rounds, int most_vertices, const struct naive_form *(*make)(struct query_maker *))
{
    struct arena arena;
    struct round round = {0};
    cr_assert(arena_init(&arena, 64 * MIB, &(struct error){0}));
    uint64_t first = setting("TRAWL_PROPERTY_SEED", 1), telling = 0;
    rounds = setting("TRAWL_PROPERTY_ROUNDS", rounds);
    for (uint64_t seed = first; seed < first + rounds; seed++) {
        arena_rewind(&arena, 0);
        round.maker = (struct query_maker){seed << 24, .arena = &arena};
        make_graph(&round, most_vertices);
        round.query = make(&round.maker);
        telling += compare(&round, seed);
    }
    cr_assert_geq(telling, rounds / 3, "too few rounds had a result to compare");
    buffer_free(&round.result);
    arena_destroy(&arena);
}

static const struct naive_form *any_query(struct query_maker *maker)
{
    return maker_term(maker, 2 + maker_pick(maker, 3));
}

static const struct naive_form *any_fix(struct query_maker *maker)
{
    return maker_fix(maker, 1 + maker_pick(maker, 3));
}

Test(property, closure)
{
    run_rounds(1000, 48, maker_closure);
}

Test(property, bisimulation)
{
    run_rounds(500, 32, maker_equal_pairs);
}

Test(property, whole_queries)
{
    run_rounds(3000, 14, any_query);
}

Test(property, fix)
{
    run_rounds(3000, 14, any_fix);
}
