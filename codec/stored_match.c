#include "codec/stored_match.h"

#include "codec/json.h"

#include <stdlib.h>

#define JSON_START "{\"rule\":"
/* The reader needs a few dozen bytes for each value, and a value takes at least two bytes of JSON. */
#define JSON_EXPANSION 64
#define JSON_SPARE_BYTES (64 * KIB)

/* The inverse of `event_id_write`. */
static bool parse_event_id(const struct value *written, struct event_id *id)
{
    uint64_t parts[5] = {0};
    size_t last = 0;
    if (written->kind != VALUE_STRING)
        return false;
    for (uint32_t i = 0; i < written->length; i++) {
        if (ascii_is_digit(written->string[i]))
            parts[last] = parts[last] * 10 + (uint64_t)(written->string[i] - '0');
        else if (++last == COUNT_OF(parts))
            return false;
    }
    *id = (struct event_id){.node = (uint8_t)parts[0],
                            .epoch = (uint32_t)parts[1],
                            .lane = (uint8_t)parts[2],
                            .number = parts[3],
                            .index = (uint16_t)parts[4]};
    return last + 1 == COUNT_OF(parts);
}

/* The inverse of `encode_match_id`. */
static bool parse_match_id(const struct value *written, struct match_id *id)
{
    char halves[2][2 * sizeof id->high + 1] = {0}, *ends[2];
    size_t digits = sizeof halves[0] - 1;
    if (!written || written->kind != VALUE_STRING || written->length != 2 * digits)
        return false;
    memcpy(halves[0], written->string, digits);
    memcpy(halves[1], written->string + digits, digits);
    *id = (struct match_id){strtoull(halves[0], &ends[0], 16), strtoull(halves[1], &ends[1], 16)};
    return !*ends[0] && !*ends[1];
}

static bool convert_json(struct text json, struct arena *arena, struct parsed_match *match)
{
    struct value object;
    if (!json_parse(json, arena, &object, &(struct error){0}))
        return false;
    struct notification *notification = &match->notification;
    *notification = (struct notification){.events = match->events};
    const struct value *rule = value_member(&object, TEXT("rule")), *time = value_member(&object, TEXT("time")),
                       *events = value_member(&object, TEXT("events")), *data = value_member(&object, TEXT("data"));
    if (!rule || rule->kind != VALUE_STRING || !time || !timestamp_from_value(time, &notification->time) || !events ||
        events->kind != VALUE_LIST || events->length > RULE_MAX_VARIABLES || !data || data->kind != VALUE_OBJECT ||
        !parse_match_id(value_member(&object, TEXT("id")), &match->id))
        return false;
    notification->rule = value_text(rule);
    notification->data = *data;
    notification->overdue = value_member(&object, TEXT("overdue"));
    notification->gap = value_member(&object, TEXT("gap"));
    notification->known_id = &match->id;
    notification->event_count = events->length;
    for (uint32_t i = 0; i < events->length; i++)
        if (!parse_event_id(&events->items[i], &match->events[i]))
            return false;
    return true;
}

bool stored_match_read(struct stored_match *match, struct text record, struct error *error)
{
    bool is_json = match_record_format(record) == MATCH_RECORD_JSON;
    struct arena arena = {(char *)match->room, .capacity = sizeof match->room};
    match->heap = NULL;
    if (LIKELY((is_json ? convert_json : match_record_parse)(record, &arena, &match->parsed)))
        return true;
    size_t most = is_json ? JSON_SPARE_BYTES + JSON_EXPANSION * record.length : MATCH_RECORD_EXPANSION * record.length;
    arena = (struct arena){match->heap = malloc(most + 1), .capacity = most};
    if (!match->heap)
        return error_no_memory(error);
    return (is_json ? convert_json : match_record_parse)(record, &arena, &match->parsed) ||
           error_set(error, "a stored notification is malformed");
}

void stored_match_free(struct stored_match *match)
{
    free(match->heap);
}

struct text stored_match_rule(struct text record, struct rule_name_room *room)
{
    if (LIKELY(match_record_format(record) != MATCH_RECORD_JSON))
        return match_record_rule(record);
    size_t start = strlen(JSON_START), end = start + 1;
    while (end < record.length && record.data[end] != '"')
        end += record.data[end] == '\\' ? 2 : 1;
    struct arena arena = {(char *)room, .capacity = sizeof *room};
    struct value name;
    bool read = end < record.length &&
                json_parse((struct text){record.data + start, end + 1 - start}, &arena, &name, &(struct error){0});
    return read && name.kind == VALUE_STRING ? value_text(&name) : TEXT("");
}
