/* The two ends of an event's way through a cluster: the lane that finds which partitions need it, and the pipeline that
 * holds one partition's state. */
#include "dataplane/pipeline/core.h"
#include "dataplane/pipeline/resume.h"

void partition_deliver(void *context, unsigned partition, const struct arrival *arrival)
{
    struct pipeline_core *core = context;
    int own = core->pipeline->options.own_partition;
    if (own >= 0) {
        if (partition == (unsigned)own)
            exchange_deliver(core, 0, arrival);
        return;
    }
    const struct batch *batch = core->lane->finishing;
    size_t at = batch->events_done;
    while (!event_id_equal(&batch->origins[at].id, &arrival->stamp.id))
        at++;
    core->sink.forward(core->sink.context, partition, &batch->events[at], &arrival->stamp);
}

const struct datagram *pipeline_datagram(const struct pipeline_core *core, const struct event_id *id)
{
    return batch_datagram(core->lane->finishing, id);
}

void pipeline_take_forwarded(struct pipeline_core *core, struct event *event, const struct stamp *stamp)
{
    struct error error;
    pipeline_advance(core, stamp->time);
    if (!event_conform(event, core->lane->view->catalog, &error)) {
        counter_add(&core->counters->events_rejected, 1);
        return;
    }
    core->lane->generation = stamp->generation;
    lane_match_event(core, event,
                     &(struct event_origin){stamp->id, nanos_add(stamp->time, -stamp->lateness), stamp->identity});
}

nanos pipeline_next_due(const struct pipeline_core *core)
{
    return core->next_due;
}
