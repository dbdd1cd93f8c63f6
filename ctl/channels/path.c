#include "ctl/channels/path.h"

#include "base/number.h"
#include "base/scope.h"
#include "base/utf8.h"
#include "codec/json.h"

#include <jansson.h>

#define DELIMITERS "/=<>!\""
#define UNEQUAL (ORDER_LESS | ORDER_GREATER)

/* Longer signs come before their first parts, and the usual way to write a test before any other. */
static const struct sign {
    const char *in_path, *in_rule;
    unsigned orders;
} signs[] = {
    {"<=", "<=", ORDER_LESS | ORDER_EQUAL},
    {">=", ">=", ORDER_GREATER | ORDER_EQUAL},
    {"!=", "!=", UNEQUAL},
    {"<", "<", ORDER_LESS},
    {">", ">", ORDER_GREATER},
    {"=", "==", ORDER_EQUAL},
};

static const struct sign *sign_of(unsigned orders)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(signs) && signs[i].orders != orders)
        i++;
    return &signs[i];
}

/* ---- Steps ---- */

static bool has_any(struct text text, const char *characters)
{
    for (; *characters; characters++)
        if (memchr(text.data, *characters, text.length))
            return true;
    return false;
}

static bool is_printable(struct text text)
{
    uint32_t point;
    for (size_t at = 0, length; at < text.length; at += length) {
        length = utf8_decode(text_after(text, at), &point);
        if (!length || utf8_is_control(point))
            return false;
    }
    return true;
}

bool step_of_type(struct step *step, struct text type)
{
    if (!type.length || type.length > PATH_MAX_BYTES || !is_printable(type) || has_any(type, "`"))
        return false;
    step->orders = 0;
    step->name_length = (uint8_t)type.length;
    step->literal = value_unknown();
    memcpy(step->bytes, type.data, type.length);
    return true;
}

bool step_of_test(struct step *step, struct text attribute, unsigned orders, const struct value *literal)
{
    size_t string_length = literal->kind == VALUE_STRING ? literal->length : 0;
    if (!value_is_scalar(literal) || !step_of_type(step, attribute) ||
        attribute.length + string_length > PATH_MAX_BYTES || attribute.data[0] == '.' ||
        text_ends_with(attribute, TEXT(".")) || memmem(attribute.data, attribute.length, "..", 2))
        return false;
    int64_t whole;
    step->orders = (uint8_t)orders;
    if (literal->kind == VALUE_DOUBLE)
        step->literal = double_to_int(literal->real, &whole) ? value_int(whole) : value_double(literal->real);
    else
        step->literal = *literal;
    if (string_length)
        memcpy(step->bytes + attribute.length, literal->string, string_length);
    return literal->kind != VALUE_BOOL || orders == ORDER_EQUAL || orders == UNEQUAL;
}

static struct value literal_of(const struct step *step)
{
    struct value literal = step->literal;
    if (literal.kind == VALUE_STRING)
        literal.string = step->bytes + step->name_length;
    return literal;
}

int step_compare(const struct step *a, const struct step *b)
{
    int by_name = text_compare(step_name(a), step_name(b));
    if (by_name)
        return by_name;
    struct value first = literal_of(a), second = literal_of(b);
    enum order order = value_compare(&first, &second);
    if (order == ORDER_EQUAL)
        return a->orders - b->orders;
    return order == ORDER_NONE ? first.kind - second.kind : order == ORDER_LESS ? -1 : 1;
}

uint64_t step_hash(const struct step *step)
{
    struct value literal = literal_of(step);
    return hash_combine(hash_text(step_name(step)) + step->orders, value_hash(&literal));
}

static bool some_member_has_order(const struct value *value, const struct value *literal, unsigned orders)
{
    for (uint32_t i = 0; value->kind == VALUE_LIST && i < value->length; i++)
        if (some_member_has_order(&value->items[i], literal, orders))
            return true;
    return value_compare(value, literal) & orders;
}

