#include "ctl/cluster/watermarks.h"
#include "base/alloc.h"
#include "base/fields.h"
#include "base/scope.h"

#include <stdio.h>
#include <stdlib.h>

#define PERIOD (100 * MILLISECOND)
/* In a hurry, so that the messages that a node receives do not grow with the cluster. */
#define HURRIED_PERIOD_PER_NODE MILLISECOND
#define HURRY_TIME (40 * MILLISECOND)
/* An idle node may have had events since it said so. */
#define IDLE_TRUST SECOND
#define MAX_PENDING_BYTES (4 * MIB)
#define SUBJECT_OF(env) FORMATTED("%s.watermark", (env)->options.name)

struct peer {
    bool is_member;
    enum presence presence;
    nanos heard; /* monotonic; 0 when only its heartbeat has told of it */
    struct node_progress progress;
};

struct watermarks {
    const struct cluster_env *env;
    struct forwarder *forwarder;
    struct thread thread;
    struct bus_subscription messages;
    _Atomic nanos next_hurry;
    nanos hurried_until; /* the thread's own */

    pthread_mutex_t lock; /* guards all below */
    struct peer peers[MAX_MEMBERS + 1];
    unsigned peer_end; /* past the highest number among the members */
    nanos latest, highest_clock;
    nanos connected, latest_rose; /* monotonic */
    uint32_t generation;
    bool may_lose_live_events; /* some member */
};

/* ---- Messages ---- */

#define MESSAGE_FIELDS(m)                                                                                              \
    (m)->node, (m)->progress.watermark, (m)->progress.away_since, (m)->progress.began, (m)->progress.is_idle,          \
        (m)->progress.has_stopped, (m)->progress.latest, (m)->generation

void watermark_message_write(struct buffer *out, const struct watermark_message *message)
{
    PUT_FIELDS(out, CLUSTER_FORMAT, message->is_hurry);
    if (!message->is_hurry)
        PUT_FIELDS(out, MESSAGE_FIELDS(message));
}

bool watermark_message_read(struct text bytes, struct watermark_message *message)
{
    struct byte_reader in = {bytes};
    if (!record_read_format(&in, "a watermark", IGNORE_ERROR))
        return false;
    *message = (struct watermark_message){.is_hurry = bytes_get_varint(&in)};
    return message->is_hurry || GET_FIELDS(&in, MESSAGE_FIELDS(message));
}

/* ---- The clock. With the lock held. ---- */

static bool is_away(const struct watermarks *watermarks, const struct peer *peer, nanos now)
{
    if (peer->presence == PRESENCE_DOWN)
        return now - GREATER(peer->heard, watermarks->connected) > WATERMARK_TIMEOUT;
    return peer->presence == PRESENCE_LEFT || (peer->heard && peer->progress.has_stopped);
}

static struct cluster_clock read_clock(const struct watermarks *watermarks)
{
    struct cluster_clock clock = {NANOS_MAX};
    nanos now = clock_monotonic();
    /* When all nodes are idle, nothing need wait, not even the last events of one that has gone. */
    nanos highest = now - watermarks->latest_rose >= IDLE_TRUST ? watermarks->latest : NANOS_MIN;
    bool has_idle = false;
    for (const struct peer *peer = watermarks->peers; peer < watermarks->peers + watermarks->peer_end; peer++) {
        if (!peer->is_member)
            continue;
        if (is_away(watermarks, peer, now)) {
            clock.lacks_a_node = true;
        } else if (peer->progress.is_idle && now - peer->heard < IDLE_TRUST) {
            has_idle = true;
            highest = GREATER(highest, peer->progress.watermark);
        } else {
            clock.time = LESSER(clock.time, peer->progress.watermark);
        }
    }
    if (clock.time == NANOS_MAX)
        clock.time = has_idle ? highest : NANOS_MIN;
    if (env_has_single_clock(watermarks->env))
        clock.time = NANOS_MIN;
    return clock;
}

/* Since when no node had been taking input as this one began to, or NANOS_MAX if one was. Of those that begin together,
 * the first reports that. False until every live node has been heard. */
static bool find_down_time(const struct watermarks *watermarks, const struct node_progress *own, nanos *down_since)
{
    nanos now = clock_monotonic();
    *down_since = own->away_since;
    for (unsigned number = 1; number < watermarks->peer_end; number++) {
        const struct peer *peer = &watermarks->peers[number];
        if (!peer->is_member || number == watermarks->env->number)
            continue;
        const struct node_progress *other = &peer->progress;
        bool is_live = !is_away(watermarks, peer, now);
        if (is_live && (!peer->heard || peer->presence != PRESENCE_UP))
            return false;
        nanos last_seen = !is_live ? other->watermark : other->began < own->began ? NANOS_MAX : other->away_since;
        *down_since = GREATER(*down_since, last_seen);
    }
    /* Under the event clock, down time took nothing from reliable publishers, and has no place among past events. */
    if (watermarks->env->settings.event_clock && !watermarks->may_lose_live_events)
        *down_since = NANOS_MAX;
    return watermarks->peer_end;
}

/* ---- The thread ---- */

static void take_message(struct watermarks *watermarks, struct text bytes)
{
    struct watermark_message message;
    if (!watermark_message_read(bytes, &message))
        return;
    if (message.is_hurry) {
        watermarks->hurried_until = clock_monotonic() + HURRY_TIME;
        return;
    }
    pthread_mutex_lock(&watermarks->lock);
    watermarks->peers[message.node].progress = message.progress;
    watermarks->peers[message.node].heard = clock_monotonic();
    pthread_mutex_unlock(&watermarks->lock);
    watermarks_note_partition(watermarks, message.progress.latest, message.generation);
}

