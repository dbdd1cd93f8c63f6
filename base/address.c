#include "base/address.h"

#include "base/bytes.h"
#include "base/number.h"

#include <arpa/inet.h>
#include <limits.h>

/* One more than a digit's value. */
static const uint8_t hex_places[256] = {['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
                                        12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16};

/* These two take what inet_pton does, several times as fast: they run for each event that is looked up in a table. */

/* The text is held in two words, and no branch depends on how many digits a part has. */
static bool parse_ipv4(struct text text, uint8_t *bytes)
{
    static const uint16_t least[] = {UINT16_MAX, 0, 10, 100};
    if (text.length < 7 || text.length > 15)
        return false;
    uint64_t head = text.length == 7 ? le_load(text.data, 7) : le_load(text.data, 8);
    uint64_t tail = text.length > 8 ? le_load(text_end(text) - 8, 8) >> (16 - text.length) * 8 : 0;
    uint32_t address = 0, wrong = 0, used = 0;
#pragma GCC unroll 4
    for (unsigned part = 0; part < 4; part++) {
        uint32_t digits = (uint32_t)head ^ 0x30303030;
        unsigned count = (unsigned)__builtin_ctz(((digits | (digits + 0x767676)) & 0x808080) | 0x80000000) / 8;
        digits <<= (3 - count) * 8;
        uint32_t number =
            (uint32_t)((uint64_t)(digits & 0xff00ff) * 0x640001 >> 16 & 0x3ff) + (digits >> 8 & 0xff) * 10;
        head >>= count * 8;
        wrong |= (number < least[count]) | (number >> 8) | (part < 3 ? (uint8_t)head ^ '.' : 0);
        head = head >> 8 | tail << (56 - count * 8);
        tail >>= count * 8 + 8;
        address |= number << part * 8;
        used += count + 1;
    }
    uint64_t word = htole64(address);
    memcpy(bytes, &word, sizeof word);
    return !wrong && used == text.length + 1;
}

/* One that ends in an IPv4 address is left to inet_pton. */
static bool parse_ipv6(struct text text, uint8_t *bytes)
{
    const char *at = text.data, *end = text_end(text);
    uint16_t groups[8];
    unsigned count = 0, gap = UINT_MAX;
    if (text.length >= 2 && at[0] == ':' && at[1] == ':')
        at++;
    while (at < end) {
        if (*at == ':' && at > text.data && gap == UINT_MAX) {
            gap = count;
            at++;
            continue;
        }
        const char *start = at;
        unsigned group = 0;
        for (; at < end && hex_places[(uint8_t)*at]; at++)
            group = (group << 4) + hex_places[(uint8_t)*at] - 1;
        if (at == start || at - start > 4 || count == 8 || (at < end && (*at++ != ':' || at == end)))
            return false;
        groups[count++] = htobe16((uint16_t)group);
    }
    if ((count == 8) != (gap == UINT_MAX))
        return false;
    for (unsigned i = 0; i < count; i++)
        memcpy(bytes + (size_t)(i < gap ? i : i + 8 - count) * 2, &groups[i], 2);
    return true;
}

bool address_parse(struct text text, struct network *address)
{
    *address = (struct network){.size = 4, .prefix = 32};
    if (parse_ipv4(text, address->bytes))
        return true;
    *address = (struct network){.size = 16, .prefix = 128};
    if (text.length && parse_ipv6(text, address->bytes))
        return true;
    char spelling[INET6_ADDRSTRLEN];
    if (!text.length || text.length >= sizeof spelling || memchr(text.data, '\0', text.length))
        return false;
    memcpy(spelling, text.data, text.length);
    spelling[text.length] = '\0';
    return inet_pton(AF_INET6, spelling, address->bytes) == 1;
}

bool network_parse(struct text text, struct network *network)
{
    struct text digits = text, address = text_take_until(&digits, "/");
    if (!address_parse(address, network))
        return false;
    int prefix = address.length == text.length ? network->prefix : text_parse_digits(digits, network->prefix);
    if (prefix < 0 || digits.length > 3)
        return false;
    network_truncate(network, (unsigned)prefix);
    return true;
}

struct text network_text(const struct network *network, char room[static NETWORK_TEXT_BYTES])
{
    inet_ntop(network->size == 4 ? AF_INET : AF_INET6, network->bytes, room, NETWORK_TEXT_BYTES);
    struct buffer out = buffer_fixed(room, NETWORK_TEXT_BYTES);
    out.length = strlen(room);
    if (network->prefix < network->size * 8) {
        buffer_add_char(&out, '/');
        number_write_unsigned(&out, network->prefix);
    }
    return buffer_text(&out);
}

void network_truncate(struct network *network, unsigned prefix)
{
    size_t whole = prefix / 8;
    if (whole < sizeof network->bytes) {
        network->bytes[whole] &= (uint8_t)(0xff00 >> (prefix % 8));
        memset(network->bytes + whole + 1, 0, sizeof network->bytes - whole - 1);
    }
    network->prefix = (uint8_t)prefix;
}

bool network_contains(const struct network *network, const struct network *address)
{
    if (network->size != address->size || network->prefix > address->prefix)
        return false;
    struct network cut = *address;
    network_truncate(&cut, network->prefix);
    return memcmp(cut.bytes, network->bytes, sizeof cut.bytes) == 0;
}
