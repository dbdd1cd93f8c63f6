/* Holding input and the clock, and moving state between the cores and trawld. */
#include "dataplane/core/core.h"
#include "dataplane/pipeline/resume.h"

struct import {
    struct buffer *out; /* for an export */
    const uint64_t *rules;
    size_t rule_count;
    struct text state;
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

void core_import(struct core *core)
{
    struct import *import = core->import;
    struct error error;
    if (import->out && !import->rule_count && !core->index)
        pipeline_save(core->pipeline, SAVE_EVERYTHING, import->out);
    else if (import->out)
        pipeline_export(core->pipeline, -1, import->out);
    else if (!pipeline_restore(core->pipeline, import->state, &error) && !atomic_exchange(&import->failed, true))
        import->error = error;
    core->import = NULL;
}

static bool check_held(const struct dataplane *dataplane, struct error *error)
{
    return (dataplane->stage < STAGE_RUNNING && dataplane->readers) ||
           error_set(error, "state can be moved only while the cores run and input is held");
}

/* The cores take turns, since they write to one buffer. */
bool dataplane_export(struct dataplane *dataplane, const uint64_t *rules, size_t count, struct buffer *out,
                      struct error *error)
{
    if (!check_held(dataplane, error))
        return false;
    struct import import = {out, rules, count};
    for (unsigned i = 0; i < dataplane->core_count; i++)
        for (dataplane->cores[i].import = &import; dataplane->cores[i].import;)
            dataplane_synchronize(dataplane);
    return true;
}

bool dataplane_import(struct dataplane *dataplane, struct text state, struct error *error)
{
    if (!check_held(dataplane, error))
        return false;
    struct import import = {.state = state};
    for (unsigned i = 0; i < dataplane->core_count; i++)
        dataplane->cores[i].import = &import;
    for (unsigned i = 0; i < dataplane->core_count; i++)
        while (dataplane->cores[i].import)
            dataplane_synchronize(dataplane);
    if (import.failed)
        *error = import.error;
    return !import.failed;
}
