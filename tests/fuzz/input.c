/* Reads arbitrary bytes as a file. The first byte chooses the name and options; the rest is the content. */
#include "ctl/input/input.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "rdl/rdl.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool truth)
{
    if (!truth)
        abort();
}

static void check_value(const struct value *value)
{
    if (value->kind == VALUE_STRING)
        require(utf8_valid(value_text(value)));
    for (size_t i = 0; value->kind == VALUE_OBJECT && i < value->length; i++) {
        const struct member *member = &value->members[i];
        require(utf8_valid(member_name(member)));
        require(value_member(value, member_name(member)) == &member->value); /* names differ */
        check_value(&member->value);
    }
}

static void check_note(UNUSED void *context, const char *message)
{
    require(utf8_valid(text_of(message)) && !strchr(message, '\033'));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"x", "x.csv", "x.tsv", "x.json"};
    static struct rdl_unit *unit;
    if (!unit)
        unit = rdl_compile(TEXT("event T as t (i int, n number, s string, b bool)"), &(struct rdl_options){0});
    if (!size)
        return 0;
    struct input_options options = {
        .catalog = unit->catalog,
        .type = data[0] & 4 ? TEXT("T") : TEXT(""),
        .decimal_mark = data[0] & 8 ? ',' : '\0',
        .header_line = data[0] & 16 ? 2 : 0,
        .note = check_note,
    };
    struct error error;
    require(!(data[0] & 128) || input_records_parse("a.r", &options, &error));
    struct input *input =
        input_open_memory(names[data[0] & 3], (struct text){(const char *)data + 1, size - 1}, &options, &error);
    require(input);
    struct input_record record;
    enum input_result result;
    struct buffer json = {0};
    for (uint64_t number = 1, line = 0; (result = input_next(input, &record, &error)) < INPUT_END; number++) {
        require(record.number == number && record.line >= line);
        line = record.line;
        if (result == INPUT_REJECTED) {
            require(*error.message);
            continue;
        }
        struct value attributes = value_object(record.event.members, record.event.member_count);
        check_value(&attributes);
        require(record.event.type.length && utf8_valid(record.event.type));
        buffer_clear(&json);
        json_write_event(&json, &record.event);
    }
    buffer_free(&json);
    input_close(input);
    return 0;
}
