/* What a cell means. Where that may not be what its author meant, the user is told, once for each column. */
#include "base/number.h"
#include "ctl/input/columns.h"
#include "ctl/input/numeral.h"

#define SHOWN_BYTES 40
#define SHOWN(text) (int)LESSER((text).length, SHOWN_BYTES), (text).data

struct reading {
    struct columns *columns;
    struct column *column;
    struct input *input;
    uint64_t line;
    struct text text;
};

static void warn(const struct reading *reading, const char *what)
{
    if (!reading->column->warned)
        input_note(reading->input, reading->line, "'%.*s' in column %.*s %s", SHOWN(reading->text),
                   SHOWN(reading->column->name), what);
    reading->column->warned = true;
}

/* The decimal mark to read this cell with, or 0 when that cannot be told. */
static char choose_mark(const struct reading *reading)
{
    struct columns *columns = reading->columns;
    if (reading->input->options.decimal_mark)
        return reading->input->options.decimal_mark;
    char evident = numeral_evident_mark(reading->text);
    if (evident == ',' && columns->delimiter == ',' && reading->column->kind == COLUMN_UNDECLARED)
        return '.';
    if (!columns->decimal_mark)
        columns->decimal_mark = evident;
    if (evident || columns->decimal_mark)
        return evident ? evident : columns->decimal_mark;

    struct numeral point = numeral_read(reading->text, '.'), comma = numeral_read(reading->text, ',');
    if (point.value.kind && comma.has_fraction)
        return 0;
    if (point.has_fraction && comma.value.kind && columns->delimiter == ';')
        warn(reading, "is read with a decimal point; give --decimal-comma if the point separates thousands");
    return '.';
}

/* As a spreadsheet writes money and shares: $12.50, 3,20 € or 15%. */
static bool is_number_with_symbol(struct text text)
{
    static const char *const symbols[] = {"$", "€", "£", "¥", "%"};
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        struct text symbol = text_of(symbols[i]);
        if (text_take(&text, symbol))
            return numeral_is_number(text_trim(text));
        if (text_ends_with(text, symbol))
            return numeral_is_number(text_trim((struct text){text.data, text.length - symbol.length}));
    }
    return false;
}

/* Leaves the value alone when the cell is no number. */
static bool read_number(const struct reading *reading, struct error *error)
{
    struct column *column = reading->column;
    bool declared = column->kind != COLUMN_UNDECLARED;
    char mark = choose_mark(reading);
    if (!mark && (declared || reading->columns->delimiter != ','))
        return error_set_code(error, REJECT_WRONG_KIND,
                              "the comma of '%.*s' in column %.*s may start a fraction or separate thousands; "
                              "give --decimal-comma or --decimal-point",
                              SHOWN(reading->text), SHOWN(column->name));
    struct numeral numeral = mark ? numeral_read(reading->text, mark) : (struct numeral){0};
    if (numeral.value.kind && (declared || !numeral.looks_like_code)) {
        column->value = numeral.value;
        if (numeral.grouped && !declared && !reading->input->options.decimal_mark)
            warn(reading, "is read as a number with thousands separators; declare the column a string if it is not");
    } else if (!numeral.value.kind && !declared && numeral_is_number(reading->text)) {
        warn(reading, "is read as text; if it is a number, give --decimal-comma or --decimal-point");
    } else if (!declared && is_number_with_symbol(reading->text)) {
        warn(reading, "is read as text; take off the symbol if it is a number, or declare the column a string");
    } else if (numeral.value.kind) {
        return true; /* a code among numbers, such as a postcode, is no surprise */
    }
    if (column->value.kind == VALUE_STRING && column->numeric && !declared)
        warn(reading, "is read as text, though the column is mostly numbers; an empty cell or NA is a missing value");
    return true;
}

static void read_bool(const struct reading *reading)
{
    struct text text = reading->text;
    bool declared = reading->column->kind == FIELD_BOOL;
    bool truth = text_equal_caseless(text, TEXT("true")) || (declared && text_equal(text, TEXT("1")));
    if (!truth && !text_equal_caseless(text, TEXT("false")) && !(declared && text_equal(text, TEXT("0"))))
        return;
    if (declared || text_equal(text, truth ? TEXT("true") : TEXT("false")))
        reading->column->value = value_bool(truth);
    else
        warn(reading, "is read as text; write true and false in lower case, or declare the column bool");
}

bool column_read_cell(struct columns *columns, struct column *column, struct input *input, uint64_t line,
                      struct text text, struct error *error)
{
    bool may_be_number = column->kind != FIELD_STRING && column->kind != FIELD_BOOL;
    if (column->kind == COLUMN_UNDECLARED && number_is_long_id(text_trim(text)))
        may_be_number = false;
    if (may_be_number && number_parse(text, &column->value) &&
        (column->value.kind == VALUE_INT || columns->decimal_mark == '.'))
        return true;

    column->value = value_string(text);
    struct reading reading = {columns, column, input, line, text_trim(text)};
    if (column->kind == FIELD_BOOL || column->kind == COLUMN_UNDECLARED)
        read_bool(&reading);
    if (!may_be_number || column->value.kind == VALUE_BOOL || !reading.text.length)
        return true;
    return (ascii_is_letter(reading.text.data[0]) && !column->numeric) || read_number(&reading, error);
}
