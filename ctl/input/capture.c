/* pcap and pcapng captures: each UDP datagram over IPv4 is a message. */
#include "codec/packet.h"
#include "ctl/input/reader.h"

#include <inttypes.h>
#include <pcap/pcap.h>

/* A capture made on the sender has the checksums that its NIC was yet to fill in. */
#define TRUST (PACKET_TRUST_IP_CHECKSUM | PACKET_TRUST_UDP_CHECKSUM)

struct capture {
    pcap_t *pcap;
    int link_header; /* bytes before the IP header, or ETHERNET */
    uint64_t packets, foreign;
};

enum {
    ETHERNET = -1,
    UNKNOWN_LINK = -2
};

static int link_header_size(int link_type)
{
    switch (link_type) {
    case DLT_EN10MB:
        return ETHERNET;
    case DLT_RAW:
    case DLT_IPV4:
        return 0;
    case DLT_NULL:
    case DLT_LOOP:
        return 4;
    case DLT_LINUX_SLL:
        return 16;
    case DLT_LINUX_SLL2:
        return 20;
    default:
        return UNKNOWN_LINK;
    }
}

static ssize_t read_stream(void *cookie, char *room, size_t size)
{
    struct stream *stream = cookie;
    if (!stream_need(stream, 1))
        return 0;
    struct text bytes = text_first(stream_window(stream), size);
    memcpy(room, bytes.data, bytes.length);
    stream_consume(stream, bytes.length);
    return (ssize_t)bytes.length;
}

static bool start(struct input *input, struct error *error)
{
    struct capture *capture = input->state;
    if (input->options.datagrams.kind == FORMAT_TEXT && !input->options.type.length)
        return error_set(error, "--format text needs --type T; each line becomes a T with the attribute `text`");
    if (input->options.charset && input->options.datagrams.kind != FORMAT_LAYOUT &&
        !message_format_set_charset(&input->options.datagrams, text_of(input->options.charset), error))
        return false;
    input_decode_as_datagrams(input);
    FILE *file = fopencookie(input->stream, "r", (cookie_io_functions_t){.read = read_stream});
    if (!file)
        return error_no_memory(error);
    char problem[PCAP_ERRBUF_SIZE] = "";
    capture->pcap = pcap_fopen_offline_with_tstamp_precision(file, PCAP_TSTAMP_PRECISION_NANO, problem);
    if (!capture->pcap) {
        fclose(file);
        return error_set(error, "not a readable pcap or pcapng capture: %s", problem);
    }
    int link_type = pcap_datalink(capture->pcap);
    capture->link_header = link_header_size(link_type);
    if (capture->link_header == UNKNOWN_LINK)
        return error_set(error, "the capture's link type is %s; capture on Ethernet, loopback, raw IP or `any`",
                         pcap_datalink_val_to_description_or_dlt(link_type));
    return true;
}

static enum packet_kind parse(const struct capture *capture, const uint8_t *frame, size_t length, struct packet *packet)
{
    if (capture->link_header == ETHERNET)
        return packet_parse(frame, length, TRUST, packet);
    size_t skip = (size_t)capture->link_header;
    if (length > skip && frame[skip] >> 4 == 4)
        return packet_parse_ip(frame + skip, length - skip, TRUST, packet);
    packet->drop = PACKET_DROP_NOT_IPV4;
    return PACKET_DROPPED;
}

/* Whether a dropped packet may have been a datagram of events. */
static bool explain_drop(enum packet_drop drop, struct error *error)
{
    if (drop == PACKET_DROP_FRAGMENT)
        error_format(error, REJECT_OVER_LIMIT,
                     "an IP fragment, which is not reassembled; keep datagrams within the MTU");
    else if (drop == PACKET_DROP_TRUNCATED)
        error_format(error, REJECT_UNKNOWN_ENCODING, "the packet is cut short; capture whole packets (tcpdump -s 0)");
    else if (drop == PACKET_DROP_BAD_IP_HEADER || drop == PACKET_DROP_BAD_UDP_LENGTH)
        error_format(error, REJECT_UNKNOWN_ENCODING, "the packet is damaged (%s)", packet_drop_name(drop));
    else
        return false;
    return true;
}

static enum input_result end_capture(struct input *input, int status, struct error *error)
{
    struct capture *capture = input->state;
    if (capture->foreign)
        input_note(input, 0, "passed over %" PRIu64 " of %" PRIu64 " packets, which are not UDP over IPv4",
                   capture->foreign, capture->packets);
    if (status == PCAP_ERROR_BREAK)
        return INPUT_END;
    return input_fail(error, "the capture is damaged after packet %" PRIu64 ": %s", capture->packets,
                      pcap_geterr(capture->pcap));
}

static nanos capture_time(const struct pcap_pkthdr *header)
{
    nanos seconds = GREATER(0, LESSER(header->ts.tv_sec, NANOS_MAX / SECOND - 8));
    return seconds * SECOND + (uint32_t)header->ts.tv_usec; /* which holds nanoseconds, as the capture was opened */
}

static enum input_result next(struct input *input, struct input_record *record, struct error *error)
{
    struct capture *capture = input->state;
    struct pcap_pkthdr *header;
    const uint8_t *frame;
    int status;
    while ((status = pcap_next_ex(capture->pcap, &header, &frame)) == 1) {
        record->line = ++capture->packets;
        record->captured = true;
        record->capture_time = capture_time(header);
        struct packet packet;
        enum packet_kind kind = parse(capture, frame, header->caplen, &packet);
        if (kind == PACKET_DROPPED && explain_drop(packet.drop, error))
            return INPUT_REJECTED;
        capture->foreign += kind != PACKET_UDP;
        if (kind == PACKET_UDP && (!input->options.udp_port || packet.destination.port == input->options.udp_port)) {
            record->message = (struct text){packet.payload, packet.length};
            record->sender = (struct origin){packet.source.address, packet.source.port};
            record->destination = (uint64_t)packet.destination.address << 16 | packet.destination.port;
            return INPUT_EVENT;
        }
    }
    return end_capture(input, status, error);
}

static void finish(struct input *input)
{
    struct capture *capture = input->state;
    if (capture->pcap)
        pcap_close(capture->pcap);
}

const struct format_reader capture_reader = {sizeof(struct capture), start, next, finish};
