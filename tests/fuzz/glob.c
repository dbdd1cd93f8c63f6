/* The input is a glob and a name, with a NUL between. Other globs are made from them whose answers are known. */
#include "ctl/registry/glob.h"

#include "base/bounds.h"
#include "base/utf8.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Empties `glob`. One that is past a limit proves nothing. */
static void require_answer(struct buffer *glob, struct text name, bool expected)
{
    struct buffer globs = {0};
    struct error error;
    if (globs_add(&globs, buffer_text(glob), &error) && globs_match(buffer_text(&globs), name) != expected)
        abort();
    buffer_free(&globs);
    buffer_free(glob);
}

static struct text take_character(struct text *text, uint32_t *code_point)
{
    struct text character = {text->data, utf8_decode(*text, code_point)};
    *text = (struct text){text->data + character.length, text->length - character.length};
    return character;
}

static void check_each_character(struct text name)
{
    struct buffer escaped = {0}, marks = {0}, too_many = {0};
    uint32_t code_point;
    for (struct text rest = name; rest.length;) {
        struct text character = take_character(&rest, &code_point);
        buffer_printf(&escaped, "\\%.*s", TEXT_ARGS(character));
        buffer_add_char(&marks, '?');
    }
    buffer_printf(&too_many, "%.*s?*", TEXT_ARGS(buffer_text(&marks)));
    require_answer(&escaped, name, true);
    require_answer(&marks, name, true);
    require_answer(&too_many, name, false);
}

/* The ends of the range are the first two characters of `ends`. */
static void check_range(struct text ends, struct text name)
{
    uint32_t low, high, first;
    struct text from = take_character(&ends, &low);
    if (!ends.length)
        return;
    struct text to = take_character(&ends, &high);
    utf8_decode(name, &first);
    struct buffer range = {0};
    buffer_printf(&range, "[\\%.*s-\\%.*s]*", TEXT_ARGS(from), TEXT_ARGS(to));
    require_answer(&range, name, low <= first && first <= high);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text name = {(const char *)data, size};
    const char *first = globs_next(&name);
    if (!first)
        return 0;
    struct text glob = text_of(first);
    bool fits = globs_match((struct text){first, glob.length + 1}, name);
    if (!glob.length || glob.length > NAME_MAX_BYTES || !name.length || name.length > NAME_MAX_BYTES ||
        memchr(name.data, '\0', name.length) || !utf8_valid(glob) || !utf8_valid(name))
        return 0;
    struct buffer wider = {0};
    buffer_printf(&wider, "%s%s", fits ? "*" : "", first);
    require_answer(&wider, name, fits);
    check_each_character(name);
    check_range(glob, name);
    return 0;
}
