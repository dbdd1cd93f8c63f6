#include "ctl/http/origin.h"

#include "base/address.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

bool host_names_add(struct host_names *names, const char *text, struct error *error)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_,";
    if (!*text || text[strspn(text, allowed)])
        return error_set(error, "'%.80s' is not a host's name; write one such as trawl.example.com, with no port",
                         text);
    size_t used = strlen(names->list), room = sizeof names->list - used;
    return (size_t)snprintf(names->list + used, room, "%s,", text) < room ||
           error_set(error, "the names may have %zu bytes in all", sizeof names->list - 1);
}

static struct text without_port(struct text host)
{
    size_t end = host.length;
    while (end && ascii_is_digit(host.data[end - 1]))
        end--;
    return end && host.data[end - 1] == ':' ? (struct text){host.data, end - 1} : host;
}

bool host_is_own(struct text host, const struct host_names *names)
{
    struct text name = without_port(host);
    struct network address;
    if (name.length > 2 && name.data[0] == '[' && name.data[name.length - 1] == ']')
        return address_parse((struct text){name.data + 1, name.length - 2}, &address);
    if (!host.length || address_parse(name, &address))
        return true;
    name.length -= text_ends_with(name, TEXT("."));
    for (const char *each = names->list; *each; each += strcspn(each, ",") + 1)
        if (name.length && text_equal_caseless(name, (struct text){each, strcspn(each, ",")}))
            return true;
    char own[HOST_NAME_MAX + 1] = "";
    return text_equal_caseless(name, TEXT("localhost")) ||
           (gethostname(own, sizeof own - 1) == 0 && text_equal_caseless(name, text_of(own)));
}

bool origin_is_own(struct text origin, struct text host, bool tls)
{
    struct text scheme = tls || text_starts_with(origin, TEXT("https")) ? TEXT("https://") : TEXT("http://");
    return host.length && text_starts_with(origin, scheme) &&
           text_equal_caseless((struct text){origin.data + scheme.length, origin.length - scheme.length}, host);
}
