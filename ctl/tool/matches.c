#include "ctl/tool/matches.h"

#include "base/utf8.h"
#include "codec/encode.h"
#include "codec/json.h"
#include "ctl/tool/grid.h"
#include "ctl/tool/output.h"

#include <stdlib.h>

void write_members(struct buffer *out, const struct member *members, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_add_string(out, i ? " " : "");
        utf8_write_printable(out, member_name(&members[i]));
        buffer_add_char(out, '=');
        json_write_value(out, &members[i].value);
    }
}

static struct text string_member(const struct value *object, struct text name)
{
    const struct value *member = value_member(object, name);
    return member && member->kind == VALUE_STRING ? value_text(member) : TEXT("");
}

/* Rows are printed as they come, so a column widens when it must and never narrows. */
static void print_cell(size_t *width, struct text text)
{
    struct buffer *out = output_buffer();
    size_t start = out->length;
    utf8_write_printable(out, text);
    size_t used = out->failed ? 0 : display_width((struct text){out->data + start, out->length - start});
    *width = GREATER(*width, used);
    buffer_printf(out, "%*s", (int)(*width - used + 2), "");
}

static void print_row(const struct value *match)
{
    static size_t time_width, rule_width = 16, events_width = 10;
    struct text time = string_member(match, TEXT("time")), rule = string_member(match, TEXT("rule"));
    const struct value *events = value_member(match, TEXT("events")), *data = value_member(match, TEXT("data"));

    /* An appliance's event ids are long, and mean little to a reader. */
    struct buffer positions = LOCAL_BUFFER(256);
    for (size_t i = 0; events && events->kind == VALUE_LIST && i < events->length; i++)
        if (events->items[i].kind == VALUE_INT)
            buffer_printf(&positions, "%s%lld", i ? "," : "", (long long)events->items[i].integer);

    if (!time_width) {
        time_width =
            time.length > strlen("2026-01-05T09:30:00.000Z") ? strlen("2026-01-05T09:30:00.000000000Z") : time.length;
        rule_width = GREATER(rule_width, rule.length);
        print_cell(&time_width, TEXT("TIME"));
        print_cell(&rule_width, TEXT("RULE"));
        if (positions.length)
            print_cell(&events_width, TEXT("EVENTS"));
        buffer_add_string(output_buffer(), "DATA\n");
    }
    print_cell(&time_width, time);
    print_cell(&rule_width, rule);
    if (positions.length)
        print_cell(&events_width, buffer_text(&positions));
    if (data && data->kind == VALUE_OBJECT)
        write_members(output_buffer(), data->members, data->length);
    const struct value *labels = value_member(match, TEXT("labels"));
    if (labels && labels->kind == VALUE_OBJECT) {
        buffer_add_string(output_buffer(), "  [");
        write_members(output_buffer(), labels->members, labels->length);
        buffer_add_char(output_buffer(), ']');
    }
    if (value_member(match, TEXT("gap")))
        buffer_add_string(output_buffer(), "  (gap: input may have been lost)");
}

static bool parse_match(struct text json, struct value *match)
{
    static struct arena arena;
    struct error error;
    if (!arena.base && !arena_init(&arena, DECODE_ARENA_BYTES, &error))
        return false;
    arena_rewind(&arena, 0);
    return json_parse(json, &arena, match, &error);
}

void match_print(struct text json)
{
    struct value match;
    if (output_wants_json())
        buffer_add_text(output_buffer(), json);
    else if (parse_match(json, &match))
        print_row(&match);
    else
        utf8_write_printable(output_buffer(), json);
    output_end_line();
}

struct entry {
    nanos time;
    uint64_t rule;
    size_t first_event, event_count;
    size_t json_start, json_length;
};

void match_batch_add(struct match_batch *batch, const struct notification *notification)
{
    struct entry entry = {notification->time, notification->rule_id, batch->events.length / sizeof(struct event_id),
                          notification->event_count, batch->json.length};
    buffer_add(&batch->events, notification->events, notification->event_count * sizeof(struct event_id));
    encode_notification(&batch->json, ENCODING_JSON, notification, NULL);
    entry.json_length = batch->json.length - entry.json_start;
    buffer_add(&batch->entries, &entry, sizeof entry);
}

static int compare_entries(const void *first, const void *second, void *context)
{
    const struct entry *a = first, *b = second;
    const struct match_batch *batch = context;
    const struct event_id *events = (const struct event_id *)batch->events.data;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    if (a->rule != b->rule)
        return a->rule < b->rule ? -1 : 1;
    int order =
        event_list_compare(events + a->first_event, events + b->first_event, LESSER(a->event_count, b->event_count));
    /* Matches of emitted events can rest on the same input, and their order must not depend on the shards either. */
    return order ? order
                 : memcmp(batch->json.data + a->json_start, batch->json.data + b->json_start,
                          LESSER(a->json_length, b->json_length));
}

void match_batch_print(struct match_batch *batch)
{
    if (batch->entries.failed || batch->events.failed || batch->json.failed) {
        output_buffer()->failed = true;
        output_flush();
    }
    struct entry *entries = (struct entry *)batch->entries.data;
    size_t count = batch->entries.length / sizeof *entries;
    if (count > 1)
        qsort_r(entries, count, sizeof *entries, compare_entries, batch);
    for (size_t i = 0; i < count; i++)
        match_print((struct text){batch->json.data + entries[i].json_start, entries[i].json_length});
    batch->entries.length = batch->events.length = batch->json.length = 0;
}

void match_batch_free(struct match_batch *batch)
{
    buffer_free(&batch->entries);
    buffer_free(&batch->events);
    buffer_free(&batch->json);
}
