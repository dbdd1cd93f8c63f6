/* MIME multipart (RFC 2046), as loosely as agent platforms write it. */
#include "codec/fipa/mime.h"

#include "codec/reader.h"

#define MAX_BOUNDARY_BYTES 200

static const char *find_char(const char *at, const char *end, char c)
{
    const char *found = at < end ? memchr(at, c, (size_t)(end - at)) : NULL;
    return found ? found : end;
}

struct text mime_parameter(struct text type, struct text name)
{
    if (!type.length)
        return TEXT("");
    const char *end = text_end(type);
    for (const char *at = find_char(type.data, end, ';'); at < end; at = find_char(at, end, ';')) {
        const char *stop = find_char(++at, end, ';'), *equals = find_char(at, stop, '=');
        if (equals == stop)
            continue;
        bool wanted = text_equal_caseless(text_trim(text_between(at, equals)), name);
        struct text value = text_trim(text_between(equals + 1, stop));
        if (text_starts_with(value, TEXT("\""))) {
            at = find_char(value.data + 1, end, '"');
            value = text_between(value.data + 1, at);
        }
        if (wanted)
            return value;
    }
    return TEXT("");
}

/* Takes the next line, with its line ending. */
static struct text take_line(struct text *rest)
{
    const char *end = text_end(*rest), *stop = find_char(rest->data, end, '\n');
    struct text line = text_between(rest->data, stop + (stop < end));
    *rest = text_between(text_end(line), end);
    return line;
}

/* Takes what comes before the next line that is a boundary, and that line. False when there is none. */
static bool take_part(struct text *rest, struct text boundary, struct text *part, bool *last)
{
    for (const char *start = rest->data; rest->length;) {
        struct text line = take_line(rest), after = line;
        if (!text_take(&after, TEXT("--")) || !text_take(&after, boundary))
            continue;
        after = text_trim(after);
        *last = text_equal(after, TEXT("--"));
        if (after.length && !*last)
            continue;
        *part = text_between(start, line.data);
        part->length -= text_ends_with(*part, TEXT("\r\n")) ? 2 : part->length > 0;
        return true;
    }
    return false;
}

/* A message starts with a bracket, so its headers may end without the empty line. */
static struct mime_part read_part(struct text rest)
{
    struct mime_part part = {TEXT(""), rest};
    for (bool in_type = false; rest.length; part.body = rest) {
        struct text line = take_line(&rest);
        if (!text_trim(line).length) {
            part.body = rest;
            break;
        }
        const char *colon = find_char(line.data, text_end(line), ':');
        if (ascii_is_letter(line.data[0]) && colon < text_end(line)) {
            in_type = text_equal_caseless(text_between(line.data, colon), TEXT("Content-Type"));
            part.type.data = in_type ? colon + 1 : part.type.data;
        } else if (!ascii_is_space(line.data[0])) {
            break;
        }
        if (in_type)
            part.type = text_between(part.type.data, text_end(line));
    }
    return part;
}

bool mtp_split(struct text type, struct text body, struct mime_part parts[static 2], struct error *error)
{
    struct text boundary = mime_parameter(type, TEXT("boundary")), part;
    if (!boundary.length || boundary.length > MAX_BOUNDARY_BYTES)
        return error_set_code(
            error, REJECT_BAD_ACL,
            "the Content-Type needs a boundary of 1 to %d bytes, as in multipart/mixed; boundary=\"B\"",
            MAX_BOUNDARY_BYTES);
    bool last = false;
    for (int i = -1; i < 2; i++) { /* the first is the preamble */
        if (last || !take_part(&body, boundary, &part, &last))
            return error_set_code(error, REJECT_BAD_ACL,
                                  "the multipart body lacks an envelope, a message or the closing boundary; "
                                  "it may be cut short");
        if (i >= 0)
            parts[i] = read_part(part);
    }
    return last || error_set_code(error, REJECT_BAD_ACL,
                                  "the multipart body goes on after its message; send one message in each request");
}
