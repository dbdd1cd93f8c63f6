#include "ctl/cluster/input.h"
#include "base/events/match_record.h"
#include "base/fields.h"

#define WHAT "a partition's input"

void input_put_header(struct buffer *out, uint64_t writer, uint64_t number)
{
    PUT_FIELDS(out, CLUSTER_FORMAT, writer, number);
}

void input_put_group(struct buffer *out, const struct input_group *group, struct text entries)
{
    if (group->kind == GROUP_OUTAGE)
        PUT_FIELDS(out, group->kind, group->outage.kind, group->outage.start, group->outage.end);
    else
        PUT_FIELDS(out, group->kind, group->kind == GROUP_WATERMARK ? group->lacks_a_node : group->generation,
                   group->clock);
    if (group->kind <= GROUP_BURST)
        PUT_FIELDS(out, group->id.node, group->id.epoch, group->id.lane, entries);
}

struct text input_get_group(struct byte_reader *in, unsigned format, struct input_group *group)
{
    uint64_t kind = format == CLUSTER_FIRST_FORMAT ? GROUP_AT_ONCE : bytes_get_varint(in);
    in->failed |= kind >= GROUP_KINDS;
    *group = (struct input_group){(enum group_kind)kind, .clock = NANOS_MIN};
    struct text entries = TEXT("");
    if (kind == GROUP_OUTAGE) {
        group->outage.kind = (enum outage_kind)(bytes_get_varint(in) & OUTAGE_DOWN);
        GET_FIELDS(in, group->outage.start, group->outage.end);
    } else if (kind == GROUP_WATERMARK) {
        GET_FIELDS(in, group->lacks_a_node, group->clock);
    } else {
        GET_FIELDS(in, group->generation, group->clock);
    }
    if (kind <= GROUP_BURST)
        GET_FIELDS(in, group->id.node, group->id.epoch, group->id.lane, entries);
    return entries;
}

struct stored_notification match_get(struct byte_reader *in)
{
    struct stored_notification match = notification_get(in);
    unsigned format = match_record_format(match.record);
    in->failed |= format != MATCH_RECORD_FORMAT && format != MATCH_RECORD_JSON;
    return match;
}

void input_put_entry(struct buffer *out, const struct input_entry *entry)
{
    PUT_FIELDS(out, entry->kind, entry->publisher, entry->sequence, entry->time);
    if (entry->kind == FORWARD_MATCH) {
        bytes_put_varint(out, entry->is_draining);
        notification_put(out, &entry->match);
    } else if (entry->kind == FORWARD_MESSAGE) {
        bytes_put_text(out, entry->message);
    } else {
        PUT_FIELDS(out, entry->event.id.number, entry->event.id.index, entry->event.lateness, entry->event.identity,
                   entry->event.bytes);
    }
}

static bool get_entry(struct byte_reader *in, unsigned format, const struct input_group *group,
                      struct input_entry *entry)
{
    uint64_t kind = bytes_get_varint(in);
    entry->kind = (enum forward_kind)kind;
    GET_FIELDS(in, entry->publisher, entry->sequence, entry->time);
    if (kind == FORWARD_MATCH) {
        entry->is_draining = format > CLUSTER_FIRST_FORMAT && bytes_get_varint(in);
        entry->match = match_get(in);
    } else if (kind == FORWARD_MESSAGE) {
        entry->message = bytes_get_text(in);
    } else {
        entry->event.id = group->id;
        GET_FIELDS(in, entry->event.id.number, entry->event.id.index, entry->event.lateness);
        entry->event.identity = format == CLUSTER_FIRST_FORMAT ? 0 : bytes_get_varint(in);
        entry->event.bytes = bytes_get_text(in);
        in->failed |= kind != FORWARD_EVENT || entry->event.lateness < 0 || !entry->event.bytes.length;
    }
    return !in->failed;
}

static bool read_group(unsigned format, const struct input_group *group, struct text entries, struct dedup *dedup,
                       struct input_visitor *visitor, struct error *error)
{
    if (visitor->begin && !visitor->begin(visitor->context, group, error))
        return false;
    struct input_entry entry;
    for (struct byte_reader in = {entries}; in.rest.length;) {
        if (!get_entry(&in, format, group, &entry))
            return record_damaged(WHAT, error);
        if (entry.publisher && entry.sequence <= dedup_last(dedup, entry.publisher))
            visitor->duplicates++;
        else if (!visitor->take(visitor->context, group, &entry, error))
            return false;
    }
    /* Only now, since a message has many entries. */
    for (struct byte_reader in = {entries}; in.rest.length && get_entry(&in, format, group, &entry);)
        if (entry.publisher)
            dedup_note(dedup, entry.publisher, entry.sequence);
    return !visitor->end || visitor->end(visitor->context, group, error);
}

bool input_read(struct text record, struct dedup *dedup, struct input_visitor *visitor, struct error *error)
{
    struct byte_reader in = {record};
    unsigned format = record_read_format(&in, WHAT, error);
    if (!format)
        return false;
    uint64_t writer = bytes_get_varint(&in), number = bytes_get_varint(&in);
    if (writer && number <= dedup_last(dedup, writer))
        return !in.failed || record_damaged(WHAT, error);
    if (writer)
        dedup_note(dedup, writer, number);
    while (in.rest.length && !in.failed) {
        struct input_group group;
        struct text entries = input_get_group(&in, format, &group);
        if (!in.failed && !read_group(format, &group, entries, dedup, visitor, error))
            return false;
    }
    return in.failed ? record_damaged(WHAT, error) : !dedup->failed || error_no_memory(error);
}
