#include "tests/codec/properties.h"
#include "codec/encode.h"

#include "base/number.h"
#include "base/timestamp.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "codec/searchable.h"
#include "codec/xml/xml.h"

#include <stdio.h>
#include <stdlib.h>

static char failure_text[1024];

#define FAILURE(...) (snprintf(failure_text, sizeof failure_text, __VA_ARGS__), failure_text)

void require(const char *failure)
{
    if (failure) {
        fprintf(stderr, "%s\n", failure);
        abort();
    }
}

const struct catalog *sample_catalog(void)
{
    static struct catalog *catalog;
    if (catalog)
        return catalog;
    const struct field old_quote[] = {{TEXT("size"), FIELD_NUMBER}, {TEXT("venue"), FIELD_STRING}};
    const struct field quote[] = {
        {TEXT("symbol"), FIELD_STRING}, {TEXT("price"), FIELD_INT}, {TEXT("size"), FIELD_INT}};
    const struct field heat[] = {{TEXT("value"), FIELD_NUMBER}};
    const struct field mixed[] = {{TEXT("ts"), FIELD_NUMBER}, {TEXT("name"), FIELD_STRING}, {TEXT("count"), FIELD_INT},
                                  {TEXT("on"), FIELD_BOOL},   {TEXT("n1"), FIELD_NUMBER},   {TEXT("n2"), FIELD_NUMBER},
                                  {TEXT("n3"), FIELD_NUMBER}, {TEXT("n4"), FIELD_NUMBER}};
    const struct declaration_source sources[] = {
        {TEXT("Quote"), .fields = old_quote, .field_count = COUNT_OF(old_quote)},
        {TEXT("Quote"), .fields = quote, .field_count = COUNT_OF(quote)},
        {TEXT("HeatEvent"), TEXT("heat"), .fields = heat, .field_count = COUNT_OF(heat)},
        {TEXT("Mixed"), .fields = mixed, .field_count = COUNT_OF(mixed)},
    };
    struct error error;
    catalog = catalog_copy(NULL, &error);
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        require(catalog && catalog_declare(catalog, &sources[i], &error) ? NULL : error.message);
    return catalog;
}

struct arena *scratch_arena(void)
{
    static struct arena arena;
    struct error error;
    require(arena.base || arena_init(&arena, DECODE_ARENA_BYTES, &error) ? NULL : error.message);
    arena_rewind(&arena, 0);
    return &arena;
}

struct decoder sample_decoder(const char *options, struct message_format *format)
{
    struct decoder decoder = {sample_catalog(), scratch_arena(), .arrived = SAMPLE_ARRIVAL};
    struct error error;
    *format = (struct message_format){0};
    require(message_format_parse(text_of(options), format, &error) ? NULL : error.message);
    decoder_set_format(&decoder, format);
    return decoder;
}

struct text exact_copy(struct text text)
{
    if (!text.length)
        return (struct text){0};
    char *copy = malloc(text.length);
    if (!copy)
        abort();
    return (struct text){memcpy(copy, text.data, text.length), text.length};
}

static bool same_time(const struct value *a, const struct value *b)
{
    nanos first = 0, second = 0;
    /* Past 19 digits, the double is kept in preference to the digits. */
    return a->kind != VALUE_DOUBLE || number_from_decimal(number_digits(a)).real != a->real ||
           (timestamp_from_value(a, &first) == timestamp_from_value(b, &second) && first == second);
}

bool values_identical(const struct value *a, const struct value *b)
{
    if (!b || a->kind != b->kind || (a->kind >= VALUE_STRING && a->length != b->length))
        return false;
    if (a->kind == VALUE_STRING)
        return text_equal(value_text(a), value_text(b));
    if (a->kind < VALUE_STRING)
        return a->kind == VALUE_UNKNOWN || (a->integer == b->integer && same_time(a, b));
    for (uint32_t i = 0; i < a->length; i++)
        if (a->kind == VALUE_LIST
                ? !values_identical(&a->items[i], &b->items[i])
                : !values_identical(&a->members[i].value, value_member(b, member_name(&a->members[i]))))
            return false;
    return true;
}

static const char *compare_decoded(const struct event *event, struct text message, struct arena *arena)
{
    struct decoder decoder = {sample_catalog(), arena};
    struct event again;
    struct error error;
    decoder_start(&decoder, message);
    if (decoder_next(&decoder, &again, &error) != DECODE_EVENT)
        return FAILURE("%.*s is rejected: %s", EXCERPT_ARGS(message), error.message);
    struct value before = value_object(event->members, event->member_count);
    struct value after = value_object(again.members, again.member_count);
    bool same = text_equal(event->type, again.type) && event->declaration == again.declaration &&
                values_identical(&before, &after);
    for (uint32_t i = 0; i < again.member_count; i++)
        same &= again.members[i].field ==
                (again.declaration ? declaration_find_field(again.declaration, member_name(&again.members[i]), 0) : -1);
    if (!same || decoder_next(&decoder, &again, &error) != DECODE_END)
        return FAILURE("%.*s is another event", TEXT_ARGS(message));
    return NULL;
}

