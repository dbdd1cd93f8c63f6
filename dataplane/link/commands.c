/* Sending commands to the dataplane. */
#include "base/bytes.h"
#include "dataplane/link/channel.h"
#include "dataplane/link/link.h"
#include "dataplane/link/link_private.h"

#include <stdlib.h>
#include <sys/socket.h>

#define CHUNK_BYTES (32 * KIB)

/* A body goes out in chunks as it is written, so that a million rules are never copied whole. */
struct writer {
    int socket; /* -1 only measures */
    size_t size;
    bool failed;
    struct buffer chunk;
};

typedef void body_fn(struct writer *writer, const void *argument);

static void send_bytes(struct writer *writer, const void *bytes, size_t size)
{
    writer->failed = writer->failed || !channel_write(writer->socket, bytes, size);
}

static void writer_flush(struct writer *writer)
{
    send_bytes(writer, writer->chunk.data, writer->chunk.length);
    buffer_clear(&writer->chunk);
}

static void write_part(struct writer *writer, const void *bytes, size_t size)
{
    size_t padded = round_up(size, 8);
    writer->size += padded;
    if (writer->socket < 0)
        return;
    if (writer->chunk.length + padded > CHUNK_BYTES)
        writer_flush(writer);
    if (padded > CHUNK_BYTES)
        send_bytes(writer, bytes, size);
    else
        buffer_add(&writer->chunk, bytes, size);
    bytes_put_uint(&writer->chunk, 0, padded - size);
}

static bool gone(struct error *error)
{
    return error_set_code(error, LINK_ERROR_GONE, "the dataplane has stopped");
}

bool link_await_reply(struct link *link, void **body, size_t *size, struct error *error)
{
    struct message_header header;
    if (!channel_read(link->commands, &header, sizeof header))
        return gone(error);
    char *bytes = malloc(header.size + 1);
    if (!bytes || !channel_read(link->commands, bytes, header.size)) {
        shutdown(link->commands, SHUT_RDWR); /* the next reply could not be told from the rest of this one */
        free(bytes);
        return gone(error);
    }
    if (header.kind != REPLY_DONE) {
        error_format(error, 0, "%.*s", (int)header.size, bytes);
        free(bytes);
        return false;
    }
    *body = bytes;
    *size = header.size;
    return true;
}

static bool ask(struct link *link, enum command command, body_fn *write_body, const void *argument, void **reply,
                size_t *reply_size, struct error *error)
{
    char chunk[CHUNK_BYTES];
    struct writer writer = {.socket = -1, .chunk = buffer_fixed(chunk, sizeof chunk)};
    write_body(&writer, argument);
    struct message_header header = {command, writer.size};

    pthread_mutex_lock(&link->command_lock);
    writer.socket = link->commands;
    write_part(&writer, &header, sizeof header);
    write_body(&writer, argument);
    writer_flush(&writer);
    bool done = writer.failed ? gone(error) : link_await_reply(link, reply, reply_size, error);
    pthread_mutex_unlock(&link->command_lock);
    return done;
}

static bool order(struct link *link, enum command command, body_fn *write_body, const void *argument,
                  struct error *error)
{
    void *reply = NULL;
    size_t size;
    bool done = ask(link, command, write_body, argument, &reply, &size, error);
    free(reply);
    return done;
}

static void write_bytes(struct writer *writer, const void *argument)
{
    const struct text *bytes = argument;
    write_part(writer, bytes->data, bytes->length);
}

struct change_argument {
    const struct ruleset_change *change;
    struct buffer catalog;
};

static void write_change(struct writer *writer, const void *argument)
{
    const struct change_argument *parts = argument;
    const struct ruleset_change *change = parts->change;
    struct change_body body = {change->generation, change->catalog != NULL, parts->catalog.length,
                               change->install_count, change->removal_count};
    write_part(writer, &body, sizeof body);
    write_part(writer, change->removals, change->removal_count * sizeof *change->removals);
    write_part(writer, parts->catalog.data, parts->catalog.length);
    for (size_t i = 0; i < change->install_count; i++) {
        const struct rule_install *rule = &change->installs[i];
        struct install_body install = {rule->id, rule->version, (uint16_t)rule->name.length, rule->seeded};
        write_part(writer, &install, sizeof install);
        write_part(writer, rule->name.data, rule->name.length);
        write_part(writer, rule->program, rule->program->size);
    }
}

bool link_change(struct link *link, const struct ruleset_change *change, struct error *error)
{
    struct change_argument parts = {.change = change};
    if (change->catalog)
        catalog_write(&parts.catalog, change->catalog);
    bool done =
        parts.catalog.failed ? error_no_memory(error) : order(link, COMMAND_CHANGE, write_change, &parts, error);
    buffer_free(&parts.catalog);
    return done;
}

bool link_begin(struct link *link, struct error *error)
{
    return order(link, COMMAND_BEGIN, write_bytes, &TEXT(""), error);
}

