#include "tests/crash/plot.h"

#include "codec/encode.h"
#include "codec/json.h"
#include "tests/property/model.h"

#include <inttypes.h>

#define START_MILLISECONDS (START_TIME / MILLISECOND)
#define RANDOM_RULES 32

static const char *const rule_names[] = {"filter",  "current", "stale",   "window", "sequence",
                                         "absence", "sum",     "changed", "quieted"};
const char plot_rules[] =
    "event A (n int, k int, v int) event B (n int, k int, v int) event C (n int, k int, v int)\n"
    "event D ()\n"
    "rule filter onEvent A a getData a.n where a.v > 60\n"
    "rule current onEvent A a, B b getData a.n, b.n where a.k == b.k and a.v > b.v\n"
    "rule stale onEvent C c, latest A a getData c.n, a.n where c.k == a.k\n"
    "rule window onEvent B b, C c getData b.n, c.n where b.k == c.k within 4s\n"
    "rule sequence onEvent A a -> B b -> C c getData a.n, b.n, c.n where a.k == b.k and b.k == c.k within 6s\n"
    "rule absence onEvent A a -> not C c getData a.n where c.k == a.k within 3s\n"
    "rule sum onEvent B b getData b.n, count() as c, sum(b.v) as s, max(b.v) as m within 20s groupBy b.k\n"
    "rule changed onEvent C c getData c.n, prev(c.n) as p groupBy c.k having c.v > prev(c.v)\n"
    "rule quieted onEvent A a getData a.n groupBy a.k suppress 5s\n";

unsigned plot_pick(struct plot *plot, unsigned choices)
{
    return (unsigned)(hash_word(++plot->random) % choices);
}

static void add_json(struct buffer *out, const struct event *event)
{
    struct error error;
    cr_assert(encode_event(out, ENCODING_JSON, event, &error), "%s", error.message);
}

static const char *table_path(enum table_id table)
{
    return e2e_path(e2e_format("%s.jsonl", name_of_table(table)));
}

static void load_table(struct world *world, enum table_id table, struct appliance *appliance)
{
    struct buffer rows = {0};
    for (int i = 0; i < 6; i++) {
        struct value row = random_row(world, table);
        json_write_value(&rows, &row);
        buffer_add_char(&rows, '\n');
    }
    e2e_write(e2e_format("%s.jsonl", name_of_table(table)), buffer_string(&rows));
    buffer_free(&rows);
    struct run run = appliance_ctl(appliance, ARGS("table", "load", name_of_table(table), table_path(table)), NULL);
    cr_assert_eq(run.status, 0, "%s", run.err);
}

void plot_add_layers(struct plot *plot, struct appliance *appliance)
{
    struct world *world = plot->world = malloc(sizeof *world);
    cr_assert(world);
    *world = (struct world){plot->random,
                            .span = 4,
                            .max_variables = 3,
                            .type_count = TYPE_COUNT,
                            .layers = LAYER_ALL & ~LAYER_FAMILIES,
                            .rotation = plot_pick(plot, 4)};
    cr_assert(arena_init(&world->arena, GIB, &(struct error){0}));
    struct buffer rules = {0};
    buffer_add_string(&rules, DECLARATIONS TABLE_DECLARATIONS);
    for (unsigned id = 1; id <= RANDOM_RULES; id++) {
        struct rule rule;
        random_rule(world, &rule);
        consider_emitting(world, &rule);
        write_rule(world, &rules, id, &rule);
    }
    plot->rules = world_keep(world, buffer_text(&rules));
    buffer_free(&rules);
    appliance_add_rules(appliance, plot->rules);
    for (enum table_id table = 0; table < TABLE_COUNT; table++)
        load_table(world, table, appliance);
}

void plot_free(struct plot *plot)
{
    if (plot->world)
        arena_destroy(&plot->world->arena);
    free(plot->world);
    buffer_free(&plot->events);
}

/* Their times are whole seconds, so they come further apart, and some are later. */
static void add_random_event(struct plot *plot)
{
    struct sample sample;
    plot->milliseconds += 1000 * plot_pick(plot, 2);
    nanos delay = plot_pick(plot, 8) ? 0 : plot_pick(plot, 4) * SECOND;
    random_event(plot->world, START_TIME + plot->milliseconds * MILLISECOND - delay, &sample);
    add_json(&plot->events, &sample.sent);
}

