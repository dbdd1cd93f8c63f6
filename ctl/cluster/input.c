#include "ctl/cluster/input.h"

#define WHAT "a partition's input"

void input_put_header(struct buffer *out, uint64_t writer, uint64_t number)
{
    field_put_number(out, CLUSTER_FORMAT);
    field_put_number(out, writer);
    field_put_number(out, number);
}

void input_put_group(struct buffer *out, const struct input_group *group, struct text entries)
{
    field_put_number(out, group->kind);
    if (group->kind == GROUP_OUTAGE) {
        field_put_number(out, group->outage.kind);
        field_put_number(out, (uint64_t)group->outage.start);
        field_put_number(out, (uint64_t)group->outage.end);
        return;
    }
    field_put_number(out, group->kind == GROUP_WATERMARK ? group->lacks_a_node : group->generation);
    field_put_number(out, (uint64_t)group->clock);
    if (group->kind > GROUP_BURST)
        return;
    field_put_number(out, group->id.node);
    field_put_number(out, group->id.epoch);
    field_put_number(out, group->id.lane);
    field_put_text(out, entries);
}

struct text input_get_group(struct fields *in, unsigned format, struct input_group *group)
{
    uint64_t kind = format == CLUSTER_FIRST_FORMAT ? GROUP_AT_ONCE : field_get_number(in);
    in->damaged |= kind >= GROUP_KINDS;
    *group = (struct input_group){(enum group_kind)kind, .clock = NANOS_MIN};
    if (kind == GROUP_OUTAGE) {
        group->outage.kind = (enum outage_kind)(field_get_number(in) & OUTAGE_DOWN);
        group->outage.start = (nanos)field_get_number(in);
        group->outage.end = (nanos)field_get_number(in);
        return TEXT("");
    }
    if (kind == GROUP_WATERMARK)
        group->lacks_a_node = field_get_number(in);
    else
        group->generation = (uint32_t)field_get_number(in);
    group->clock = (nanos)field_get_number(in);
    if (kind > GROUP_BURST)
        return TEXT("");
    group->id.node = (uint8_t)field_get_number(in);
    group->id.epoch = (uint32_t)field_get_number(in);
    group->id.lane = (uint8_t)field_get_number(in);
    return field_get_text(in);
}

void match_put(struct buffer *out, const struct stored_notification *match)
{
    field_put_number(out, match->rule_id);
    field_put_number(out, match->rule_version);
    field_put_text(out, match->owner);
    field_put_text(out, match->json);
}

struct stored_notification match_get(struct fields *in)
{
    struct stored_notification match = {field_get_number(in)};
    match.rule_version = (uint32_t)field_get_number(in);
    match.owner = field_get_text(in);
    match.json = field_get_text(in);
    in->damaged |= !text_starts_with(match.json, TEXT("{\"rule\":")) || !text_ends_with(match.json, TEXT("}"));
    return match;
}

void input_put_entry(struct buffer *out, const struct input_entry *entry)
{
    field_put_number(out, entry->kind);
    field_put_number(out, entry->publisher);
    field_put_number(out, entry->sequence);
    field_put_number(out, (uint64_t)entry->time);
    if (entry->kind == FORWARD_MATCH) {
        field_put_number(out, entry->is_draining);
        match_put(out, &entry->match);
    } else if (entry->kind == FORWARD_MESSAGE) {
        field_put_text(out, entry->message);
    } else {
        field_put_number(out, entry->event.id.number);
        field_put_number(out, entry->event.id.index);
        field_put_number(out, (uint64_t)entry->event.lateness);
        field_put_number(out, entry->event.identity);
        field_put_text(out, entry->event.bytes);
    }
}

static bool get_entry(struct fields *in, unsigned format, const struct input_group *group, struct input_entry *entry)
{
    uint64_t kind = field_get_number(in);
    entry->kind = (enum forward_kind)kind;
    entry->publisher = field_get_number(in);
    entry->sequence = field_get_number(in);
    entry->time = (nanos)field_get_number(in);
    if (kind == FORWARD_MATCH) {
        entry->is_draining = format > CLUSTER_FIRST_FORMAT && field_get_number(in);
        entry->match = match_get(in);
    } else if (kind == FORWARD_MESSAGE) {
        entry->message = field_get_text(in);
    } else {
        entry->event.id = group->id;
        entry->event.id.number = field_get_number(in);
        entry->event.id.index = (uint16_t)field_get_number(in);
        entry->event.lateness = (nanos)field_get_number(in);
        entry->event.identity = format == CLUSTER_FIRST_FORMAT ? 0 : field_get_number(in);
        entry->event.bytes = field_get_text(in);
        in->damaged |= kind != FORWARD_EVENT || entry->event.lateness < 0 || !entry->event.bytes.length;
    }
    return !in->damaged;
}

static bool read_group(unsigned format, const struct input_group *group, struct text entries, struct dedup *dedup,
                       struct input_visitor *visitor, struct error *error)
{
    if (visitor->begin && !visitor->begin(visitor->context, group, error))
        return false;
    struct input_entry entry;
    for (struct fields in = {entries}; in.rest.length;) {
        if (!get_entry(&in, format, group, &entry))
            return record_damaged(WHAT, error);
        if (entry.publisher && entry.sequence <= dedup_last(dedup, entry.publisher))
            visitor->duplicates++;
        else if (!visitor->take(visitor->context, group, &entry, error))
            return false;
    }
    /* Only now, since a message has many entries. */
    for (struct fields in = {entries}; in.rest.length && get_entry(&in, format, group, &entry);)
        if (entry.publisher)
            dedup_note(dedup, entry.publisher, entry.sequence);
    return !visitor->end || visitor->end(visitor->context, group, error);
}

bool input_read(struct text record, struct dedup *dedup, struct input_visitor *visitor, struct error *error)
{
    struct fields in = {record};
    unsigned format = record_read_format(&in, WHAT, error);
    if (!format)
        return false;
    uint64_t writer = field_get_number(&in), number = field_get_number(&in);
    if (writer && number <= dedup_last(dedup, writer))
        return !in.damaged || record_damaged(WHAT, error);
    if (writer)
        dedup_note(dedup, writer, number);
    while (in.rest.length && !in.damaged) {
        struct input_group group;
        struct text entries = input_get_group(&in, format, &group);
        if (!in.damaged && !read_group(format, &group, entries, dedup, visitor, error))
            return false;
    }
    return in.damaged ? record_damaged(WHAT, error) : !dedup->failed || error_no_memory(error);
}
