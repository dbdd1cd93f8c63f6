#include "tests/property/model.h"

#include <float.h>
#include <stdlib.h>

void *world_alloc(struct world *world, size_t size)
{
    void *memory = arena_alloc(&world->arena, size);
    if (!memory)
        abort();
    return memset(memory, 0, size);
}

char *world_keep(struct world *world, struct text text)
{
    char *kept = world_alloc(world, text.length + 1);
    return text.length ? memcpy(kept, text.data, text.length) : kept;
}

const char *random_type_name(struct world *world, enum type type)
{
    static const char *const names[][2] = {{"Base", "base"}, {"Sub", "sub"}, {"U", "U"}, {"V", "V"}, {"W", "W"}};
    return names[type][one_in(world, 3)];
}

static struct value extreme_integer(struct world *world)
{
    static const int64_t edges[] = {INT64_MAX,       INT64_MAX - 1, INT64_MIN, INT64_MIN + 1,
                                    (1LL << 53) + 1, 1LL << 53,     1LL << 32, 3037000500};
    return value_int(PICK(world, edges));
}

/* Halves are exact in a double, so sums do not depend on their order. */
struct value random_number(struct world *world)
{
    static const double edges[] = {0x1p63, -0x1p63, 0x1p53, DBL_MAX, -DBL_MAX, DBL_TRUE_MIN, 1e-300, -0.0};
    if (world->extreme && one_in(world, 2))
        return one_in(world, 2) ? extreme_integer(world) : value_double(PICK(world, edges));
    int whole = (int)below(world, world->span) - 1;
    return one_in(world, 4) ? value_double(whole + 0.5 * below(world, 2)) : value_int(whole);
}

struct value random_string(struct world *world)
{
    static const char *const strings[] = {"",      "a",          "ab",          "Alpha",     "alpha", "alphabet",
                                          "beta",  "alpha beta", "say \"hi\"",  "a/b\\path", "1",     "2.5",
                                          "id=12", "café <&>",   "line\nbreak", "true",      "it's"};
    if (sometimes(world, LAYER_FUNCTIONS, 12))
        return value_string(one_in(world, 2) ? TEXT(" \talpha, beta,,é\n") : TEXT("ÉTA beta"));
    if (world->costly && one_in(world, 5))
        return value_string(one_in(world, 2) ? TEXT("xxxxxxxxxxxxx id=1") : TEXT("xxxxxxxxxxxxxx id=12"));
    return value_string(text_of(one_in(world, 3) ? strings[4 + below(world, 3)] : PICK(world, strings)));
}

static struct value random_scalar(struct world *world)
{
    return one_in(world, 4)   ? value_bool(one_in(world, 2))
           : one_in(world, 2) ? random_number(world)
                              : random_string(world);
}

struct value random_address(struct world *world)
{
    static const char *const addresses[] = {"10.1.2.3", "10.200.0.1", "11.0.0.1", "2001:db8::1", "::1", "10.1"};
    return value_string(text_of(PICK(world, addresses)));
}

static struct value list_of(struct world *world, struct value (*member)(struct world *))
{
    unsigned count = below(world, 4);
    struct value *items = world_alloc(world, count * sizeof *items);
    for (unsigned i = 0; i < count; i++)
        items[i] = member(world);
    return value_list(items, count);
}

static struct value random_record(struct world *world)
{
    struct member *members = world_alloc(world, 3 * sizeof *members);
    uint32_t count = 0;
    if (!one_in(world, 4))
        members[count++] =
            member_of(TEXT("x"), one_in(world, 4) ? list_of(world, random_number) : random_number(world));
    if (!one_in(world, 4))
        members[count++] = member_of(TEXT("s"), random_string(world));
    if (one_in(world, 3))
        members[count++] = member_of(TEXT("id.x"), random_number(world));
    return value_object(members, count);
}

static struct value random_row_of_records(struct world *world)
{
    return one_in(world, 10)   ? list_of(world, random_record)
           : one_in(world, 10) ? random_scalar(world)
                               : random_record(world);
}

static struct value random_attribute(struct world *world, const char *name)
{
    if (!strcmp(name, "k") || !strcmp(name, "j")) {
        if (world->extreme && one_in(world, 3))
            return extreme_integer(world);
        int whole = (int)below(world, world->span - 1);
        return one_in(world, 5) ? value_double(whole) : value_int(whole);
    }
    if (!strcmp(name, "x") || !strcmp(name, "y") || !strcmp(name, "id.x"))
        return random_number(world);
    if (!strcmp(name, "s"))
        return random_string(world);
    if (!strcmp(name, "ok"))
        return value_bool(one_in(world, 2));
    if (!strcmp(name, "ip"))
        return random_address(world);
    if (!strcmp(name, "tags"))
        return list_of(world, random_scalar);
    if (!strcmp(name, "ports"))
        return list_of(world, random_number);
    if (!strcmp(name, "ips"))
        return list_of(world, random_address);
    if (!strcmp(name, "rows"))
        return list_of(world, random_row_of_records);
    if (!strcmp(name, "id"))
        return random_record(world);
    if (!strcmp(name, "big"))
        return one_in(world, 3) ? value_double(0x1p53) : value_int(((int64_t)1 << 53) - 1 + below(world, 3));
    struct member *inner = world_alloc(world, sizeof *inner);
    *inner = member_of(TEXT("x"), random_number(world));
    return value_object(inner, 1);
}

