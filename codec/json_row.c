/* JSON events, read by their type's plan. Whatever fails here is read again into members, which says what is wrong. */
#include "codec/json_row.h"

#include "base/events/row_plan.h"
#include "codec/json_scan.h"

/* After this many events that it began and could not finish, a decoder no longer tries. */
#define MOST_MISSES 4

struct row_reading {
    const struct row_plans *plans;
    const struct row_plan *plan;
    struct value *row;
    bool states_type, has_type; /* the event must; and it has */
};

static ALWAYS_INLINE bool is_simple_escape(char c)
{
    return c == '\\' || c == '"' || c == '/' || c == 'n' || c == 't' || c == 'r';
}

/* Checks a string without undoing its escapes. `at` is on the opening quote. */
static ALWAYS_INLINE const char *skip_string(struct reader *reader, const char *at)
{
    const char *stop = reader_scan(reader, at + 1, json_string_stops);
    while (UNLIKELY(!reader_sees(reader, stop, '"'))) {
        if (reader->end - stop < 2 || *stop != '\\' || !is_simple_escape(stop[1]))
            return json_finish_string(reader, at + 1, stop, &(struct text){0});
        stop = reader_scan(reader, stop + 2, json_string_stops);
    }
    return stop + 1;
}

static ALWAYS_INLINE const char *read_type(struct reader *reader, const char *at, const struct row_plans *plans,
                                           const struct row_plan **plan)
{
    struct text type;
    if (!reader_sees(reader, at, '"') || !(at = json_read_string(reader, at, &type)))
        return NULL;
    *plan = row_plans_find(plans, type);
    return at;
}

static const char *read_inside(struct reader *reader, const char *at, struct row_reading *reading,
                               const struct row_name *name);

static ALWAYS_INLINE const char *read_member(struct reader *reader, const char *at, struct row_reading *reading,
                                             const struct row_name *name, uint64_t *entered)
{
    uint16_t spare = reading->plan->spare;
    if (!name->name)
        return reader_sees(reader, at, '"') ? skip_string(reader, at)
                                            : json_read_value(reader, at, &reading->row[spare]);
    if (UNLIKELY(name->inside)) {
        if (*entered >> name->number & 1 || reader_sees(reader, at, '['))
            return NULL; /* a repeated name replaces all that was inside it, and paths go through lists */
        *entered |= (uint64_t)1 << name->number;
        if (reader_sees(reader, at, '{'))
            return name->slot == spare && name->kinds >> VALUE_OBJECT & 1 ? read_inside(reader, at, reading, name)
                                                                          : NULL;
    }
    if (name->slot == spare && reader_sees(reader, at, '"'))
        return name->kinds >> VALUE_STRING & 1 ? skip_string(reader, at) : NULL;
    struct value *value = &reading->row[name->slot];
    at = json_read_value(reader, at, value);
    return at && LIKELY(name->kinds >> value->kind & 1) ? at : NULL;
}

/* From the name of a member, if there are `more`, to the end of the object. */
static ALWAYS_INLINE const char *read_members(struct reader *reader, const char *at, struct row_reading *reading,
                                              const struct row_names *names, bool is_event, bool more)
{
    uint64_t entered = 0;
    for (; more; more = json_accept(reader, &at, ',')) {
        struct text name;
        if (UNLIKELY(!reader_sees(reader, at, '"') || !(at = json_read_string(reader, at, &name)) ||
                     !json_accept(reader, &at, ':')))
            return NULL;
        if (is_event && UNLIKELY(text_equal(name, TEXT("type"))) && reading->states_type) {
            const struct row_plan *stated;
            if (!(at = read_type(reader, at, reading->plans, &stated)) || stated != reading->plan)
                return NULL;
            reading->has_type = true;
            continue;
        }
        if (UNLIKELY(!reader->attributes_left-- || (is_event && text_equal(name, TEXT(JSON_TYPE_ESCAPE))) ||
                     (reading->plan->has_paths && memchr(name.data, '.', name.length)) ||
                     !(at = read_member(reader, at, reading, row_names_find(names, name), &entered))))
            return NULL;
    }
    return reader_sees(reader, at, '}') ? at + 1 : NULL;
}

static const char *read_inside(struct reader *reader, const char *at, struct row_reading *reading,
                               const struct row_name *name)
{
    if (!reader_descend(reader, at))
        return NULL;
    at = reader_skip_space(reader, at + 1);
    at = read_members(reader, at, reading, name->inside, false, !reader_sees(reader, at, '}'));
    reader_ascend(reader);
    return at;
}

static ALWAYS_INLINE const char *read_event(struct decoder *decoder, struct reader *reader, const char *at,
                                            struct event *event)
{
    struct row_reading reading = {decoder->plans, decoder->last_plan, .states_type = !decoder->forced_type.length};
    reader->levels_left--;
    at = reader_skip_space(reader, at + 1);
    bool more = !reader_sees(reader, at, '}');
    if (!reading.states_type) {
        reading.plan = row_plans_find(reading.plans, decoder->forced_type);
    } else if (LIKELY(reader_sees_text(reader, at, TEXT("\"type\"")))) {
        at += TEXT("\"type\"").length;
        if (!json_accept(reader, &at, ':') || !(at = read_type(reader, at, reading.plans, &reading.plan)))
            return NULL;
        reading.has_type = true;
        more = json_accept(reader, &at, ',');
    } else {
        decoder->wants_last_plan = true;
    }
    if (!reading.plan || !(reading.row = arena_alloc(reader->arena, row_plan_bytes(reading.plan))))
        return NULL;
    row_plan_clear(reading.plan, reading.row);
    at = read_members(reader, at, &reading, reading.plan->names, true, more);
    if (UNLIKELY(!at || reading.has_type != reading.states_type)) {
        decoder->row_misses++;
        return NULL;
    }
    event->plan = reading.plan;
    event->row = reading.row;
    return at;
}

const char *json_read_row(struct decoder *decoder, struct text text, struct event *event)
{
    if (decoder->row_misses >= MOST_MISSES)
        return NULL;
    size_t mark = decoder->arena->used;
    struct reader reader;
    struct error ignored;
    reader_init(&reader, text_first(text, EVENT_MAX_BYTES), REJECT_BAD_JSON, decoder->arena, &ignored);
    const char *after = read_event(decoder, &reader, text.data, event);
    if (UNLIKELY(!after))
        arena_rewind(decoder->arena, mark);
    return after;
}

size_t decode_json_run(struct decoder *decoder, const struct datagram *datagrams, size_t count, struct event *events)
{
    size_t done = 0;
    for (; done < count && decoder->arena->used < DECODE_ARENA_BYTES; done++) {
        struct text message = {datagrams[done].bytes, datagrams[done].length};
        const char *after = message.length && *message.data == '{' ? json_read_row(decoder, message, events++) : NULL;
        if (!after || (after != text_end(message) && (after + 1 != text_end(message) || *after != '\n')))
            break;
    }
    return done;
}
