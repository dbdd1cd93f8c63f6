#include "tests/fuzz/cluster_rig.h"

#include "rdl/rdl.h"

#include <ftw.h>
#include <stdio.h>

#define GENERATION 2

static const char rules[] =
    "rule pair onEvent A a -> B b getData a.k, b.s where a.k == b.k within 1h\n"
    "rule lookup onEvent B b, latest A a getData a.k where a.k == b.k\n"
    "rule unpaid onEvent A a -> not C c getData a.k where a.k == c.k within 1h\n"
    "rule total onEvent A a getData a.k, count() as n, max(a.v) as most within 1h groupBy a.k\n";

void require_same(struct buffer *first, struct buffer *second)
{
    require(text_equal(buffer_text(first), buffer_text(second)));
    buffer_free(first);
    buffer_free(second);
}

static struct timeline *make_timeline(void)
{
    struct rdl_unit *unit = rdl_compile(text_of(rules), &(struct rdl_options){0});
    struct timeline *timeline = timeline_create(&(struct error){0});
    struct error error;
    require(unit && unit->rule_count && timeline && timeline_add_catalog(timeline, GENERATION, unit->catalog, &error));
    for (size_t i = 0; i < unit->rule_count; i++) {
        struct rule_install rule = {i + 1, GENERATION, unit->rules[i].name, unit->rules[i].program};
        require(timeline_add_rule(timeline, &rule, TEXT(""), false, &error));
    }
    timeline_reach(timeline, GENERATION);
    rdl_unit_free(unit);
    return timeline;
}

static bool give_up(UNUSED void *context)
{
    return false;
}

struct engine *rig_engine(bool event_clock, struct text checkpoint, struct error *error)
{
    static struct timeline *timeline;
    static struct cluster_env envs[2];
    if (!timeline)
        timeline = make_timeline();
    struct cluster_env *env = &envs[event_clock];
    *env = (struct cluster_env){.limits = pipeline_default_options().limits,
                                .settings = {.partitions = 1, .event_clock = event_clock}};
    return engine_create(&(struct engine_options){env, timeline, 0, give_up}, checkpoint, error);
}

void require_matches(const struct buffer *matches)
{
    struct byte_reader in = {buffer_text(matches)};
    while (in.rest.length && !in.failed)
        output_get_match(&in);
    require(!in.failed);
}

void rig_finish(struct engine *engine, bool event_clock)
{
    struct buffer saved = {0}, record = {0}, matches = {0};
    struct error error;
    engine_save(engine, &saved);
    struct engine *loaded = rig_engine(event_clock, buffer_text(&saved), &error);
    require(loaded && engine_status(loaded).position == engine_status(engine).position);
    input_put_header(&record, 0, 0);
    input_put_group(&record, &(struct input_group){GROUP_WATERMARK, .clock = NANOS_MAX - 1}, TEXT(""));
    if (engine_take(loaded, UINT64_MAX, buffer_text(&record), &matches, &error))
        require_matches(&matches);
    engine_free(loaded);
    engine_free(engine);
    buffer_free(&saved);
    buffer_free(&record);
    buffer_free(&matches);
}

static char folder[] = "/tmp/trawl-fuzz-XXXXXX";
static struct store *store;

static int remove_file(const char *path, UNUSED const struct stat *status, UNUSED int kind, UNUSED struct FTW *place)
{
    return remove(path);
}

static void remove_store(void)
{
    store_close(store);
    nftw(folder, remove_file, 8, FTW_DEPTH | FTW_PHYS);
}

struct store *rig_store(void)
{
    if (!store) {
        require(mkdtemp(folder) && (store = store_open(folder, &STORE_DEFAULT_OPTIONS, &(struct error){0})));
        atexit(remove_store);
    }
    return store;
}
