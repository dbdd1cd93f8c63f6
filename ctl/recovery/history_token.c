/* A token is a letter for its format, then in hexadecimal: numbers as base/bytes.h writes them, and a check. */
#include "ctl/recovery/history_token.h"

#include "base/bytes.h"
#include "base/fields.h"
#include "base/hash.h"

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
    PUT_FIELDS(out, cut->position, cut->event_clock);
    if (cut->event_clock)
        bytes_put_varint(out, from_earliest((uint64_t)cut->clock));
}

static struct log_cut get_cut(struct byte_reader *fields)
{
    struct log_cut cut = LOG_CUT_START;
    GET_FIELDS(fields, cut.position, cut.event_clock);
    if (cut.event_clock)
        cut.clock = (nanos)from_earliest(bytes_get_varint(fields));
    return cut;
}

void history_token_write(struct buffer *out, const struct history_token *token, uint64_t seal)
{
    char room[MAX_BYTES];
    struct buffer bytes = buffer_fixed(room, sizeof room);
    bytes_put_varint(&bytes, from_earliest((uint64_t)token->range.since));
    bytes_put_varint(&bytes, (uint64_t)token->range.until ^ NANOS_MAX);
    put_cut(&bytes, &token->anchor);
    bytes_put_varint(&bytes, token->skip);
    put_cut(&bytes, token->end.event_clock ? &token->end : &LOG_CUT_START);
    bytes_put_varint(&bytes, check_of(buffer_text(&bytes), seal));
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
    struct byte_reader fields = {buffer_text(&bytes)};
    token->range.since = (nanos)from_earliest(bytes_get_varint(&fields));
    token->range.until = (nanos)(bytes_get_varint(&fields) ^ NANOS_MAX);
    token->anchor = get_cut(&fields);
    token->skip = bytes_get_varint(&fields);
    token->end = get_cut(&fields);
    uint32_t check = check_of((struct text){room, bytes.length - fields.rest.length}, seal);
    if (is_hex && bytes_get_varint(&fields) == check && !fields.failed && !fields.rest.length)
        return true;
    return error_set_code(error, STORE_BAD_TOKEN,
                          "'%.*s' is not a token of this query on this store; give the token of one of its results, "
                          "with the same rules or XPath expression",
                          (int)LESSER(text.length, 2 * MAX_BYTES), text.data);
}
