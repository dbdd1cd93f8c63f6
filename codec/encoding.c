#include "codec/encoding.h"

#include <endian.h>

static const char *const names[] = {"json", "content", "acl", "xml", "binary", "syslog"};

const char *encoding_name(enum encoding encoding)
{
    return names[encoding];
}

static bool find_encoding(struct text name, enum encoding excluded, enum encoding *encoding)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (i != excluded && text_equal_caseless(name, text_of(names[i]))) {
            *encoding = (enum encoding)i;
            return true;
        }
    }
    return false;
}

bool encoding_parse(struct text name, enum encoding *encoding)
{
    return find_encoding(name, ENCODING_SYSLOG, encoding);
}

bool encoding_parse_for_matches(struct text name, enum encoding *encoding)
{
    return find_encoding(name, ENCODING_BINARY, encoding);
}

void encode_match_id(struct buffer *out, struct match_id id)
{
    const uint64_t words[] = {htobe64(id.high), htobe64(id.low)};
    unsigned char bytes[sizeof words];
    char digits[2 * sizeof bytes];
    memcpy(bytes, words, sizeof bytes);
    for (size_t i = 0; i < sizeof bytes; i++) { /* arithmetic, unlike a table, becomes a few vector instructions */
        char high = (char)(bytes[i] >> 4), low = (char)(bytes[i] & 15);
        digits[2 * i] = (char)(high + (high < 10 ? '0' : 'a' - 10));
        digits[2 * i + 1] = (char)(low + (low < 10 ? '0' : 'a' - 10));
    }
    buffer_add(out, digits, sizeof digits);
}
