#include "dataplane/reliable/gate.h"

#include "base/arena.h"
#include "base/hash.h"
#include "dataplane/reliable/waiting_room.h"

#define MAX_UNSETTLED 65536 /* messages of all publishers, taken and not yet on disk */
#define STATUS_MESSAGES 32
#define STATUS_BYTES (64 * KIB)
#define WAITING_PATIENCE SECOND
#define SWEEP_PERIOD (250 * MILLISECOND)
#define NOTICES_PER_SECOND 1000

/* One publisher's messages in one burst, on their way to the disk. */
struct promise {
    int64_t step;
    struct publisher *publisher;
    uint64_t sequence, rejected;
    uint32_t messages;
};

struct gate {
    struct gate_options options;
    struct waiting_room room;
    bool gap_filled;
    size_t unsettled;
    nanos swept_at, notices_since;
    unsigned notices;

    struct publisher *touched[BURST_MAX_DATAGRAMS]; /* empty between calls */
    size_t touched_count;
    size_t promises_made, promises_kept;
    struct promise promises[MAX_UNSETTLED]; /* a queue */
};

struct gate *gate_create(const struct gate_options *options, struct error *error)
{
    struct gate *gate = memory_reserve(sizeof *gate, false);
    if (!gate) {
        error_format(error, 0, "out of memory");
        return NULL;
    }
    gate->options = *options;
    if (waiting_room_init(&gate->room, error))
        return gate;
    gate_destroy(gate);
    return NULL;
}

void gate_destroy(struct gate *gate)
{
    if (gate)
        waiting_room_destroy(&gate->room);
    memory_release(gate, sizeof *gate);
}

/* ---- Statuses. A call sends each publisher at most one, at its end. ---- */

static void send_status(struct gate *gate, const struct publisher *publisher)
{
    char bitmap[RELIABLE_MAX_WINDOW / 8], bytes[RELIABLE_MAX_REPLY];
    struct reliable_status status = {
        .acknowledged = publisher->acknowledged,
        .received = publisher->received,
        .rejected = publisher->rejected_acknowledged,
        .epoch = gate->options.epoch,
        .window = RELIABLE_MAX_WINDOW,
        .max_message = (uint16_t)(gate->options.max_datagram - RELIABLE_HEADER_BYTES),
        .refusal = publisher->refusal,
        .held = waiting_room_bitmap(publisher, bitmap),
    };
    size_t length = reliable_write_status(bytes, publisher->id, &status);
    gate->options.reply(gate->options.context, &publisher->path, (struct text){bytes, length});
}

static void answer_touched(struct gate *gate)
{
    while (gate->touched_count) {
        struct publisher *publisher = gate->touched[--gate->touched_count];
        if (publisher->owed_status || publisher->unreported_messages >= STATUS_MESSAGES ||
            publisher->unreported_bytes >= STATUS_BYTES) {
            send_status(gate, publisher);
            publisher->unreported_messages = publisher->unreported_bytes = 0;
        }
        publisher->touched = publisher->owed_status = false;
        publisher->refusal = RELIABLE_ACCEPTING;
        if (!publisher->unsettled && !publisher->window)
            publisher_disown(publisher);
    }
}

static void touch(struct gate *gate, struct publisher *publisher)
{
    if (publisher->touched)
        return;
    if (gate->touched_count == COUNT_OF(gate->touched))
        answer_touched(gate);
    publisher->touched = true;
    gate->touched[gate->touched_count++] = publisher;
}

/* ---- Admitting ---- */

static struct datagram unwrap(struct gate *gate, struct publisher *publisher, const struct datagram *datagram)
{
    publisher->received++;
    publisher->unsettled++;
    publisher->unreported_messages++;
    publisher->unreported_bytes += datagram->length;
    gate->unsettled++;
    counter_add(&gate->options.counters->reliable_messages, 1);
    struct datagram message = {datagram->bytes + RELIABLE_HEADER_BYTES,
                               datagram->length - RELIABLE_HEADER_BYTES,
                               datagram->origin,
                               true,
                               .handle = publisher,
                               .publisher = publisher->id};
    /* The content is in it so that a publisher which uses its numbers again makes no match with an old one's id. An
     * event adds its index, which must never make it 0. */
    uint64_t place = hash_combine(hash_word(publisher->id), publisher->received);
    message.identity = hash_combine(place, hash_bytes(message.bytes, message.length)) >> 1 | (uint64_t)1 << 62;
    return message;
}

