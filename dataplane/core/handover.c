/* Holding input and the clock, and moving state between the cores and trawld. */
#include "dataplane/core/core.h"
#include "dataplane/core/dataplane.h"
#include "dataplane/core/intake.h"
#include "dataplane/pipeline/resume.h"
#include "dataplane/pipeline/snapshot.h"

struct handover {
    struct buffer *out; /* for an export */
    const uint64_t *rules;
    size_t rule_count;
    struct text state;
    uint64_t snapshot; /* the number of one to begin */
    atomic_bool failed;
    struct error error; /* of the first core to fail */
};

/* More than the lanes that share a sequencer move their bursts on. */
#define PAST_ANY_BURST MICROSECOND

void dataplane_stop_input(struct dataplane *dataplane, enum stage stage)
{
    dataplane->clock_limit = NANOS_MIN;
    dataplane->stage = stage;
    dataplane_synchronize(dataplane);
    nanos latest = NANOS_MIN;
    for (unsigned i = 0; i < dataplane->core_count; i++)
        latest = GREATER(latest, dataplane->cores[i].input_time);
    dataplane->clock_limit = latest == NANOS_MIN ? latest : latest + PAST_ANY_BURST;
}

bool dataplane_hold(struct dataplane *dataplane, struct error *error)
{
    dataplane_stop_input(dataplane, STAGE_HELD);
    if (dataplane_await_quiet(dataplane))
        return true;
    dataplane_begin(dataplane);
    return error_set(error, "the cores are too far behind to pause; try at a quieter time");
}

void core_hand_over(struct core *core)
{
    struct handover *handover = core->handover;
    struct error error;
    if (handover->snapshot)
        handover->failed = !intake_mark_snapshot(core->intake, handover->snapshot);
    else if (handover->out)
        pipeline_export_rules(core->pipeline, handover->rules, handover->rule_count, handover->out);
    else if (!pipeline_restore(core->pipeline, handover->state, &error) && !atomic_exchange(&handover->failed, true))
        handover->error = error;
    core->handover = NULL;
}

static bool check_held(const struct dataplane *dataplane, struct error *error)
{
    return (dataplane->stage < STAGE_RUNNING && dataplane->readers) ||
           error_set(error, "state can be moved only while the cores run and input is held");
}

static void hand_to(struct dataplane *dataplane, unsigned core, struct handover *handover)
{
    for (dataplane->cores[core].handover = handover; dataplane->cores[core].handover;)
        dataplane_synchronize(dataplane);
}

bool dataplane_begin_snapshot(struct dataplane *dataplane, uint64_t number, struct error *error)
{
    if (!number || !dataplane->settings.event_log || dataplane->stage == STAGE_LOADING)
        return error_set(error, "a snapshot needs a number, the event log, and input that has begun");
    if (!pipeline_prepare_snapshot(dataplane->pipeline, error))
        return false;
    struct handover handover = {.snapshot = number};
    hand_to(dataplane, 0, &handover);
    if (handover.failed) {
        pipeline_drop_snapshot(dataplane->pipeline);
        return error_set(error, "the event log is not keeping up");
    }
    /* Under the arrival clock, no commit has the place until the clock is past it. */
    if (dataplane->stage == STAGE_HELD)
        dataplane->clock_limit++;
    return true;
}

/* The cores take turns, since they write to one buffer. */
bool dataplane_export(struct dataplane *dataplane, const uint64_t *rules, size_t count, struct buffer *out,
                      struct error *error)
{
    if (!check_held(dataplane, error))
        return false;
    struct handover handover = {out, rules, count};
    for (unsigned i = 0; i < dataplane->core_count; i++)
        hand_to(dataplane, i, &handover);
    return true;
}

bool dataplane_import(struct dataplane *dataplane, struct text state, struct error *error)
{
    if (!check_held(dataplane, error))
        return false;
    struct handover handover = {.state = state};
    for (unsigned i = 0; i < dataplane->core_count; i++)
        dataplane->cores[i].handover = &handover;
    for (unsigned i = 0; i < dataplane->core_count; i++)
        while (dataplane->cores[i].handover)
            dataplane_synchronize(dataplane);
    if (handover.failed)
        *error = handover.error;
    return !handover.failed;
}
