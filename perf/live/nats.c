/* The broker that Trawl's latency is compared with. */
#include "perf/live/trace.h"

#include <nats/nats.h>

#define SUBJECT "events"

struct broker {
    struct trace *trace;
    const struct workload *workload;
    natsConnection *publisher, *subscriber;
    natsSubscription *subscription;
    pthread_mutex_t lock; /* the library calls back on a thread of its own */
    bool closed;
    atomic_size_t received;
};

static void on_message(natsConnection *connection UNUSED, natsSubscription *subscription UNUSED, natsMsg *message,
                       void *context)
{
    nanos now = clock_monotonic();
    struct broker *broker = context;
    HOLD_LOCK(&broker->lock);
    if (!broker->closed) {
        trace_record_stamped(broker->trace, (struct text){natsMsg_GetData(message), natsMsg_GetDataLength(message)},
                             now);
        broker->received++;
    }
    natsMsg_Destroy(message);
}

static bool publish(void *context, size_t index)
{
    struct broker *broker = context;
    char room[WORKLOAD_MAX_MESSAGE];
    struct text payload = trace_stamp(broker->workload, index, room);
    return natsConnection_Publish(broker->publisher, SUBJECT, payload.data, (int)payload.length) == NATS_OK;
}

static bool connect_both(struct broker *broker, const char *url, struct error *error)
{
    natsOptions *options = NULL;
    bool ok =
        natsOptions_Create(&options) == NATS_OK && natsOptions_SetURL(options, url) == NATS_OK &&
        natsOptions_SetSendAsap(options, true) == NATS_OK &&
        natsConnection_Connect(&broker->publisher, options) == NATS_OK &&
        natsConnection_Connect(&broker->subscriber, options) == NATS_OK &&
        natsConnection_Subscribe(&broker->subscription, broker->subscriber, SUBJECT, on_message, broker) == NATS_OK &&
        natsConnection_Flush(broker->subscriber) == NATS_OK;
    natsOptions_Destroy(options);
    return ok || error_set(error, "cannot use nats-server: %s", OR_DEFAULT(nats_GetLastError(NULL), "no reason given"));
}

bool trace_nats(struct trace *trace, struct rig *rig, struct error *error)
{
    struct broker broker = {.trace = trace, .workload = rig->workload, .lock = PTHREAD_MUTEX_INITIALIZER};
    bool ok = rig_start_nats(rig, false, error) && connect_both(&broker, rig->server.string, error) &&
              trace_run(trace, &rig->cpus, &(struct trace_peer){&broker, publish, NULL, &broker.received}, error);
    pthread_mutex_lock(&broker.lock);
    broker.closed = true;
    trace->lost = trace->sent - broker.received;
    pthread_mutex_unlock(&broker.lock);
    natsSubscription_Destroy(broker.subscription);
    natsConnection_Destroy(broker.subscriber);
    natsConnection_Destroy(broker.publisher);
    nats_CloseAndWait(0);
    return ok;
}
