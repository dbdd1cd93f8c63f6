#include "dataplane/program/control.h"

#include "dataplane/pipeline/snapshot.h"
#include "dataplane/program/zones.h"

#include "base/scope.h"
#include "base/thread.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define TICK_MS 50
/* A snapshot goes in pieces, so that other commands get their turn. */
#define SNAPSHOT_PIECE_BYTES (4 * MIB)
#define BUILDER_NICENESS 10

struct control {
    struct dataplane *dataplane;
    struct pipeline *pipeline;
    struct link_server *link;
    bool compaction_due;
    struct compaction *compaction; /* being built, or NULL */
    struct thread builder;
    int built_fd;
};

static void build(void *context)
{
    struct control *control = context;
    thread_lower_priority(BUILDER_NICENESS);
    pipeline_compaction_build(control->compaction);
    eventfd_write(control->built_fd, 1);
}

static void finish_compaction(struct control *control)
{
    pipeline_compaction_finish(control->pipeline, control->compaction);
    control->compaction = NULL;
    control->compaction_due = true;
}

/* Building is slow, so it has a thread of its own, and commands never wait for it. */
static void begin_compaction(struct control *control)
{
    control->compaction_due = false;
    control->compaction = pipeline_compaction_begin(control->pipeline);
    if (!control->compaction)
        return;
    if (control->built_fd >= 0 && thread_start(&control->builder, "trawl-compact", build, control, &(struct error){0}))
        return;
    pipeline_compaction_build(control->compaction);
    finish_compaction(control);
}

static void collect_builder(struct control *control)
{
    eventfd_read(control->built_fd, &(eventfd_t){0});
    thread_stop(&control->builder);
    finish_compaction(control);
}

static void add_stats(void *reply, UNUSED struct text name, const struct rule_stats *stats)
{
    buffer_add(reply, stats, sizeof *stats);
}

static void add_stats_if_flagged(void *reply, struct text name, const struct rule_stats *stats)
{
    if (rule_stats_flagged(stats))
        add_stats(reply, name, stats);
}

static void collect_stats(const struct ruleset *ruleset, const struct stats_body *rules, struct buffer *reply)
{
    struct rule_stats stats;
    if (rules->selection != RULES_ONE)
        ruleset_each_rule(ruleset, rules->selection == RULES_ALL ? add_stats : add_stats_if_flagged, reply);
    else if (ruleset_rule_stats(ruleset, rules->id, &stats))
        buffer_add(reply, &stats, sizeof stats);
}

static bool collect_sharing(const struct ruleset *ruleset, uint64_t id, struct buffer *reply, struct error *error)
{
    struct rule_sharing sharing;
    if (!ruleset_rule_sharing(ruleset, id, &sharing))
        return error_set(error, "the rule is not live");
    buffer_add(reply, &sharing, sizeof sharing);
    return true;
}

static void collect_sources(const struct pipeline *pipeline, struct buffer *reply)
{
    struct source_facts facts;
    for (size_t place = 0; place < SOURCE_TABLE_SIZE; place++)
        if (pipeline_read_source(pipeline, place, &facts))
            buffer_add(reply, &facts, sizeof facts);
}

static bool take_sequences(struct control *control, const struct sequences_body *wanted, struct buffer *reply,
                           struct error *error)
{
    uint64_t last = 0;
    bool taken = dataplane_take_sequences(control->dataplane, wanted->id, wanted->count, &last, error);
    buffer_add(reply, &last, sizeof last);
    return taken;
}

static bool read_snapshot(struct pipeline *pipeline, struct buffer *reply, struct error *error)
{
    bool ended, read = pipeline_read_snapshot(pipeline, SNAPSHOT_PIECE_BYTES, reply, &ended, error);
    buffer_add_char(reply, (char)ended);
    return read;
}

static bool obey(struct control *control, const struct link_request *request, struct buffer *reply, struct error *error)
{
    switch (request->command) {
    case COMMAND_CHANGE:
        control->compaction_due = true;
        return zones_load_for(&request->change, error) && dataplane_change(control->dataplane, &request->change, error);
    case COMMAND_BEGIN:
        dataplane_begin(control->dataplane);
        return true;
    case COMMAND_HOLD:
        return dataplane_hold(control->dataplane, error);
    case COMMAND_DRAIN:
        dataplane_await_quiet(control->dataplane);
        return true;
    case COMMAND_IMPORT:
        return dataplane_import(control->dataplane, request->body, error);
    case COMMAND_RESUME_FEEDS:
        return pipeline_resume_feeds(control->pipeline, request->body, error);
    case COMMAND_EXPORT:
        return dataplane_export(control->dataplane, (const uint64_t *)request->body.data,
                                request->body.length / sizeof(uint64_t), reply, error);
    case COMMAND_BEGIN_SNAPSHOT:
        return dataplane_begin_snapshot(control->dataplane, request->rules.id, error);
    case COMMAND_READ_SNAPSHOT:
        return read_snapshot(control->pipeline, reply, error);
    case COMMAND_SUBSCRIBE:
        return dataplane_subscribe(control->dataplane, &request->subscription, error);
    case COMMAND_UNSUBSCRIBE:
        dataplane_unsubscribe(control->dataplane, request->rules.id);
        return true;
    case COMMAND_SEQUENCES:
        return take_sequences(control, &request->sequences, reply, error);
    case COMMAND_RULE_STATS:
        collect_stats(pipeline_ruleset(control->pipeline), &request->rules, reply);
        return true;
    case COMMAND_SOURCES:
        collect_sources(control->pipeline, reply);
        return true;
    case COMMAND_SHARING:
        return collect_sharing(pipeline_ruleset(control->pipeline), request->rules.id, reply, error);
    }
    return error_set(error, "unknown command");
}

/* False when trawld has gone. */
static bool serve_command(struct control *control)
{
    SCOPED(link_request) request;
    SCOPED(buffer) reply = {0};
    struct error error = {0};
    bool received = link_server_receive(control->link, &request, &error);
    bool gone = !received && error.code == FAILURE_UNAVAILABLE;
    if (received && obey(control, &request, &reply, &error) && (!reply.failed || error_no_memory(&error)))
        link_server_reply(control->link, reply.data, reply.length);
    else if (!gone)
        link_server_fail(control->link, &error);
    return !gone;
}

bool control_run(struct dataplane *dataplane, struct link_server *link, int stop_fd)
{
    static struct control control; /* a builder may outlast this call */
    control = (struct control){dataplane, dataplane_pipeline(dataplane), link, .built_fd = eventfd(0, EFD_CLOEXEC)};
    struct pollfd waits[] = {{link->commands, POLLIN}, {control.built_fd, POLLIN}, {stop_fd, POLLIN}};
    while (!waits[2].revents) {
        if (control.compaction_due && !control.compaction)
            begin_compaction(&control);
        int ready = poll(waits, COUNT_OF(waits), TICK_MS);
        dataplane_tick(dataplane);
        pipeline_trim_tables(control.pipeline, UINT32_MAX);
        if (ready > 0 && waits[0].revents && !serve_command(&control))
            break;
        if (ready > 0 && waits[1].revents)
            collect_builder(&control);
    }
    /* SIGTERM asks for an orderly stop, in which what is waiting in the port is matched too. */
    if (poll(&waits[2], 1, 0) > 0)
        dataplane_await_quiet(dataplane);
    return !control.compaction;
}
