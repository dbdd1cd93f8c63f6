/* The first line is a Host header, and the rest an Origin. Neither may pass for the appliance's own unless it is. */
#include "ctl/http/origin.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The name, with perhaps a dot and a port after it, and nothing else. */
static bool spells(struct text host, const char *name)
{
    size_t at = strlen(name);
    if (at > host.length || !text_equal_caseless((struct text){host.data, at}, text_of(name)))
        return false;
    at += at < host.length && host.data[at] == '.';
    if (at < host.length && host.data[at++] != ':')
        return false;
    while (at < host.length && ascii_is_digit(host.data[at]))
        at++;
    return at == host.length;
}

/* No DNS name is all digits and dots, or has brackets or two colons. */
static bool cannot_be_a_name(struct text host)
{
    size_t colons = 0, others = 0;
    for (size_t i = 0; i < host.length; i++) {
        colons += host.data[i] == ':';
        others += !ascii_is_digit(host.data[i]) && host.data[i] != '.' && host.data[i] != ':';
    }
    return !others || colons > 1 || host.data[0] == '[';
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = memchr(data, '\n', size);
    struct text host = {(const char *)data, end ? (size_t)(end - data) : size};
    struct text origin = end ? (struct text){(const char *)end + 1, size - host.length - 1} : TEXT("");
    struct host_names names = {0};
    char machine[HOST_NAME_MAX + 1] = "";
    if (!host_names_add(&names, "trawl.example,,b", &(struct error){0}) || gethostname(machine, HOST_NAME_MAX) != 0)
        abort();
    bool is_listed =
        spells(host, "trawl.example") || spells(host, "b") || spells(host, "localhost") || spells(host, machine);
    if (host_is_own(host, &names) ? !is_listed && !cannot_be_a_name(host) : is_listed)
        abort();

    size_t scheme = origin.length - LESSER(host.length, origin.length);
    bool same_host =
        host.length && text_equal_caseless((struct text){origin.data + scheme, origin.length - scheme}, host);
    bool secure = same_host && text_equal((struct text){origin.data, scheme}, TEXT("https://"));
    bool plain = same_host && text_equal((struct text){origin.data, scheme}, TEXT("http://"));
    if (origin_is_own(origin, host, true) != secure || origin_is_own(origin, host, false) != (secure || plain))
        abort();
    return 0;
}