/* False when it is not the message's turn, or it must not be taken. */
static bool judge(struct gate *gate, struct publisher *publisher, const struct reliable_message *message,
                  const struct datagram *datagram)
{
    struct core_counters *counters = gate->options.counters;
    if (UNLIKELY(message->acknowledged > publisher->received)) {
        waiting_room_clear(&gate->room, publisher);
        publisher->received = publisher->acknowledged = message->acknowledged;
    }
    uint64_t sequence = message->sequence;
    bool in_window = sequence <= publisher->acknowledged + RELIABLE_MAX_WINDOW;
    if (sequence <= publisher->received || (in_window && waiting_room_has(publisher, sequence)))
        counter_add(&counters->reliable_duplicates, 1);
    else if (publisher->refusal || !in_window)
        counter_add(&counters->reliable_refused, 1);
    else if (sequence == publisher->received + 1)
        return true;
    else
        counter_add(waiting_room_keep(&gate->room, publisher, sequence, datagram) ? &counters->reliable_reordered
                                                                                  : &counters->reliable_refused,
                    1);
    return false;
}

struct admission {
    enum reliable_refusal refusal;
    nanos now;
    uint64_t last_stranger;
};

static void turn_away(struct gate *gate, struct admission *admission, const struct reliable_datagram *envelope,
                      const struct datagram *datagram, enum claim claim)
{
    counter_add(&gate->options.counters->reliable_refused, envelope->kind == RELIABLE_MESSAGE);
    /* Where it stands is known only to the lane that has it, which will answer when its messages are on disk. */
    if (claim == CLAIM_CONTENDED || admission->last_stranger == envelope->publisher)
        return;
    admission->last_stranger = envelope->publisher;
    struct publisher stranger = {.id = envelope->publisher,
                                 .refusal = claim == CLAIM_NO_ROOM ? RELIABLE_TOO_MANY_PUBLISHERS : admission->refusal};
    gate->options.trace(gate->options.context, datagram, &stranger.path);
    send_status(gate, &stranger);
}

static bool admit_envelope(struct gate *gate, struct admission *admission, const struct reliable_datagram *envelope,
                           const struct datagram *datagram, struct datagram *admitted)
{
    bool is_message = envelope->kind == RELIABLE_MESSAGE;
    struct publisher *publisher;
    enum claim claim = publishers_claim(gate->options.publishers, envelope->publisher, gate->options.lane,
                                        is_message && !admission->refusal, admission->now, &publisher);
    if (UNLIKELY(claim != CLAIM_OWNED)) {
        turn_away(gate, admission, envelope, datagram, claim);
        return false;
    }
    if (!publisher->touched || memcmp(&publisher->path.origin, &datagram->origin, sizeof datagram->origin) != 0)
        gate->options.trace(gate->options.context, datagram, &publisher->path);
    touch(gate, publisher);
    publisher->refusal = admission->refusal;
    bool taken = is_message && judge(gate, publisher, &envelope->message, datagram);
    if (LIKELY(taken))
        *admitted = unwrap(gate, publisher, datagram);
    publisher->owed_status |= !taken || publisher->window;
    gate->gap_filled |= waiting_room_has(publisher, publisher->received + 1);
    return taken;
}

static bool has_room_for_burst(const struct gate *gate)
{
    return gate->unsettled + BURST_MAX_DATAGRAMS <= MAX_UNSETTLED;
}

size_t gate_admit(struct gate *gate, const struct datagram *datagrams, size_t count, struct datagram *admitted,
                  enum reliable_refusal refusal, nanos now)
{
    struct admission admission = {refusal || has_room_for_burst(gate) ? refusal : RELIABLE_BUSY, now};
    size_t kept = 0;
    for (const struct datagram *datagram = datagrams; datagram < datagrams + count; datagram++) {
        struct reliable_datagram envelope;
        /* The decoder rejects, and so reports, an envelope that is broken or that only an appliance should send. */
        if (reliable_read((struct text){datagram->bytes, datagram->length}, &envelope) &&
            (envelope.kind == RELIABLE_MESSAGE || envelope.kind == RELIABLE_QUERY) &&
            !(gate->options.formats && listener_has_layout(gate->options.formats, datagram->origin)))
            kept += admit_envelope(gate, &admission, &envelope, datagram, &admitted[kept]);
        else
            admitted[kept++] = *datagram;
    }
    answer_touched(gate);
    return kept;
}

bool gate_has_waiting(const struct gate *gate)
{
    return gate->gap_filled && has_room_for_burst(gate);
}

