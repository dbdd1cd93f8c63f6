/* What a core does with the pipeline's results. */
#include "base/events/labels.h"
#include "base/events/match_record.h"
#include "base/events/rule_id.h"
#include "codec/encode.h"
#include "codec/json/match.h"
#include "dataplane/core/core.h"
#include "dataplane/core/forwarding.h"
#include "dataplane/core/intake.h"

/* A notification on its way out. Its JSON is made only if a subscriber wants it, and then once for them all. */
struct outgoing {
    const struct notification *notification;
    struct buffer json;
    size_t shared_length; /* of the JSON before a subscriber's extras; 0 until it is made */
    struct text record;   /* of a match that a helper encoded, while `notification` lacks its name, events and data */
};

/* For a subscriber that has come since a helper encoded the match. The arena has room for any such record. */
static NO_INLINE void read_back(struct core *core, struct outgoing *outgoing)
{
    struct notification *whole = &core->read_back.notification;
    arena_rewind(&core->read_back_values, 0);
    match_record_parse(outgoing->record, &core->read_back_values, &core->read_back);
    whole->rule_id = outgoing->notification->rule_id;
    whole->rule_version = outgoing->notification->rule_version;
    outgoing->notification = whole;
    outgoing->record.length = 0;
}

static struct buffer *json_for(struct core *core, struct outgoing *outgoing, const struct notification_extras *extras)
{
    if (!outgoing->shared_length) {
        if (!outgoing->json.failed)
            json_begin_match(&outgoing->json, outgoing->notification, &core->last_event);
        if (UNLIKELY(outgoing->json.failed))
            return &outgoing->json;
        outgoing->shared_length = outgoing->json.length;
    }
    outgoing->json.length = outgoing->shared_length;
    outgoing->json.failed = false;
    json_end_match(&outgoing->json, extras);
    return &outgoing->json;
}

static uint64_t next_sequence(const struct core *core, const struct subscriber *subscriber)
{
    if (core->dataplane->shares_sequences)
        return atomic_fetch_add_explicit(subscriber->sequence, 1, memory_order_relaxed) + 1;
    counter_add(subscriber->sequence, 1);
    return counter_read(subscriber->sequence);
}

/* One that cannot be sent still takes a sequence number, so that the subscriber sees the gap. */
static void send_to(struct core *core, const struct subscriber *subscriber, struct outgoing *outgoing)
{
    if (UNLIKELY(subscriber->labels.length) && !selector_fits(subscriber->labels, outgoing->notification->labels))
        return;
    struct notification_extras extras = {subscriber->id, next_sequence(core, subscriber)};
    struct buffer other = buffer_fixed(core->scratch + OUTBOX_MAX_BYTES, PACKET_MAX_PAYLOAD), *datagram = &other;
    if (UNLIKELY(outgoing->record.length) && (subscriber->encoding != ENCODING_JSON || !outgoing->shared_length))
        read_back(core, outgoing);
    if (subscriber->encoding == ENCODING_JSON)
        datagram = json_for(core, outgoing, &extras);
    else
        encode_notification(datagram, subscriber->encoding, outgoing->notification, &extras);
    if (UNLIKELY(datagram->failed))
        counter_add(&core->counters->notification_over_mtu, 1);
    else
        core->port->send(core->queue, &subscriber->to, subscriber->next_hop, buffer_text(datagram));
}

static int64_t step_of(const struct core *core, const struct notification *notification)
{
    return core_step(core, (struct pipeline_progress){notification->time, pipeline_datagrams_before(core->pipeline)});
}

/* Under the arrival clock, a notification's time is when its last event was received, or its deadline. */
static void start_timing(struct core *core, const struct notification *notification)
{
    bool by_arrival = core->dataplane->settings.clock == CLOCK_KIND_ARRIVAL;
    nanos start = by_arrival ? notification->time : pipeline_received(core->pipeline);
    if (LIKELY(start && !notification->overdue))
        latency_meter_add(&core->latency_meter, start);
}

static void drop_too_large(struct core *core, const struct notification *notification)
{
    counter_add(&core->counters->notification_too_large, 1);
    ruleset_flag_rule_of(notification);
}

static const struct subscriber_entry *of_all_rules(const struct core *core, const struct notification *notification)
{
    return rule_id_is_channel(notification->rule_id) ? NULL : core->dataplane->subscribers.of_all_rules;
}

static void send_to_all(struct core *core, struct outgoing *outgoing)
{
    const struct notification *notification = outgoing->notification;
    start_timing(core, notification);
    for (const struct subscriber_entry *entry = notification->tag; entry; entry = entry->next)
        send_to(core, entry->subscriber, outgoing);
    for (const struct subscriber_entry *entry = of_all_rules(core, notification); entry; entry = entry->next)
        send_to(core, entry->subscriber, outgoing);
}