static void send_message(struct watermarks *watermarks, const struct watermark_message *message)
{
    struct bus *bus = watermarks->env->bus;
    struct buffer bytes = LOCAL_BUFFER(256);
    watermark_message_write(&bytes, message);
    if (bus_check_trusted(bus, IGNORE_ERROR) && bus_is_connected(bus))
        bus_send(bus, SUBJECT_OF(watermarks->env), NULL, buffer_text(&bytes));
}

/* Returns how many nodes there may be. */
static unsigned tell_progress(struct watermarks *watermarks)
{
    struct node_progress own = forwarder_progress(watermarks->forwarder);
    nanos down_since = NANOS_MAX;
    pthread_mutex_lock(&watermarks->lock);
    bool resumes = own.awaits_resume && find_down_time(watermarks, &own, &down_since);
    own.latest = GREATER(own.latest, watermarks->latest);
    struct watermark_message message = {false, watermarks->env->number, own, watermarks->generation};
    unsigned nodes = watermarks->peer_end;
    pthread_mutex_unlock(&watermarks->lock);
    if (resumes)
        forwarder_resume(watermarks->forwarder, own.began, down_since);
    /* Until then it does not know what it promised before. */
    if (nodes)
        send_message(watermarks, &message);
    return nodes ? nodes - 1 : 1;
}

static void run_watermarks(void *argument)
{
    struct watermarks *watermarks = argument;
    nanos told = 0, hurried_period = HURRIED_PERIOD_PER_NODE;
    while (!watermarks->thread.stopping) {
        nanos now = clock_monotonic(), left = told + (now < watermarks->hurried_until ? hurried_period : PERIOD) - now;
        if (left <= 0) {
            hurried_period = tell_progress(watermarks) * HURRIED_PERIOD_PER_NODE;
            forwarder_ask_for_cut(watermarks->forwarder);
            told = now;
            continue;
        }
        natsMsg *message = NULL;
        natsStatus status = bus_receive(&watermarks->messages, left + MILLISECOND - 1, &message);
        if (status == NATS_OK)
            take_message(watermarks, bus_text(message));
        else if (status != NATS_TIMEOUT)
            pause_for(left);
        natsMsg_Destroy(message);
    }
}

struct watermarks *watermarks_start(const struct cluster_env *env, struct forwarder *forwarder, struct error *error)
{
    struct watermarks *watermarks = NEW(struct watermarks, error, env, forwarder, .lock = PTHREAD_MUTEX_INITIALIZER,
                                        .latest = NANOS_MIN, .highest_clock = NANOS_MIN);
    if (watermarks && bus_subscribe(&watermarks->messages, env->bus, SUBJECT_OF(env), MAX_PENDING_BYTES, error) &&
        thread_start(&watermarks->thread, "watermarks", run_watermarks, watermarks, error))
        return watermarks;
    watermarks_free(watermarks);
    return NULL;
}

void watermarks_free(struct watermarks *watermarks)
{
    if (!watermarks)
        return;
    thread_stop(&watermarks->thread);
    bus_unsubscribe(&watermarks->messages);
    free(watermarks);
}

/* ---- For any thread ---- */

void watermarks_set_members(struct watermarks *watermarks, const struct members *members, nanos connected)
{
    HOLD_LOCK(&watermarks->lock);
    watermarks->connected = connected;
    watermarks->may_lose_live_events = false;
    for (unsigned number = 1; number <= MAX_MEMBERS; number++) {
        const struct member_state *member = &members->of[number];
        struct peer *peer = &watermarks->peers[number];
        peer->is_member = member->number && member->presence != PRESENCE_FORGOTTEN;
        peer->presence = member->presence;
        watermarks->may_lose_live_events |= peer->is_member && member->may_lose_live_events;
        if (!peer->heard)
            peer->progress = (struct node_progress){member->watermark};
        if (member->number)
            watermarks->peer_end = GREATER(watermarks->peer_end, number + 1);
    }
}

struct cluster_clock watermarks_clock(struct watermarks *watermarks)
{
    HOLD_LOCK(&watermarks->lock);
    struct cluster_clock clock = read_clock(watermarks);
    watermarks->highest_clock = GREATER(watermarks->highest_clock, clock.time);
    return clock;
}

void watermarks_hurry(struct watermarks *watermarks)
{
    nanos now = clock_monotonic(), due = watermarks->next_hurry;
    if (now >= due && atomic_compare_exchange_strong(&watermarks->next_hurry, &due, now + HURRY_TIME / 2))
        send_message(watermarks, &(struct watermark_message){.is_hurry = true});
}

void watermarks_note_partition(struct watermarks *watermarks, nanos latest, uint32_t generation)
{
    HOLD_LOCK(&watermarks->lock);
    if (latest > watermarks->latest) {
        watermarks->latest = latest;
        watermarks->latest_rose = clock_monotonic();
    }
    watermarks->generation = GREATER(watermarks->generation, generation);
}

nanos watermarks_latest(struct watermarks *watermarks)
{
    nanos own = forwarder_progress(watermarks->forwarder).latest;
    HOLD_LOCK(&watermarks->lock);
    return GREATER(own, GREATER(watermarks->latest, watermarks->highest_clock));
}

uint32_t watermarks_generation(struct watermarks *watermarks)
{
    HOLD_LOCK(&watermarks->lock);
    return watermarks->generation;
}
