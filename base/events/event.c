#include "base/events/event.h"

#include "base/events/row_plan.h"
#include "base/number.h"

static bool make_fit(struct value *value, enum field_kind kind)
{
    if (LIKELY(field_holds(kind, value)) || value->kind == VALUE_UNKNOWN)
        return true;
    struct value number;
    if (kind == FIELD_NUMBER && value->kind == VALUE_STRING && number_is_long_id(value_text(value)) &&
        number_parse(value_text(value), &number)) {
        *value = number;
        return true;
    }
    int64_t whole;
    if (kind != FIELD_INT || value->kind != VALUE_DOUBLE || !double_to_int(value->real, &whole))
        return false;
    *value = value_int(whole);
    return true;
}

static bool report_misfit(const struct event *event, const struct member *member, struct error *error)
{
    struct buffer shown = LOCAL_BUFFER(96);
    const struct value *value = &member->value;
    if (value_is_number(value))
        number_write(&shown, value);
    else if (value->kind == VALUE_STRING)
        buffer_printf(&shown, "the string \"%.*s%s\"", (int)LESSER(value->length, 40), value->string,
                      value->length > 40 ? "..." : "");
    else
        buffer_add_string(&shown, value_kind_phrase(value->kind));
    return error_set(error, "%.*s.%.*s is declared %s, but the event has %s", TEXT_ARGS(event->type),
                     TEXT_ARGS(member_name(member)), field_kind_name(event->declaration->fields[member->field].kind),
                     buffer_string(&shown));
}

bool event_conform(struct event *event, const struct catalog *catalog, struct error *error)
{
    const struct declaration *declaration = event->declaration = catalog_find(catalog, event->type);
    event->plan = NULL;
    if (declaration)
        event->type = declaration->source.name;
    uint32_t guess = 0;
    for (uint32_t i = 0; i < event->member_count; i++) {
        struct member *member = &event->members[i];
        member->field = declaration ? declaration_find_field(declaration, member_name(member), guess) : -1;
        if (member->field == MEMBER_UNDECLARED)
            continue;
        guess = (uint32_t)member->field + 1;
        if (!make_fit(&member->value, declaration->fields[member->field].kind))
            return report_misfit(event, member, error);
    }
    return true;
}

static const struct value *find_below(const struct value *object, struct text path)
{
    const struct value *found = value_member(object, path);
    for (size_t dot = 0; !found && dot < path.length; dot++) {
        const struct value *inner = path.data[dot] == '.' ? value_member(object, (struct text){path.data, dot}) : NULL;
        if (inner)
            found = find_below(inner, text_after(path, dot + 1));
    }
    return found;
}

const struct value *event_find(const struct event *event, struct text dotted_path)
{
    if (!event->acl && event->member_count && text_equal(member_name(event->members), dotted_path))
        return &event->members->value; /* where a time usually is */
    if (event->acl && text_take(&dotted_path, TEXT("acl.")))
        return find_below(event->acl, dotted_path);
    struct value attributes = value_object(event->members, event->member_count);
    return find_below(&attributes, dotted_path);
}

bool event_read_time(const struct event *event, struct text dotted_path, nanos *time, struct error *error)
{
    const struct value *stated = event->plan ? &event->row[event->plan->time_slot] : event_find(event, dotted_path);
    if (stated && stated->kind == ROW_VALUE_TIME) {
        *time = stated->integer;
        return true;
    }
    if (!stated || stated->kind == VALUE_UNKNOWN)
        return error_set(error, "the event has no '%.*s', which the event clock needs", TEXT_ARGS(dotted_path));
    if (LIKELY(timestamp_from_value(stated, time)))
        return true;
    struct text shown = stated->kind == VALUE_STRING ? value_text(stated) : text_of(value_kind_phrase(stated->kind));
    return error_set(error,
                     "'%.*s' (%.*s) is not a time; write ISO 8601, as in 2026-01-05T09:30:00Z, or a number since 1970, "
                     "for a year from 1678 to 2261",
                     TEXT_ARGS(dotted_path), (int)LESSER(shown.length, 60), shown.data);
}

int event_id_compare(const struct event_id *a, const struct event_id *b)
{
    const uint64_t first[] = {a->node, a->epoch, a->lane, a->number, a->index};
    const uint64_t second[] = {b->node, b->epoch, b->lane, b->number, b->index};
    for (size_t i = 0; i < COUNT_OF(first); i++)
        if (first[i] != second[i])
            return first[i] < second[i] ? -1 : 1;
    return 0;
}

char *event_id_spell(char *at, const struct event_id *id)
{
    if (!id->epoch)
        return number_spell(at, id->number);
    const uint64_t parts[] = {id->node, id->epoch, id->lane, id->number};
#pragma GCC unroll 4
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        at = number_spell_small(at, parts[i]);
        *at++ = '.';
    }
    return number_spell_small(at, id->index);
}

void event_id_write(struct buffer *out, const struct event_id *id)
{
    char spelling[EVENT_ID_SPELLING_BYTES];
    buffer_add_text(out, text_between(spelling, event_id_spell(spelling, id)));
}