static void add_event(struct plot *plot, char type, int64_t milliseconds)
{
    unsigned key = plot_pick(plot, 12), value = plot_pick(plot, 100);
    buffer_printf(&plot->events, "{\"type\":\"%c\",\"n\":%" PRId64 ",\"k\":%u,\"v\":%u,\"ts\":%" PRId64 "}\n", type,
                  ++plot->count, key, value, START_MILLISECONDS + milliseconds);
}

/* No rule wants a D, but it moves the clock. Some events share a time, and some are late. */
void plot_add_part(struct plot *plot, int events, bool last)
{
    for (int i = 0; plot->world && i < events; i++)
        add_random_event(plot);
    for (int i = 0; !plot->world && i < events; i++) {
        plot->milliseconds += 50 * plot_pick(plot, 5);
        unsigned delay = plot_pick(plot, 8) ? 0 : plot_pick(plot, 700);
        char type = "AABBCCD"[plot_pick(plot, 7)];
        add_event(plot, type, plot->milliseconds - delay);
    }
    /* The first is past every deadline, and the second releases it from --lateness. */
    for (int i = 1; last && i <= 2; i++)
        add_event(plot, 'D', plot->milliseconds + i * 600000);
    plot->path = e2e_write("events.jsonl", buffer_string(&plot->events));
}

static int compare_strings(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

/* One string for each match, sorted, and then "~", which sorts after them all. */
static const char **describe(json_t *matches, bool by_id)
{
    size_t count = json_array_size(matches);
    const char **lines = calloc(count + 1, sizeof *lines);
    cr_assert(lines);
    for (size_t i = 0; i < count; i++) {
        json_t *match = json_array_get(matches, i);
        char *data = json_dumps(e2e_at(match, "data"), JSON_COMPACT);
        lines[i] = by_id ? e2e_string(match, "id")
                         : e2e_format("%s %s %s", e2e_string(match, "rule"), e2e_string(match, "time"), data);
        free(data);
    }
    qsort(lines, count, sizeof *lines, compare_strings);
    lines[count] = "~";
    return lines;
}

static json_t *expected_of_layers(const struct plot *plot, const char *lateness)
{
    const char *loads[TABLE_COUNT];
    for (enum table_id table = 0; table < TABLE_COUNT; table++)
        loads[table] = e2e_format("--load=%s=%s", name_of_table(table), table_path(table));
    struct run run = e2e_run(ARGS(e2e_program("trawlctl"), "run", e2e_write("rules.rdl", plot->rules), plot->path,
                                  "--lateness", lateness, loads[0], loads[1], loads[2]),
                             NULL);
    cr_assert_eq(run.status, 0, "%s", run.err);
    json_t *matches = e2e_json_lines(run.out);
    cr_assert_gt(json_array_size(matches), 100, "the rules hardly fire");
    return matches;
}

json_t *plot_expected(const struct plot *plot, const char *lateness)
{
    if (plot->world)
        return expected_of_layers(plot, lateness);
    struct run run = e2e_run(
        ARGS(e2e_program("trawlctl"), "run", e2e_write("rules.rdl", plot_rules), plot->path, "--lateness", lateness),
        NULL);
    cr_assert_eq(run.status, 0, "%s", run.err);
    for (size_t i = 0; i < COUNT_OF(rule_names); i++)
        cr_assert(strstr(run.out, e2e_format("\"rule\":\"%s\"", rule_names[i])), "%s never fires", rule_names[i]);
    return e2e_json_lines(run.out);
}

/* The text of the random rule whose name starts the line. */
static const char *source_of(const struct plot *plot, const char *line)
{
    const char *rule = plot->rules ? strstr(plot->rules, e2e_format("rule %.*s ", (int)strcspn(line, " "), line)) : "";
    return e2e_format("%.*s", (int)strcspn(rule, "\n"), rule);
}

void plot_compare(const struct plot *plot, const char *lateness, json_t *stored, const char *context)
{
    json_t *expected = plot_expected(plot, lateness);
    const char **wanted = describe(expected, false), **got = describe(stored, false), **ids = describe(stored, true);
    size_t count = json_array_size(stored);
    for (size_t i = 0; i <= count; i++) {
        int order = strcmp(wanted[i], got[i]);
        if (order)
            cr_assert_fail("%zu matches are stored and %zu expected; %s is %s\n%s\n%s", count,
                           json_array_size(expected), order < 0 ? wanted[i] : got[i], order < 0 ? "missing" : "extra",
                           source_of(plot, order < 0 ? wanted[i] : got[i]), context);
        if (i < count && strcmp(ids[i], ids[i + 1]) == 0)
            cr_assert_fail("two matches have the id %s\n%s", ids[i], context);
    }
    free(wanted);
    free(got);
    free(ids);
}
