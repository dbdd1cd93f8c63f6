/* The connection to NATS, for any thread. libnats reconnects by itself when a server goes away, but closes for good
 * when one refuses its credentials twice or reports any other error. A new connection then takes its place, and the
 * subscriptions follow. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/timestamp.h"
#include "ctl/cluster/options.h"

#include <nats/nats.h>

#define BUS_REQUEST_MILLISECONDS 1000
#define BUS_RETRY_PERIOD (100 * MILLISECOND)
#define BUS_SUBJECT_BYTES 256

struct bus;

/* With `in_background`, it returns at once, connects when it can, and is not trusted. */
struct bus *bus_open(const struct cluster_options *options, bool in_background, struct error *error);
/* One thread calls it every so often. */
void bus_reopen_if_closed(struct bus *bus);
/* Once that thread has ended: makes every call fail from now on, those under way too. */
void bus_shut(struct bus *bus);
void bus_free(struct bus *bus);

/* Whether the streams are known to be those of the cluster that this node joined. Until then, writes fail. */
void bus_set_trusted(struct bus *bus, bool trusted);
bool bus_check_trusted(struct bus *bus, struct error *error);

bool bus_check_connected(struct bus *bus, struct error *error);
bool bus_is_connected(struct bus *bus);
/* The payloads of all messages so far, those that only keep the cluster going too. */
uint64_t bus_bytes_sent(struct bus *bus);

natsStatus bus_request(struct bus *bus, natsMsg *request, int64_t milliseconds, natsMsg **reply);
/* `reply` is a subject, or NULL. */
bool bus_send(struct bus *bus, const char *subject, const char *reply, struct text body);

/* One thread owns it. */
struct bus_subscription {
    struct bus *bus;
    size_t max_bytes; /* of messages that have yet to be received; more are dropped */
    char subject[BUS_SUBJECT_BYTES];
    natsSubscription *inner;
    uint64_t serial; /* of the connection that `inner` is on */
};

bool bus_subscribe(struct bus_subscription *subscription, struct bus *bus, const char *subject, size_t max_bytes,
                   struct error *error);
/* Also for one that is zeroed. */
void bus_unsubscribe(struct bus_subscription *subscription);
/* Any result but NATS_OK and NATS_TIMEOUT comes at once, and messages may have been missed. */
natsStatus bus_receive(struct bus_subscription *subscription, nanos wait, natsMsg **message);

static inline struct text bus_text(const natsMsg *message)
{
    return (struct text){natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message)};
}