const char *check_event(const struct event *original, struct arena *arena)
{
    const char *failure = NULL;
    for (enum encoding encoding = ENCODING_JSON; !failure && encoding <= ENCODING_BINARY; encoding++) {
        struct event event = *original;
        if (encoding != ENCODING_ACL && encoding != ENCODING_XML)
            event.acl = NULL;
        struct buffer out = {0};
        struct error error;
        if (encode_event(&out, encoding, &event, &error)) {
            struct text message = exact_copy(buffer_text(&out));
            size_t mark = arena->used;
            failure = compare_decoded(&event, message, arena);
            arena_rewind(arena, mark);
            free((void *)message.data);
        } else if (encoding != ENCODING_BINARY || event.declaration) {
            failure = FAILURE("%s", error.message);
        }
        buffer_free(&out);
    }
    return failure;
}

static bool prefilter_may_judge(struct text message)
{
    const struct text signs[] = {TEXT("\\u"), TEXT("\\/"), TEXT("&"), TEXT("<!"), TEXT("<?"), TEXT("\0")};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (memmem(message.data, message.length, signs[i].data, signs[i].length))
            return false;
    for (size_t i = 0; i + 6 <= message.length; i++)
        if (text_equal_caseless((struct text){message.data + i, 6}, TEXT("base64")))
            return false;
    return true;
}

/* Each string is UTF-8; and given a message, each run of ordinary characters in it is in the message too. */
static bool strings_are_sound(const struct value *value, const struct text *message)
{
    bool sound = value->kind != VALUE_STRING || utf8_valid(value_text(value));
    for (uint32_t i = 0, start = 0; message && value->kind == VALUE_STRING && i <= value->length; i++) {
        if (i < value->length && (unsigned char)value->string[i] >= ' ' &&
            !strchr("\"'\\<>&\xef\xbf\xbd", value->string[i]))
            continue;
        sound &= i == start || memmem(message->data, message->length, value->string + start, i - start);
        start = i + 1;
    }
    for (uint32_t i = 0; value->kind == VALUE_LIST && i < value->length; i++)
        sound &= strings_are_sound(&value->items[i], message);
    for (uint32_t i = 0; value->kind == VALUE_OBJECT && i < value->length; i++)
        sound &= utf8_valid(member_name(&value->members[i])) && strings_are_sound(&value->members[i].value, message) &&
                 value_member(value, member_name(&value->members[i])) == &value->members[i].value;
    return sound;
}

static bool event_is_sound(const struct event *event, const struct message_format *format, const struct text *message)
{
    struct value type = value_string(message_format_type(format).length ? TEXT("") : event->type),
                 alias = value_string(TEXT("heat"));
    struct value attributes = value_object(event->members, event->member_count);
    if (format->kind == FORMAT_SYSLOG && text_equal(member_name(event->members), TEXT("ts"))) /* gives no literals */
        attributes = value_object(event->members + 1, event->member_count - 1);
    return (strings_are_sound(&type, message) ||
            (text_equal(event->type, TEXT("HeatEvent")) && strings_are_sound(&alias, message))) &&
           strings_are_sound(&attributes, message) && (!event->acl || strings_are_sound(event->acl, message));
}

const char *check_decoding(struct text message)
{
    return check_decoding_as("", message);
}

const char *check_decoding_as(const char *options, struct text message)
{
    struct message_format format;
    struct decoder decoder = sample_decoder(options, &format);
    struct text part = searchable_part(&format, message);
    bool judged = part.length && prefilter_may_judge(part);
    struct event event;
    struct error error = {.code = -1};
    size_t count = 0;
    decoder_start(&decoder, message);
    for (enum decode_result result; (result = decoder_next(&decoder, &event, &error)) != DECODE_END; error.code = -1) {
        if (count++ > message.length)
            return "decoding does not end";
        if (result == DECODE_REJECTED && (error.code < 0 || error.code >= REJECT_REASON_COUNT || !error.message[0]))
            return "a rejection has no reason";
        if (result == DECODE_EVENT && !event_is_sound(&event, &format, judged ? &part : NULL))
            return "a name is repeated, or a string is not UTF-8 or is not in the message";
        const char *failure = result == DECODE_EVENT ? check_event(&event, decoder.arena) : NULL;
        if (failure)
            return failure;
    }
    unsigned screened = judged ? searchable_count(&format, part, 0) : 0;
    if (screened && screened != count)
        return "the pre-filter would count another number of events";
    return count ? NULL : "the message gave no result";
}