bool step_passes(const struct step *step, const struct value *value)
{
    struct value literal = literal_of(step);
    if (value->kind == VALUE_LIST && step->orders == (ORDER_LESS | ORDER_GREATER))
        return !some_member_has_order(value, &literal, ORDER_EQUAL);
    return some_member_has_order(value, &literal, step->orders);
}

/* ---- Writing ---- */

/* What a word stands for when it has no quotes. */
static struct value value_of_word(struct text word)
{
    struct value number;
    if (text_equal(word, TEXT("true")) || text_equal(word, TEXT("false")))
        return value_bool(word.data[0] == 't');
    return word.length && number_scan(word, &number) == word.length ? number : value_string(word);
}

/* A backtick would end the name of the channel's rule. */
static void write_quoted(struct buffer *out, struct text word)
{
    SCOPED(buffer) quoted = {0};
    json_write_string(&quoted, word);
    for (size_t i = 0; i < quoted.length; i++)
        buffer_add_text(out, quoted.data[i] == '`' ? TEXT("\\u0060") : (struct text){quoted.data + i, 1});
    out->failed |= quoted.failed;
}

static void write_word(struct buffer *out, struct text word, bool is_literal)
{
    if (word.length && text_trim(word).length == word.length && is_printable(word) && !has_any(word, DELIMITERS "`") &&
        (!is_literal || value_of_word(word).kind == VALUE_STRING))
        buffer_add_text(out, word);
    else
        write_quoted(out, word);
}

void step_write(struct buffer *out, const struct step *step)
{
    write_word(out, step_name(step), false);
    if (!step->orders)
        return;
    buffer_add_string(out, sign_of(step->orders)->in_path);
    struct value literal = literal_of(step);
    if (literal.kind == VALUE_STRING)
        write_word(out, value_text(&literal), true);
    else
        json_write_value(out, &literal);
}

void path_write(struct buffer *out, const struct path *path)
{
    for (size_t i = 0; i < path->count; i++) {
        buffer_add_string(out, i ? "/" : "");
        step_write(out, &path->steps[i]);
    }
}

static void write_rdl_name(struct buffer *out, struct text name)
{
    bool plain = !ascii_is_digit(name.data[0]);
    for (size_t i = 0; i < name.length; i++)
        plain &= ascii_is_word(name.data[i]);
    buffer_printf(out, plain ? "%.*s" : "`%.*s`", TEXT_ARGS(name));
}

void path_write_condition(struct buffer *out, const struct path *path)
{
    for (size_t i = 1; i < path->count; i++) {
        const struct step *step = &path->steps[i];
        buffer_add_string(out, i > 1 ? " and e" : "e");
        for (struct text names = step_name(step); names.length;) {
            buffer_add_char(out, '.');
            write_rdl_name(out, text_take_until(&names, "."));
        }
        buffer_printf(out, " %s ", sign_of(step->orders)->in_rule);
        struct value literal = literal_of(step);
        json_write_value(out, &literal);
    }
}

void path_write_rule(struct buffer *out, const struct path *path)
{
    buffer_add_string(out, "rule `");
    path_write(out, path);
    buffer_printf(out, "` onEvent `%.*s` e getData *%s", TEXT_ARGS(step_name(path->steps)),
                  path->count > 1 ? " where " : "");
    path_write_condition(out, path);
}

/* ---- Reading ---- */

struct word {
    char bytes[PATH_MAX_BYTES];
    struct text text;
    bool quoted;
};

static bool report_too_long(struct error *error)
{
    return error_set(error, "a path may take at most %d bytes", PATH_MAX_BYTES);
}

static void skip(struct text *rest, size_t length)
{
    *rest = text_trim(text_after(*rest, length));
}

static bool take(struct text *rest, const char *prefix)
{
    bool found = text_starts_with(*rest, text_of(prefix));
    if (found)
        skip(rest, strlen(prefix));
    return found;
}

