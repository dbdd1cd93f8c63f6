#include "tests/property/outcome.h"

#include <stdlib.h>

static int by_name(const void *a, const void *b)
{
    return text_compare(member_name(a), member_name(b));
}

static void write_object(struct buffer *out, const struct value *object)
{
    struct member members[32];
    size_t count = 0;
    for (uint32_t i = 0; i < object->length && count < COUNT_OF(members); i++)
        if (object->members[i].value.kind != VALUE_UNKNOWN)
            members[count++] = object->members[i];
    qsort(members, count, sizeof *members, by_name);
    buffer_add_char(out, '{');
    for (size_t i = 0; i < count; i++) {
        buffer_printf(out, "%s%.*s:", i ? " " : "", TEXT_ARGS(member_name(&members[i])));
        outcome_write_value(out, &members[i].value);
    }
    buffer_add_char(out, '}');
}

void outcome_write_value(struct buffer *out, const struct value *value)
{
    int64_t whole = value->integer;
    if (value->kind == VALUE_INT || (value->kind == VALUE_DOUBLE && double_to_int(value->real, &whole))) {
        buffer_printf(out, "%lld", (long long)whole);
    } else if (value->kind == VALUE_DOUBLE) {
        buffer_printf(out, "%.17g", value->real);
    } else if (value->kind == VALUE_STRING) {
        buffer_printf(out, "\"%.*s\"", TEXT_ARGS(value_text(value)));
    } else if (value->kind == VALUE_OBJECT) {
        write_object(out, value);
    } else if (value->kind == VALUE_LIST) {
        buffer_add_char(out, '[');
        for (uint32_t i = 0; i < value->length; i++) {
            buffer_add_string(out, i ? " " : "");
            outcome_write_value(out, &value->items[i]);
        }
        buffer_add_char(out, ']');
    } else {
        buffer_add_string(out, value->kind == VALUE_UNKNOWN ? "null" : whole ? "true" : "false");
    }
}

void outcome_add(struct outcome *outcome, struct world *world, uint64_t rule, uint32_t version, nanos time,
                 const uint64_t *ids, size_t count, const struct value *data)
{
    char room[32768];
    struct buffer line = buffer_fixed(room, sizeof room);
    buffer_printf(&line, "%u/%u at %06lld.%09lld events", (unsigned)rule, version,
                  (long long)((time - START_TIME) / SECOND), (long long)(time % SECOND));
    for (size_t i = 0; i < count; i++)
        buffer_printf(&line, " %u", (unsigned)ids[i]);
    buffer_add_char(&line, ' ');
    outcome_write_value(&line, data);
    const char *kept = world_keep(world, buffer_text(&line));
    buffer_add(&outcome->lines, &kept, sizeof kept);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Ends the list with a line that sorts after all others. */
static const char **sorted_lines(struct outcome *outcome, const char *end)
{
    buffer_add(&outcome->lines, &end, sizeof end);
    qsort(outcome->lines.data, outcome->lines.length / sizeof end, sizeof end, by_text);
    return (const char **)outcome->lines.data;
}

const char *outcome_difference(struct outcome *expected, struct outcome *actual, bool *missing)
{
    const char *end = "end", **wanted = sorted_lines(expected, end), **got = sorted_lines(actual, end);
    for (; !strcmp(*wanted, *got); wanted++, got++)
        if (*wanted == end)
            return NULL;
    *missing = strcmp(*wanted, *got) < 0;
    return *missing ? *wanted : *got;
}

void outcome_forgive(struct outcome *expected, const struct outcome *actual,
                     bool (*may_miss)(const void *context, unsigned rule, unsigned version), const void *context)
{
    const char **lines = (const char **)expected->lines.data;
    size_t kept = 0, came = actual->lines.length / sizeof *lines;
    if (came)
        qsort(actual->lines.data, came, sizeof *lines, by_text);
    for (size_t i = 0; i < expected->lines.length / sizeof *lines; i++) {
        char *slash;
        unsigned rule = (unsigned)strtoul(lines[i], &slash, 10), version = (unsigned)strtoul(slash + 1, NULL, 10);
        if (!may_miss(context, rule, version) ||
            (came && bsearch(&lines[i], actual->lines.data, came, sizeof *lines, by_text)))
            lines[kept++] = lines[i];
    }
    expected->lines.length = kept * sizeof *lines;
}
