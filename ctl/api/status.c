/* The routes that describe the appliance: /v1/server, flow, stats and types. */
#include "base/fixed_layout.h"
#include "ctl/api/routes.h"
#include "ctl/registry/replication.h"
#include "ctl/registry/rule_stats.h"
#include "rdl/rdl.h"
#include "storage/event_log.h"

#include <stdlib.h>

#define MAX_FLAGGED_SHOWN 100
/* What docs/api.md has a publisher charge for the smallest datagram. */
#define DATAGRAM_CHARGE 1024

static json_t *fields_json(const struct field *fields, uint32_t count)
{
    json_t *list = json_array();
    for (uint32_t i = 0; i < count; i++)
        json_array_append_new(
            list, json_pack("{s:o,s:s}", "name", json_text(fields[i].name), "kind", field_kind_name(fields[i].kind)));
    return list;
}

static json_t *declaration_json(const struct declaration_source *source, json_t *fields)
{
    return json_pack("{s:o,s:o,s:o,s:o}", "name", json_text(source->name), "alias", json_text_or_null(source->alias),
                     "extends", json_text_or_null(source->parent), "fields", fields);
}

/* The names of the types that a layout's messages make. */
static json_t *made_types_json(const struct fixed_layout *layout)
{
    json_t *names = json_array();
    for (uint32_t i = 0; i < layout->message_count; i++) {
        uint32_t first = 0;
        while (layout->messages[first].declaration != layout->messages[i].declaration)
            first++;
        if (first == i && layout->messages[i].declaration)
            json_array_append_new(names, json_text(layout->messages[i].name));
    }
    return names;
}

static json_t *type_json(const struct declaration *type)
{
    struct buffer source = {0};
    rdl_write_declaration(&source, type);
    json_t *json = declaration_json(&type->source, fields_json(type->fields, type->field_count));
    json_object_set_new(json, "version", json_integer(type->version));
    json_object_set_new(json, "kind", json_string(type->layout ? "layout" : "event"));
    if (type->layout)
        json_object_set_new(json, "makes", made_types_json(type->layout));
    else
        json_object_set_new(json, "fingerprint", json_integer(type->fingerprint));
    json_object_set_new(json, "source", json_text(text_trim(buffer_text(&source))));
    buffer_free(&source);
    return json;
}

bool route_list_types(struct request *request, struct error *error)
{
    struct daemon *daemon = request->daemon;
    json_t *types = json_array();
    pthread_rwlock_rdlock(&daemon->registry->state);
    for (size_t i = 0; i < catalog_count(daemon->registry->catalog); i++) {
        const struct declaration *type = catalog_at(daemon->registry->catalog, i);
        if (type->version == 1)
            json_array_append_new(types, type_json(type->current));
    }
    pthread_rwlock_unlock(&daemon->registry->state);
    return respond_json(request, 200, json_pack("{s:o}", "types", types), error);
}

bool route_show_type(struct request *request, struct error *error)
{
    pthread_rwlock_rdlock(&request->daemon->registry->state);
    const struct declaration *type = catalog_find(request->daemon->registry->catalog, request->name);
    type = type ? type : catalog_find_layout(request->daemon->registry->catalog, request->name);
    json_t *json = type ? type_json(type) : NULL;
    pthread_rwlock_unlock(&request->daemon->registry->state);
    if (!type)
        return error_set_code(error, FAILURE_NOT_FOUND,
                              "no type named '%.*s' is declared; list the types with `trawlctl type list`",
                              BRIEFLY(request->name));
    return respond_json(request, 200, json, error);
}

static json_t *link_json(const struct daemon *daemon)
{
    enum port_kind kind = daemon->registry->settings->port.kind;
    if (kind == PORT_SOCKET || kind == PORT_PCAP)
        return json_null();
    const struct port_facts *facts = &daemon->registry->facts;
    const uint8_t *bytes = facts->mac.bytes;
    struct carrier carrier = daemon->registry->link ? link_carrier(daemon->registry->link) : (struct carrier){false};
    json_t *mac =
        json_sprintf("%02x:%02x:%02x:%02x:%02x:%02x", bytes[0], bytes[1], bytes[2], bytes[3], bytes[4], bytes[5]);
    return json_pack("{s:s,s:b,s:o,s:o,s:s,s:b,s:b}", "device", facts->device, "up", carrier.up, "mbps",
                     carrier.mbps ? json_integer(carrier.mbps) : json_null(), "mac", mac, "driver", facts->driver,
                     "checksum_offload", facts->checks_checksums, "rss", facts->has_rss);
}