static bool read_quoted(struct text *rest, struct word *word, struct error *error)
{
    json_error_t where;
    json_auto_t *string =
        json_loadb(rest->data, rest->length, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &where);
    if (!string)
        return error_set(error, "a string in it is not closed, or has an escape that JSON lacks");
    word->text = (struct text){word->bytes, json_string_length(string)};
    bool fits = word->text.length <= sizeof word->bytes;
    if (fits)
        memcpy(word->bytes, json_string_value(string), word->text.length);
    skip(rest, (size_t)where.position);
    return fits || report_too_long(error);
}

static bool read_word(struct text *rest, const char *what, struct word *word, struct error *error)
{
    word->quoted = text_starts_with(*rest, TEXT("\""));
    if (word->quoted)
        return read_quoted(rest, word, error);
    size_t length = 0;
    while (length < rest->length && !has_any((struct text){rest->data + length, 1}, DELIMITERS))
        length++;
    word->text = text_trim((struct text){rest->data, length});
    skip(rest, length);
    return word->text.length || error_set(error, "%s is missing", what);
}

static bool read_type(struct text *rest, const struct catalog *catalog, struct step *step, struct error *error)
{
    struct word type;
    if (!read_word(rest, "the event type", &type, error))
        return false;
    const struct declaration *declared = catalog_find(catalog, type.text);
    return step_of_type(step, declared ? declared->source.name : type.text) ||
           error_set(error, "RDL cannot name that type");
}

static bool read_test(struct text *rest, struct step *step, struct error *error)
{
    struct word attribute, word;
    if (!read_word(rest, "an attribute", &attribute, error))
        return false;
    unsigned orders = take(rest, "==") ? ORDER_EQUAL : 0;
    for (size_t i = 0; !orders && i < COUNT_OF(signs); i++)
        orders = take(rest, signs[i].in_path) ? signs[i].orders : 0;
    if (!orders)
        return error_set(error, "'%.*s' needs one of = != < <= > >= and a value (quote a value that has a '/')",
                         (int)LESSER(attribute.text.length, 60), attribute.text.data);
    if (!read_word(rest, "a value", &word, error))
        return false;
    struct value literal = word.quoted ? value_string(word.text) : value_of_word(word.text);
    if (step_of_test(step, attribute.text, orders, &literal))
        return true;
    if (attribute.text.length + word.text.length > PATH_MAX_BYTES)
        return report_too_long(error);
    return error_set(error, literal.kind == VALUE_UNKNOWN ? "a number in it is too large"
                            : literal.kind == VALUE_BOOL && orders != ORDER_EQUAL && orders != UNEQUAL
                                ? "true and false have only = and !="
                                : "RDL cannot name one of its attributes");
}

static bool read_path(struct text rest, const struct catalog *catalog, struct path *path, struct error *error)
{
    if (rest.length > 8 * PATH_MAX_BYTES)
        return report_too_long(error);
    if (!utf8_valid(rest))
        return error_set(error, "it is not UTF-8");
    take(&rest, "/");
    if (!read_type(&rest, catalog, path->steps, error))
        return false;
    for (path->count = 1; take(&rest, "/") && rest.length; path->count++) {
        if (path->count > PATH_MAX_STEPS)
            return error_set(error, "a path may have at most %d tests", PATH_MAX_STEPS);
        struct step *step = &path->steps[path->count];
        if (!read_test(&rest, step, error))
            return false;
        for (const struct step *earlier = path->steps + 1; earlier < step; earlier++)
            if (step_compare(earlier, step) == 0)
                return error_set(error, "it has the same test twice");
    }
    if (rest.length)
        return error_set(error, "a '/' must come before '%.*s', or its value be quoted", (int)LESSER(rest.length, 60),
                         rest.data);
    struct buffer written = LOCAL_BUFFER(PATH_MAX_BYTES + 32);
    path_write(&written, path);
    return (!written.failed && written.length <= PATH_MAX_BYTES) || report_too_long(error);
}

bool path_parse(struct text text, const struct catalog *catalog, struct path *path, struct error *error)
{
    return read_path(text_trim(text), catalog, path, error) ||
           error_wrap(error, "'%.*s' is not a channel's path, such as Job/country=Ireland/weight<10", BRIEFLY(text));
}
