/* Who is in the cluster. Each node writes a heartbeat, with the partitions that it holds, under its own key of a
 * bucket, and follows the others'. A node counts another as down once several of its own heartbeats have come back
 * since the other's last. So no clocks are compared, and nobody is given up while the bucket itself is unavailable.
 *
 * One thread beats and follows; any may read. */
#pragma once

#include "ctl/cluster/env.h"
#include "ctl/cluster/stream_reader.h"

#define HEARTBEAT_PERIOD (500 * MILLISECOND)
#define MAX_MISSED_BEATS 6
#define NODE_LEASE (MAX_MISSED_BEATS * HEARTBEAT_PERIOD)
#define MAX_MEMBERS UINT8_MAX

enum presence {
    PRESENCE_UP,
    PRESENCE_DOWN,
    PRESENCE_LEFT,
    PRESENCE_FORGOTTEN,
};

struct member_state {
    char name[NODE_NAME_BYTES];
    uint8_t number; /* 0 for a place that nobody has */
    enum presence presence;
    uint64_t epoch;            /* of its dataplane */
    uint64_t revision;         /* of its heartbeat */
    nanos watermark;           /* that it has promised (watermarks.h), or NANOS_MIN */
    bool may_lose_live_events; /* as in `struct node_progress` */
    bool holds[MATCHER_PARTITIONS];
};

void heartbeat_write(struct buffer *out, const struct member_state *member);
bool heartbeat_read(struct text record, uint64_t revision, struct member_state *member, struct error *error);

/* By number, from 1. */
struct members {
    struct member_state of[MAX_MEMBERS + 1];
};

#define MEMBERS_EACH(member, members)                                                                                  \
    for (const struct member_state *(member) = (members)->of; (member) < (members)->of + COUNT_OF((members)->of);      \
         (member)++)                                                                                                   \
        if ((member)->number && (member)->presence != PRESENCE_FORGOTTEN)

struct membership;

struct membership *membership_create(const struct cluster_env *env, struct error *error);
void membership_free(struct membership *membership);

bool membership_beat(struct membership *membership, const struct member_state *own, struct error *error);
/* Reads heartbeats until the monotonic time `until`, or until one changes something. Returns whether it is up to date.
 */
bool membership_follow(struct membership *membership, nanos until);

/* The caller frees it. NULL when out of memory. */
struct members *membership_list(struct membership *membership);

enum bus_result membership_look_up(const struct cluster_env *env, const char *name, struct member_state *member,
                                   struct error *error);
/* Takes a node that is not up off the list, until it next runs. */
bool membership_forget(const struct cluster_env *env, const struct member_state *member, struct error *error);

/* Rendezvous hashing: the number of the member that is up and ranks highest for the key, or 0. A member that comes or
 * goes changes the result only for the keys that it wins. */
uint8_t members_choose(const struct members *members, uint64_t key);
