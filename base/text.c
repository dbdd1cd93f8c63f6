#include "base/text.h"

static const char *find(struct text text, const char *part)
{
    return text.length ? memmem(text.data, text.length, part, strlen(part)) : NULL;
}

bool text_contains(struct text text, const char *part)
{
    return find(text, part);
}

struct text text_take_until(struct text *rest, const char *separator)
{
    const char *found = find(*rest, separator);
    struct text taken = found ? text_between(rest->data, found) : *rest;
    *rest = text_after(*rest, taken.length + (found ? strlen(separator) : 0));
    return taken;
}

bool text_is_among(struct text word, const char *words)
{
    for (struct text rest = text_of(words); rest.length;)
        if (text_equal(word, text_take_until(&rest, " ")))
            return true;
    return false;
}

bool text_is_among_caseless(struct text word, const char *words)
{
    for (struct text rest = text_of(words); rest.length;)
        if (text_equal_caseless(word, text_take_until(&rest, " ")))
            return true;
    return false;
}

int text_parse_digits(struct text digits, int most)
{
    long long number = digits.length ? 0 : -1;
    for (size_t i = 0; i < digits.length; i++)
        if (!ascii_is_digit(digits.data[i]) || (number = number * 10 + (digits.data[i] - '0')) > most)
            return -1;
    return (int)number;
}
