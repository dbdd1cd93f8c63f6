#include "ctl/cluster/timeline.h"

#include "base/alloc.h"
#include "base/id_table.h"
#include "base/scope.h"
#include "base/table.h"
#include "base/vector.h"
#include "dataplane/pipeline/resume.h"
#include "matcher/rete/shard.h"
#include "matcher/takeover.h"

#include <pthread.h>

/* Its program, name and owner follow it. */
struct version {
    struct rule_install install;
    struct text owner;
    const struct version *previous; /* of the same rule */
    uint32_t ended;                 /* UINT32_MAX while it is live */
};

struct catalog_version {
    uint32_t generation;
    struct catalog *catalog;
};

struct timeline {
    pthread_mutex_t lock; /* for the lists, the table and `ended`; all else in them stays as it was added */
    VECTOR(struct version *) versions; /* oldest first */
    VECTOR(struct catalog_version) catalogs;
    struct table newest; /* version of each rule */
    uint32_t changed;
    _Atomic uint32_t reached, last_change;
};

struct timeline *timeline_create(struct error *error)
{
    return NEW(struct timeline, error, PTHREAD_MUTEX_INITIALIZER);
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    for (size_t i = 0; i < timeline->versions.count; i++)
        free(timeline->versions.items[i]);
    for (size_t i = 0; i < timeline->catalogs.count; i++)
        catalog_free(timeline->catalogs.items[i].catalog);
    free(timeline->versions.items);
    free(timeline->catalogs.items);
    table_free(&timeline->newest);
    free(timeline);
}

bool timeline_add_catalog(struct timeline *timeline, uint32_t generation, const struct catalog *catalog,
                          struct error *error)
{
    struct catalog *copy = catalog_copy(catalog, error);
    if (!copy)
        return false;
    HOLD_LOCK(&timeline->lock);
    bool added = VECTOR_ADD(&timeline->catalogs, (struct catalog_version){generation, copy});
    if (!added)
        catalog_free(copy);
    timeline->changed = generation;
    return added || error_no_memory(error);
}

void timeline_end_rule(struct timeline *timeline, uint64_t id, uint32_t generation)
{
    struct version *version = id_table_find(&timeline->newest, id);
    if (!version || version->ended != UINT32_MAX || version->install.version >= generation)
        return;
    HOLD_LOCK(&timeline->lock);
    version->ended = timeline->changed = generation;
}

static struct text keep(struct buffer *room, struct text text)
{
    buffer_add_text(room, text);
    return (struct text){room->data + room->length - text.length, text.length};
}

bool timeline_add_rule(struct timeline *timeline, const struct rule_install *rule, struct text owner, bool takes_over,
                       struct error *error)
{
    struct version *last = id_table_find(&timeline->newest, rule->id);
    if (last && last->ended == UINT32_MAX)
        return true;
    size_t size = rule->program->size + rule->name.length + owner.length;
    struct version *version = malloc(sizeof *version + size);
    if (!version)
        return error_no_memory(error);
    struct buffer room = buffer_fixed(version + 1, size);
    *version = (struct version){*rule, .previous = last, .ended = UINT32_MAX};
    version->install.program =
        (const struct program *)keep(&room, (struct text){(const char *)rule->program, rule->program->size}).data;
    version->install.name = keep(&room, rule->name);
    version->install.seeded = takes_over && last && last->ended == rule->version;
    version->owner = keep(&room, owner);
    HOLD_LOCK(&timeline->lock);
    bool added = VECTOR_RESERVE(&timeline->versions, 1) && id_table_add(&timeline->newest, version) &&
                 VECTOR_ADD(&timeline->versions, version);
    if (added && last)
        id_table_remove(&timeline->newest, last);
    if (!added)
        free(version);
    timeline->changed = rule->version;
    return added || error_no_memory(error);
}

void timeline_reach(struct timeline *timeline, uint32_t generation)
{
    timeline->reached = generation;
    timeline->last_change = timeline->changed;
}

uint32_t timeline_reached(const struct timeline *timeline)
{
    return timeline->reached;
}

uint32_t timeline_last_change(const struct timeline *timeline)
{
    return timeline->last_change;
}

static bool is_live_in(const struct version *version, uint32_t generation)
{
    return version->install.version <= generation && version->ended > generation;
}

bool timeline_each_live(struct timeline *timeline, uint32_t generation,
                        bool (*visit)(void *context, const struct rule_install *rule), void *context)
{
    bool going = true;
    HOLD_LOCK(&timeline->lock);
    for (size_t i = 0; going && i < timeline->versions.count; i++)
        going = !is_live_in(timeline->versions.items[i], generation) ||
                visit(context, &timeline->versions.items[i]->install);
    return going;
}

