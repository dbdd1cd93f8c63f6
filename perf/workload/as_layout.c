#include "perf/workload/as_layout.h"

#include "base/events/fixed_layout.h"
#include "rdl/write.h"

#include <stdlib.h>

#define LAYOUT_NAME "trawl_perf"
#define MAX_TYPES 256
#define LEAST_TEXT 8
#define MOLD_FRAMING "header 20 count u16 at 18 sequence u64 at 10 per message by text(10) at 0 length u16 prefix\n"

struct conversion {
    struct workload *workload;
    bool numbered;
    struct buffer bytes, offsets;
    uint32_t widths[MAX_TYPES][LAYOUT_MAX_FIELDS]; /* by the declaration's place in the catalog */
    bool used[MAX_TYPES];
};

typedef bool event_fn(struct conversion *conversion, const struct event *event, size_t index, struct error *error);

static bool each_event(struct conversion *conversion, event_fn *visit, struct error *error)
{
    const struct workload *workload = conversion->workload;
    struct arena arena;
    bool ok = arena_init(&arena, DECODE_ARENA_BYTES, error);
    struct decoder decoder = {.catalog = workload->unit->catalog, .arena = &arena};
    for (size_t i = 0; ok && i < workload->event_count; i++, arena_rewind(&arena, 0)) {
        struct event event;
        decoder_start(&decoder, workload_message(workload, i));
        ok = decoder_next(&decoder, &event, error) == DECODE_EVENT && visit(conversion, &event, i, error);
    }
    arena_destroy(&arena);
    return ok;
}

/* 0 for a value that would not come back the same. */
static uint32_t width_for(enum field_kind kind, const struct value *value)
{
    if (value->kind == VALUE_STRING) {
        struct text text = value_text(value);
        bool survives = text_trim(text).length == text.length && !memchr(text.data, 0, text.length);
        return survives ? GREATER(value->length, LEAST_TEXT) : 0;
    }
    if (kind == FIELD_INT && value->kind == VALUE_INT)
        return value->integer == (int32_t)value->integer ? sizeof(int32_t) : sizeof(int64_t);
    return value_is_number(value) ? sizeof(double) : value->kind == VALUE_BOOL;
}

static bool measure_event(struct conversion *conversion, const struct event *event, size_t index, struct error *error)
{
    const struct declaration *type = event->declaration;
    bool fits =
        type->index < MAX_TYPES && type->field_count <= LAYOUT_MAX_FIELDS && event->member_count == type->field_count;
    for (uint32_t i = 0; fits && i < event->member_count; i++) {
        uint32_t width = width_for(type->fields[i].kind, &event->members[i].value);
        fits = width && event->members[i].field == (int32_t)i;
        conversion->widths[type->index][i] = GREATER(conversion->widths[type->index][i], width);
    }
    if (!fits)
        return error_set(error,
                         "a layout cannot carry event %zu; it needs each declared attribute and no other, and "
                         "text with no space at its ends",
                         index + 1);
    conversion->used[type->index] = true;
    return true;
}

static void put_big_endian(struct buffer *out, uint64_t bits, uint32_t width)
{
    while (width--)
        buffer_add_char(out, (char)(bits >> 8 * width));
}

static void put_value(struct buffer *out, enum field_kind kind, const struct value *value, uint32_t width)
{
    if (kind == FIELD_STRING)
        buffer_printf(out, "%-*.*s", (int)width, (int)value->length, value->string);
    else
        put_big_endian(out, (uint64_t)(kind == FIELD_NUMBER ? value_double(value_as_double(value)) : *value).integer,
                       width);
}

static bool write_event(struct conversion *conversion, const struct event *event, size_t index, struct error *error)
{
    const struct declaration *type = event->declaration;
    const uint32_t *widths = conversion->widths[type->index];
    struct buffer *out = &conversion->bytes;
    size_t start = out->length, size = 1;
    for (uint32_t i = 0; i < type->field_count; i++)
        size += widths[i];
    if (conversion->numbered) {
        buffer_add_string(out, "SESSION001");
        put_big_endian(out, index + 1, 8);
        put_big_endian(out, 1, 2);
        put_big_endian(out, size, 2);
    }
    put_big_endian(out, type->index, 1);
    for (uint32_t i = 0; i < type->field_count; i++)
        put_value(out, type->fields[i].kind, &event->members[i].value, widths[i]);
    buffer_add(&conversion->offsets, &out->length, sizeof out->length);
    struct workload *workload = conversion->workload;
    workload->longest_message = GREATER(workload->longest_message, out->length - start);
    if (workload->longest_message > WORKLOAD_MAX_MESSAGE)
        return error_set(error, "in a layout, event %zu is over the limit of %d bytes for one frame", index + 1,
                         WORKLOAD_MAX_MESSAGE);
    return (!out->failed && !conversion->offsets.failed) || error_no_memory(error);
}

static void write_message(struct buffer *out, const struct declaration *type, const uint32_t *widths)
{
    buffer_printf(out, "message %u ", type->index);
    rdl_write_name(out, type->source.name);
    buffer_add_string(out, " (");
    for (uint32_t i = 0; i < type->field_count; i++) {
        enum field_kind kind = type->fields[i].kind;
        buffer_add_string(out, i ? ", " : "");
        rdl_write_name(out, type->fields[i].name);
        if (kind == FIELD_STRING)
            buffer_printf(out, " text(%u)", widths[i]);
        else if (kind == FIELD_BOOL)
            buffer_add_string(out, " bool");
        else
            buffer_printf(out, " %c%u", kind == FIELD_INT ? 'i' : 'f', 8 * widths[i]);
    }
    buffer_add_string(out, ")\n");
}

static bool declare_layout(struct conversion *conversion, struct error *error)
{
    struct workload *workload = conversion->workload;
    struct buffer source = {0};
    buffer_printf(&source, "layout " LAYOUT_NAME " bigEndian %s type u8 at 0\n",
                  conversion->numbered ? MOLD_FRAMING : "");
    for (size_t i = 0; i < MAX_TYPES; i++)
        if (conversion->used[i])
            write_message(&source, catalog_at(workload->unit->catalog, i), conversion->widths[i]);
    struct rdl_unit *unit =
        source.failed ? NULL : rdl_compile(buffer_text(&source), &(struct rdl_options){workload->unit->catalog});
    buffer_free(&source);
    if (!unit)
        return error_no_memory(error);
    bool declared = !unit->diagnostic_count || error_set(error, "no layout fits: %s", unit->diagnostics[0].message);
    if (declared) {
        catalog_free(workload->unit->catalog);
        workload->change.catalog = workload->unit->catalog = unit->catalog;
        unit->catalog = NULL;
    }
    rdl_unit_free(unit);
    return declared && message_format_parse(TEXT("format=" LAYOUT_NAME), &workload->format, error);
}

bool workload_to_layout(struct workload *workload, bool numbered, struct error *error)
{
    struct conversion *conversion = calloc(1, sizeof *conversion);
    if (!conversion)
        return error_no_memory(error);
    conversion->workload = workload;
    conversion->numbered = numbered;
    buffer_add(&conversion->offsets, &(size_t){0}, sizeof(size_t));
    bool ok = each_event(conversion, measure_event, error) && declare_layout(conversion, error) &&
              each_event(conversion, write_event, error);
    buffer_free(&workload->bytes);
    buffer_free(&workload->offsets);
    workload->bytes = conversion->bytes;
    workload->offsets = conversion->offsets;
    workload->stateful |= numbered; /* a second pass would be all duplicates */
    free(conversion);
    return ok;
}
