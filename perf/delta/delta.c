/* `trawl-perf delta`: whole queries on graphs of several shapes, each on a graph that is loaded afresh. */
#include "ctl/delta/delta.h"

#include "perf/common/figures.h"
#include "perf/measures.h"
#include "perf/workload/twister.h"

#define TIME_LIMIT (600 * SECOND)

struct edge {
    int from, label, to;
};

/* Each gives edge `i` of `count`. Vertex 0 reaches every edge. */
static struct edge chain_edge(UNUSED struct twister *random, int i, UNUSED int count)
{
    return (struct edge){i, 0, i + 1};
}

static struct edge ring_edge(UNUSED struct twister *random, int i, int count)
{
    return (struct edge){i, i == count - 1, (i + 1) % count};
}

static struct edge tree_edge(UNUSED struct twister *random, int i, UNUSED int count)
{
    return (struct edge){i / 2, i % 2, i + 1};
}

static struct edge grid_edge(UNUSED struct twister *random, int i, UNUSED int count)
{
    return (struct edge){i / 2, i % 2, i / 2 + (i % 2 ? 700 : 1)};
}

static struct edge random_edge(struct twister *random, int i, int count)
{
    int vertices = count / 4 + 1, label = twister_range(random, 0, 4);
    if (i + 1 < vertices)
        return (struct edge){twister_range(random, 0, i + 1), label, i + 1};
    int from = twister_range(random, 0, vertices);
    return (struct edge){from, label, twister_range(random, 0, vertices)};
}

/* Twenty links a page, most of them to a few pages, with many different texts. */
static struct edge web_edge(struct twister *random, int i, int count)
{
    double skew = twister_fraction(random);
    int to = i % 20 ? (int)(skew * skew * skew * (count / 20.0)) : i / 20 + 1;
    return (struct edge){i / 20, to * 2 + twister_range(random, 0, 2), to};
}

static const struct shape {
    const char *name;
    struct edge (*edge)(struct twister *random, int i, int count);
} shapes[] = {{"chain", chain_edge}, {"ring", ring_edge},     {"tree", tree_edge},
              {"grid", grid_edge},   {"random", random_edge}, {"web", web_edge}};

#define PAGE "http://example.org/%d"
#define START "let a = \"http://example.org/0\"; let b = \"http://example.org/1\"; "

static const struct query {
    const char *figure, *text;
} queries[] = {
    {"closure_s", START "TC(a)"},
    {"bisimulation_s", START "a = b"},
    {"fix_s", START "fix q. (q = q + {a} + {y | x in q & y in x})"},
};

static bool load(struct delta *delta, const struct shape *shape, const struct options *options, struct error *error)
{
    struct twister random;
    twister_seed(&random, (uint32_t)OR_DEFAULT(options->seed, 1));
    int count = (int)OR_DEFAULT(options->event_count, 1000000);
    for (int i = 0; i < count; i++) {
        struct edge edge = shape->edge(&random, i, count);
        char from[40], label[24], to[40];
        snprintf(from, sizeof from, PAGE, edge.from);
        snprintf(label, sizeof label, "link %d", edge.label);
        snprintf(to, sizeof to, PAGE, edge.to);
        if (!delta_add_edge(delta, text_of(from), text_of(label), text_of(to), error))
            return false;
    }
    return delta_settle(delta, error);
}

static bool time_query(struct delta *delta, const struct shape *shape, const struct query *query,
                       const struct options *options, json_t *figures, struct error *error)
{
    nanos start = clock_monotonic();
    if (!delta_compile(delta, text_of(query->text), &(struct rdl_diagnostic){0}, error) ||
        !load(delta, shape, options, error))
        return false;
    double loading = seconds_since(start);
    start = clock_monotonic();
    if (!delta_evaluate(delta, error))
        return false;
    double evaluating = seconds_since(start);
    struct delta_facts facts = delta_facts(delta);
    if (query == queries) {
        figures_set_count(figures, "vertices", facts.vertices);
        figures_set_count(figures, "edges", facts.edges);
        figures_set_count(figures, "closure_members", facts.members);
        figures_set(figures, "load_s", loading);
    }
    figures_set(figures, query->figure, evaluating);
    if (!(figures_get(figures, "peak_bytes") >= (double)facts.peak_bytes))
        figures_set_count(figures, "peak_bytes", facts.peak_bytes);
    return true;
}

bool measure_delta(const struct options *options, UNUSED const struct workload *workload, json_t *result,
                   struct error *error)
{
    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        progress("querying the %s graph", shape->name);
        json_t *figures = figures_add_part(result, shape->name);
        for (const struct query *query = queries; query < queries + COUNT_OF(queries); query++) {
            struct delta *delta = delta_create(&(struct delta_limits){TIME_LIMIT, DELTA_MAX_MEMORY}, error);
            bool timed = delta && time_query(delta, shape, query, options, figures, error);
            delta_free(delta);
            if (!timed)
                return false;
        }
    }
    return true;
}
