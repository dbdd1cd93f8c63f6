#include "codec/resync.h"

#include "codec/fipa/acl_internal.h"

/* An SL string may span lines, so each attempt from a new line may read to the end of the message. */
#define MAX_UNBALANCED_SL 32

/* `at` is on the opening quote. Gives the closing one, or NULL. */
static const char *json_string_end(const char *at, const char *end)
{
    for (at++; at < end && *at != '\n'; at++) {
        if (*at == '"')
            return at;
        at += *at == '\\' && end - at > 1 && at[1] != '\n';
    }
    return NULL;
}

const char *resync_skip_json(const char *at, const char *end)
{
    for (size_t depth = 0; at < end; at++) {
        if (*at == '"' && !(at = json_string_end(at, end)))
            return NULL;
        if (!depth && (*at == ',' || *at == ']'))
            return at;
        if (*at == '{' || *at == '[')
            depth++;
        else if ((*at == '}' || *at == ']') && depth && !--depth)
            return at + 1;
    }
    return NULL;
}

/* When a string starts at `at`, its last byte or NULL; otherwise `at`. */
static const char *sl_string_end(const char *at, const char *end)
{
    size_t length;
    const char *bytes = sl_counted_string(at, end, &length);
    if (bytes)
        return length <= (size_t)(end - bytes) ? bytes + length - 1 : NULL;
    if (*at != '"')
        return at;
    do
        at = memchr(at + 1, '"', (size_t)(end - at - 1));
    while (at && at[-1] == '\\');
    return at;
}

/* The end of the list at `at`, or of the words before the next list. */
static const char *skip_sl(const char *at, const char *end)
{
    bool is_list = *at == '(';
    for (size_t depth = 0; at < end; at++) {
        if (!is_list && (*at == '(' || *at == ')'))
            return at;
        if (*at == '(')
            depth++;
        else if (*at == ')' && !--depth)
            return at + 1;
        else if (!(at = sl_string_end(at, end)))
            return NULL;
    }
    return NULL;
}

/* After a broken ACL message, a line that starts with a bracket may well be a part of it. */
static const char *next_event_line(const char *at, const char *end, bool only_acl)
{
    while ((at = memchr(at, '\n', (size_t)(end - at))) && ++at < end)
        if (only_acl ? *at == '(' && acl_string_starts(at, end) : *at == '{' || *at == '(')
            return at;
    return end;
}

bool resync(struct decode_cursor *cursor, const char *stopped)
{
    const char *at = cursor->at, *end = cursor->end, *after = NULL;
    bool is_json = cursor->closer ? cursor->closer == ']' : *at == '{';
    bool is_sl = !is_json && (cursor->closer || *at == '(');
    if ((is_json || is_sl) && (cursor->closer || !cursor->unbalanced))
        after = is_json ? resync_skip_json(at, end) : skip_sl(at, end);
    if (after && after >= stopped) {
        cursor->at = after;
        return true;
    }
    if (is_sl || (is_json && !cursor->unbalanced))
        cursor->unbalanced++;
    bool gives_up = cursor->closer || cursor->unbalanced > MAX_UNBALANCED_SL;
    cursor->at = gives_up ? end : next_event_line(at, end, is_sl && acl_string_starts(at, end));
    cursor->closer = 0;
    return false;
}