void random_event(struct world *world, nanos stamp, struct sample *sample)
{
    static const char *const names[] = {"k",   "j",   "x",     "s",   "ok",   "ip",   "y", "tags",
                                        "big", "geo", "ports", "ips", "rows", "id.x", "id"};
    enum type type = world->first_type + below(world, world->type_count);
    size_t declared = type == TYPE_BASE ? 6 : type == TYPE_SUB ? 7 : 0;
    size_t wanted = declared && !one_in(world, 6)                           ? declared
                    : sometimes(world, LAYER_LISTS, 1) && !one_in(world, 5) ? COUNT_OF(names)
                                                                            : 10;
    struct member *sent = world_alloc(world, (wanted + 1) * sizeof *sent);
    struct member *seen = world_alloc(world, (wanted + 1) * sizeof *seen);
    bool untidy = one_in(world, 3);
    uint32_t count = 1;
    sent[0] = seen[0] = member_of(TEXT("ts"), value_int(stamp / SECOND));
    for (size_t i = 0; i < wanted; i++) {
        struct value value = random_attribute(world, names[i]);
        if (untidy && one_in(world, 6))
            continue;
        if (untidy && one_in(world, 12))
            value = value_unknown();
        else if (untidy && i >= declared && one_in(world, 4))
            value = one_in(world, 4) ? list_of(world, random_scalar) : random_scalar(world);
        sent[count] = seen[count] = member_of(text_of(names[i]), value);
        if (declared && i < 2 && value.kind == VALUE_DOUBLE)
            seen[count].value = value_int((int64_t)value.real);
        count++;
    }
    *sample = (struct sample){
        .type = type,
        .sent = {.type = text_of(random_type_name(world, type)), .members = sent, .member_count = count},
        .attributes = value_object(seen, count),
        .stamp = stamp};
}

static bool conform(struct member *member)
{
    struct value *value = &member->value;
    int64_t whole;
    if (value->kind == VALUE_UNKNOWN || text_equal(member_name(member), TEXT("tags")))
        return true;
    if (text_equal(member_name(member), TEXT("s")))
        return value->kind == VALUE_STRING;
    if (text_equal(member_name(member), TEXT("x")))
        return value_is_number(value);
    if (value->kind == VALUE_DOUBLE && double_to_int(value->real, &whole))
        *value = value_int(whole);
    return value->kind == VALUE_INT;
}

bool emitted_event(struct world *world, enum type type, struct value data, struct sample *sample)
{
    struct member *members = world_alloc(world, data.length * sizeof *members);
    *sample = (struct sample){.type = type, .attributes = value_object(members, data.length)};
    for (uint32_t i = 0; i < data.length; i++) {
        members[i] = data.members[i];
        if (type <= TYPE_SUB && !conform(&members[i]))
            return false;
    }
    return true;
}

const char *name_of_table(enum table_id table)
{
    static const char *const names[] = {"Numbers", "Words", "Networks"};
    return names[table];
}

struct value random_row(struct world *world, enum table_id table)
{
    static const char *const networks[] = {
        "0.0.0.0/0", "10.0.0.0/7", "10.0.0.0/8",    "10.1.0.0/16",    "10.128.0.0/9", "10.1.2.2/31",       "10.1.2.3",
        "10.1.2.4",  "::/0",       "2001:db8::/32", "2001:db8::/127", "2001:db8::1",  "2001:db8:8000::/33"};
    struct member *columns = world_alloc(world, 3 * sizeof *columns);
    struct value key = value_int((int64_t)below(world, world->span) - 1);
    if (table != TABLE_NUMBERS)
        key = table == TABLE_WORDS ? random_string(world) : value_string(text_of(PICK(world, networks)));
    columns[0] = member_of(TEXT("key"), key);
    columns[1] = member_of(TEXT("name"), one_in(world, 8) ? value_unknown() : random_string(world));
    columns[2] = member_of(TEXT("v"), one_in(world, 8) ? value_unknown() : random_number(world));
    return value_object(columns, 3);
}

struct value random_rows(struct world *world, enum table_id table)
{
    unsigned count = below(world, 8);
    struct value *rows = world_alloc(world, count * sizeof *rows);
    for (unsigned i = 0; i < count; i++)
        rows[i] = random_row(world, table);
    return value_list(rows, count);
}
