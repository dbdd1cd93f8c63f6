/* `trawlctl publish`. Events go over UDP, several to a datagram, in order. HTTP takes those too large for a datagram,
 * and takes over when other publishers make the appliance's counts useless for pacing. */
#include "ctl/tool/commands/publish.h"
#include "ctl/tool/commands/publish_target.h"
#include "ctl/tool/udp_link.h"

#include "base/bounds.h"
#include "base/number.h"

#include <inttypes.h>
#include <stdlib.h>

#define HTTP_BATCH_BYTES (512 * KIB)

struct counts {
    uint64_t received, rejected, late, duplicates;
};

struct publisher {
    struct feed feed;
    enum encoding encoding;
    bool udp_given;
    struct pace pace;

    struct client *client; /* NULL with --udp alone */
    struct catalog *catalog;
    struct udp_link link;
    bool over_http, broken;
    bool verbatim;                 /* messages go as they were read, each in a datagram of its own */
    struct input_record last_sent; /* only its place is of use */

    struct buffer event, batch;
    size_t batch_events;
    uint64_t published, refused; /* events sent, and those of them that the appliance rejected over HTTP */
    struct counts before;
};

static bool read_options(struct publisher *publisher, const struct arguments *arguments)
{
    const char *encoding = arguments->options[OPTION_ENCODING], *rate = arguments->options[OPTION_RATE];
    const char *udp = arguments->options[OPTION_UDP];
    publisher->udp_given = udp;
    if (encoding && !encoding_parse(text_of(encoding), &publisher->encoding))
        return option_refuse(arguments, OPTION_ENCODING, "json, content, acl, xml or binary");
    if (udp && !udp_address_is_valid(udp))
        return option_refuse(arguments, OPTION_UDP, "an IPv4 host and a port, such as 127.0.0.1:7400");
    if (!arguments->options[OPTION_RELIABLE] &&
        (arguments->options[OPTION_SPOOL] || arguments->options[OPTION_TIMEOUT]))
        return say_error("--spool and --timeout need --reliable");
    struct value number;
    if (rate && (!number_parse(text_of(rate), &number) || value_as_double(&number) < 0.001))
        return option_refuse(arguments, OPTION_RATE, "a number of events a second, from 0.001");
    publisher->pace.interval = rate ? (nanos)(SECOND / value_as_double(&number)) + 1 : 0;
    return feed_read_options(arguments, &publisher->feed.options);
}

/* The appliance's counts of events, since `before`. */
static bool read_counts(struct publisher *publisher, struct counts *counts)
{
    json_t *stats = client_request(publisher->client, "GET", "/v1/stats", NULL);
    if (!stats)
        return false;
    counts->received = member_count(stats, "events_received") - publisher->before.received;
    counts->rejected = member_count(stats, "events_rejected") - publisher->before.rejected;
    counts->late = member_count(stats, "events_late") - publisher->before.late;
    counts->duplicates = member_count(stats, "sequence_duplicates") - publisher->before.duplicates;
    json_decref(stats);
    return true;
}

bool publish_has_server(const struct arguments *arguments, enum encoding encoding)
{
    return !arguments->options[OPTION_UDP] || encoding == ENCODING_BINARY || arguments->options[OPTION_SERVER] ||
           getenv("TRAWL_SERVER");
}

/* With --udp, a server is needed only for binary, and is otherwise used if it has been named and answers. */
static bool meet_server(struct publisher *publisher, const struct arguments *arguments, json_t **server)
{
    bool needed = !publisher->udp_given || publisher->encoding == ENCODING_BINARY;
    if (!publish_has_server(arguments, publisher->encoding))
        return true;
    if (!(publisher->client = client_create(arguments)))
        return false;
    struct answer answer;
    struct request request = {"GET", "/v1/server", .max_silence = 10 * SECOND};
    if (client_call(publisher->client, &request, &answer)) {
        *server = answer.json;
        return (publisher->feed.options.catalog = publisher->catalog = client_read_catalog(*server));
    }
    json_decref(answer.json);
    if (needed)
        return say_error("%s%s", publisher->udp_given ? "binary needs the server's declarations: " : "",
                         answer.failure.message);
    say_warning("sending without the server's help: %s", answer.failure.message);
    return true;
}

