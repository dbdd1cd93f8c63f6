/* JSON events, read by their type's plan. Whatever fails here is read again into members, which says what is wrong. */
#include "codec/json/row.h"

#include "base/bytes.h"
#include "base/events/row_plan.h"
#include "codec/formats.h"
#include "codec/json/scan.h"

/* After this many events that it began and could not finish, a decoder no longer tries. */
#define MOST_MISSES 4

#define MOST_NOTED 128

#define EACH_BYTE(byte) (0x0101010101010101U * (byte))

struct row_reading {
    const struct row_plans *plans;
    struct json_memo *memo;
    unsigned members; /* so far, at all levels */
    const struct row_plan *plan;
    struct value *row;
    struct member *noted; /* room for MOST_NOTED, if the plan's rules may want the whole event */
    uint32_t noted_count, name_length;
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

static ALWAYS_INLINE const struct row_plan *find_plan(const struct row_reading *reading, struct text type)
{
    const struct named_plan *named = reading->memo->type;
    if (UNLIKELY(!named || !text_equal(named->type, type)))
        named = reading->memo->type = row_plans_find(reading->plans, type);
    return named ? named->plan : NULL;
}

static ALWAYS_INLINE const char *read_type(struct reader *reader, const char *at, const struct row_reading *reading,
                                           const struct row_plan **plan)
{
    struct text type;
    if (!reader_sees(reader, at, '"') || !(at = json_read_string(reader, at, &type)))
        return NULL;
    *plan = find_plan(reading, type);
    return at;
}

/* A whole number of up to seven digits, with no branch on how many. The text has at least eight bytes. */
static ALWAYS_INLINE const char *read_scalar(struct reader *reader, const char *at, struct value *value)
{
    if (at == reader->end || *at < '1' || *at > '9')
        return json_read_value(reader, at, value);
    const char *from = LESSER(at, reader->end - sizeof(uint64_t));
    uint64_t word = le_load(from, sizeof word) >> 8 * (at - from), digits = word ^ EACH_BYTE('0');
    uint64_t others = ((digits + EACH_BYTE(0x76)) | digits) & EACH_BYTE(0x80);
    unsigned bits = others ? (unsigned)__builtin_ctzll(others) & ~7U : 0;
    char next = (char)(word >> bits);
    if (UNLIKELY(!bits || next == '.' || (next | 0x20) == 'e'))
        return json_read_value(reader, at, value);
    digits <<= 64 - bits;
    digits = (digits * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ffU;
    digits = (digits * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffffU;
    *value = value_int((int64_t)((digits * ((uint64_t)10000 << 32 | 1)) >> 32));
    return at + bits / 8;
}

static const char *read_inside(struct reader *reader, const char *at, struct row_reading *reading,
                               const struct row_name *name);

static ALWAYS_INLINE const char *read_member(struct reader *reader, const char *at, struct row_reading *reading,
                                             const struct row_name *name, uint64_t *entered)
{
    uint16_t spare = reading->plan->spare;
    if (!name->name)
        return reader_sees(reader, at, '"') ? skip_string(reader, at) : read_scalar(reader, at, &reading->row[spare]);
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
    at = read_scalar(reader, at, value);
    return at && LIKELY(name->kinds >> value->kind & 1) ? at : NULL;
}

/* Where no path leads into an object. Noting where each value lies costs little more than passing over it. */
static ALWAYS_INLINE const char *note_member(struct reader *reader, const char *at, struct row_reading *reading,
                                             const struct row_name *name, struct text spelt)
{
    struct member *member = &reading->noted[LESSER(reading->noted_count, MOST_NOTED - 1)];
    reading->noted_count++;
    member->name = spelt.data;
    member->name_length = (uint32_t)spelt.length;
    member->field = MEMBER_UNDECLARED;
    struct value *value = &reading->row[name->name ? name->slot : reading->plan->spare];
    if (LIKELY(reader_sees(reader, at, '"'))) {
        struct text string;
        at = json_read_string(reader, at, &string);
        /* Copying one to the other would stall, since a value is written in pieces. */
        *value = value_string(string);
        member->value = value_string(string);
        return LIKELY(name->kinds >> VALUE_STRING & 1 || !name->name) ? at : NULL;
    }
    at = read_scalar(reader, at, value);
    if (LIKELY(at && value->kind == VALUE_INT))
        member->value = value_int(value->integer);
    else if (at)
        member->value = *value;
    return at && LIKELY(name->kinds >> value->kind & 1 || !name->name) ? at : NULL;
}

/* Reads a name and its colon, and remembers them. For the event's type, `*found` is NULL. */
static NO_INLINE const char *read_name(struct reader *reader, const char *at, struct row_reading *reading,
                                       const struct row_names *names, const struct row_name **found)
{
    const char *start = at;
    struct text name;
    if (!reader_sees(reader, at, '"') || !(at = json_read_string(reader, at, &name)) || !json_accept(reader, &at, ':'))
        return NULL;
    bool is_event = names == reading->plan->names, is_type = is_event && text_equal(name, TEXT("type"));
    if ((is_event && text_equal(name, TEXT(JSON_TYPE_ESCAPE))) ||
        (reading->plan->has_paths && memchr(name.data, '.', name.length)) || (reading->noted && name.data != start + 1))
        return NULL;
    reading->name_length = (uint32_t)name.length;
    *found = is_type && reading->states_type ? NULL : row_names_find(names, name);
    struct json_memo *memo = reading->memo;
    if (reading->members <= memo->count && reading->members < JSON_MEMO_MEMBERS) {
        memo->members[reading->members] =
            (struct json_memo_member){is_type ? NULL : names, *found, text_between(start, at), reading->name_length};
        memo->count += reading->members == memo->count;
        memo->distinct = LESSER(memo->distinct, reading->members);
    }
    return at;
}

/* From the name of a member, if there are `more`, to the end of the object. */
static ALWAYS_INLINE const char *read_members(struct reader *reader, const char *at, struct row_reading *reading,
                                              const struct row_names *names, bool more, bool notes)
{
    const struct json_memo *memo = reading->memo;
    uint64_t entered = 0;
    for (; more; more = json_accept(reader, &at, ',')) {
        const struct json_memo_member *last = &memo->members[LESSER(reading->members, JSON_MEMO_MEMBERS)];
        const struct row_name *name, *found;
        struct text spelt = {at + 1};
        if (LIKELY(reading->members < memo->count && last->names == names &&
                   text_starts_with(text_between(at, reader->end), last->spelling))) {
            name = last->name;
            spelt.length = last->name_length;
            at = reader_skip_space(reader, at + last->spelling.length);
        } else if ((at = read_name(reader, at, reading, names, &found))) {
            name = found;
            spelt.length = reading->name_length;
        } else {
            return NULL;
        }
        reading->members++;
        if (UNLIKELY(!name)) {
            const struct row_plan *stated;
            if (!(at = read_type(reader, at, reading, &stated)) || stated != reading->plan)
                return NULL;
            reading->has_type = true;
        } else if (UNLIKELY(!reader->attributes_left-- ||
                            !(at = notes ? note_member(reader, at, reading, name, spelt)
                                         : read_member(reader, at, reading, name, &entered)))) {
            return NULL;
        }
    }
    return reader_sees(reader, at, '}') ? at + 1 : NULL;
}

static const char *read_inside(struct reader *reader, const char *at, struct row_reading *reading,
                               const struct row_name *name)
{
    if (!reader_descend(reader, at))
        return NULL;
    at = reader_skip_space(reader, at + 1);
    at = read_members(reader, at, reading, name->inside, !reader_sees(reader, at, '}'), false);
    reader_ascend(reader);
    return at;
}

static NO_INLINE const char *read_for_whole(struct reader *reader, const char *at, struct row_reading *reading,
                                            bool more, struct event *event)
{
    event->members = NULL;
    if (reading->plan->has_paths)
        return read_members(reader, at, reading, reading->plan->names, more, false);
    if (!(reading->noted = arena_alloc(reader->arena, MOST_NOTED * sizeof *reading->noted)))
        return NULL;
    event->type = reading->memo->type->type;
    at = read_members(reader, at, reading, reading->plan->names, more, true);
    uint32_t count = reading->noted_count;
    if (!at || count > MOST_NOTED)
        return at;
    if (count > 1 && reading->members > reading->memo->distinct) {
        if (!(count = members_merge(reader, reading->noted, count)))
            return NULL;
        if (count == reading->noted_count)
            reading->memo->distinct = LESSER(reading->members, reading->memo->count);
    }
    event->members = reading->noted;
    event->member_count = count;
    return at;
}

static ALWAYS_INLINE const char *read_event(struct decoder *decoder, struct reader *reader, const char *at,
                                            struct event *event)
{
    struct row_reading reading = {decoder->plans, decoder->memo, .states_type = !decoder->forced_type.length};
    reader->levels_left--;
    at = reader_skip_space(reader, at + 1);
    bool more = !reader_sees(reader, at, '}');
    if (!reading.states_type) {
        reading.plan = find_plan(&reading, decoder->forced_type);
    } else if (LIKELY(reader_sees_text(reader, at, TEXT("\"type\"")))) {
        at += TEXT("\"type\"").length;
        if (!json_accept(reader, &at, ':') || !(at = read_type(reader, at, &reading, &reading.plan)))
            return NULL;
        reading.has_type = true;
        more = json_accept(reader, &at, ',');
    } else {
        reading.memo->guesses_type = true;
        reading.plan = reading.memo->type ? reading.memo->type->plan : NULL;
    }
    if (!reading.plan || !(reading.row = arena_alloc(reader->arena, row_plan_bytes(reading.plan))))
        return NULL;
    row_plan_clear(reading.plan, reading.row);
    at = UNLIKELY(reading.plan->whole_slot != reading.plan->spare)
             ? read_for_whole(reader, at, &reading, more, event)
             : read_members(reader, at, &reading, reading.plan->names, more, false);
    if (UNLIKELY(!at || reading.has_type != reading.states_type)) {
        reading.memo->misses++;
        return NULL;
    }
    event->plan = reading.plan;
    event->row = reading.row;
    return at;
}

const char *json_read_row(struct decoder *decoder, struct text text, struct event *event)
{
    if (decoder->memo->misses >= MOST_MISSES || text.length < sizeof(uint64_t))
        return NULL;
    size_t mark = decoder->arena->used;
    struct reader reader;
    struct error ignored;
    reader_init(&reader, text_first(text, EVENT_MAX_BYTES), REJECT_BAD_JSON, decoder->arena, &ignored);
    const char *after = read_event(decoder, &reader, text.data, event);
    if (UNLIKELY(!after))
        arena_rewind(decoder->arena, mark);
    else if (event->plan->whole_slot != event->plan->spare)
        event->row[event->plan->whole_slot] = value_string(text_between(text.data, after));
    return after;
}

bool decode_json_whole(const struct decoder *decoder, struct text source, struct event *event)
{
    struct reader reader;
    struct error ignored;
    reader_init(&reader, source, REJECT_BAD_JSON, decoder->arena, &ignored);
    event->acl = NULL;
    event->plan = NULL;
    return (event->members || json_read_event(&reader, source.data, decoder->forced_type, event)) &&
           (conform_quickly(event, decoder->catalog) || event_conform(event, decoder->catalog, &ignored));
}

void json_note_type(const struct decoder *decoder, struct text type)
{
    if (decoder->memo->guesses_type)
        decoder->memo->type = row_plans_find(decoder->plans, type);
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
