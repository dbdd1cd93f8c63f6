#include "codec/encode.h"

#include "codec/binary.h"
#include "codec/fipa/acl_internal.h"
#include "codec/json/internal.h"
#include "codec/json/match.h"
#include "codec/syslog/write.h"

static enum acl_representation representation_of(enum encoding encoding)
{
    return encoding == ENCODING_XML ? ACL_FIPA_XML : ACL_STRING;
}

static void write_content(struct buffer *out, const struct event *event, const struct member *extra)
{
    bool doubled = acl_is_act(event->type); /* or it could be taken for an ACL message */
    buffer_add(out, "(", doubled);
    sl_write_event(out, event, extra);
    buffer_add(out, ")", doubled);
}

static bool write_event(struct buffer *out, enum encoding encoding, const struct event *event, struct error *error)
{
    /* Outside an ACL message, the parameters that an event came with travel as an attribute, where rules find them. */
    struct member acl = member_of(TEXT("acl"), event->acl ? *event->acl : value_unknown());
    const struct member *extra = event->acl ? &acl : NULL;
    if (encoding == ENCODING_BINARY)
        return binary_encode(out, event, extra, error);
    if (encoding == ENCODING_JSON)
        json_write_event_with(out, event, extra);
    else if (encoding == ENCODING_CONTENT)
        write_content(out, event, extra);
    else
        acl_write_event(out, representation_of(encoding), event);
    return true;
}

bool encode_event(struct buffer *out, enum encoding encoding, const struct event *event, struct error *error)
{
    size_t start = out->length;
    if (!write_event(out, encoding, event, error))
        return false;
    size_t size = out->length - start;
    if (!out->failed && size <= EVENT_MAX_BYTES)
        return true;
    out->length = start;
    if (out->failed)
        return error_set(error, "there is no room for the event as %s", encoding_name(encoding));
    return error_set(error, "as %s the event takes %zu bytes, and the limit is 1 MiB; use another encoding",
                     encoding_name(encoding), size);
}

/* With no message around it to have parameters, labels are the content's second expression. */
static void write_bare_content(struct buffer *out, const struct notification *notification)
{
    acl_write_match(out, notification, SL_PLAIN);
    if (!notification->labels || out->failed)
        return;
    out->length--;
    buffer_add_text(out, TEXT(" (labels "));
    acl_write_term(out, notification->labels, SL_PLAIN);
    buffer_add_text(out, TEXT("))"));
}

void encode_notification(struct buffer *out, enum encoding encoding, const struct notification *notification,
                         const struct notification_extras *extras)
{
    if (encoding == ENCODING_CONTENT) {
        write_bare_content(out, notification);
    } else if (encoding == ENCODING_ACL || encoding == ENCODING_XML) {
        const struct acl_parameter language = {TEXT("language"), TEXT("fipa-sl")};
        const struct acl_message envelope = {
            representation_of(encoding), TEXT("inform"), {ACL_OWN_NAME}, .parameters = &language, .parameter_count = 1};
        acl_write_notification(out, &envelope, notification, extras);
    } else {
        if (encoding == ENCODING_SYSLOG)
            syslog_write_header(out, notification, extras ? extras->sequence : 0);
        json_begin_match(out, notification, NULL);
        json_end_match(out, extras);
    }
}
