#include "ctl/cluster/membership.h"

#include <stdio.h>
#include <stdlib.h>

struct membership {
    const struct cluster_env *env;
    struct stream_reader reader;
    uint64_t own_revision;
    unsigned missed[MAX_MEMBERS + 1];
    nanos heard[MAX_MEMBERS + 1]; /* monotonic */

    pthread_mutex_t lock; /* for `members`, which only the thread that follows changes */
    struct members members;
};

struct heartbeat_key {
    char text[NODE_NAME_BYTES + 8];
};

static struct heartbeat_key key_of(const char *name)
{
    struct heartbeat_key key;
    snprintf(key.text, sizeof key.text, "node.%s", name);
    return key;
}

void heartbeat_write(struct buffer *out, const struct member_state *member)
{
    bytes_put_varint(out, CLUSTER_FIRST_FORMAT);
    bytes_put_text(out, text_of(member->name));
    PUT_NUMBERS(out, member->number, member->presence, member->epoch);
    char held[MATCHER_PARTITIONS];
    size_t count = 0;
    for (unsigned partition = 0; partition < MATCHER_PARTITIONS; partition++)
        if (member->holds[partition])
            held[count++] = (char)partition;
    bytes_put_text(out, (struct text){held, count});
    PUT_NUMBERS(out, (uint64_t)member->watermark, member->may_lose_live_events);
}

bool heartbeat_read(struct text record, uint64_t revision, struct member_state *member, struct error *error)
{
    struct byte_reader in = {record};
    if (!record_read_format(&in, "a heartbeat", error))
        return false;
    *member = (struct member_state){.revision = revision};
    struct text name = bytes_get_text(&in);
    snprintf(member->name, sizeof member->name, "%.*s", TEXT_ARGS(name));
    uint64_t number = bytes_get_varint(&in);
    member->number = (uint8_t)number;
    uint64_t presence = bytes_get_varint(&in);
    member->presence = (enum presence)presence;
    member->epoch = bytes_get_varint(&in);
    struct text held = bytes_get_text(&in);
    for (size_t i = 0; i < held.length; i++)
        member->holds[(unsigned char)held.data[i]] = true;
    member->watermark = in.rest.length ? (nanos)bytes_get_varint(&in) : NANOS_MIN;
    member->may_lose_live_events = in.rest.length && bytes_get_varint(&in);
    in.failed |= !cluster_name_is_valid(name) || !number || number > MAX_MEMBERS || presence > PRESENCE_FORGOTTEN;
    return !in.failed || record_damaged("a heartbeat", error);
}

static enum bus_result store_heartbeat(const struct cluster_env *env, const struct member_state *member,
                                       struct bus_guard guard, uint64_t *revision, struct error *error)
{
    char room[NODE_NAME_BYTES + 2 * MATCHER_PARTITIONS + 64];
    struct buffer out = buffer_fixed(room, sizeof room);
    heartbeat_write(&out, member);
    struct bus_receipt receipt = {0};
    enum bus_result result =
        bus_append(env->bus, &env->nodes, key_of(member->name).text, buffer_text(&out), guard, &receipt, error);
    *revision = receipt.sequence;
    return result;
}

enum bus_result membership_look_up(const struct cluster_env *env, const char *name, struct member_state *member,
                                   struct error *error)
{
    struct bus_message record = {0};
    enum bus_result result = bus_get_last(env->bus, &env->nodes, key_of(name).text, &record, error);
    if (result == BUS_OK && !heartbeat_read(buffer_text(&record.data), record.sequence, member, error))
        result = BUS_FAILED;
    /* A heartbeat that has no watermark still shows until when its node ran. */
    if (result == BUS_OK && member->watermark == NANOS_MIN && !env->settings.event_clock)
        member->watermark = record.time;
    buffer_free(&record.data);
    return result;
}

bool membership_forget(const struct cluster_env *env, const struct member_state *member, struct error *error)
{
    struct member_state forgotten = *member;
    forgotten.presence = PRESENCE_FORGOTTEN;
    return store_heartbeat(env, &forgotten, (struct bus_guard){GUARD_KEY, member->revision}, &forgotten.revision,
                           error) == BUS_OK;
}

