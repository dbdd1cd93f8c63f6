#include "ctl/registry/glob.h"

#include "base/bounds.h"
#include "base/utf8.h"
#include "ctl/registry/failure.h"

bool glob_is_pattern(struct text text)
{
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] && strchr("*?[", text.data[i]))
            return true;
    return false;
}

bool globs_add(struct buffer *globs, struct text glob, struct error *error)
{
    size_t count = 0;
    for (struct text rest = buffer_text(globs); globs_next(&rest);)
        count++;
    if (count == GLOBS_MAX)
        return error_set_code(error, FAILURE_BAD_REQUEST, "at most %d globs can be given", GLOBS_MAX);
    if (glob.length > NAME_MAX_BYTES || memchr(glob.data, '\0', glob.length))
        return error_set_code(error, FAILURE_BAD_REQUEST, "a glob may have at most %d bytes, and no NUL",
                              NAME_MAX_BYTES);
    buffer_add_text(globs, glob);
    buffer_add_char(globs, '\0');
    return !globs->failed || error_no_memory(error);
}

const char *globs_next(struct text *globs)
{
    const char *first = globs->data, *end = globs->length ? memchr(first, '\0', globs->length) : NULL;
    if (!end)
        return NULL;
    *globs = (struct text){end + 1, globs->length - (size_t)(end + 1 - first)};
    return first;
}

/* The C library's fnmatch is not used, since it takes a byte or a character for ? as the locale has it, or both. */

static uint32_t take_character(struct text *text)
{
    uint32_t character = (unsigned char)text->data[0];
    size_t length = character < 0x80 ? 1 : utf8_decode(*text, &character);
    length += !length;
    *text = (struct text){text->data + length, text->length - length};
    return character;
}

static bool take_mark(struct text *glob, char mark)
{
    bool found = glob->length && glob->data[0] == mark;
    *glob = (struct text){glob->data + found, glob->length - found};
    return found;
}

static uint32_t take_literal(struct text *glob)
{
    if (glob->length > 1)
        take_mark(glob, '\\');
    return take_character(glob);
}

/* Takes a set in brackets. False when there is none, as when a bracket is never closed. */
static bool take_set(struct text *glob, uint32_t character, bool *fits)
{
    struct text rest = *glob;
    if (!take_mark(&rest, '['))
        return false;
    bool negated = take_mark(&rest, '!') || take_mark(&rest, '^'), found = false;
    while (rest.length) {
        uint32_t low = take_literal(&rest);
        bool ranges = rest.length > 1 && rest.data[1] != ']' && take_mark(&rest, '-');
        uint32_t high = ranges ? take_literal(&rest) : low;
        found |= character >= low && character <= high;
        if (take_mark(&rest, ']')) {
            *glob = rest;
            *fits = found != negated;
            return true;
        }
    }
    return false;
}

static bool take_one(struct text *glob, uint32_t character)
{
    bool fits;
    return take_mark(glob, '?') || (take_set(glob, character, &fits) ? fits : take_literal(glob) == character);
}

/* Only the latest star is ever gone back to, so the time is at most the product of the lengths. */
static bool glob_matches(struct text glob, struct text name)
{
    struct text after_star = {0}, name_at_star = {0};
    for (;;) {
        if (take_mark(&glob, '*')) {
            after_star = glob;
            name_at_star = name;
            if (!glob.length)
                return true;
        } else if (!name.length) {
            return !glob.length;
        } else if (!glob.length || !take_one(&glob, take_character(&name))) {
            if (!name_at_star.length)
                return false;
            take_character(&name_at_star);
            glob = after_star;
            name = name_at_star;
        }
    }
}

bool globs_match(struct text globs, struct text name)
{
    for (const char *glob; (glob = globs_next(&globs));)
        if (glob_matches(text_of(glob), name))
            return true;
    return false;
}
