#include "ctl/cluster/env.h"

#include <stdio.h>
#include <stdlib.h>

/* Longer than an election in NATS, which is nothing to report. */
#define FAILURE_LOG_DELAY (12 * SECOND)

static struct bus_stream name_stream(const struct cluster_env *env, const char *part, bool is_bucket)
{
    const char *cluster = env->options.name;
    struct bus_stream stream = {.is_bucket = is_bucket};
    snprintf(stream.name, sizeof stream.name, "%s%s_%.16s", is_bucket ? "KV_" : "", cluster, part);
    snprintf(stream.prefix, sizeof stream.prefix, is_bucket ? "$KV.%s_%.16s" : "%s.%.16s", cluster, part);
    snprintf(stream.copy, sizeof stream.copy, "%s.copy.%.16s", cluster, part);
    return stream;
}

void env_name_streams(struct cluster_env *env)
{
    env->config = name_stream(env, "config", true);
    env->nodes = name_stream(env, "nodes", true);
    env->state = name_stream(env, "state", true);
    env->output = name_stream(env, "out", false);
}

struct bus_stream env_input(const struct cluster_env *env, unsigned partition)
{
    return name_stream(env, FORMATTED("in%u", partition), false);
}

unsigned record_read_format(struct byte_reader *record, const char *what, struct error *error)
{
    uint64_t format = bytes_get_varint(record);
    if (format >= CLUSTER_FIRST_FORMAT && format <= CLUSTER_FORMAT)
        return (unsigned)format;
    return error_set(error, "%s in NATS has format %llu, and this release reads only up to %d; use a newer trawld",
                     what, (unsigned long long)format, CLUSTER_FORMAT);
}

bool record_damaged(const char *what, struct error *error)
{
    return error_set(error, "%s in NATS is damaged", what);
}

struct text put_numbers(struct buffer *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bytes_put_varint(out, numbers[i]);
    return buffer_text(out);
}

uint64_t random_id(void)
{
    uint64_t id;
    arc4random_buf(&id, sizeof id);
    return id >> 1 | 1;
}

void pause_for(nanos duration)
{
    if (duration > 0)
        nanosleep(&(struct timespec){duration / SECOND, duration % SECOND}, NULL);
}

void log_lasting_failure(const struct cluster_env *env, struct failure_log *failures, const char *about,
                         const struct error *failure)
{
    if (!failure || !bus_is_connected(env->bus)) {
        *failures = (struct failure_log){0};
    } else if (!failures->since) {
        failures->since = clock_monotonic();
    } else if (!failures->made && clock_monotonic() - failures->since >= FAILURE_LOG_DELAY) {
        log_line("%s, and will keep trying: %s", about, failure->message);
        failures->made = true;
    }
}