bool timeline_has_state(struct timeline *timeline, uint64_t id, uint32_t from, uint32_t to)
{
    HOLD_LOCK(&timeline->lock);
    const struct version *version = id_table_find(&timeline->newest, id);
    while (version && version->install.version > to)
        version = version->previous;
    return version && version->ended > from;
}

uint32_t timeline_last_ending(struct timeline *timeline, uint32_t to)
{
    uint32_t last = 0;
    HOLD_LOCK(&timeline->lock);
    for (size_t i = 0; i < timeline->versions.count; i++)
        if (timeline->versions.items[i]->ended <= to)
            last = GREATER(last, timeline->versions.items[i]->ended);
    return last;
}

const struct catalog *timeline_catalog(const struct timeline *timeline)
{
    return timeline->catalogs.count ? timeline->catalogs.items[timeline->catalogs.count - 1].catalog : NULL;
}

/* ---- Applying ---- */

struct difference {
    struct catalog_version types; /* zeroed when they stay */
    VECTOR(struct version *) added;
    VECTOR(struct rule_install) installs;
    VECTOR(uint64_t) removals;
    struct table ended; /* the versions of those */
    struct buffer held; /* the state before the changes, if any rule takes some over */
    const struct handoff_channel *channel;
    struct buffer moved; /* likewise, but in all partitions, if any rule moves to this one */
};

static bool find_difference(struct timeline *timeline, uint32_t from, uint32_t to, struct difference *difference)
{
    bool whole = true;
    HOLD_LOCK(&timeline->lock);
    for (size_t i = 0; i < timeline->catalogs.count; i++)
        if (timeline->catalogs.items[i].generation > from && timeline->catalogs.items[i].generation <= to)
            difference->types = timeline->catalogs.items[i];
    for (size_t i = 0; whole && i < timeline->versions.count; i++) {
        struct version *version = timeline->versions.items[i];
        bool was_live = is_live_in(version, from), is_live = is_live_in(version, to);
        if (is_live && !was_live)
            whole = VECTOR_ADD(&difference->added, version) && VECTOR_ADD(&difference->installs, version->install);
        else if (was_live && !is_live)
            whole = VECTOR_ADD(&difference->removals, version->install.id) && id_table_add(&difference->ended, version);
    }
    return whole;
}

/* Installing an id that is live replaces the rule, so one that the first change installs is not removed as well. */
static size_t spare_replaced(struct difference *difference, size_t install_count)
{
    SCOPED(table) installed = {0};
    size_t kept = 0;
    for (size_t i = 0; difference->removals.count && i < install_count; i++)
        id_table_add(&installed, difference->added.items[i]);
    for (size_t i = 0; i < difference->removals.count; i++)
        if (!id_table_find(&installed, difference->removals.items[i]))
            difference->removals.items[kept++] = difference->removals.items[i];
    return kept;
}

/* Whether the version takes over state that other partitions have. */
static bool moves(const struct version *version)
{
    const struct rule_install *rule = &version->install;
    return rule->seeded && rule->home && rule->home != version->previous->install.home &&
           program_has_state(version->previous->install.program);
}

static unsigned home_of(const struct handoff_channel *channel, const struct version *version)
{
    return shard_of_partition(version->install.home - 1U, channel->partitions);
}

/* Every partition gives before it takes, so none waits for one that waits for it. */
static bool hand_over(struct pipeline_core *core, struct difference *difference, uint32_t generation,
                      struct error *error)
{
    const struct handoff_channel *channel = difference->channel;
    bool going = true, takes = false;
    for (unsigned to = 0; going && to < channel->partitions; to++) {
        SCOPED(buffer) ids = {0}, state = {0};
        for (size_t i = 0; i < difference->added.count; i++)
            if (moves(difference->added.items[i]) && home_of(channel, difference->added.items[i]) == to)
                buffer_add(&ids, &difference->added.items[i]->install.id, sizeof(uint64_t));
        takes |= ids.length && to == channel->partition;
        if (ids.length && to != channel->partition)
            pipeline_export_rules(core, (const uint64_t *)ids.data, ids.length / sizeof(uint64_t), &state);
        going = ids.failed || state.failed
                    ? error_no_memory(error)
                    : !state.length || channel->give(channel->context, generation, to, buffer_text(&state), error);
    }
    for (unsigned from = 0; going && takes && from < channel->partitions; from++)
        going =
            from == channel->partition || channel->take(channel->context, generation, from, &difference->moved, error);
    if (takes)
        buffer_add_text(&difference->moved, buffer_text(&difference->held));
    return going && (!difference->moved.failed || error_no_memory(error));
}

/* Gives rules that one change has installed the state of the versions that they replaced: those that `have_moved`
 * here, or else those that stay where they were. */
