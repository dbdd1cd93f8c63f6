/* Which of an appliance's listeners `publish` sends to, and whether it passes messages on as they were read. */
#include "ctl/tool/commands/publish.h"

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

bool publication_aim(struct publication *publication, struct client *client, const json_t *server)
{
    const struct arguments *arguments = publication->arguments;
    struct input_options *input = &publication->feed.options;
    if (server && !(input->catalog = publication->catalog = client_read_catalog(server)))
        return false;
    const json_t *listeners = json_object_get(server, "udp"), *listener;
    enum format_kind kind = input->datagrams.kind;
    /* Once converted, XML would declare the wrong character set. */
    bool converts_xml = kind == FORMAT_XML && (input->charset || *input->datagrams.charset);
    bool may_pass_on = kind != FORMAT_AUTO && !converts_xml && !arguments->options[OPTION_ENCODING] &&
                       !arguments->options[OPTION_RELIABLE];
    publication->address = arguments->options[OPTION_UDP];
    if (publication->address)
        listener = udp_link_find_listener(publication->address, client, listeners);
    else if ((listener = may_pass_on ? find_alike(listeners, arguments, input) : NULL))
        publication->address = member_text(listener, "address").data;
    if (!listener) {
        publication->verbatim = publication->address && may_pass_on && (kind == FORMAT_SYSLOG || kind == FORMAT_LAYOUT);
        return true;
    }
    struct text format = member_text(listener, "format"), type = member_text(listener, "type");
    if (member_text(listener, "records").length)
        return say_error("the listener at %s reads only events that are wrapped in a list; leave out --udp",
                         publication->address);
    if (member_text(listener, "charset").length)
        return say_error("the listener at %s reads %s, and events are published in UTF-8; leave out --udp",
                         publication->address, member_text(listener, "charset").data);
    publication->verbatim = may_pass_on && text_equal(format, text_of(message_format_name(&input->datagrams)));
    if (!publication->verbatim && needs_own_listener(format))
        return say_error("the listener at %s reads only %s; give --format %s and no --encoding%s, or leave out --udp",
                         publication->address, format.data, format.data,
                         arguments->options[OPTION_RELIABLE] ? " or --reliable" : "");
    if (type.length && message_format_set_type(&input->datagrams, type, &(struct error){0}))
        input->type = message_format_type(&input->datagrams);
    return true;
}
