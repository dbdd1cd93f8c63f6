#include "ctl/cluster/connection.h"
#include "base/alloc.h"
#include "base/scope.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define PING_MILLISECONDS 700
#define MAX_SERVERS 32
#define MAX_PENDING_MESSAGES 16384
#define REOPEN_PERIOD SECOND

struct bus {
    struct cluster_options options;
    atomic_bool trusted;
    nanos next_reopening;

    pthread_rwlock_t lock; /* held to use the connection, and to change anything below */
    natsConnection *connection;
    _Atomic uint64_t serial; /* of the connection, from 1 */
    uint64_t earlier_bytes;  /* sent on those before it */
    struct error closure;    /* why the last one closed */
};

/* ---- Connecting ---- */

static void ignore_connection(UNUSED natsConnection *connection, UNUSED void *context)
{
}

/* libnats would print these. A reader that was too slow finds its own gap. */
static void ignore_error(UNUSED natsConnection *connection, UNUSED natsSubscription *subscription,
                         UNUSED natsStatus status, UNUSED void *context)
{
}

static bool check(natsStatus status, const char *doing, struct error *error)
{
    if (status == NATS_OK)
        return true;
    /* The detail starts with the library's source file and line. */
    const char *detail = nats_GetLastError(NULL), *start = detail ? strstr(detail, "): ") : NULL;
    return error_set(error, "%s: %.300s", doing, start ? start + 3 : natsStatus_GetText(status));
}

static bool set_servers(natsOptions *settings, const struct cluster_options *options, struct error *error)
{
    char copy[sizeof options->servers], *rest = memcpy(copy, options->servers, sizeof copy);
    const char *urls[MAX_SERVERS];
    int count = 0;
    for (const char *url; (url = strsep(&rest, ","));) {
        if (count == MAX_SERVERS)
            return error_set(error, "--cluster takes at most %d servers", MAX_SERVERS);
        urls[count++] = url;
    }
    return check(natsOptions_SetServers(settings, urls, count), "--cluster", error);
}

static bool set_security(natsOptions *settings, const struct cluster_options *options, struct error *error)
{
    bool secure = options->ca[0] || options->certificate[0] || strstr(options->servers, "tls://");
    return (!secure || check(natsOptions_SetSecure(settings, true), "cannot use TLS", error)) &&
           (!options->ca[0] ||
            check(natsOptions_LoadCATrustedCertificates(settings, options->ca), "--nats-ca", error)) &&
           (!options->certificate[0] ||
            check(natsOptions_LoadCertificatesChain(settings, options->certificate, options->key), "--nats-cert",
                  error)) &&
           (!options->credentials[0] ||
            check(natsOptions_SetUserCredentialsFromFiles(settings, options->credentials, NULL), "--nats-creds",
                  error));
}

static void set_behaviour(natsOptions *settings, const struct cluster_options *options, bool in_background)
{
    natsOptions_SetName(settings, options->node);
    natsOptions_SetSendAsap(settings, true);
    natsOptions_SetTimeout(settings, BUS_REQUEST_MILLISECONDS);
    natsOptions_SetWriteDeadline(settings, (int64_t)2 * BUS_REQUEST_MILLISECONDS);
    natsOptions_SetPingInterval(settings, PING_MILLISECONDS);
    natsOptions_SetMaxPingsOut(settings, 3);
    natsOptions_SetMaxReconnect(settings, -1);
    natsOptions_SetReconnectWait(settings, BUS_RETRY_PERIOD / MILLISECOND);
    natsOptions_SetReconnectJitter(settings, 50, 50);
    natsOptions_SetFailRequestsOnDisconnect(settings, true);
    natsOptions_SetErrorHandler(settings, ignore_error, NULL);
    natsOptions_SetRetryOnFailedConnect(settings, in_background, ignore_connection, NULL);
}

/* The files are read afresh, so a renewed certificate is taken up. */
static natsConnection *connect_to(const struct cluster_options *options, bool in_background, struct error *error)
{
    natsConnection *connection = NULL;
    natsOptions *settings = NULL;
    if (check(natsOptions_Create(&settings), "cannot start libnats", error) && set_servers(settings, options, error) &&
        set_security(settings, options, error)) {
        set_behaviour(settings, options, in_background);
        natsStatus status = natsConnection_Connect(&connection, settings);
        if (status != NATS_NOT_YET_CONNECTED && !check(status, "cannot connect to NATS", error))
            error->code = (int)status;
    }
    natsOptions_Destroy(settings);
    return connection;
}

struct bus *bus_open(const struct cluster_options *options, bool in_background, struct error *error)
{
    struct bus *bus = NEW(struct bus, error, *options, !in_background, .lock = PTHREAD_RWLOCK_INITIALIZER, .serial = 1);
    if (bus && (bus->connection = connect_to(options, in_background, error)))
        return bus;
    free(bus);
    return NULL;
}

