#include "ctl/cluster/membership.h"
#include "base/alloc.h"
#include "base/fields.h"
#include "base/scope.h"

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

#define KEY_OF(name) FORMATTED("node.%s", name)

void heartbeat_write(struct buffer *out, const struct member_state *member)
{
    char held[MATCHER_PARTITIONS];
    size_t count = 0;
    for (unsigned partition = 0; partition < MATCHER_PARTITIONS; partition++)
        if (member->holds[partition])
            held[count++] = (char)partition;
    PUT_FIELDS(out, CLUSTER_FIRST_FORMAT, text_of(member->name), member->number, member->presence, member->epoch,
               ((struct text){held, count}), member->watermark, member->may_lose_live_events);
}

bool heartbeat_read(struct text record, uint64_t revision, struct member_state *member, struct error *error)
{
    struct byte_reader in = {record};
    if (!record_read_format(&in, "a heartbeat", error))
        return false;
    struct text name, held;
    uint64_t number, presence, epoch;
    GET_FIELDS(&in, name, number, presence, epoch, held);
    *member = (struct member_state){"", (uint8_t)number, (enum presence)presence, epoch, revision};
    snprintf(member->name, sizeof member->name, "%.*s", TEXT_ARGS(name));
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
    struct buffer out = LOCAL_BUFFER(NODE_NAME_BYTES + 2 * MATCHER_PARTITIONS + 64);
    heartbeat_write(&out, member);
    struct bus_receipt receipt = {0};
    enum bus_result result =
        bus_append(env->bus, &env->nodes, KEY_OF(member->name), buffer_text(&out), guard, &receipt, error);
    *revision = receipt.sequence;
    return result;
}

enum bus_result membership_look_up(const struct cluster_env *env, const char *name, struct member_state *member,
                                   struct error *error)
{
    SCOPED(bus_message) record = {0};
    enum bus_result result = bus_get_last(env->bus, &env->nodes, KEY_OF(name), &record, error);
    if (result == BUS_OK && !heartbeat_read(buffer_text(&record.data), record.sequence, member, error))
        result = BUS_FAILED;
    /* A heartbeat that has no watermark still shows until when its node ran. */
    if (result == BUS_OK && member->watermark == NANOS_MIN && !env->settings.event_clock)
        member->watermark = record.time;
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
    struct membership *membership = NEW(struct membership, error, env, .lock = PTHREAD_MUTEX_INITIALIZER);
    if (membership && stream_reader_open(&membership->reader, env->bus, &env->nodes, 1, error))
        return membership;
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
    HOLD_LOCK(&membership->lock);
    /* A beat that only tells of a change comes early, and must not shorten the others' leases. */
    if (heard->number == membership->env->number && !changed)
        changed = count_missed_beats(membership);
    *known = *heard;
    membership->missed[heard->number] = 0;
    membership->heard[heard->number] = clock_monotonic();
    return changed;
}

bool membership_follow(struct membership *membership, nanos until)
{
    struct stream_reader *reader = &membership->reader;
    for (bool changed = false;;) {
        struct text record;
        struct member_state heard;
        nanos left = changed ? 0 : GREATER(until - clock_monotonic(), 0);
        enum bus_result result = stream_reader_next(reader, left, &record, IGNORE_ERROR);
        if (result == BUS_OK && heartbeat_read(record, reader->next - 1, &heard, IGNORE_ERROR))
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
    HOLD_LOCK(&membership->lock);
    if (copy)
        *copy = membership->members;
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