bool route_server(struct request *request, struct error *error)
{
    struct daemon *daemon = request->daemon;
    const struct dataplane_settings *settings = daemon->registry->settings;
    json_t *udp = json_array(), *catalog = json_array(), *layouts = json_array();
    pthread_rwlock_rdlock(&daemon->registry->state);
    for (unsigned i = 0; i < settings->listener_count; i++) {
        const struct message_format *format = &settings->formats.of[i];
        json_array_append_new(udp,
                              json_pack("{s:s,s:i,s:s,s:s?,s:s*}", "address",
                                        endpoint_format(daemon->registry->facts.listeners[i]).string, "max_datagram",
                                        (int)daemon->registry->facts.max_datagram, "format",
                                        message_format_name(format), "type", format->type_length ? format->type : NULL,
                                        "records", *format->records ? format->records : NULL));
    }
    for (size_t i = 0; i < catalog_count(daemon->registry->catalog); i++) {
        const struct declaration *declared = catalog_at(daemon->registry->catalog, i);
        const struct declaration_source *source = &declared->source;
        if (!declared->layout)
            json_array_append_new(catalog, declaration_json(source, fields_json(source->fields, source->field_count)));
        else if (declared->current == declared)
            json_array_append_new(layouts, type_json(declared));
    }
    json_t *dataplane = json_pack("{s:b,s:o,s:I}", "running", daemon->registry->link != NULL, "pid",
                                  daemon->registry->link ? json_integer(link_pid(daemon->registry->link)) : json_null(),
                                  "epoch", (json_int_t)daemon->registry->epoch);
    json_t *json =
        json_pack("{s:s,s:s,s:o,s:s,s:s,s:o,s:i,s:i,s:i,s:o,s:o}", "version", TRAWL_VERSION, "port",
                  port_kind_name(settings->port.kind), "udp", udp, "clock",
                  settings->clock == CLOCK_KIND_EVENT ? "event" : "arrival", "time",
                  settings->time_path[0] ? settings->time_path : "ts", "lateness", json_duration(settings->lateness),
                  "cores", (int)daemon->registry->facts.cores, "lanes", (int)daemon->registry->facts.lanes, "shards",
                  (int)daemon->registry->facts.shards, "dataplane", dataplane, "catalog", catalog);
    json_object_set_new(json, "layouts", layouts);
    json_object_set_new(json, "by_source", json_boolean(settings->watermarks.by_source));
    json_object_set_new(json, "source", json_text_or_null(text_of(settings->watermarks.source_path)));
    json_object_set_new(json, "idle",
                        settings->watermarks.idle ? json_duration(settings->watermarks.idle) : json_null());
    json_object_set_new(json, "link", link_json(daemon));
    json_object_set_new(json, "event_log", json_boolean(settings->event_log));
    pthread_rwlock_unlock(&daemon->registry->state);
    return respond_json(request, 200, json, error);
}

bool route_flow(struct request *request, struct error *error)
{
    struct daemon *daemon = request->daemon;
    struct collected counts = collector_counts(daemon->collector);
    pthread_rwlock_rdlock(&daemon->registry->state);
    /* Half of the queue, since the kernel gives back a socket's room late and in lumps. */
    json_int_t window =
        (daemon->registry->facts.buffer_bytes ? daemon->registry->facts.buffer_bytes
                                              : (json_int_t)daemon->registry->facts.backlog * DATAGRAM_CHARGE) /
        2;
    pthread_rwlock_unlock(&daemon->registry->state);
    uint64_t received = daemon->registry->settings->port.kind == PORT_SOCKET ? counts.totals.of[TOTAL_packets_received]
                                                                             : counts.udp_datagrams;
    const uint64_t *of = counts.totals.of;
    uint64_t work = of[TOTAL_events_received] + of[TOTAL_shard_messages] + of[TOTAL_rule_limit];
    return respond_json(request, 200,
                        json_pack("{s:I,s:I,s:I,s:I}", "datagrams_received", (json_int_t)received, "datagrams_dropped",
                                  (json_int_t)counts.totals.of[TOTAL_port_overflow], "window_bytes", window,
                                  "work_done", (json_int_t)work),
                        error);
}

static void set_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name, json_integer((json_int_t)count));
}

static json_t *flagged_json(const struct rule *rule, const struct rule_stats *stats)
{
    struct buffer limits = {0};
    write_rule_limits(&limits, stats);
    json_t *json =
        json_pack("{s:o,s:o,s:o}", "name", json_text(rule_name(rule)), "owner", json_text_or_null(rule_owner(rule)),
                  "limits", json_loadb(limits.data, limits.length, 0, NULL));
    buffer_free(&limits);
    return json;
}

static void add_flagged_rules(struct daemon *daemon, json_t *stats)
{
    struct rule_stats *flagged = NULL;
    size_t count = 0;
    struct error error;
    if (!rule_stats_read(daemon->registry, RULES_FLAGGED, 0, &flagged, &count, &error))
        count = 0;
    json_t *list = json_array();
    for (size_t i = 0; i < LESSER(count, MAX_FLAGGED_SHOWN); i++) {
        const struct rule *rule = rule_index_find_id(&daemon->registry->rules, flagged[i].id);
        if (rule)
            json_array_append_new(list, flagged_json(rule, &flagged[i]));
    }
    free(flagged);
    set_count(stats, "rules_flagged", count);
    json_object_set_new(stats, "flagged_rules", list);
}

