#include "ctl/delta/url.h"

#include "base/scope.h"
#include "base/utf8.h"

#include <curl/curl.h>

/* The length of "scheme:", or 0. */
static size_t scheme_length(struct text url)
{
    for (size_t i = 0; i < url.length; i++) {
        char c = url.data[i];
        if (i && c == ':')
            return i + 1;
        if (!ascii_is_letter(c) && !(i && (ascii_is_digit(c) || c == '+' || c == '-' || c == '.')))
            break;
    }
    return 0;
}

struct text url_host(struct text name)
{
    size_t start = scheme_length(name);
    if (!text_starts_with(text_after(name, start), TEXT("//")))
        return TEXT("");
    size_t end = start += 2;
    for (; end < name.length && !strchr("/?#", name.data[end]); end++)
        if (name.data[end] == '@')
            start = end + 1;
    size_t port = end;
    while (port > start && ascii_is_digit(name.data[port - 1]))
        port--;
    return (struct text){name.data + start, (port > start && name.data[port - 1] == ':' ? port - 1 : end) - start};
}

static void write_escaped(struct buffer *out, struct text text, const char *special)
{
    while (text.length) {
        uint32_t point = 0;
        size_t length = utf8_decode(text, &point);
        if (!length || utf8_is_control(point) || (point < 0x80 && strchr(special, (int)point))) {
            buffer_printf(out, "%%%02X", (unsigned char)text.data[0]);
            length = 1;
        } else {
            buffer_add(out, text.data, length);
        }
        text = text_after(text, length);
    }
}

void url_write_path(struct buffer *out, struct text path)
{
    write_escaped(out, path, " %?#\\");
}

/* A segment at a time, since an escaped slash does not part two. */
static void respell_path(struct buffer *out, const char *path)
{
    for (const char *end; *path; path = end) {
        if (*path == '/')
            buffer_add_char(out, *path++);
        end = strchrnul(path, '/');
        int length = 0;
        char *plain = end > path ? curl_easy_unescape(NULL, path, (int)(end - path), &length) : NULL;
        out->failed |= end > path && !plain;
        write_escaped(out, (struct text){plain, plain ? (size_t)length : 0}, " %?#\\/");
        curl_free(plain);
    }
}

/* As browsers read an href: line breaks go, a backslash in the path is a slash, and the fragment is not the page's. */
static void tidy_link(struct buffer *out, struct text link)
{
    bool in_query = false;
    link = text_trim(link);
    for (size_t i = 0; i < link.length && link.data[i] != '#'; i++) {
        char c = link.data[i];
        in_query |= c == '?';
        if (c == '\t' || c == '\n' || c == '\r')
            continue;
        if ((unsigned char)c <= ' ' || c == 0x7f)
            buffer_printf(out, "%%%02X", c);
        else
            buffer_add_char(out, c == '\\' && !in_query ? '/' : c);
    }
}

static bool write_url(struct buffer *out, CURLU *url)
{
    static const CURLUPart wanted[] = {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT, CURLUPART_PATH,
                                       CURLUPART_QUERY};
    char *parts[COUNT_OF(wanted)] = {0};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        curl_url_get(url, wanted[i], &parts[i], CURLU_NO_DEFAULT_PORT);
    const char *scheme = parts[0], *host = parts[1], *port = parts[2], *path = parts[3], *query = parts[4];
    bool whole = scheme && host && path && utf8_valid(text_of(host));
    if (whole) {
        buffer_printf(out, "%s://", scheme);
        for (; *host; host++)
            buffer_add_char(out, ascii_lower(*host));
        buffer_printf(out, "%s%s", port ? ":" : "", port ? port : "");
        respell_path(out, path);
        if (query && *query) {
            buffer_add_char(out, '?');
            write_escaped(out, text_of(query), " ");
        }
    }
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        curl_free(parts[i]);
    return whole;
}

bool url_resolve(struct buffer *out, const char *base, struct text link)
{
    SCOPED(buffer) tidy = {0};
    tidy_link(&tidy, link);
    const char *reference = buffer_string(&tidy);
    bool absolute = scheme_length(text_of(reference));
    CURLU *url = curl_url();
    bool resolved = url && (absolute ? url_host(text_of(reference)).length : base != NULL) &&
                    (absolute || !curl_url_set(url, CURLUPART_URL, base, CURLU_NON_SUPPORT_SCHEME)) &&
                    (!*reference || !curl_url_set(url, CURLUPART_URL, reference, CURLU_NON_SUPPORT_SCHEME)) &&
                    write_url(out, url);
    out->failed |= !url || tidy.failed;
    curl_url_cleanup(url);
    return resolved;
}
