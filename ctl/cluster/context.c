#include "ctl/cluster/context.h"

#include <stdio.h>
#include <stdlib.h>

/* Longer than an election in NATS, which is nothing to report. */
#define FAILURE_LOG_DELAY (12 * SECOND)

static struct bus_stream name_stream(const struct fabric *fabric, const char *part, bool is_bucket)
{
    const char *cluster = fabric->options.name;
    struct bus_stream stream = {.is_bucket = is_bucket};
    snprintf(stream.name, sizeof stream.name, "%s%s_%.16s", is_bucket ? "KV_" : "", cluster, part);
    snprintf(stream.prefix, sizeof stream.prefix, is_bucket ? "$KV.%s_%.16s" : "%s.%.16s", cluster, part);
    snprintf(stream.copy, sizeof stream.copy, "%s.copy.%.16s", cluster, part);
    return stream;
}

void fabric_name_streams(struct fabric *fabric)
{
    fabric->config = name_stream(fabric, "config", true);
    fabric->nodes = name_stream(fabric, "nodes", true);
    fabric->state = name_stream(fabric, "state", true);
    fabric->output = name_stream(fabric, "out", false);
}

struct bus_stream fabric_input(const struct fabric *fabric, unsigned partition)
{
    char part[16];
    snprintf(part, sizeof part, "in%u", partition);
    return name_stream(fabric, part, false);
}

unsigned record_read_format(struct fields *record, const char *what, struct error *error)
{
    uint64_t format = field_get_number(record);
    if (format >= CLUSTER_FIRST_FORMAT && format <= CLUSTER_FORMAT)
        return (unsigned)format;
    return error_set(error, "%s in NATS has format %llu, and this release reads only up to %d; use a newer trawld",
                     what, (unsigned long long)format, CLUSTER_FORMAT);
}

bool record_damaged(const char *what, struct error *error)
{
    return error_set(error, "%s in NATS is damaged", what);
}

uint64_t random_id(void)
{
    uint64_t id;
    arc4random_buf(&id, sizeof id);
    return id >> 1 | 1;
}

bool task_start(struct task *task, const char *name, void *(*run)(void *), void *context, struct error *error)
{
    task->stopping = false;
    int failure = pthread_create(&task->thread, NULL, run, context);
    if (failure)
        return error_set(error, "cannot start a thread: %s", strerror(failure));
    pthread_setname_np(task->thread, name);
    task->started = true;
    return true;
}

void task_stop(struct task *task)
{
    task->stopping = true;
    if (task->started)
        pthread_join(task->thread, NULL);
    task->started = false;
}

void pause_for(nanos duration)
{
    if (duration > 0)
        nanosleep(&(struct timespec){duration / SECOND, duration % SECOND}, NULL);
}

void log_lasting_failure(const struct fabric *fabric, struct failure_log *failures, const char *about,
                         const struct error *failure)
{
    if (!failure || !bus_is_connected(fabric->bus)) {
        *failures = (struct failure_log){0};
    } else if (!failures->since) {
        failures->since = clock_monotonic();
    } else if (!failures->made && clock_monotonic() - failures->since >= FAILURE_LOG_DELAY) {
        fabric->log("%s, and will keep trying: %s", about, failure->message);
        failures->made = true;
    }
}