static void add_rule_counts(struct daemon *daemon, enum stats_effort effort, json_t *stats)
{
    pthread_rwlock_rdlock(&daemon->registry->state);
    size_t types = 0;
    for (size_t i = 0; i < catalog_count(daemon->registry->catalog); i++)
        types += catalog_at(daemon->registry->catalog, i)->version == 1;
    set_count(stats, "rules", daemon->registry->rules.by_id.count);
    set_count(stats, "types", types);
    set_count(stats, "subscriptions", daemon->registry->subscriptions.count);
    set_count(stats, "dataplane_restarts", daemon->registry->restarts);
    if (effort == STATS_IN_FULL)
        add_flagged_rules(daemon, stats);
    pthread_rwlock_unlock(&daemon->registry->state);
}

static void add_delivery_counts(struct daemon *daemon, const struct collected *counts, json_t *stats, json_t *drops)
{
    struct store_stats store = store_stats(daemon->registry->store);
    struct push_status pushed = pusher_totals(daemon->pusher);
    set_count(stats, "notifications_stored", store.stored);
    set_count(stats, "notifications_pushed", pushed.delivered);
    set_count(stats, "push_failures", pushed.failures);
    set_count(stats, "notifications_set_aside", pushed.set_aside);
    set_count(stats, "requests_refused", daemon->requests_refused);
    set_count(stats, "notifications_kept", store.count);
    set_count(stats, "notifications_held", store.held_bytes ? store.held + counts->gathered : 0);
    set_count(stats, "notifications_expired", store.expired);
    set_count(stats, "store_bytes", store.bytes);
    set_count(stats, "store_syncs", store.syncs);
    set_count(drops, "disk_full", store.dropped_disk_full + counts->not_held);
    set_count(drops, "store_failed", store.dropped_failed);
    set_count(drops, "push_expired", pushed.expired);
    set_count(drops, "push_refused", failed_matches_dropped(pusher_failed_matches(daemon->pusher)));
    struct courier_stats replies = courier_stats(daemon->courier);
    set_count(stats, "agent_replies", replies.of[COURIER_DELIVERED]);
    set_count(stats, "agent_replies_waiting", replies.waiting);
    set_count(stats, "agent_reply_failures", replies.of[COURIER_FAILURES]);
    set_count(drops, "agent_reply_expired", replies.of[COURIER_EXPIRED]);
    set_count(drops, "agent_reply_refused", replies.of[COURIER_REFUSED]);
    set_count(drops, "agent_reply_unsent", replies.of[COURIER_UNSENT]);
    set_count(drops, "agent_absent", replies.of[COURIER_RETURNED]);
}

static void add_replay_counts(struct daemon *daemon, json_t *stats)
{
    struct checkpoint_stats checkpoints = checkpointer_stats(daemon->checkpointer);
    set_count(stats, "checkpoints", checkpoints.taken);
    set_count(stats, "checkpoint_bytes", checkpoints.bytes);
    set_count(stats, "recovery_events", checkpoints.replayed);
    set_count(stats, "history_queries", daemon->queries);
}

static void add_log_counts(struct daemon *daemon, const struct totals *totals, json_t *stats, json_t *drops)
{
    struct store_stats store = store_stats(daemon->registry->store);
    struct event_log_extent log = event_log_extent(daemon->registry->store);
    set_count(stats, "events_logged", store.events_logged);
    set_count(stats, "log_messages_kept", log.end - log.first);
    set_count(stats, "log_messages_expired", store.messages_expired);
    set_count(stats, "log_bytes", log.bytes);
    set_count(drops, "not_logged", totals->of[TOTAL_not_logged] + store.events_dropped);
}

json_t *stats_json(struct daemon *daemon, enum stats_effort effort)
{
    bool in_full = effort == STATS_IN_FULL;
    struct collected counts = (in_full ? collector_caught_up_counts : collector_counts)(daemon->collector);
    json_t *stats = json_object(), *drops = json_object();
    for (int total = 0; total < TOTAL_COUNT; total++)
        set_count(total_descriptions[total].kind == TOTAL_KIND_TRAFFIC ? stats : drops, total_descriptions[total].name,
                  counts.totals.of[total]);
    set_count(drops, "dataplane_died", counts.lost);
    add_delivery_counts(daemon, &counts, stats, drops);
    add_log_counts(daemon, &counts.totals, stats, drops);
    add_replay_counts(daemon, stats);
    add_rule_counts(daemon, effort, stats);
    if (in_full)
        sources_add_stats(daemon, stats);
    struct replication *replication = daemon->registry->replication;
    if (replication)
        replication->add_stats(replication, stats, drops);
    set_count(stats, "uptime_s", (uint64_t)((clock_monotonic() - daemon->started) / SECOND));
    json_object_set_new(stats, "drops", drops);
    return stats;
}

bool route_stats(struct request *request, struct error *error)
{
    return respond_json(request, 200, stats_json(request->daemon, STATS_IN_FULL), error);
}
