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
    typedef uint64_t words __attribute__((vector_size(16)));
    typedef signed char nibbles __attribute__((vector_size(16)));
    words both = {htobe64(id.high), htobe64(id.low)};
    nibbles high = (nibbles)(both >> 4) & 15, low = (nibbles)both & 15;
    nibbles first = __builtin_shufflevector(high, low, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    nibbles second = __builtin_shufflevector(high, low, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    const nibbles digits[] = {first + '0' + ((first > 9) & ('a' - '0' - 10)),
                              second + '0' + ((second > 9) & ('a' - '0' - 10))};
    buffer_add(out, digits, sizeof digits);
}
