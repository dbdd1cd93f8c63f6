/* Listing, showing and explaining rules. A list can have a million lines, so these write their JSON directly. */
#include "base/alloc.h"
#include "base/scope.h"
#include "codec/json.h"
#include "ctl/api/internal.h"
#include "ctl/registry/chains.h"
#include "ctl/registry/disabling.h"
#include "ctl/registry/rule_stats.h"
#include "matcher/explain/explain.h"
#include "storage/rule_counts.h"

#include <inttypes.h>
#include <stdlib.h>

/* About how many rules the dataplane can report in bulk, in the time of one question about one. */
#define RULES_WALKED_PER_QUESTION 200

static void write_time_or_null(struct buffer *out, bool is_known, nanos time)
{
    buffer_add_string(out, is_known ? "\"" : "null");
    if (is_known) {
        timestamp_write(out, time);
        buffer_add_char(out, '"');
    }
}

/* Leaves the object open. */
static void write_rule(struct buffer *out, const struct registry *registry, const struct rule *rule,
                       const struct rule_stats *stats)
{
    struct value owner = rule->owner_length ? value_string(rule_owner(rule)) : value_unknown();
    /* The matcher's own count is only of this run, but it has the newest matches, which are not yet stored. */
    struct rule_count stored = store_rule_count(registry->store, rule->id, rule->version);
    uint64_t matches = GREATER(stats->matches, stored.count);
    buffer_add_text(out, TEXT("{\"name\":"));
    json_write_string(out, rule_name(rule));
    buffer_add_text(out, TEXT(",\"owner\":"));
    json_write_value(out, &owner);
    buffer_printf(out,
                  ",\"id\":%" PRIu64 ",\"version\":%" PRIu32 ",\"kind\":\"%s\",\"matches\":%" PRIu64
                  ",\"suppressed\":%" PRIu64 ",\"held\":%" PRIu64 ",\"memory\":%" PRIu64 ",\"skipped\":%" PRIu64
                  ",\"late\":%" PRIu64 ",\"unfit\":%" PRIu64 ",\"misused_lists\":%" PRIu64 ",\"withheld\":%" PRIu64
                  ",\"warming_up\":%s,\"warming_until\":",
                  rule->id, rule->version, rule_kind_name(rule->digest.kind), matches, stats->suppressed, stats->held,
                  stats->memory, stats->skipped, stats->late, stats->unfit, stats->misused_lists, stats->withheld,
                  stats->warm_at ? "true" : "false");
    write_time_or_null(out, stats->warm_at && rule_stats_warm_at(stats) != NANOS_MAX, rule_stats_warm_at(stats));
    buffer_printf(out, ",\"enabled\":%s,\"last_match\":", rule->digest.is_disabled ? "false" : "true");
    write_time_or_null(out, stored.latest != NANOS_MIN, stored.latest);
    buffer_add_text(out, TEXT(",\"limits\":"));
    write_rule_limits(out, stats);
    const struct value *labels = rule_index_labels(&registry->rules, rule);
    if (labels) {
        buffer_add_text(out, TEXT(",\"labels\":"));
        json_write_value(out, labels);
    }
}

/* With either lock held. A dataplane that is down has no statistics, and that is no error. */
static bool get_stats(struct registry *registry, enum rule_selection selection, uint64_t id, struct rule_stats **stats,
                      size_t *count, struct error *error)
{
    if (registry->link && rule_stats_read(registry, selection, id, stats, count, error))
        return true;
    *stats = NULL;
    *count = 0;
    return !registry->link || error->code == FAILURE_UNAVAILABLE;
}

struct rule_list {
    struct stream stream;
    struct registry *registry;
    uint64_t *ids;            /* of the rules that there were at the request, ascending */
    struct rule_stats *stats; /* by ascending id too */
    size_t id_count, stats_count, next_id, next_stats;
};

static bool fill_list(struct stream *stream, struct buffer *out)
{
    static const struct rule_stats none;
    struct rule_list *list = CONTAINER_OF(stream, struct rule_list, stream);
    HOLD_READ_LOCK(&list->registry->state);
    while (list->next_id < list->id_count && out->length < STREAM_PART_BYTES) {
        const struct rule *rule = rule_index_find_id(&list->registry->rules, list->ids[list->next_id++]);
        if (!rule)
            continue;
        while (list->next_stats < list->stats_count && list->stats[list->next_stats].id < rule->id)
            list->next_stats++;
        bool known = list->next_stats < list->stats_count && list->stats[list->next_stats].id == rule->id;
        write_rule(out, list->registry, rule, known ? &list->stats[list->next_stats] : &none);
        buffer_add_text(out, TEXT("}\n"));
    }
    return list->next_id < list->id_count;
}

static void free_list(struct stream *stream)
{
    struct rule_list *list = CONTAINER_OF(stream, struct rule_list, stream);
    free(list->ids);
    free(list->stats);
    free(list);
}

