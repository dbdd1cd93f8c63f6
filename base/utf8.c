#include "base/utf8.h"

size_t utf8_decode(struct text text, uint32_t *code_point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text.data;
    if (!text.length)
        return 0;
    if (bytes[0] < 0x80) {
        *code_point = bytes[0];
        return 1;
    }
    size_t length = bytes[0] >= 0xf8 ? 0 : bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : bytes[0] >= 0xc0 ? 2 : 0;
    if (!length || length > text.length)
        return 0;
    uint32_t point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    if (point < least[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
        return 0;
    *code_point = point;
    return length;
}

size_t utf8_encode(uint32_t code_point, char out[4])
{
    static const unsigned char lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, code_point >>= 6)
        out[i] = (char)(0x80 | (code_point & 0x3f));
    out[0] = (char)(lead[length] | code_point);
    return length;
}

bool utf8_is_control(uint32_t code_point)
{
    return code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f) ||
           (code_point >= 0x2028 && code_point <= 0x202e) || (code_point >= 0x2066 && code_point <= 0x2069);
}

typedef uint64_t word_pair __attribute__((vector_size(16), aligned(1), may_alias));

/* For a text at least as long as a pair. The last pair overlaps the one before. */
static bool is_long_ascii(struct text text)
{
    const char *last = text_end(text) - sizeof(word_pair);
    word_pair all = *(const word_pair *)last;
    for (const char *at = text.data; at < last; at += sizeof all)
        all |= *(const word_pair *)at;
    return !((all[0] | all[1]) & 0x8080808080808080U);
}

size_t utf8_valid_length(struct text text)
{
    if (text.length >= sizeof(word_pair) && is_long_ascii(text))
        return text.length;
    size_t at = 0;
    while (at < text.length) {
        uint64_t word;
        if (text.length >= sizeof word) {
            size_t start = LESSER(at, text.length - sizeof word); /* the last word overlaps the one before */
            memcpy(&word, text.data + start, sizeof word);
            if (!(word & 0x8080808080808080U)) {
                at = start + sizeof word;
                continue;
            }
        }
        if (!(text.data[at] & 0x80)) {
            at++;
            continue;
        }
        uint32_t code_point;
        size_t length = utf8_decode((struct text){text.data + at, text.length - at}, &code_point);
        if (!length)
            break;
        at += length;
    }
    return at;
}

void utf8_write_printable(struct buffer *out, struct text text)
{
    while (text.length) {
        uint32_t point = 0;
        size_t length = utf8_decode(text, &point);
        if (length && !utf8_is_control(point))
            buffer_add(out, text.data, length);
        else if (length > 1)
            buffer_printf(out, "\\u%04x", point);
        else if (point == '\n' || point == '\r' || point == '\t')
            buffer_add_string(out, point == '\n' ? "\\n" : point == '\r' ? "\\r" : "\\t");
        else
            buffer_printf(out, "\\x%02x", (unsigned char)text.data[0]);
        length = GREATER(length, 1);
        text = (struct text){text.data + length, text.length - length};
    }
}

void utf8_write_repaired(struct buffer *out, struct text text)
{
    for (size_t valid; (valid = utf8_valid_length(text)) < text.length;) {
        buffer_add(out, text.data, valid);
        buffer_add_string(out, "\xef\xbf\xbd");
        text = (struct text){text.data + valid + 1, text.length - valid - 1};
    }
    buffer_add_text(out, text);
}