static void notify(void *context, const struct notification *notification)
{
    struct core *core = context;
    send_to_all(core, &(struct outgoing){notification, buffer_fixed(core->scratch, PACKET_MAX_PAYLOAD)});
    if (!core->dataplane->link)
        return;
    struct buffer record = buffer_fixed(core->scratch, OUTBOX_MAX_BYTES);
    match_record_write(&record, notification);
    if (UNLIKELY(record.failed))
        drop_too_large(core, notification);
    else if (core->dataplane->settings.partitions)
        forward_match(core, notification, buffer_text(&record));
    else
        outbox_notification(&core->outbox, notification, step_of(core, notification), buffer_text(&record));
}

/* What a helper encodes: this, the match's record, and its JSON up to a subscriber's extras if one wants that. */
struct encoded_head {
    uint64_t rule_id;
    nanos time;
    const struct value *labels; /* the rule's own, by which subscribers choose */
    uint32_t rule_version, record_length;
};

static bool all_want_json(const struct subscriber_entry *entry)
{
    while (entry && entry->subscriber->encoding == ENCODING_JSON)
        entry = entry->next;
    return !entry;
}

static bool encode(void *context, const struct notification *notification, struct buffer *out)
{
    const struct subscriber_entry *others = of_all_rules(context, notification);
    struct encoded_head *head = (struct encoded_head *)buffer_reserve(out, sizeof *head);
    if (!head || !all_want_json(notification->tag) || !all_want_json(others))
        return false;
    out->length += sizeof *head;
    match_record_write(out, notification);
    *head = (struct encoded_head){notification->rule_id, notification->time, notification->labels,
                                  notification->rule_version, (uint32_t)(out->length - sizeof *head)};
    if (notification->tag || others)
        json_begin_match(out, notification, NULL);
    return out->length <= CORE_ENCODED_BYTES;
}

static void send_encoded(void *context, void *tag, struct text encoded)
{
    struct core *core = context;
    const struct encoded_head *head = (const struct encoded_head *)encoded.data;
    struct text record = {(const char *)(head + 1), head->record_length};
    size_t json_length = encoded.length - sizeof *head - record.length;
    struct notification notification = {.rule_id = head->rule_id,
                                        .rule_version = head->rule_version,
                                        .tag = tag,
                                        .time = head->time,
                                        .labels = head->labels};
    struct outgoing outgoing = {&notification, buffer_fixed(core->scratch, PACKET_MAX_PAYLOAD), json_length, record};
    buffer_add(&outgoing.json, record.data + record.length, json_length);
    send_to_all(core, &outgoing);
    if (core->dataplane->link)
        outbox_notification(&core->outbox, &notification, step_of(core, &notification), record);
}

static void reject(void *context, const struct datagram *datagram, const struct event_id *id, const struct error *error)
{
    struct core *core = context;
    if (!core->dataplane->link || !datagram)
        return;
    intake_rejected(core->intake, datagram, id, error);
    const struct injected_message *injected = core_injected(&core->dataplane->cores[0], datagram);
    const struct message_format *format = listener_format(&core->dataplane->settings.formats, datagram->origin);
    struct text bytes = {datagram->bytes, datagram->length};
    if (format && message_format_has_label(format))
        message_take_label(&bytes);
    outbox_rejected(&core->outbox, injected ? injected->ticket : 0,
                    &(struct datagram){bytes.data, (uint32_t)bytes.length, datagram->origin}, id, error,
                    core->clock.last);
}

static void release(void *context, const struct datagram *datagrams, size_t count, const struct event_id *first,
                    nanos time)
{
    struct core *core = context;
    if (core->intake)
        intake_release(core->intake, datagrams, count, first, time);
    else
        core->port->release(core->queue, datagrams, count);
    if (LIKELY(!core_injected(core, datagrams)))
        return;
    const struct injected_message *last = datagrams[count - 1].handle;
    outbox_numbered(&core->outbox, last->ticket, first->number + count - 1, (uint32_t)count, time);
    ring_release(core->injected);
    core->injected_in_flight = false;
}

static void changed(void *context, uint32_t generation, const struct event_id *next, nanos time)
{
    struct core *core = context;
    if (core->dataplane->link)
        intake_changed(core->intake, generation, next, time);
}

struct pipeline_sink core_sink(struct core *core)
{
    return (struct pipeline_sink){.context = core,
                                  .notify = notify,
                                  .reject = reject,
                                  .release = release,
                                  .changed = changed,
                                  .forward = forward_event,
                                  .outage = forward_outage,
                                  .encode = encode,
                                  .send = send_encoded};
}
