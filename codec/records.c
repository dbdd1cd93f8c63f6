#include "codec/records.h"

#include "codec/reject.h"

static bool in_object(const struct records_finder *finder)
{
    return finder->depth && finder->objects >> (finder->depth - 1) & 1;
}

static void start_string(struct records_finder *finder, const char *path)
{
    finder->in_string = true;
    finder->name_fits = !finder->depth_off_path && in_object(finder);
    finder->name_end = finder->followed[finder->depth - 1];
    finder->name_end += finder->name_end && path[finder->name_end] == '.';
}

static void take_in_string(struct records_finder *finder, const char *path, char c)
{
    char wanted = path[finder->name_end];
    if (c == '"' && !finder->escaped) {
        finder->in_string = false;
        finder->name_fits &= !wanted || wanted == '.';
        return;
    }
    finder->escaped = c == '\\' && !finder->escaped;
    finder->name_fits &= wanted && c == wanted;
    finder->name_end += finder->name_fits;
}

/* Returns whether it opens a list of events. In an object, the latest string was the name of what opens. */
static bool open_bracket(struct records_finder *finder, const char *path, char bracket)
{
    bool is_member = in_object(finder);
    uint8_t followed = is_member ? finder->name_end : finder->depth ? finder->followed[finder->depth - 1] : 0;
    bool on_path = !finder->depth_off_path && (!is_member || finder->name_fits);
    finder->name_fits = false;
    if (on_path && !path[followed] && bracket == '[')
        return finder->has_list = true;
    if (!on_path || !path[followed] || finder->depth == RECORDS_MAX_DEPTH) {
        finder->depth_off_path++;
        return false;
    }
    finder->objects |= (uint32_t)(bracket == '{') << finder->depth;
    finder->followed[finder->depth++] = followed;
    return false;
}

static enum records_step close_bracket(struct records_finder *finder, const char *path, struct error *error)
{
    if (finder->depth_off_path) {
        finder->depth_off_path--;
        return RECORDS_HUNGRY;
    }
    bool was_object = in_object(finder);
    finder->objects &= ~((uint32_t)1 << --finder->depth);
    bool lacked_list = was_object && !finder->objects && !finder->has_list;
    finder->has_list &= finder->objects != 0;
    if (!lacked_list)
        return finder->depth ? RECORDS_HUNGRY : RECORDS_DONE;
    error_format(error, REJECT_BAD_JSON, "the object has no list of records at '%s'", path);
    return RECORDS_REJECTED;
}

static enum records_step reject_line(struct records_finder *finder, const char *path, struct text *text,
                                     struct error *error)
{
    const char *newline = memchr(text->data, '\n', text->length);
    *text = text_between(newline ? newline : text_end(*text), text_end(*text));
    *finder = (struct records_finder){0};
    error_format(error, REJECT_BAD_JSON, "expected a whole JSON object with a list of records at '%s'", path);
    return RECORDS_REJECTED;
}

enum records_step records_find(struct records_finder *finder, const char *path, struct text *text, struct error *error)
{
    enum records_step step = RECORDS_HUNGRY;
    for (; text->length && step == RECORDS_HUNGRY; text->data++, text->length--) {
        char c = *text->data;
        bool opens = c == '{' || c == '[';
        if (finder->in_string ? c == '\n' : !finder->depth && !opens && c && !ascii_is_space(c))
            return reject_line(finder, path, text, error);
        if (finder->in_string)
            take_in_string(finder, path, c);
        else if (c == '"')
            start_string(finder, path);
        else if (opens && open_bracket(finder, path, c))
            step = RECORDS_LIST;
        else if (c == '}' || c == ']')
            step = close_bracket(finder, path, error);
    }
    return step;
}
