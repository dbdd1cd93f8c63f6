/* The store's options, errors and records. store.h has the calls. */
#pragma once

#include "base/bytes.h"
#include "base/net/endpoint.h"
#include "base/timestamp.h"

/* The `code` of an error. */
enum store_error {
    STORE_FAILED,
    STORE_DISK_FULL,
    STORE_BAD_TOKEN,
    STORE_EXPIRED,
};

struct store_options {
    nanos retain_age;    /* notifications go once they are this old, */
    size_t retain_bytes; /* or, biggest producers first, once all take this much */
    size_t reserve;      /* free space that is left alone: RocksDB aborts when a synced write meets a full disk */
    nanos event_age;     /* as the first two, for the event log */
    size_t event_bytes;
};

#define STORE_DEFAULT_OPTIONS                                                                                          \
    ((struct store_options){7 * 24 * 3600 * SECOND, GIB, 256 * MIB, 7 * 24 * 3600 * SECOND, 4 * GIB})
/* Room to flush the write buffers. */
#define STORE_MIN_RESERVE (128 * MIB)

struct store;

/* The first events that any version of a rule saw. */
struct rule_start {
    uint32_t generation; /* that first added it; 0 when that is its version, and `since` says nothing */
    nanos since;         /* the earliest --since that it has had, or NANOS_MAX */
};

struct stored_rule {
    uint64_t id;
    uint32_t version;
    struct text name, owner, source; /* `owner` is empty unless an agent added the rule */
    bool seeded;                     /* this version went live with state from before it, which is its seed */
    struct rule_start start;
    uint16_t home;               /* as in `struct rule_install`; only with a `start` */
    struct text disabled_source; /* the rule's own text while `source` is a stand-in that never matches */
    uint32_t counted_from;       /* an earlier version whose count of matches it goes on with, or 0 */
};

struct stored_subscription {
    uint64_t id;
    const uint64_t *rules; /* none means all */
    uint32_t rule_count;
    struct text target;      /* a URL, which may hold secrets; empty when an agent pulls */
    struct text encoding;    /* by name */
    struct endpoint address; /* what a udp:// target resolved to, with no port or zone */
    nanos lease, expires;    /* both 0 without a lease */
    uint64_t start;          /* the position among the notifications at which it was made */
    struct text agent, addressee, conversation, reply_with; /* from an agent's `subscribe` */
    struct text principal;                                  /* who made it, when callers are told apart */
    struct text globs, glob_owner;      /* it also has that owner's rules whose names fit; then no `rules` means none */
    struct text headers;                /* for each request to an http:// target; secret */
    struct text recipient, own_address; /* for an agent with a target: who is there, and where this appliance is */
    uint8_t node;                       /* in a cluster, its home */
    uint64_t accepted;                  /* it was asked for what was left of the notifications before this position */
    uint32_t batch;                     /* the most matches in one request; 0 when none was asked for */
    struct text labels;                 /* NAME=VALUE, each followed by NUL: what a rule must have as well */
    struct text template, content_type; /* of each match's body */
    struct text config;                 /* a broker's settings, as lines of "name=value\n"; secret */
    struct text ca, certificate, key;   /* in PEM: the only authority to trust, and this end's own; secret */
    struct text language, ontology;     /* from an agent's `subscribe`, when its language is SL */
};

struct stored_notification {
    uint64_t rule_id;
    uint32_t rule_version;
    struct text owner;  /* of the rule */
    struct text record; /* see base/events/match_record.h */
};

/* Its stored form, which the cluster's records have too. */
void notification_put(struct buffer *out, const struct stored_notification *notification);
struct stored_notification notification_get(struct byte_reader *records);

/* `cursor` is `start` until one has been put. */
typedef bool stored_subscription_fn(void *context, const struct stored_subscription *subscription, uint64_t cursor,
                                    struct error *error);

struct store_batch;

struct store_stats {
    uint64_t first, end;       /* the positions between which every notification is kept */
    uint64_t start;            /* from here to `first`, those of the rules that take least are */
    uint64_t count, bytes;     /* of all that are kept, before compression */
    bool was_torn;             /* opening dropped a last write that a power cut had torn */
    uint64_t held, held_bytes; /* notifications that wait for room on the disk, and the memory of all that does */
    /* Since the store was opened. */
    uint64_t stored, expired, dropped_disk_full, dropped_failed, syncs;
    uint64_t events_logged, events_dropped, messages_expired;
    struct error failure; /* why the latest write failed; the message is empty if it did not */
};

/* A place that can be handed to a client. It also names the store, so that one from elsewhere is refused. */
struct token {
    char text[48];
};
