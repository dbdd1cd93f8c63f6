#include "base/address.h"

#include "base/number.h"

#include <arpa/inet.h>

/* Takes what inet_pton does, in a third of the time: this runs for each event that is looked up in a table. */
static bool parse_ipv4(struct text text, uint8_t *bytes)
{
    const char *at = text.data, *end = text_end(text);
    for (unsigned part = 0; at < end && ascii_is_digit(*at); part++) {
        unsigned number = (unsigned)(*at++ - '0');
        while (number && number < 100 && at < end && ascii_is_digit(*at))
            number = number * 10 + (unsigned)(*at++ - '0');
        bytes[part] = (uint8_t)number;
        if (number > UINT8_MAX || part == 3)
            return number <= UINT8_MAX && at == end;
        if (at == end || *at++ != '.')
            return false;
    }
    return false;
}

bool address_parse(struct text text, struct network *address)
{
    *address = (struct network){.size = 4, .prefix = 32};
    if (text.length && parse_ipv4(text, address->bytes))
        return true;
    char spelling[INET6_ADDRSTRLEN];
    if (!text.length || text.length >= sizeof spelling || memchr(text.data, '\0', text.length))
        return false;
    memcpy(spelling, text.data, text.length);
    spelling[text.length] = '\0';
    *address = (struct network){.size = 16, .prefix = 128};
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