struct membership *membership_create(const struct cluster_env *env, struct error *error)
{
    struct membership *membership = calloc(1, sizeof *membership);
    if (membership ? stream_reader_open(&membership->reader, env->bus, &env->nodes, 1, error)
                   : error_no_memory(error)) {
        membership->env = env;
        pthread_mutex_init(&membership->lock, NULL);
        return membership;
    }
    membership_free(membership);
    return NULL;
}

void membership_free(struct membership *membership)
{
    if (membership)
        stream_reader_close(&membership->reader);
    free(membership);
}

bool membership_beat(struct membership *membership, const struct member_state *own, struct error *error)
{
    uint64_t revision;
    if (store_heartbeat(membership->env, own, UNGUARDED, &revision, error) != BUS_OK)
        return false;
    if (revision <= membership->own_revision) {
        bus_set_trusted(membership->env->bus, false);
        log_line("NATS has lost messages that it had stored, so this node writes no more until it starts again");
        return bus_check_trusted(membership->env->bus, error);
    }
    membership->own_revision = revision;
    return true;
}

/* With the lock held. Returns whether any went down. */
static bool count_missed_beats(struct membership *membership)
{
    bool changed = false;
    for (unsigned number = 1; number <= MAX_MEMBERS; number++) {
        struct member_state *member = &membership->members.of[number];
        /* When the bucket has been unavailable, fewer beats will do after the wait. */
        bool is_overdue = clock_monotonic() - membership->heard[number] > NODE_LEASE + HEARTBEAT_PERIOD;
        unsigned allowed = is_overdue ? MAX_MISSED_BEATS / 3 : MAX_MISSED_BEATS;
        if (member->number && member->presence == PRESENCE_UP && ++membership->missed[number] > allowed) {
            member->presence = PRESENCE_DOWN;
            changed = true;
        }
    }
    return changed;
}

/* Returns whether it changes who should hold what. */
static bool take_heartbeat(struct membership *membership, const struct member_state *heard)
{
    struct member_state *known = &membership->members.of[heard->number];
    bool changed = !known->number || known->presence != heard->presence ||
                   memcmp(known->holds, heard->holds, sizeof heard->holds) != 0;
    pthread_mutex_lock(&membership->lock);
    /* A beat that only tells of a change comes early, and must not shorten the others' leases. */
    if (heard->number == membership->env->number && !changed)
        changed = count_missed_beats(membership);
    *known = *heard;
    membership->missed[heard->number] = 0;
    membership->heard[heard->number] = clock_monotonic();
    pthread_mutex_unlock(&membership->lock);
    return changed;
}

bool membership_follow(struct membership *membership, nanos until)
{
    struct stream_reader *reader = &membership->reader;
    for (bool changed = false;;) {
        struct text record;
        struct member_state heard;
        struct error error;
        nanos left = changed ? 0 : GREATER(until - clock_monotonic(), 0);
        enum bus_result result = stream_reader_next(reader, left, &record, &error);
        if (result == BUS_OK && heartbeat_read(record, reader->next - 1, &heard, &error))
            changed |= take_heartbeat(membership, &heard);
        if (result == BUS_FAILED) {
            pause_for(LESSER(left, BUS_RETRY_PERIOD));
            return false;
        }
        if (result == BUS_ABSENT && left < MILLISECOND)
            return true;
    }
}

struct members *membership_list(struct membership *membership)
{
    struct members *copy = malloc(sizeof *copy);
    pthread_mutex_lock(&membership->lock);
    if (copy)
        *copy = membership->members;
    pthread_mutex_unlock(&membership->lock);
    return copy;
}

uint8_t members_choose(const struct members *members, uint64_t key)
{
    uint8_t chosen = 0;
    uint64_t highest = 0;
    MEMBERS_EACH(member, members)
    {
        uint64_t rank = hash_combine(hash_text(text_of(member->name)), key);
        if (member->presence == PRESENCE_UP && (!chosen || rank > highest)) {
            chosen = member->number;
            highest = rank;
        }
    }
    return chosen;
}
