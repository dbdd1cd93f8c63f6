#include "ctl/delivery/match_output.h"

#include "base/bounds.h"
#include "base/rule_id.h"
#include "codec/json.h"
#include "ctl/registry/glob.h"

#include <jansson.h>
#include <stdlib.h>

#define JSON_START "{\"rule\":"

static bool is_spelt(const void *string, const void *text)
{
    return text_equal(text_of(string), *(const struct text *)text);
}

/* Names are kept as JSON spells them, quotes and all, so that a match need not be parsed. */
bool match_filter_add_name(struct match_filter *filter, struct text name)
{
    struct buffer spelt = {0};
    json_write_string(&spelt, name);
    buffer_string(&spelt);
    filter->by_owner = true;
    if (!spelt.failed && table_add(&filter->names, hash_text(buffer_text(&spelt)), spelt.data))
        return true;
    buffer_free(&spelt);
    return false;
}

bool match_filter_add_glob(struct match_filter *filter, struct text glob, struct error *error)
{
    filter->by_owner = true;
    return globs_add(&filter->globs, glob, error);
}

bool match_filter_set_owner(struct match_filter *filter, struct text owner)
{
    filter->by_owner = true;
    buffer_add_text(&filter->owner, owner);
    return !filter->owner.failed;
}

static struct text spelt_name(struct text json)
{
    size_t start = strlen(JSON_START), end = start + 1;
    while (end < json.length && json.data[end] != '"')
        end += json.data[end] == '\\' ? 2 : 1;
    return end < json.length ? (struct text){json.data + start, end + 1 - start} : TEXT("");
}

bool match_fits_globs(const struct stored_notification *match, struct text globs)
{
    struct text spelt = globs.length ? spelt_name(match->json) : TEXT("");
    if (!spelt.length)
        return false;
    if (!memchr(spelt.data, '\\', spelt.length))
        return globs_match(globs, (struct text){spelt.data + 1, spelt.length - 2});
    json_t *name = json_loadb(spelt.data, spelt.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    bool fits = name && globs_match(globs, (struct text){json_string_value(name), json_string_length(name)});
    json_decref(name);
    return fits;
}

bool match_filter_passes(const struct match_filter *filter, const struct stored_notification *match)
{
    if (filter->by_owner ? !text_equal(match->owner, buffer_text(&filter->owner)) : rule_id_is_channel(match->rule_id))
        return false;
    if ((!filter->names.count && !filter->globs.length) || match_fits_globs(match, buffer_text(&filter->globs)))
        return true;
    struct text name = spelt_name(match->json);
    return table_find(&filter->names, hash_text(name), is_spelt, &name);
}

void match_filter_free(struct match_filter *filter)
{
    char *name;
    TABLE_EACH (name, &filter->names)
        free(name);
    table_free(&filter->names);
    buffer_free(&filter->globs);
    buffer_free(&filter->owner);
}

void match_write_json(struct buffer *out, const struct stored_notification *match, const struct token *token)
{
    buffer_add(out, match->json.data, match->json.length - 1);
    if (match->owner.length) {
        buffer_add_text(out, TEXT(",\"owner\":"));
        json_write_string(out, match->owner);
    }
    buffer_add_text(out, TEXT(",\"token\":"));
    json_write_string(out, text_of(token->text));
    buffer_add_char(out, '}');
}

struct revived {
    struct notification notification;
    struct event_id events[RULE_MAX_VARIABLES];
    struct match_id id;
    struct arena arena;
};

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

static bool read_members(const struct value *object, struct revived *revived)
{
    struct notification *notification = &revived->notification;
    const struct value *rule = value_member(object, TEXT("rule")), *time = value_member(object, TEXT("time")),
                       *events = value_member(object, TEXT("events")), *data = value_member(object, TEXT("data"));
    if (!rule || rule->kind != VALUE_STRING || !time || !timestamp_from_value(time, &notification->time) || !events ||
        events->kind != VALUE_LIST || events->length > RULE_MAX_VARIABLES || !data || data->kind != VALUE_OBJECT)
        return false;
    notification->rule = value_text(rule);
    notification->data = *data;
    notification->overdue = value_member(object, TEXT("overdue"));
    notification->gap = value_member(object, TEXT("gap"));
    notification->known_id = &revived->id;
    if (!parse_match_id(value_member(object, TEXT("id")), &revived->id))
        notification->known_id = NULL;
    notification->events = revived->events;
    notification->event_count = events->length;
    for (uint32_t i = 0; i < events->length; i++)
        if (!parse_event_id(&events->items[i], &revived->events[i]))
            return false;
    return true;
}

/* The caller frees `revived->arena.base`, even after a failure. */
static bool revive(const struct stored_notification *match, struct revived *revived, struct error *error)
{
    /* The reader needs a few dozen bytes for each value, and a value takes at least two bytes of JSON. */
    size_t capacity = 64 * KIB + 64 * match->json.length;
    *revived = (struct revived){{.rule_id = match->rule_id, .rule_version = match->rule_version},
                                .arena = {.base = malloc(capacity), .capacity = capacity}};
    if (!revived->arena.base)
        return error_no_memory(error);
    struct value object;
    if (!json_parse(match->json, &revived->arena, &object, error))
        return error_set(error, "a stored notification is unreadable: %.400s", error->message);
    return read_members(&object, revived) || error_set(error, "a stored notification is malformed");
}

bool match_encode(struct buffer *out, enum encoding encoding, const struct stored_notification *match,
                  const struct notification_extras *extras, struct error *error)
{
    struct revived revived;
    bool read = revive(match, &revived, error);
    if (read)
        encode_notification(out, encoding, &revived.notification, extras);
    free(revived.arena.base);
    return read && (!out->failed || error_no_memory(error));
}

bool match_write(struct buffer *out, enum encoding encoding, const struct stored_notification *match,
                 const struct token *token, struct error *error)
{
    if (encoding != ENCODING_JSON)
        return match_encode(out, encoding, match, &(struct notification_extras){.token = text_of(token->text)}, error);
    match_write_json(out, match, token);
    return !out->failed || error_no_memory(error);
}

bool match_write_acl(struct buffer *out, const struct acl_message *envelope, const struct stored_notification *match,
                     const struct token *token, struct error *error)
{
    struct revived revived;
    bool read = revive(match, &revived, error);
    if (read)
        acl_write_notification(out, envelope, &revived.notification,
                               &(struct notification_extras){.token = text_of(token->text)});
    free(revived.arena.base);
    return read && (!out->failed || error_no_memory(error));
}

const char *match_content_type(enum encoding encoding)
{
    if (encoding == ENCODING_JSON)
        return "application/json";
    return encoding == ENCODING_XML ? "application/xml; charset=utf-8" : "text/plain; charset=utf-8";
}
