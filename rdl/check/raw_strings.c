/* Tells "C:\temp\new", which has a tab and a newline by mistake, from "one\ttwo\n", which means them. */
#include "rdl/check/check.h"

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static bool ends_like_a_file(struct text rest)
{
    const char *dot = memrchr(rest.data, '.', rest.length), *end = rest.data + rest.length;
    return dot && end - dot > 1 && end - dot <= 5 && ascii_is_letter(dot[1]) && !memchr(rest.data, ' ', rest.length);
}

/* `body` is what stands between the quotes. The offset of the first doubtful escape, or -1. */
static ptrdiff_t find_path_separator(struct text body)
{
    ptrdiff_t first = -1;
    bool is_path = false, has_space = memchr(body.data, ' ', body.length);
    for (size_t at = 0; at + 1 < body.length; at++) {
        if (body.data[at] != '\\')
            continue;
        char escape = body.data[++at];
        struct text rest = {body.data + at + 1, body.length - at - 1};
        bool after_drive = at >= 3 && body.data[at - 2] == ':' && ascii_is_letter(body.data[at - 3]) &&
                           (at == 3 || !ascii_is_letter(body.data[at - 4]));
        is_path |= escape == '\\' && (after_drive || (rest.length && ascii_is_letter(*rest.data)));
        if (!strchr("bfnrt", escape) || !rest.length || !(after_drive ? ascii_is_letter : is_lower)(*rest.data))
            continue;
        /* Only \t and \n are common before a word, and then in text with spaces, or as the one separator. */
        is_path |= after_drive || !strchr("tn", escape) || ends_like_a_file(rest) ||
                   (!has_space && (at == 1 || (first >= 0 && body.data[first + 1] != escape)));
        if (first < 0)
            first = (ptrdiff_t)at - 1;
    }
    return is_path ? first : -1;
}

void warn_if_meant_raw(struct checker *checker, const struct node *string)
{
    struct text written = checker_written(checker, string);
    /* A raw string starts otherwise, and the place of one in parentheses is not known. */
    if ((*written.data != '"' && *written.data != '\'') || written.length == string->text.length + 2)
        return;
    struct text body = {written.data + 1, written.length - 2};
    ptrdiff_t at = find_path_separator(body);
    if (at < 0)
        return;
    char escape = body.data[at + 1];
    bool is_mixed = memmem(body.data, body.length, "\\\\", 2);
    diagnostics_add(checker->warnings, string->start + 1 + (uint32_t)at,
                    "\\%c here is a control character, not a backslash and a '%c'; for a path write %s%.*s", escape,
                    escape, is_mixed ? "\\\\ for every backslash" : "a raw string: r",
                    QUOTED(is_mixed ? TEXT("") : written));
}
