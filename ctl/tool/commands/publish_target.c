#include "ctl/tool/commands/publish_target.h"

#include "ctl/tool/output.h"
#include "ctl/tool/udp_link.h"

/* The other formats are among those that a listener with no format reads. */
static bool needs_own_listener(struct text format)
{
    return format.length && !text_equal(format, TEXT("auto")) && !text_equal(format, TEXT("json")) &&
           !text_equal(format, TEXT("xml"));
}

/* Whether the listener would make the same events of the input as the options do. */
static bool reads_alike(const json_t *listener, const struct arguments *arguments, const struct input_options *input)
{
    const struct message_format *format = &input->datagrams;
    struct text name = text_of(message_format_name(format));
    bool names_type = arguments->options[OPTION_TYPE] || format->type_length;
    if (!text_equal(member_text(listener, "format"), name) || *format->zone || format->year ||
        member_text(listener, "records").length || member_text(listener, "charset").length ||
        listener_is_multicast(listener))
        return false;
    return (!names_type && needs_own_listener(name)) || text_equal(member_text(listener, "type"), input->type);
}

static const json_t *find_alike(const json_t *listeners, const struct arguments *arguments,
                                const struct input_options *input)
{
    if (!needs_own_listener(text_of(message_format_name(&input->datagrams))) &&
        default_listener(listeners, &(struct error){0}))
        return NULL;
    for (size_t i = 0; i < json_array_size(listeners); i++)
        if (reads_alike(json_array_get(listeners, i), arguments, input))
            return json_array_get(listeners, i);
    return NULL;
}

bool publish_target_choose(const struct arguments *arguments, struct client *client, const json_t *server,
                           struct input_options *input, struct publish_target *target)
{
    const json_t *listeners = json_object_get(server, "udp"), *listener;
    enum format_kind kind = input->datagrams.kind;
    /* Once converted, XML would declare the wrong character set. */
    bool converts_xml = kind == FORMAT_XML && (input->charset || *input->datagrams.charset);
    bool may_pass_on = kind != FORMAT_AUTO && !converts_xml && !arguments->options[OPTION_ENCODING];
    *target = (struct publish_target){arguments->options[OPTION_UDP]};
    if (target->address)
        listener = udp_link_find_listener(target->address, client, listeners);
    else if ((listener = may_pass_on ? find_alike(listeners, arguments, input) : NULL))
        target->address = member_text(listener, "address").data;
    if (!listener) {
        target->verbatim = target->address && may_pass_on && (kind == FORMAT_SYSLOG || kind == FORMAT_LAYOUT);
        return true;
    }
    struct text format = member_text(listener, "format"), type = member_text(listener, "type");
    if (member_text(listener, "records").length)
        return say_error("the listener at %s reads only events that are wrapped in a list; leave out --udp",
                         target->address);
    if (member_text(listener, "charset").length)
        return say_error("the listener at %s reads %s, and events are published in UTF-8; leave out --udp",
                         target->address, member_text(listener, "charset").data);
    target->verbatim = may_pass_on && text_equal(format, text_of(message_format_name(&input->datagrams)));
    if (!target->verbatim && needs_own_listener(format))
        return say_error("the listener at %s reads only %s; give --format %s and no --encoding, or leave out --udp",
                         target->address, format.data, format.data);
    if (type.length && message_format_set_type(&input->datagrams, type, &(struct error){0}))
        input->type = message_format_type(&input->datagrams);
    return true;
}
