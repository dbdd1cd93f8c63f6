/* Writes what JADE's reader takes, which is less than MIME allows: the boundary must be quoted, each part needs a
 * Content-Type, and the envelope is read as Latin-1. */
#include "base/hash.h"
#include "base/scope.h"
#include "codec/fipa/mime.h"
#include "codec/xml/xml.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define BOUNDARY_BYTES 22

/* In ASCII, and on one line. */
static void write_element(struct buffer *out, const char *name, struct text text)
{
    buffer_printf(out, "<%s>", name);
    while (text.length) {
        uint32_t code;
        size_t length = utf8_decode(text, &code);
        if (!length || (code < ' ' && !xml_is_space((char)code)) || code == 0xfffe || code == 0xffff)
            code = 0xfffd;
        if (code < ' ' || code > '~' || code == '<' || code == '>' || code == '&')
            buffer_printf(out, "&#%" PRIu32 ";", code);
        else
            buffer_add_char(out, (char)code);
        text = text_after(text, GREATER(length, 1));
    }
    buffer_printf(out, "</%s>", name);
}

static void write_agent(struct buffer *out, const char *role, const struct acl_agent *agent)
{
    buffer_printf(out, "<%s><agent-identifier>", role);
    write_element(out, "name", agent->name);
    buffer_add_string(out, agent->address_count ? "<addresses>" : "");
    for (uint32_t i = 0; i < agent->address_count; i++)
        write_element(out, "url", agent->addresses[i]);
    buffer_printf(out, "%s</agent-identifier></%s>", agent->address_count ? "</addresses>" : "", role);
}

static void write_envelope(struct buffer *out, const struct mtp_message *mtp, size_t length, nanos date)
{
    char day[32];
    struct tm fields;
    strftime(day, sizeof day, "%Y%m%dT%H%M%S", gmtime_r(&(time_t){date / SECOND}, &fields));
    buffer_add_string(out, "<?xml version=\"1.0\"?><envelope><params index=\"1\">");
    write_agent(out, "to", &mtp->to);
    write_agent(out, "from", &mtp->from);
    buffer_printf(out,
                  "<acl-representation>%s</acl-representation><payload-length>%zu</payload-length>"
                  "<payload-encoding>UTF-8</payload-encoding><date>%s%03dZ</date>",
                  text_starts_with(mtp->payload, TEXT("<")) ? MTP_XML_REPRESENTATION : MTP_STRING_REPRESENTATION,
                  length, day, (int)(date % SECOND / MILLISECOND));
    write_agent(out, "intended-receiver", &mtp->to);
    buffer_add_string(out, "</params></envelope>");
}

/* JADE's XML reader puts spaces around each reference in content, so that a&lt;b becomes "a < b". CDATA is safe. */
static void write_payload(struct buffer *out, struct text payload)
{
    const char *end = payload.data + payload.length;
    const char *open =
        text_starts_with(payload, TEXT("<")) ? memmem(payload.data, payload.length, "<content>", 9) : NULL;
    const char *close = open ? memchr(open + 9, '<', (size_t)(end - open - 9)) : NULL;
    struct text content = close ? text_between(open + 9, close) : TEXT("");
    if (!close || !text_contains(content, "&") || text_contains(content, "&#") || text_contains(content, "]]&gt;") ||
        text_contains(content, "\\\"")) {
        buffer_add_text(out, payload);
        return;
    }
    buffer_add_text(out, text_between(payload.data, content.data));
    buffer_add_string(out, "<![CDATA[");
    for (const char *at = content.data; at < close;) {
        char meant = *at;
        size_t length = *at == '&' ? xml_named_entity(at, close, &meant) : 0;
        buffer_add_char(out, meant);
        at += GREATER(length, 1);
    }
    buffer_add_string(out, "]]>");
    buffer_add_text(out, text_between(close, end));
}

void mtp_write(struct buffer *out, const struct mtp_message *mtp, nanos date)
{
    SCOPED(buffer) payload = {0};
    write_payload(&payload, mtp->payload);
    char boundary[BOUNDARY_BYTES + 1];
    uint64_t number = hash_text(mtp->payload);
    do
        snprintf(boundary, sizeof boundary, "trawl-%016" PRIx64, number++);
    while (text_contains(mtp->payload, boundary));
    buffer_printf(out, "--%s\r\nContent-Type: application/xml\r\n\r\n", boundary);
    write_envelope(out, mtp, payload.length, date);
    buffer_printf(out, "\r\n--%s\r\nContent-Type: application/text; charset=UTF-8\r\n\r\n", boundary);
    buffer_add_text(out, buffer_text(&payload));
    buffer_printf(out, "\r\n--%s--\r\n", boundary);
    out->failed |= payload.failed;
}

struct mtp_type mtp_type_of(struct text body)
{
    struct mtp_type type;
    snprintf(type.string, sizeof type.string, "multipart/mixed; boundary=\"%.*s\"", BOUNDARY_BYTES,
             body.length >= 2 + BOUNDARY_BYTES ? body.data + 2 : "");
    return type;
}
