#include "ctl/cluster/input.h"
#include "base/events/match_record.h"

#define WHAT "a partition's input"

void input_put_header(struct buffer *out, uint64_t writer, uint64_t number)
{
    PUT_NUMBERS(out, CLUSTER_FORMAT, writer, number);
}

void input_put_group(struct buffer *out, const struct input_group *group, struct text entries)
{
    bytes_put_varint(out, group->kind);
    if (group->kind == GROUP_OUTAGE) {
        bytes_put_varint(out, group->outage.kind);
        bytes_put_varint(out, (uint64_t)group->outage.start);
        bytes_put_varint(out, (uint64_t)group->outage.end);
        return;
    }
    bytes_put_varint(out, group->kind == GROUP_WATERMARK ? group->lacks_a_node : group->generation);
    bytes_put_varint(out, (uint64_t)group->clock);
    if (group->kind > GROUP_BURST)
        return;
    bytes_put_varint(out, group->id.node);
    bytes_put_varint(out, group->id.epoch);
    bytes_put_varint(out, group->id.lane);
    bytes_put_text(out, entries);
}

struct text input_get_group(struct byte_reader *in, unsigned format, struct input_group *group)
{
    uint64_t kind = format == CLUSTER_FIRST_FORMAT ? GROUP_AT_ONCE : bytes_get_varint(in);
    in->failed |= kind >= GROUP_KINDS;
    *group = (struct input_group){(enum group_kind)kind, .clock = NANOS_MIN};
    if (kind == GROUP_OUTAGE) {
        group->outage.kind = (enum outage_kind)(bytes_get_varint(in) & OUTAGE_DOWN);
        group->outage.start = (nanos)bytes_get_varint(in);
        group->outage.end = (nanos)bytes_get_varint(in);
        return TEXT("");
    }
    if (kind == GROUP_WATERMARK)
        group->lacks_a_node = bytes_get_varint(in);
    else
        group->generation = (uint32_t)bytes_get_varint(in);
    group->clock = (nanos)bytes_get_varint(in);
    if (kind > GROUP_BURST)
        return TEXT("");
    group->id.node = (uint8_t)bytes_get_varint(in);
    group->id.epoch = (uint32_t)bytes_get_varint(in);
    group->id.lane = (uint8_t)bytes_get_varint(in);
    return bytes_get_text(in);
}

void match_put(struct buffer *out, const struct stored_notification *match)
{
    bytes_put_varint(out, match->rule_id);
    bytes_put_varint(out, match->rule_version);
    bytes_put_text(out, match->owner);
    bytes_put_text(out, match->record);
}

struct stored_notification match_get(struct byte_reader *in)
{
    struct stored_notification match = {bytes_get_varint(in)};
    match.rule_version = (uint32_t)bytes_get_varint(in);
    match.owner = bytes_get_text(in);
    match.record = bytes_get_text(in);
    unsigned format = match_record_format(match.record);
    in->failed |= format != MATCH_RECORD_FORMAT && format != MATCH_RECORD_JSON;
    return match;
}

void input_put_entry(struct buffer *out, const struct input_entry *entry)
{
    bytes_put_varint(out, entry->kind);
    bytes_put_varint(out, entry->publisher);
    bytes_put_varint(out, entry->sequence);
    bytes_put_varint(out, (uint64_t)entry->time);
    if (entry->kind == FORWARD_MATCH) {
        bytes_put_varint(out, entry->is_draining);
        match_put(out, &entry->match);
    } else if (entry->kind == FORWARD_MESSAGE) {
        bytes_put_text(out, entry->message);
    } else {
        bytes_put_varint(out, entry->event.id.number);
        bytes_put_varint(out, entry->event.id.index);
        bytes_put_varint(out, (uint64_t)entry->event.lateness);
        bytes_put_varint(out, entry->event.identity);
        bytes_put_text(out, entry->event.bytes);
    }
}

static bool get_entry(struct byte_reader *in, unsigned format, const struct input_group *group,
                      struct input_entry *entry)
{
    uint64_t kind = bytes_get_varint(in);
    entry->kind = (enum forward_kind)kind;
    entry->publisher = bytes_get_varint(in);
    entry->sequence = bytes_get_varint(in);
    entry->time = (nanos)bytes_get_varint(in);
    if (kind == FORWARD_MATCH) {
        entry->is_draining = format > CLUSTER_FIRST_FORMAT && bytes_get_varint(in);
        entry->match = match_get(in);
    } else if (kind == FORWARD_MESSAGE) {
        entry->message = bytes_get_text(in);
    } else {
        entry->event.id = group->id;
        entry->event.id.number = bytes_get_varint(in);
        entry->event.id.index = (uint16_t)bytes_get_varint(in);
        entry->event.lateness = (nanos)bytes_get_varint(in);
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
