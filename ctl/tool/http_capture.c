#include "ctl/tool/http_capture.h"

#include "base/number.h"
#include "codec/mtp.h"

static struct text take_line(struct text *rest)
{
    return text_trim(text_take_until(rest, "\n"));
}

bool http_capture_is(struct text bytes)
{
    if (!bytes.length)
        return false;
    struct text line = take_line(&bytes);
    return text_starts_with(line, TEXT("HTTP/1.")) ||
           (text_starts_with(line, TEXT("POST ")) &&
            (text_ends_with(line, TEXT(" HTTP/1.1")) || text_ends_with(line, TEXT(" HTTP/1.0"))));
}

/* Takes the first line, the headers and the empty line after them. */
static struct text take_head(struct text *rest)
{
    const char *start = rest->data;
    take_line(rest);
    while (take_line(rest).length)
        continue;
    return (struct text){start, (size_t)(rest->data - start)};
}

static struct text find_header(struct text head, struct text name)
{
    while (head.length) {
        struct text line = take_line(&head);
        if (text_equal_caseless(text_take_until(&line, ":"), name))
            return text_trim(line);
    }
    return TEXT("");
}

/* The Content-Type, with any lines that continue it; empty unless it is multipart. */
static struct text find_multipart_type(struct text head)
{
    struct text type = find_header(head, TEXT("content-type"));
    if (!text_equal_caseless(text_first(type, 10), TEXT("multipart/")))
        return TEXT("");
    const char *end = type.data;
    for (struct text rest = {end, (size_t)(head.data + head.length - end)}; rest.length;) {
        take_line(&rest);
        end = rest.data;
        if (rest.length && *end != ' ' && *end != '\t')
            break;
    }
    return (struct text){type.data, (size_t)(end - type.data)};
}

bool http_capture_message(struct text bytes, struct text *message, struct error *error)
{
    struct text head = take_head(&bytes), multipart = find_multipart_type(head);
    if (find_header(head, TEXT("transfer-encoding")).length)
        return error_set(error, "the HTTP body is chunked; save the body alone, and decode that");
    if (multipart.length) {
        struct mime_part parts[2];
        if (!mtp_split(multipart, bytes, parts, error))
            return false;
        *message = text_trim(parts[1].body);
        return true;
    }
    struct value length;
    if (number_parse(find_header(head, TEXT("content-length")), &length) && length.kind == VALUE_INT)
        bytes.length = LESSER(bytes.length, (size_t)length.integer);
    bool is_page = text_starts_with(find_header(head, TEXT("content-type")), TEXT("text/html"));
    *message = is_page && text_starts_with(head, TEXT("HTTP/")) ? TEXT("") : text_trim(bytes);
    return true;
}