static bool take_over(struct pipeline_core *core, const struct difference *difference, struct version *const *versions,
                      size_t count, bool have_moved, struct error *error)
{
    VECTOR(struct rule_edit) edits = {0};
    bool going = true;
    for (size_t i = 0; going && i < count; i++) {
        const struct rule_install *rule = &versions[i]->install;
        const struct version *old = id_table_find(&difference->ended, rule->id);
        if (!old || moves(versions[i]) != have_moved ||
            (have_moved && (!difference->moved.length ||
                            home_of(difference->channel, versions[i]) != difference->channel->partition)))
            continue;
        going = !rule->seeded || VECTOR_ADD(&edits, (struct rule_edit){old->install, *rule}) || error_no_memory(error);
    }
    if (going && edits.count) {
        struct takeover *takeover = takeover_plan(edits.items, edits.count, error);
        struct takeover_input input = {buffer_text(have_moved ? &difference->moved : &difference->held),
                                       .has_clock = true, .clock = pipeline_progress(core).time};
        SCOPED(buffer) state = {0};
        going = takeover && takeover_merge(takeover, &input, &state, error) &&
                pipeline_import(core, buffer_text(&state), error);
        takeover_free(takeover);
    }
    free(edits.items);
    return going;
}

static bool export_if_needed(struct pipeline_core *core, struct difference *difference)
{
    bool is_needed = false;
    for (size_t i = 0; i < difference->installs.count; i++)
        is_needed |= difference->installs.items[i].seeded;
    if (is_needed && difference->removals.count)
        pipeline_export(core, ALL_PARTITIONS, &difference->held);
    return !difference->held.failed;
}

/* One change for each version, since a rule sees no event from before the change that installs it, and a checkpoint's
 * events are as old as the rules that hold them. */
static bool make_changes(struct pipeline *pipeline, struct pipeline_core *core, struct difference *difference,
                         uint32_t to, struct error *error)
{
    const struct rule_install *installs = difference->installs.items;
    size_t count = difference->installs.count, first = 0;
    if (!count && !difference->removals.count && !difference->types.catalog)
        return true;
    do {
        size_t end = first;
        while (end < count && installs[end].version == installs[first].version)
            end++;
        struct ruleset_change change = {count ? installs[first].version : to, NULL, count ? installs + first : NULL,
                                        end - first};
        if (!first) {
            change.catalog = difference->types.catalog;
            change.removals = difference->removals.items;
            change.removal_count = spare_replaced(difference, end);
        }
        struct version *const *versions = count ? difference->added.items + first : NULL;
        if (!pipeline_change(pipeline, &change, error) ||
            !take_over(core, difference, versions, change.install_count, false, error) ||
            !take_over(core, difference, versions, change.install_count, true, error))
            return false;
        for (; first < end; first++)
            ruleset_tag(pipeline_ruleset(pipeline), installs[first].id, difference->added.items[first]);
    } while (first < count);
    pipeline_compact(pipeline);
    return true;
}

static bool apply(struct timeline *timeline, struct pipeline *pipeline, struct pipeline_core *core, uint32_t from,
                  uint32_t to, const struct handoff_channel *channel, struct error *error)
{
    struct difference difference = {.channel = channel};
    bool applied = find_difference(timeline, from, to, &difference) && export_if_needed(core, &difference)
                       ? (!channel || hand_over(core, &difference, to, error)) &&
                             make_changes(pipeline, core, &difference, to, error)
                       : error_no_memory(error);
    table_free(&difference.ended);
    buffer_free(&difference.held);
    buffer_free(&difference.moved);
    free(difference.added.items);
    free(difference.installs.items);
    free(difference.removals.items);
    return applied;
}

/* The first generation after `from` and up to `to` in which a rule moves, or 0. */
static uint32_t next_move(struct timeline *timeline, uint32_t from, uint32_t to)
{
    HOLD_LOCK(&timeline->lock);
    for (size_t i = 0; i < timeline->versions.count; i++) {
        const struct version *version = timeline->versions.items[i];
        if (version->install.version > from && version->install.version <= to && moves(version))
            return version->install.version;
    }
    return 0;
}

/* Partitions may skip different generations, but all take part in each move. */
bool timeline_apply(struct timeline *timeline, struct pipeline *pipeline, struct pipeline_core *core, uint32_t from,
                    uint32_t to, const struct handoff_channel *channel, struct error *error)
{
    for (uint32_t move; channel && (move = next_move(timeline, from, to)); from = move)
        if (!apply(timeline, pipeline, core, from, move - 1, NULL, error) ||
            !apply(timeline, pipeline, core, move - 1, move, channel, error))
            return false;
    return apply(timeline, pipeline, core, from, to, NULL, error);
}

struct text timeline_owner(const struct notification *notification)
{
    return ((const struct version *)notification->tag)->owner;
}
