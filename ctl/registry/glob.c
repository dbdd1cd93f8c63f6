#include "ctl/registry/glob.h"

#include "base/bounds.h"
#include "base/utf8.h"
#include "ctl/registry/failure.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>

/* With more characters past ASCII, a glob that has a set could need more bytes than `call_fnmatch` has to give. */
#define MAX_WIDE_WITH_SET 63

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
    size_t wide = 0;
    for (size_t i = 0; i < glob.length; i++)
        wide += (unsigned char)glob.data[i] >= 0xc0;
    if (wide > MAX_WIDE_WITH_SET && memchr(glob.data, '[', glob.length))
        return error_set_code(error, FAILURE_BAD_REQUEST,
                              "a glob with a set in brackets may have at most %d characters that are not ASCII",
                              MAX_WIDE_WITH_SET);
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

/* In a UTF-8 locale, glibc's fnmatch lets ? stand for a byte as well as a character, and its ranges end at U+00FF. So
 * it runs in the C locale, with one byte for each character. Those past ASCII get theirs in order of code point, and
 * neighbours share one if nothing in the other text lies between them. */

enum {
    GLOB,
    NAME
};

struct character {
    uint32_t code_point;
    int text;
    char *place;
};

static int compare_characters(const void *a, const void *b)
{
    const struct character *first = a, *second = b;
    return (int)(first->code_point * 2 + (uint32_t)first->text) -
           (int)(second->code_point * 2 + (uint32_t)second->text);
}

static bool call_fnmatch(struct text glob, struct text name)
{
    char bytes[2][NAME_MAX_BYTES + 1];
    struct character wide[2 * NAME_MAX_BYTES];
    size_t count = 0;
    if (glob.length > NAME_MAX_BYTES || name.length > NAME_MAX_BYTES)
        return false;
    for (int text = GLOB; text <= NAME; text++) {
        char *place = bytes[text];
        for (struct text rest = text == GLOB ? glob : name; rest.length; place++) {
            uint32_t code_point = (unsigned char)(*place = rest.data[0]);
            size_t length = 1;
            if (code_point >= 0x80) {
                length = GREATER(utf8_decode(rest, &code_point), 1);
                wide[count++] = (struct character){code_point, text, place};
            }
            rest = (struct text){rest.data + length, rest.length - length};
        }
        *place = '\0';
    }
    if (count > 1)
        qsort(wide, count, sizeof *wide, compare_characters);
    unsigned byte = 0x7f, last_texts = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        unsigned texts = 0;
        while (end < count && wide[end].code_point == wide[first].code_point)
            texts |= 1U << wide[end++].text;
        byte += texts != last_texts || texts == (1U << GLOB | 1U << NAME);
        last_texts = texts;
        for (size_t i = first; i < end; i++)
            *wide[i].place = (char)byte;
    }
    return byte <= UCHAR_MAX && fnmatch(bytes[GLOB], bytes[NAME], 0) == 0;
}

static bool is_special(char c)
{
    return c == '*' || c == '?' || c == '[' || c == '\\';
}

/* Most globs are a plain start and a star, and most names differ from it early. */
bool glob_matches(const char *glob, struct text name)
{
    size_t same = 0;
    while (same < name.length && glob[same] == name.data[same] && glob[same] && !is_special(glob[same]))
        same++;
    if (!is_special(glob[same]))
        return !glob[same] && same == name.length;
    return (glob[same] == '*' && !glob[same + 1]) ||
           call_fnmatch(text_of(glob + same), (struct text){name.data + same, name.length - same});
}

bool globs_match(struct text globs, struct text name)
{
    for (const char *glob; (glob = globs_next(&globs));)
        if (glob_matches(glob, name))
            return true;
    return false;
}
