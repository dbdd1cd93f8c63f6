#include "tests/matcher/rig.h"

#include "codec/json.h"
#include "dataplane/pipeline/core.h"
#include "rdl/rdl.h"

static void note_match(void *context, const struct notification *notification)
{
    struct buffer *out = &((struct rig *)context)->matches;
    buffer_add_text(out, notification->rule);
    for (uint32_t i = 0; i < notification->event_count; i++) {
        buffer_add_char(out, i ? ',' : '(');
        event_id_write(out, &notification->events[i]);
    }
    buffer_add_char(out, ')');
    json_write_value(out, &notification->data);
    buffer_add_char(out, '\0');
}

static void note_rejection(void *context, UNUSED const struct datagram *datagram, UNUSED const struct event_id *id,
                           const struct error *error)
{
    ((struct rig *)context)->last_rejection = *error;
}

struct pipeline_options rig_event_clock(void)
{
    struct pipeline_options options = pipeline_default_options();
    options.clock = CLOCK_KIND_EVENT;
    return options;
}

static void poll_cores(void *context)
{
    struct rig *rig = context;
    for (unsigned core = 0; core < rig->pipeline->options.cores; core++)
        pipeline_poll(&rig->pipeline->cores[core], rig->now);
}

struct rig *rig_create(struct pipeline_options options, const char *rules)
{
    struct error error;
    struct rig *rig = aligned_alloc(CACHE_LINE, sizeof *rig);
    cr_assert(rig);
    if (options.cores > 1)
        options.synchronize = poll_cores, options.synchronize_context = rig;
    *rig = (struct rig){.pipeline = pipeline_create(&options, &error)};
    cr_assert(rig->pipeline, "%s", error.message);
    for (unsigned core = options.cores; core-- > 0;)
        rig->core = pipeline_attach(rig->pipeline, core, &(struct pipeline_sink){rig, note_match, note_rejection},
                                    &rig->counters);
    rig_add(rig, rules);
    return rig;
}

void rig_destroy(struct rig *rig)
{
    pipeline_destroy(rig->pipeline);
    catalog_free(rig->catalog);
    buffer_free(&rig->matches);
    free(rig);
}

bool rig_try_add(struct rig *rig, const char *rules, struct error *error)
{
    struct rdl_unit *unit = rdl_compile(text_of(rules), &(struct rdl_options){rig->catalog, true});
    cr_assert(unit && !unit->diagnostic_count, "%s", unit ? unit->diagnostics[0].message : "no memory");
    struct rule_install *installs = calloc(unit->rule_count + 1, sizeof *installs);
    cr_assert(installs);
    struct ruleset_change change = {rig->generation + 1, unit->declaration_count ? unit->catalog : NULL, installs,
                                    unit->rule_count};
    for (size_t i = 0; i < unit->rule_count; i++) {
        const struct rdl_rule *rule = &unit->rules[i];
        installs[i] = (struct rule_install){hash_text(rule->name), change.generation, rule->name, rule->program};
    }
    bool added = pipeline_change(rig->pipeline, &change, error);
    if (added) {
        rig->generation++;
        catalog_free(rig->catalog);
        rig->catalog = unit->catalog;
        unit->catalog = NULL;
    }
    free(installs);
    rdl_unit_free(unit);
    return added;
}

void rig_add(struct rig *rig, const char *rules)
{
    struct error error;
    cr_assert(rig_try_add(rig, rules, &error), "%s", error.message);
}

void rig_remove(struct rig *rig, const char *name)
{
    struct error error;
    uint64_t id = hash_text(text_of(name));
    struct ruleset_change change = {.generation = ++rig->generation, .removals = &id, .removal_count = 1};
    cr_assert(pipeline_change(rig->pipeline, &change, &error), "%s", error.message);
}

static void swap_character(struct buffer *text, char from, char to)
{
    for (size_t i = 0; i < text->length; i++)
        if (text->data[i] == from)
            text->data[i] = to;
}

void rig_send(struct rig *rig, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    swap_character(&message, '\'', '"');
    pipeline_submit(rig->core, &(struct datagram){message.data, (uint32_t)message.length}, 1, rig->now);
    if (rig->pipeline->options.cores > 1)
        poll_cores(rig);
    buffer_free(&message);
}

static int by_spelling(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

const char *rig_take(struct rig *rig)
{
    static struct buffer taken;
    VECTOR(char *) matches = {0};
    swap_character(&rig->matches, '"', '\'');
    for (size_t at = 0; at < rig->matches.length; at += strlen(rig->matches.data + at) + 1)
        rig->matches.failed |= !VECTOR_ADD(&matches, rig->matches.data + at);
    if (matches.count)
        qsort(matches.items, matches.count, sizeof *matches.items, by_spelling);
    buffer_clear(&taken);
    for (size_t i = 0; i < matches.count; i++)
        buffer_printf(&taken, "%s%s", i ? " " : "", matches.items[i]);
    free(matches.items);
    cr_assert(!rig->matches.failed);
    buffer_clear(&rig->matches);
    return buffer_string(&taken);
}

void rig_copy_state(struct rig *from, struct rig *to)
{
    struct buffer state = {0};
    struct error error;
    pipeline_export(from->core, ALL_PARTITIONS, &state);
    cr_assert(pipeline_import(to->core, buffer_text(&state), &error), "%s", error.message);
    buffer_free(&state);
}

struct rule_stats rig_stats(struct rig *rig, const char *name)
{
    struct rule_stats stats;
    cr_assert(ruleset_rule_stats(pipeline_ruleset(rig->pipeline), hash_text(text_of(name)), &stats));
    return stats;
}

struct rule_sharing rig_sharing(struct rig *rig, const char *name)
{
    struct rule_sharing sharing;
    cr_assert(ruleset_rule_sharing(pipeline_ruleset(rig->pipeline), hash_text(text_of(name)), &sharing));
    return sharing;
}

size_t rig_state_bytes(const struct rig *rig)
{
    size_t bytes = 0;
    for (unsigned i = 0; i < rig->core->shard_count; i++)
        bytes += shard_bytes_used(rig->core->shards[i]);
    return bytes;
}
