#include "codec/text_value.h"

#include "base/number.h"

static bool has_point_or_sign(struct text number)
{
    for (size_t i = 1; i < number.length; i++)
        if (number.data[i] == '.' || number.data[i] == '-' || number.data[i] == '+')
            return true;
    return false;
}

/* The commonest number, read without a call. */
static ALWAYS_INLINE bool read_small_count(struct text spelling, struct value *count)
{
    if (spelling.length - 1 >= 18 || spelling.data[0] == '0')
        return false;
    *count = value_int(0);
    for (size_t i = 0; i < spelling.length; i++) {
        if (!ascii_is_digit(spelling.data[i]))
            return false;
        count->integer = count->integer * 10 + (spelling.data[i] - '0');
    }
    return true;
}

struct value value_from_text(struct text spelling)
{
    char first = spelling.length ? spelling.data[0] : '\0';
    struct value number;
    if (read_small_count(spelling, &number))
        return number;
    if (ascii_is_digit(first) || first == '-') {
        if (number_parse(spelling, &number) && (number.kind == VALUE_INT || has_point_or_sign(spelling)))
            return number;
    } else if (text_equal(spelling, TEXT("true")) || text_equal(spelling, TEXT("false"))) {
        return value_bool(first == 't');
    }
    return value_string(spelling);
}

/* XML Schema allows a plus sign and leading zeros. */
static struct value declared_number(struct text spelling)
{
    bool negative = spelling.data[0] == '-';
    const char *at = spelling.data + (negative || spelling.data[0] == '+'), *end = spelling.data + spelling.length;
    while (end - at > 1 && at[0] == '0' && ascii_is_digit(at[1]))
        at++;
    struct value number;
    if (number_parse(spelling, &number))
        return number;
    if (at == end || *at == '-' || !number_parse(text_between(at, end), &number))
        return value_string(spelling);
    if (!negative)
        return number;
    return number.kind == VALUE_INT ? value_int(-number.integer) : value_double(-number.real);
}

static struct value declared_bool(struct text spelling)
{
    if (text_equal(spelling, TEXT("1")) || text_equal_caseless(spelling, TEXT("true")))
        return value_bool(true);
    bool is_false = text_equal(spelling, TEXT("0")) || text_equal_caseless(spelling, TEXT("false"));
    return is_false ? value_bool(false) : value_string(spelling);
}

struct value value_from_declared_text(struct text spelling, const struct declaration *declaration, struct text name)
{
    int field = declaration ? declaration_find_field(declaration, name, 0) : -1;
    if (field < 0)
        return value_from_text(spelling);
    enum field_kind kind = declaration->fields[field].kind;
    if (kind == FIELD_STRING)
        return value_string(spelling);
    struct text trimmed = text_trim(spelling);
    if (!trimmed.length)
        return value_unknown();
    return kind == FIELD_BOOL ? declared_bool(trimmed) : declared_number(trimmed);
}

bool members_keep_first(struct reader *reader, struct vector *members)
{
    struct member *items = members->items;
    if (!members_number_names(reader, items, members->count))
        return false;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < members->count; i++)
        if ((uint32_t)items[i].field == kept)
            items[kept++] = member_of(member_name(&items[i]), items[i].value);
    members->count = kept;
    return true;
}

bool members_gather(struct reader *reader, struct vector *members)
{
    struct member *items = members->items;
    uint32_t count = members->count, names = members_number_names(reader, items, count);
    if (names == count) {
        for (uint32_t i = 0; i < count; i++)
            items[i].field = MEMBER_UNDECLARED;
        return true;
    }
    struct member *lists = names ? reader_alloc(reader, names * sizeof *lists) : NULL;
    struct value *values = lists ? reader_alloc(reader, count * sizeof *values) : NULL;
    if (!values)
        return false;
    memset(lists, 0, names * sizeof *lists);
    for (uint32_t i = 0; i < count; i++)
        lists[items[i].field].value.length++;
    for (uint32_t i = 0; i < count; i++) {
        struct member *list = &lists[items[i].field];
        uint32_t length = list->value.length;
        if (list->value.kind == VALUE_LIST) {
            ((struct value *)list->value.items)[list->value.length++] = items[i].value;
        } else {
            *values = items[i].value;
            *list = member_of(member_name(&items[i]), length == 1 ? *values : value_list(values, 1));
            values += length;
        }
    }
    *members = (struct vector){lists, names, names};
    return true;
}