bool link_hold(struct link *link, struct error *error)
{
    return order(link, COMMAND_HOLD, write_bytes, &TEXT(""), error);
}

bool link_drain(struct link *link, struct error *error)
{
    return order(link, COMMAND_DRAIN, write_bytes, &TEXT(""), error);
}

static void write_state(struct writer *writer, const void *argument)
{
    uint64_t length = ((const struct text *)argument)->length;
    write_part(writer, &length, sizeof length);
    write_bytes(writer, argument);
}

bool link_import(struct link *link, struct text state, struct error *error)
{
    link->watchdog.excused = true;
    bool done = order(link, COMMAND_IMPORT, write_state, &state, error);
    link->watchdog.excused = false;
    return done;
}

bool link_resume_feeds(struct link *link, struct text saved, struct error *error)
{
    return order(link, COMMAND_RESUME_FEEDS, write_state, &saved, error);
}

bool link_export(struct link *link, const uint64_t *rules, size_t count, struct buffer *state, struct error *error)
{
    struct text ids = {(const char *)rules, count * sizeof *rules};
    void *reply = NULL;
    size_t size = 0;
    link->watchdog.excused = true;
    bool done = ask(link, COMMAND_EXPORT, write_bytes, &ids, &reply, &size, error);
    link->watchdog.excused = false;
    buffer_add(state, reply, size);
    free(reply);
    return done && (!state->failed || error_no_memory(error));
}

bool link_begin_snapshot(struct link *link, uint64_t number, struct error *error)
{
    return order(link, COMMAND_BEGIN_SNAPSHOT, write_bytes, &(struct text){(const char *)&number, sizeof number},
                 error);
}

bool link_read_snapshot(struct link *link, struct buffer *fragments, bool *ended, struct error *error)
{
    void *reply = NULL;
    size_t size = 0;
    if (!ask(link, COMMAND_READ_SNAPSHOT, write_bytes, &TEXT(""), &reply, &size, error))
        return false;
    *ended = size && ((const char *)reply)[--size];
    buffer_add(fragments, reply, size);
    free(reply);
    return !fragments->failed || error_no_memory(error);
}

static void write_subscription(struct writer *writer, const void *argument)
{
    const struct udp_subscription *subscription = argument;
    struct subscribe_body body = {subscription->id, subscription->all_rules ? 0 : subscription->rule_count,
                                  subscription->to, subscription->encoding, subscription->all_rules};
    write_part(writer, &body, sizeof body);
    write_part(writer, subscription->rules, body.rule_count * sizeof *subscription->rules);
}

bool link_subscribe(struct link *link, const struct udp_subscription *subscription, struct error *error)
{
    return order(link, COMMAND_SUBSCRIBE, write_subscription, subscription, error);
}

bool link_unsubscribe(struct link *link, uint64_t id, struct error *error)
{
    return order(link, COMMAND_UNSUBSCRIBE, write_bytes, &(struct text){(const char *)&id, sizeof id}, error);
}

bool link_rule_stats(struct link *link, enum rule_selection selection, uint64_t id, struct rule_stats **stats,
                     size_t *count, struct error *error)
{
    struct stats_body body = {selection, id};
    struct text bytes = {(const char *)&body, sizeof body};
    void *reply = NULL;
    size_t size = 0;
    bool done = ask(link, COMMAND_RULE_STATS, write_bytes, &bytes, &reply, &size, error);
    *stats = reply;
    *count = size / sizeof **stats;
    return done;
}

bool link_sources(struct link *link, struct source_facts **sources, size_t *count, struct error *error)
{
    void *reply = NULL;
    size_t size = 0;
    bool done = ask(link, COMMAND_SOURCES, write_bytes, &TEXT(""), &reply, &size, error);
    *sources = reply;
    *count = size / sizeof **sources;
    return done;
}

/* For a question and a reply of fixed sizes. */
static bool ask_briefly(struct link *link, enum command command, struct text question, void *answer, size_t room,
                        struct error *error)
{
    void *reply = NULL;
    size_t size = 0;
    if (!ask(link, command, write_bytes, &question, &reply, &size, error))
        return false;
    memcpy(answer, reply, LESSER(size, room));
    free(reply);
    return true;
}

bool link_rule_sharing(struct link *link, uint64_t id, struct rule_sharing *sharing, struct error *error)
{
    return ask_briefly(link, COMMAND_SHARING, (struct text){(const char *)&id, sizeof id}, sharing, sizeof *sharing,
                       error);
}

bool link_take_sequences(struct link *link, uint64_t id, uint64_t count, uint64_t *last, struct error *error)
{
    struct sequences_body body = {id, count};
    return ask_briefly(link, COMMAND_SEQUENCES, (struct text){(const char *)&body, sizeof body}, last, sizeof *last,
                       error);
}
