/* Runs a workload through Esper, in a Java process of its own. EsperPeer.java reads the files that this writes. */
#include "base/bytes.h"
#include "base/scope.h"
#include "perf/common/child.h"
#include "perf/common/figures.h"
#include "perf/common/machine.h"
#include "perf/esper/epl.h"
#include "perf/peers/peers.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#define CLASS_PATH_GOAL "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"

static const char java_source[] = {
#include "EsperPeer.java.inc"
};
static const char maven_project[] = {
#include "pom.xml.inc"
};

enum file {
    FILE_SOURCE,
    FILE_PROJECT,
    FILE_RULES,
    FILE_EVENTS,
    FILE_CLASS_PATH,
    FILE_RESULT,
    FILE_COUNT
};

struct folder {
    char path[PATH_MAX / 2], files[FILE_COUNT][PATH_MAX];
};

static void write_slot(struct buffer *out, struct value value, bool fractions)
{
    if (value_is_number(&value) && fractions)
        value = value_double(value_as_double(&value));
    buffer_add_char(out, value.kind == VALUE_INT      ? 'l'
                         : value.kind == VALUE_DOUBLE ? 'd'
                         : value.kind == VALUE_BOOL   ? 'b'
                         : value.kind == VALUE_STRING ? 's'
                                                      : 'n');
    bytes_put_u64(out, value.kind == VALUE_STRING ? value.length : (uint64_t)value.integer);
    if (value.kind == VALUE_STRING)
        buffer_add_text(out, value_text(&value));
}

/* Each is its template's number, its time in microseconds (0 if no rule needs it), and its slots after their count. */
static void write_events(struct buffer *out, const struct facts *facts)
{
    for (const struct fact *fact = facts->events; fact < facts->events + facts->workload->event_count; fact++) {
        const struct fact_type *type = fact->type < 0 ? &(struct fact_type){0} : &facts->schema.templates[fact->type];
        buffer_add_char(out, (char)fact->type);
        bytes_put_u64(out, type->timed ? (uint64_t)(fact->time / MICROSECOND) : 0);
        buffer_add_char(out, (char)type->slot_count);
        for (unsigned i = 0; i < type->slot_count; i++)
            write_slot(out, fact->slots[i], facts->schema.fractions);
    }
}

static bool write_file(const char *path, struct text content, struct error *error)
{
    FILE *file = fopen(path, "we");
    bool written = file && fwrite(content.data, 1, content.length, file) == content.length;
    return (file && !fclose(file) && written) || error_set(error, "cannot write %s: %s", path, strerror(errno));
}

static bool write_files(const struct folder *folder, const struct facts *facts, struct error *error)
{
    SCOPED(buffer) rules = {0};
    SCOPED(buffer) events = {0};
    if (!epl_write_module(&rules, facts, error))
        return false;
    write_events(&events, facts);
    if (rules.failed || events.failed)
        return error_no_memory(error);
    const struct text contents[] = {[FILE_SOURCE] = {java_source, sizeof java_source},
                                    [FILE_PROJECT] = {maven_project, sizeof maven_project},
                                    [FILE_RULES] = buffer_text(&rules),
                                    [FILE_EVENTS] = buffer_text(&events)};
    for (size_t i = 0; i < COUNT_OF(contents); i++)
        if (!write_file(folder->files[i], contents[i], error))
            return false;
    return true;
}

static bool fetch_esper(const struct folder *folder, struct buffer *class_path, struct error *error)
{
    SCOPED(buffer) output = {0};
    buffer_printf(&output, "-Dmdep.outputFile=%s", folder->files[FILE_CLASS_PATH]);
    progress("asking Maven for Esper");
    if (child_run(ARGUMENTS("mvn", "--quiet", "--batch-mode", "--file", folder->files[FILE_PROJECT], CLASS_PATH_GOAL,
                            buffer_string(&output)),
                  error))
        return file_load(folder->files[FILE_CLASS_PATH], MIB, class_path, error);
    error_prefix(error, "Esper needs Maven Central, and the packages maven and default-jdk-headless");
    return false;
}

static bool run_java(const struct folder *folder, double time_limit, struct peer_run *run, struct error *error)
{
    SCOPED(buffer) class_path = {0};
    char seconds[32];
    snprintf(seconds, sizeof seconds, "%f", time_limit);
    if (!fetch_esper(folder, &class_path, error))
        return false;
    progress("loading the rules into Esper, then running it for about %g s", time_limit);
    if (!child_run(ARGUMENTS("java", "-XX:+UseParallelGC", "-XX:InitialRAMPercentage=20", "-XX:MaxRAMPercentage=50",
                             "-cp", buffer_string(&class_path), folder->files[FILE_SOURCE], folder->files[FILE_RULES],
                             folder->files[FILE_EVENTS], seconds, folder->files[FILE_RESULT]),
                   error))
        return false;
    json_t *result = json_load_file(folder->files[FILE_RESULT], 0, NULL);
    *run = (struct peer_run){(size_t)figures_get(result, "events"), (uint64_t)figures_get(result, "notifications"),
                             figures_get(result, "seconds"), figures_get(result, "load_s")};
    json_decref(result);
    return run->events || error_set(error, "Esper gave no result");
}

bool esper_run(struct facts *facts, double time_limit, struct peer_run *run, struct error *error)
{
    static const char *const names[FILE_COUNT] = {"EsperPeer.java", "pom.xml",    "rules.epl",
                                                  "events",         "class-path", "result.json"};
    struct folder folder;
    snprintf(folder.path, sizeof folder.path, "%s/trawl-perf-XXXXXX", OR_DEFAULT(getenv("TMPDIR"), "/tmp"));
    if (!mkdtemp(folder.path))
        return error_set(error, "cannot make %s: %s", folder.path, strerror(errno));
    for (enum file i = 0; i < FILE_COUNT; i++)
        snprintf(folder.files[i], sizeof folder.files[i], "%s/%s", folder.path, names[i]);
    catch_interrupts();
    bool ok = write_files(&folder, facts, error) && run_java(&folder, time_limit, run, error);
    for (enum file i = 0; i < FILE_COUNT; i++)
        unlink(folder.files[i]);
    rmdir(folder.path);
    return not_interrupted(error) && ok;
}
