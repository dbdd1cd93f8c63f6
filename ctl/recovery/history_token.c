/* A token is a letter for its format, then in hexadecimal: numbers as storage/fields.h writes them, and a check. */
#include "ctl/recovery/history_token.h"

#include "base/hash.h"
#include "storage/fields.h"

#define FORMAT 'h'
#define MAX_BYTES 128

static const char digits[] = "0123456789abcdef";

/* So that the usual NANOS_MIN takes one byte. It is its own inverse. */
static uint64_t from_earliest(uint64_t time)
{
    return time ^ (uint64_t)NANOS_MIN;
}

static uint32_t check_of(struct text bytes, uint64_t seal)
{
    return (uint32_t)hash_combine(seal, hash_text(bytes));
}

static void put_cut(struct buffer *out, const struct log_cut *cut)
{
    field_put_number(out, cut->position);
    field_put_number(out, cut->event_clock);
    if (cut->event_clock)
        field_put_number(out, from_earliest((uint64_t)cut->clock));
}

static struct log_cut get_cut(struct fields *fields)
{
    struct log_cut cut = LOG_CUT_START;
    cut.position = field_get_number(fields);
    cut.event_clock = field_get_number(fields);
    if (cut.event_clock)
        cut.clock = (nanos)from_earliest(field_get_number(fields));
    return cut;
}

void history_token_write(struct buffer *out, const struct history_token *token, uint64_t seal)
{
    char room[MAX_BYTES];
    struct buffer bytes = buffer_fixed(room, sizeof room);
    field_put_number(&bytes, from_earliest((uint64_t)token->range.since));
    field_put_number(&bytes, (uint64_t)token->range.until ^ NANOS_MAX);
    put_cut(&bytes, &token->anchor);
    field_put_number(&bytes, token->skip);
    put_cut(&bytes, token->end.event_clock ? &token->end : &LOG_CUT_START);
    field_put_number(&bytes, check_of(buffer_text(&bytes), seal));
    buffer_add_char(out, FORMAT);
    for (size_t i = 0; i < bytes.length; i++)
        buffer_add(out, (char[]){digits[(unsigned char)room[i] >> 4], digits[room[i] & 15]}, 2);
}

static bool read_hex(struct text text, struct buffer *bytes)
{
    for (size_t i = 1; i + 1 < text.length; i += 2) {
        const char *high = strchrnul(digits, text.data[i]), *low = strchrnul(digits, text.data[i + 1]);
        if (!*high || !*low)
            return false;
        buffer_add_char(bytes, (char)((high - digits) << 4 | (low - digits)));
    }
    return text.length % 2 && text.data[0] == FORMAT && !bytes->failed;
}

bool history_token_parse(struct text text, uint64_t seal, struct history_token *token, struct error *error)
{
    char room[MAX_BYTES];
    struct buffer bytes = buffer_fixed(room, sizeof room);
    bool is_hex = read_hex(text, &bytes);
    struct fields fields = {buffer_text(&bytes)};
    token->range.since = (nanos)from_earliest(field_get_number(&fields));
    token->range.until = (nanos)(field_get_number(&fields) ^ NANOS_MAX);
    token->anchor = get_cut(&fields);
    token->skip = field_get_number(&fields);
    token->end = get_cut(&fields);
    uint32_t check = check_of((struct text){room, bytes.length - fields.rest.length}, seal);
    if (is_hex && field_get_number(&fields) == check && !fields.damaged && !fields.rest.length)
        return true;
    return error_set_code(error, STORE_BAD_TOKEN,
                          "'%.*s' is not a token of this query on this store; give the token of one of its results, "
                          "with the same rules or XPath expression",
                          (int)LESSER(text.length, 2 * MAX_BYTES), text.data);
}