static uint64_t bytes_sent_on(natsConnection *connection)
{
    natsStatistics *statistics = NULL;
    uint64_t bytes = 0;
    if (natsStatistics_Create(&statistics) == NATS_OK && natsConnection_GetStats(connection, statistics) == NATS_OK)
        natsStatistics_GetCounts(statistics, NULL, NULL, NULL, &bytes, NULL);
    natsStatistics_Destroy(statistics);
    return bytes;
}

void bus_reopen_if_closed(struct bus *bus)
{
    natsConnection *old = bus->connection;
    if (bus->closure.message[0] && bus_is_connected(bus)) {
        HOLD_WRITE_LOCK(&bus->lock);
        bus->closure = (struct error){0};
    }
    if (!natsConnection_IsClosed(old) || clock_monotonic() < bus->next_reopening)
        return;
    const char *reason = NULL;
    struct error closure;
    natsStatus status = natsConnection_GetLastError(old, &reason);
    error_format(&closure, 0, "NATS closed the connection: %.200s",
                 reason && reason[0] ? reason : natsStatus_GetText(status));
    natsConnection *fresh = connect_to(&bus->options, true, &closure);
    bus->next_reopening = clock_monotonic() + REOPEN_PERIOD;
    pthread_rwlock_wrlock(&bus->lock);
    bus->closure = closure;
    if (fresh) {
        bus->earlier_bytes += bytes_sent_on(old);
        bus->connection = fresh;
        bus->serial++;
        natsConnection_Destroy(old); /* its subscriptions keep what they need of it */
    }
    pthread_rwlock_unlock(&bus->lock);
}

void bus_shut(struct bus *bus)
{
    natsConnection_Close(bus->connection);
}

void bus_free(struct bus *bus)
{
    if (bus)
        natsConnection_Destroy(bus->connection);
    free(bus);
}

void bus_set_trusted(struct bus *bus, bool trusted)
{
    bus->trusted = trusted;
}

bool bus_check_trusted(struct bus *bus, struct error *error)
{
    return bus->trusted ||
           error_set(error, "NATS is not known to have the streams of the cluster that this node joined");
}

bool bus_check_connected(struct bus *bus, struct error *error)
{
    HOLD_READ_LOCK(&bus->lock);
    return natsConnection_Status(bus->connection) == NATS_CONN_STATUS_CONNECTED ||
           error_set(error, "%s", bus->closure.message[0] ? bus->closure.message : "no NATS server can be reached");
}

bool bus_is_connected(struct bus *bus)
{
    return bus_check_connected(bus, IGNORE_ERROR);
}

uint64_t bus_bytes_sent(struct bus *bus)
{
    HOLD_READ_LOCK(&bus->lock);
    return bus->earlier_bytes + bytes_sent_on(bus->connection);
}

/* ---- Plain messages ---- */

natsStatus bus_request(struct bus *bus, natsMsg *request, int64_t milliseconds, natsMsg **reply)
{
    HOLD_READ_LOCK(&bus->lock);
    return natsConnection_RequestMsg(reply, bus->connection, request, milliseconds);
}

bool bus_send(struct bus *bus, const char *subject, const char *reply, struct text body)
{
    const char *data = body.length ? body.data : "";
    HOLD_READ_LOCK(&bus->lock);
    natsStatus status = reply ? natsConnection_PublishRequest(bus->connection, subject, reply, data, (int)body.length)
                              : natsConnection_Publish(bus->connection, subject, data, (int)body.length);
    return status == NATS_OK;
}

/* ---- Subscriptions ---- */

static natsStatus subscribe(struct bus_subscription *subscription)
{
    struct bus *bus = subscription->bus;
    bus_unsubscribe(subscription);
    pthread_rwlock_rdlock(&bus->lock);
    natsStatus status = natsConnection_SubscribeSync(&subscription->inner, bus->connection, subscription->subject);
    subscription->serial = status == NATS_OK ? bus->serial : 0;
    pthread_rwlock_unlock(&bus->lock);
    if (status == NATS_OK)
        natsSubscription_SetPendingLimits(subscription->inner, MAX_PENDING_MESSAGES, (int)subscription->max_bytes);
    return status;
}

bool bus_subscribe(struct bus_subscription *subscription, struct bus *bus, const char *subject, size_t max_bytes,
                   struct error *error)
{
    *subscription = (struct bus_subscription){bus, max_bytes};
    snprintf(subscription->subject, sizeof subscription->subject, "%s", subject);
    natsStatus status = subscribe(subscription);
    return status == NATS_OK || status == NATS_CONNECTION_CLOSED ||
           error_set(error, "cannot subscribe to %s: %s", subject, natsStatus_GetText(status));
}

void bus_unsubscribe(struct bus_subscription *subscription)
{
    natsSubscription_Destroy(subscription->inner);
    subscription->inner = NULL;
}

natsStatus bus_receive(struct bus_subscription *subscription, nanos wait, natsMsg **message)
{
    if (subscription->serial == subscription->bus->serial)
        return natsSubscription_NextMsg(message, subscription->inner, wait / MILLISECOND);
    subscribe(subscription);
    return NATS_CONNECTION_CLOSED;
}
