#include "ctl/recovery/message_scan.h"

#include "base/alloc.h"
#include "base/events/control_message.h"
#include "codec/acl.h"
#include "codec/encode.h"
#include "ctl/recovery/type_history.h"

#include <stdlib.h>

struct message_scan {
    struct store *store;
    struct time_range range;
    struct event_reader *reader;
    struct burst_source *source; /* in place of the reader */
    struct type_history types;
    uint32_t next_types, epoch;
    struct clock_settings settings;
    struct listener_formats formats;

    struct logged_burst burst;
    size_t datagram; /* within the burst */
    uint32_t index;  /* of the datagram's next event */
    struct decoder decoder;
    struct arena arena;
    struct buffer xml;
};

struct message_scan *message_scan_create(const struct replay_options *options, uint64_t position, uint64_t end,
                                         struct error *error)
{
    struct message_scan *scan =
        NEW(struct message_scan, error, options->store, options->range, .source = options->source,
            .types = {options->catalog, options->stored_types, true});
    if (!scan)
        return NULL;
    scan->decoder.arena = &scan->arena;
    if (scan->source)
        scan->settings = scan->source->settings;
    else
        scan->reader = event_reader_create(scan->store, position, GREATER(position, end), error);
    if ((!scan->source && !scan->reader) || !arena_init(&scan->arena, 2 * DECODE_ARENA_BYTES, error) ||
        !type_history_load(&scan->types, scan->store, error)) {
        message_scan_free(scan);
        return NULL;
    }
    if (scan->reader)
        event_reader_restrict(scan->reader, scan->range.since, scan->range.until);
    return scan;
}

void message_scan_free(struct message_scan *scan)
{
    if (!scan)
        return;
    event_reader_free(scan->reader);
    type_history_free(&scan->types);
    arena_destroy(&scan->arena);
    buffer_free(&scan->xml);
    free(scan);
}

static bool read_burst(struct message_scan *scan, struct error *error)
{
    const struct logged_burst *burst = &scan->burst;
    scan->datagram = 0;
    do {
        if (scan->source ? !scan->source->next(scan->source, &scan->burst, &scan->formats, error)
                         : !event_reader_next(scan->reader, &scan->burst, error))
            return false;
    } while (burst->count && datagram_is_control(burst->datagrams)); /* which a source gives too */
    if (!burst->count)
        return true;
    if (burst->generation >= scan->next_types) {
        scan->next_types = type_history_next_change(&scan->types, burst->generation);
        if (!(scan->decoder.catalog = type_history_at(&scan->types, burst->generation, error)))
            return false;
    }
    bool same_epoch = scan->source || burst->first.epoch == scan->epoch;
    scan->epoch = burst->first.epoch;
    return same_epoch || settings_of_epoch(scan->store, scan->epoch, &scan->settings, &scan->formats, error);
}

/* An event that states no time, and a message with no event, have the time at which they arrived. */
static nanos time_of(const struct message_scan *scan, const struct event *event)
{
    const char *path = scan->settings.time_path[0] ? scan->settings.time_path : "ts";
    const struct value *stated = event && scan->settings.event_clock ? event_find(event, text_of(path)) : NULL;
    nanos time;
    return stated && timestamp_from_value(stated, &time) ? time : scan->burst.arrived;
}

/* Returns whether the datagram may have more. */
static bool read_message(struct message_scan *scan, struct scanned_message *message)
{
    const struct datagram *datagram = &scan->burst.datagrams[scan->datagram];
    const struct message_format *format = listener_format(&scan->formats, datagram->origin);
    if (!scan->index) {
        arena_rewind(&scan->arena, 0);
        scan->decoder.arrived = scan->burst.arrived;
        decoder_set_format(&scan->decoder, format);
        decoder_start_datagram(&scan->decoder, datagram);
    }
    struct event event;
    struct acl_message acl;
    struct error ignored;
    enum decode_result result = decoder_next(&scan->decoder, &event, &ignored);
    struct text text = decoder_message(&scan->decoder);
    bool takes_acl = !format || format->kind == FORMAT_AUTO ||
                     (format->kind == FORMAT_XML && !text_starts_with(text_trim(text), TEXT("(")));
    bool whole = !scan->index && takes_acl && acl_is_message(text) && acl_parse(text, &scan->arena, &acl, &ignored);
    message->time = time_of(scan, result == DECODE_EVENT ? &event : NULL);
    bool wanted = message->time >= scan->range.since && message->time <= scan->range.until;
    if (wanted && whole) {
        acl.representation = ACL_FIPA_XML;
        acl_write(&scan->xml, &acl);
    } else if (wanted && result == DECODE_EVENT) {
        encode_event(&scan->xml, ENCODING_XML, &event, &ignored); /* one over the size limit has no XML form */
    }
    return !whole && result != DECODE_END && scan->index < UINT16_MAX;
}

enum replay_step message_scan_step(struct message_scan *scan, struct scanned_message *message, struct error *error)
{
    const struct logged_burst *burst = &scan->burst;
    if (scan->datagram == burst->count && !read_burst(scan, error))
        return REPLAY_FAILED;
    if (!burst->count)
        return REPLAY_DONE;
    *message = (struct scanned_message){burst->position + scan->datagram, burst->first, .after_gap = burst->after_gap};
    message->id.number += scan->datagram;
    message->id.index = (uint16_t)scan->index;
    buffer_clear(&scan->xml);
    bool more = read_message(scan, message);
    scan->index = more ? scan->index + 1 : 0;
    scan->datagram += !more;
    message->xml = buffer_text(&scan->xml);
    return !scan->xml.failed || error_no_memory(error) ? REPLAY_MORE : REPLAY_FAILED;
}