const char *check_json(struct text text)
{
    struct arena *arena = scratch_arena();
    struct value value, again;
    struct error error;
    if (!json_parse(text, arena, &value, &error))
        return NULL;
    struct buffer first = {0}, second = {0};
    json_write_value(&first, &value);
    if (json_parse(buffer_text(&first), arena, &again, &error))
        json_write_value(&second, &again);
    bool same = text_equal(buffer_text(&first), buffer_text(&second)) && strings_are_sound(&value, NULL);
    buffer_free(&first);
    buffer_free(&second);
    return same ? NULL : "the value changes when written and read";
}

static bool agents_equal(const struct acl_agent *a, const struct acl_agent *b, uint32_t count)
{
    bool same = true;
    for (uint32_t i = 0; i < count; i++) {
        same &= text_equal(a[i].name, b[i].name) && a[i].address_count == b[i].address_count;
        for (uint32_t k = 0; same && k < a[i].address_count; k++)
            same = text_equal(a[i].addresses[k], b[i].addresses[k]);
    }
    return same;
}

static bool messages_equal(const struct acl_message *a, const struct acl_message *b)
{
    bool same = text_equal(a->act, b->act) && text_equal(a->content, b->content) &&
                a->receiver_count == b->receiver_count && a->reply_to_count == b->reply_to_count &&
                a->parameter_count == b->parameter_count && agents_equal(&a->sender, &b->sender, 1) &&
                agents_equal(a->receivers, b->receivers, a->receiver_count) &&
                agents_equal(a->reply_to, b->reply_to, a->reply_to_count);
    for (uint32_t i = 0; same && i < a->parameter_count; i++)
        same = text_equal(a->parameters[i].name, b->parameters[i].name) &&
               text_equal(a->parameters[i].value, b->parameters[i].value);
    return same;
}

/* The string form holds anything. XML trims text and replaces controls, so there it is the second copy that must be
 * the same as the first. */
static const char *check_representation(struct acl_message message, enum acl_representation representation,
                                        struct arena *arena)
{
    const char *failure = NULL;
    struct buffer written[2] = {{0}};
    message.representation = representation;
    for (size_t round = 0; !failure && round < 2; round++) {
        struct acl_message again;
        struct error error;
        acl_write(&written[round], &message);
        if (!acl_parse(buffer_text(&written[round]), arena, &again, &error))
            failure = FAILURE("%.400s is refused: %s", buffer_string(&written[round]), error.message);
        else if (again.representation != representation ||
                 ((round || representation == ACL_STRING) && !messages_equal(&message, &again)))
            failure = FAILURE("%s is another message", buffer_string(&written[round]));
        else
            message = again;
    }
    buffer_free(&written[0]);
    buffer_free(&written[1]);
    return failure;
}

const char *check_acl(struct text text)
{
    struct arena *arena = scratch_arena();
    struct acl_message message;
    struct value expressions;
    struct error error;
    if (!acl_parse(text, arena, &message, &error))
        return NULL;
    if (acl_parse_content(message.content, arena, &expressions, &error) && !strings_are_sound(&expressions, NULL))
        return "the content has a bad string";
    const char *failure = NULL;
    for (enum acl_representation form = ACL_STRING; !failure && form <= ACL_PAPER_XML; form++)
        failure = check_representation(message, form, arena);
    return failure;
}

static bool trees_equal(const struct xml_node *a, const struct xml_node *b)
{
    for (; a && b; a = a->next, b = b->next)
        if (!text_equal(a->name, b->name) || !text_equal(a->text, b->text) ||
            !trees_equal(a->attributes, b->attributes) || !trees_equal(a->children, b->children))
            return false;
    return !a && !b;
}

const char *check_xml_readers(struct text text, bool *was_plain)
{
    if (!text_starts_with(text, TEXT("<")))
        return NULL;
    struct reader reader;
    struct error error;
    struct xml_node *plain, *any;
    const char *resume;
    reader_init(&reader, text, REJECT_BAD_XML, scratch_arena(), &error);
    const char *plain_end = xml_read_plain(&reader, text.data, &plain);
    const char *any_end = xml_read_any(&reader, text.data, &any, &resume);
    if (was_plain)
        *was_plain = plain_end != NULL;
    if (plain_end && !any_end)
        return FAILURE("only the plain reader takes it: %s", error.message);
    return plain_end && (plain_end != any_end || !trees_equal(plain, any)) ? "the two readers differ" : NULL;
}