/* Asking for each of a few spares the dataplane a walk over all. */
static bool get_stats_of_each(struct rule_list *list, struct error *error)
{
    list->stats = calloc(list->id_count + 1, sizeof *list->stats);
    if (!list->stats)
        return error_no_memory(error);
    for (size_t i = 0; i < list->id_count; i++) {
        struct rule_stats *stats;
        size_t count;
        if (!get_stats(list->registry, RULES_ONE, list->ids[i], &stats, &count, error))
            return false;
        if (count)
            list->stats[list->stats_count++] = *stats;
        free(stats);
    }
    return true;
}

static bool take_snapshot(struct rule_list *list, const struct request *request, uint64_t *total, struct error *error)
{
    HOLD_READ_LOCK(&list->registry->state);
    struct rule_page page = {0};
    bool chosen = rule_page_choose(request, UINT64_MAX, UINT64_MAX, &page, error);
    list->ids = page.ids.items;
    list->id_count = page.ids.count;
    *total = page.total;
    if (chosen && list->id_count <= list->registry->rules.by_id.count / RULES_WALKED_PER_QUESTION)
        return get_stats_of_each(list, error);
    return chosen && get_stats(list->registry, RULES_ALL, 0, &list->stats, &list->stats_count, error);
}

bool route_list_rules(struct request *request, struct error *error)
{
    struct rule_list *list = NEW(struct rule_list, error, {fill_list, free_list}, registry_of(request));
    if (!list)
        return false;
    uint64_t total;
    if (!take_snapshot(list, request, &total, error)) {
        free_list(&list->stream);
        return false;
    }
    if (list->stats_count)
        qsort(list->stats, list->stats_count, sizeof *list->stats, rule_id_compare);
    if (!respond_stream(request, JSON_LINES_TYPE, &list->stream, error))
        return false;
    respond_header(request, "Trawl-Total", FORMATTED("%" PRIu64, total));
    return true;
}

typedef bool rule_writer_fn(struct buffer *out, struct registry *registry, struct rule *rule, struct text source,
                            struct error *error);

static bool write_shown(struct buffer *out, struct registry *registry, struct rule *rule, struct text source,
                        struct error *error)
{
    struct rule_stats *stats;
    size_t count;
    if (!get_stats(registry, RULES_ONE, rule->id, &stats, &count, error))
        return false;
    write_rule(out, registry, rule, count ? stats : &(struct rule_stats){0});
    free(stats);
    buffer_add_text(out, TEXT(",\"source\":"));
    json_write_string(out, source);
    return true;
}

static void write_view(struct buffer *out, const char *member, const struct explain_request *request,
                       void (*explain)(struct buffer *, const struct explain_request *))
{
    SCOPED(buffer) text = {0};
    explain(&text, request);
    buffer_printf(out, ",\"%s\":", member);
    json_write_string(out, buffer_text(&text));
    out->failed |= text.failed;
}

static bool write_explained(struct buffer *out, struct registry *registry, struct rule *rule, struct text source,
                            struct error *error)
{
    struct rule_sharing sharing;
    bool live =
        registry->link && !rule->digest.is_disabled && link_rule_sharing(registry->link, rule->id, &sharing, error);
    SCOPED(recompiler) recompiler = {registry->catalog};
    if (!recompiler_add(&recompiler, rule, source, error) || !recompiler_flush(&recompiler, error))
        return false;
    struct explain_request request = {rule_name(rule), recompiler.installs.items->program, rdl_write_expr,
                                      live ? &sharing : NULL, .has_home = rule->home};
    SCOPED(buffer) feeders = {0};
    if (!chains_describe(&registry->rules, registry->catalog, request.program, &feeders, &request.depth, error))
        return false;
    request.feeders = buffer_text(&feeders);
    request.home = rule->home ? shard_of_partition(rule->home - 1U, registry->settings->partitions) : 0;
    buffer_add_text(out, TEXT("{\"name\":"));
    json_write_string(out, request.name);
    write_view(out, "text", &request, explain_rule);
    write_view(out, "dot", &request, explain_rule_dot);
    return true;
}

static bool answer_about_rule(struct request *request, rule_writer_fn *write, struct error *error)
{
    struct registry *registry = registry_of(request);
    SCOPED(buffer) copy = {0}, out = {0};
    struct stored_rule stored;
    /* Only between changes do the stored source, the catalog and the rule index agree. It also keeps `link` in place.
     */
    pthread_mutex_lock(&registry->changing);
    struct rule *rule = rule_index_require(&registry->rules, request->name, request_query(request, "owner"), error);
    bool written = rule && store_get_rule(registry->store, rule->id, &copy, &stored, error) &&
                   write(&out, registry, rule, stored_rule_text(&stored), error);
    pthread_mutex_unlock(&registry->changing);
    buffer_add_text(&out, TEXT("}\n"));
    return written && respond_bytes(request, 200, JSON_TYPE, &out, error);
}

bool route_show_rule(struct request *request, struct error *error)
{
    return answer_about_rule(request, write_shown, error);
}

bool route_explain_rule(struct request *request, struct error *error)
{
    return answer_about_rule(request, write_explained, error);
}