static bool connect_to_appliance(struct publisher *publisher, const struct arguments *arguments)
{
    json_t *server = NULL;
    struct publish_target target = {0};
    bool success = meet_server(publisher, arguments, &server) &&
                   publish_target_choose(arguments, publisher->client, server, &publisher->feed.options, &target) &&
                   udp_link_open(&publisher->link, target.address, !publisher->udp_given, publisher->client, server);
    publisher->verbatim = target.verbatim;
    json_decref(server);
    return success && (!publisher->link.client || read_counts(publisher, &publisher->before));
}

static bool post(struct publisher *publisher, struct text body)
{
    struct request request = {"POST", "/v1/events", body, "application/octet-stream"};
    struct answer answer;
    if (!udp_link_settle(&publisher->link))
        return false;
    bool taken = client_call(publisher->client, &request, &answer) || member_count(answer.json, "rejected_count");
    publisher->refused += member_count(answer.json, "rejected_count");
    json_decref(answer.json);
    return taken || say_error("%s", answer.failure.message);
}

static void flush(struct publisher *publisher)
{
    struct text batch = buffer_text(&publisher->batch);
    if (!batch.length || publisher->broken)
        return;
    if (publisher->over_http || batch.length > publisher->link.max_datagram)
        publisher->broken = !post(publisher, batch);
    else
        publisher->broken = !udp_link_send(&publisher->link, batch, !publisher->pace.interval);
    publisher->published += publisher->broken ? 0 : publisher->batch_events;
    publisher->batch_events = publisher->batch.length = 0;
    publisher->over_http = publisher->link.shared && !publisher->udp_given;
}

static bool on_idle(void *context)
{
    struct publisher *publisher = context;
    flush(publisher);
    return !publisher->broken;
}

nanos pace_event(struct pace *pace)
{
    if (!pace->interval)
        return 0;
    nanos now = clock_monotonic(), due = pace->next_event ? pace->next_event : now;
    /* Time lost waiting for input is not made up in a burst. */
    pace->next_event = GREATER(due, now - 10 * MILLISECOND) + pace->interval;
    return due > now + MILLISECOND ? due : 0;
}

static bool joins_batch(const struct publisher *publisher, struct text event)
{
    /* Whatever else listens for ACL expects one message in a datagram. */
    bool is_acl = publisher->encoding == ENCODING_ACL || publisher->encoding == ENCODING_XML;
    size_t room = publisher->over_http ? HTTP_BATCH_BYTES : is_acl ? 0 : publisher->link.good_datagram;
    return publisher->batch.length + 1 + event.length <= room && publisher->batch_events < MESSAGE_MAX_EVENTS;
}

static bool encode(struct publisher *publisher, struct error *error)
{
    struct buffer *bytes = &publisher->event;
    buffer_clear(bytes);
    if (!encode_event(bytes, publisher->encoding, &publisher->feed.record.event, error))
        return false;
    if (bytes->length > publisher->link.max_datagram && !publisher->link.client)
        return error_set(error,
                         "the event takes %zu bytes and a datagram holds %zu; leave out --udp to send it over HTTP",
                         bytes->length, publisher->link.max_datagram);
    return true;
}

static void publish_event(struct publisher *publisher)
{
    struct error error;
    if (!encode(publisher, &error)) {
        feed_reject(&publisher->feed, error.message);
        return;
    }
    nanos until = pace_event(&publisher->pace);
    if (until) {
        flush(publisher);
        sleep_until(until);
    }
    struct text event = buffer_text(&publisher->event);
    if (!joins_batch(publisher, event))
        flush(publisher);
    if (publisher->batch_events++ && publisher->encoding != ENCODING_BINARY)
        buffer_add_char(&publisher->batch, '\n');
    buffer_add_text(&publisher->batch, event);
    if (publisher->batch.failed)
        publisher->broken = !say_error("out of memory");
}

static void pass_message_on(struct publisher *publisher)
{
    const struct input_record *record = &publisher->feed.record, *last = &publisher->last_sent;
    struct text message =
        record->message.data ? record->message : value_text(&record->event.members->value); /* a line */
    if (message.length > publisher->link.max_datagram) {
        struct error error;
        error_format(&error, 0, "the message takes %zu bytes and a datagram holds %zu", message.length,
                     publisher->link.max_datagram);
        feed_reject(&publisher->feed, error.message);
        return;
    }
    nanos until = pace_event(&publisher->pace);
    if (until)
        sleep_until(until);
    if (!publisher->feed.options.captured &&
        (record->starts_message || record->line != last->line || record->message.data != last->message.data))
        publisher->broken = !udp_link_send(&publisher->link, message, !publisher->pace.interval);
    publisher->published += !publisher->broken;
    publisher->last_sent = *record;
}