size_t gate_admit_waiting(struct gate *gate, struct datagram admitted[static BURST_MAX_DATAGRAMS])
{
    size_t count = 0;
    for (unsigned place = gate->room.count; place-- && count < BURST_MAX_DATAGRAMS;) {
        struct publisher *publisher = gate->room.publishers[place];
        while (count < BURST_MAX_DATAGRAMS && waiting_room_has(publisher, publisher->received + 1)) {
            struct datagram copy = waiting_room_take(&gate->room, publisher, publisher->received + 1);
            admitted[count++] = unwrap(gate, publisher, &copy);
            touch(gate, publisher);
        }
    }
    gate->gap_filled = count == BURST_MAX_DATAGRAMS;
    answer_touched(gate);
    return count;
}

/* ---- After matching ---- */

/* The envelope is still in front of an admitted message. */
static uint64_t sequence_of(const struct datagram *message)
{
    struct reliable_datagram envelope = {0};
    reliable_read((struct text){message->bytes - RELIABLE_HEADER_BYTES, RELIABLE_HEADER_BYTES}, &envelope);
    return envelope.message.sequence;
}

void gate_identify(const struct datagram *message, uint64_t *publisher, uint64_t *sequence)
{
    *publisher = ((const struct publisher *)message->handle)->id;
    *sequence = sequence_of(message);
}

void gate_rejected(struct gate *gate, const struct datagram *message, uint16_t index, const struct error *error,
                   nanos now)
{
    struct publisher *publisher = message->handle;
    publisher->rejected++;
    if (now - gate->notices_since >= SECOND) {
        gate->notices_since = now;
        gate->notices = 0;
    }
    if (gate->notices == NOTICES_PER_SECOND)
        return;
    gate->notices++;
    char bytes[RELIABLE_MAX_REPLY];
    struct reliable_rejection rejection = {sequence_of(message), index, text_of(reject_reason_name(error->code)),
                                           text_of(error->message)};
    size_t length = reliable_write_rejection(bytes, publisher->id, &rejection);
    gate->options.reply(gate->options.context, &publisher->path, (struct text){bytes, length});
}

static struct promise *promise_at(struct gate *gate, size_t number)
{
    return &gate->promises[number % MAX_UNSETTLED];
}

size_t gate_finish(struct gate *gate, const struct datagram *admitted, size_t count, int64_t step,
                   struct publisher_mark marks[static BURST_MAX_DATAGRAMS])
{
    size_t made = 0;
    /* Backwards, so that the first message met of each publisher is its latest. */
    for (const struct datagram *message = admitted + count; message-- > admitted;) {
        if (!message->audited)
            continue;
        struct publisher *publisher = message->handle;
        if (publisher->mark >= made || marks[publisher->mark].id != publisher->id) {
            publisher->mark = (uint8_t)made;
            marks[made] =
                (struct publisher_mark){publisher->id, sequence_of(message), publisher->rejected, publisher->heard,
                                        publishers_slot(gate->options.publishers, publisher)};
            *promise_at(gate, gate->promises_made + made) =
                (struct promise){step, publisher, marks[made].sequence, publisher->rejected};
            made++;
        }
        promise_at(gate, gate->promises_made + publisher->mark)->messages++;
        waiting_room_give_back(&gate->room, message->bytes - RELIABLE_HEADER_BYTES);
    }
    gate->promises_made += made;
    return made;
}

static void keep_promise(struct gate *gate, const struct promise *promise)
{
    struct publisher *publisher = promise->publisher;
    touch(gate, publisher);
    publisher->acknowledged = GREATER(publisher->acknowledged, promise->sequence);
    publisher->rejected_acknowledged = promise->rejected;
    publisher->unsettled -= promise->messages;
    publisher->owed_status = true;
    gate->unsettled -= promise->messages;
}

static void sweep(struct gate *gate, nanos now)
{
    gate->swept_at = now;
    for (unsigned place = gate->room.count; place--;) {
        struct publisher *publisher = gate->room.publishers[place];
        if (now - publisher->heard >= WAITING_PATIENCE) {
            touch(gate, publisher);
            waiting_room_clear(&gate->room, publisher);
        }
    }
}

bool gate_tend(struct gate *gate, int64_t committed, nanos now)
{
    size_t before = gate->promises_kept;
    while (gate->promises_kept < gate->promises_made && promise_at(gate, gate->promises_kept)->step < committed)
        keep_promise(gate, promise_at(gate, gate->promises_kept++));
    if (UNLIKELY(gate->room.count) && now - gate->swept_at >= SWEEP_PERIOD)
        sweep(gate, now);
    answer_touched(gate);
    return gate->promises_kept != before;
}