/* Those with no event go too, or the appliance would see gaps in the sequence numbers. */
static void pass_datagram_on(void *context, struct text datagram)
{
    struct publisher *publisher = context;
    if (!publisher->broken && datagram.length <= publisher->link.max_datagram)
        publisher->broken = !udp_link_send(&publisher->link, datagram, !publisher->pace.interval);
}

/* A datagram is counted before its events are, so those counts may take a moment more. */
static bool count_outcome(struct publisher *publisher, uint64_t *lost, struct counts *counts)
{
    nanos deadline = clock_monotonic() + 2 * SECOND;
    while (read_counts(publisher, counts)) {
        uint64_t missing = publisher->published - LESSER(counts->received, publisher->published);
        if (!missing || publisher->link.lost || clock_monotonic() > deadline) {
            *lost = publisher->link.lost ? GREATER(missing, 1) : 0;
            if (publisher->link.shared || counts->received > publisher->published)
                counts->rejected = publisher->refused; /* the others may be anybody's */
            return true;
        }
        sleep_until(clock_monotonic() + 5 * MILLISECOND);
    }
    return false;
}

static bool report(struct publisher *publisher)
{
    uint64_t lost = 0;
    struct counts counts = {0};
    bool confirmed = publisher->link.client;
    if (confirmed && !count_outcome(publisher, &lost, &counts))
        return false;
    uint64_t rejected = counts.rejected;
    if (counts.late)
        say_warning("the appliance counted %" PRIu64 " late event%s, which can change what timed rules match; sort the "
                    "input by time, or give trawld a longer --lateness",
                    COUNTED(counts.late));
    if (publisher->feed.options.captured && counts.duplicates && counts.received < publisher->published)
        say_warning("the appliance had seen some of these sequence numbers, and dropped those messages as duplicates");
    if (lost)
        say("trawlctl: the appliance dropped %" PRIu64 " datagram%s, and at least %" PRIu64
            " event%s may be lost; try a lower --rate",
            COUNTED(publisher->link.lost), COUNTED(lost));
    if (rejected)
        say("trawlctl: the appliance rejected %" PRIu64 " event%s; `trawlctl rejects` shows why", COUNTED(rejected));
    if (output_wants_json())
        buffer_printf(output_buffer(),
                      "{\"published\":%" PRIu64 ",\"rejected\":%" PRIu64 ",\"lost\":%" PRIu64 ",\"confirmed\":%s}\n",
                      publisher->published, publisher->feed.rejected + rejected, lost, confirmed ? "true" : "false");
    else
        buffer_printf(output_buffer(), "published %" PRIu64 " event%s to %s in %.2f s%s\n",
                      COUNTED(publisher->published), publisher->link.address,
                      (double)(clock_monotonic() - publisher->feed.started) / SECOND,
                      confirmed ? "" : ", with no server to confirm arrival");
    return !lost && !rejected;
}

static bool publish_all(struct publisher *publisher)
{
    publisher->feed.options.idle = on_idle;
    publisher->feed.options.context = publisher;
    if (publisher->verbatim && publisher->feed.options.datagrams.kind == FORMAT_LAYOUT)
        publisher->feed.options.captured = pass_datagram_on;
    while (!publisher->broken && feed_next(&publisher->feed) && !publisher->broken)
        (publisher->verbatim ? pass_message_on : publish_event)(publisher);
    flush(publisher);
    bool all_read = feed_finish(&publisher->feed);
    if (publisher->broken || !udp_link_settle(&publisher->link))
        return say_error("stopped after sending %" PRIu64 " event%s", COUNTED(publisher->published));
    return report(publisher) && all_read;
}

enum exit_status command_publish(const struct arguments *arguments)
{
    struct publisher publisher = {.link.socket = -1};
    if (!read_options(&publisher, arguments))
        return STATUS_USAGE;
    if (arguments->options[OPTION_RELIABLE])
        return publish_reliably(arguments, &publisher.feed, publisher.encoding, publisher.pace);
    bool success = feed_start(&publisher.feed, arguments->operands, arguments->operand_count) &&
                   connect_to_appliance(&publisher, arguments) && publish_all(&publisher);
    udp_link_close(&publisher.link);
    client_free(publisher.client);
    catalog_free(publisher.catalog);
    buffer_free(&publisher.event);
    buffer_free(&publisher.batch);
    return status_of(success);
}
