#include "ctl/cluster/proposal.h"

#include "ctl/cluster/cluster.h"
#include "ctl/cluster/relay.h"
#include "ctl/registry/change.h"
#include "storage/replica.h"

#include <stdlib.h>

/* ---- Proposing ---- */

static void begin_change(struct replication *self)
{
    struct proposal *proposal = (struct proposal *)self;
    struct config *config = cluster_config(proposal->daemon->cluster);
    pthread_mutex_lock(&proposal->lock);
    proposal->revision = 0;
    proposal->is_current =
        config ? config_catch_up(config, &proposal->obstacle) : error_set(&proposal->obstacle, "this node is starting");
}

static uint64_t base_generation(struct replication *self)
{
    struct proposal *proposal = (struct proposal *)self;
    return proposal->base = proposal->is_current ? config_revision(cluster_config(proposal->daemon->cluster)) : 0;
}

static void end_change(struct replication *self)
{
    struct proposal *proposal = (struct proposal *)self;
    uint64_t revision = proposal->revision;
    pthread_mutex_unlock(&proposal->lock);
    if (revision)
        cluster_spread(proposal->daemon->cluster, revision);
}

/* What no dataplane would load must not reach the other nodes, which cannot refuse it. */
static bool try_rules(const struct change *change, struct error *error)
{
    struct ruleset_change rules = {change->generation, change->unit ? change->unit->catalog : NULL,
                                   (const struct rule_install *)change->installs.data,
                                   change->installs.length / sizeof(struct rule_install)};
    if (!rules.install_count)
        return true;
    struct pipeline_options options = pipeline_default_options();
    options.prefilter = false;
    struct pipeline *pipeline = pipeline_create(&options, error);
    bool loaded = pipeline && pipeline_change(pipeline, &rules, error);
    if (pipeline && !loaded)
        error->code = FAILURE_BAD_RULES;
    pipeline_destroy(pipeline);
    return loaded;
}

static void list_stateful(const struct change *change, struct buffer *out)
{
    const struct rule_update *updates = (const struct rule_update *)change->updates.data;
    struct buffer ids = {0};
    for (size_t i = 0; i < change->updates.length / sizeof *updates; i++)
        if (updates[i].digest.has_state)
            buffer_add(&ids, &updates[i].rule->id, sizeof(uint64_t));
    size_t count = ids.length / sizeof(uint64_t);
    if (count)
        qsort(ids.data, count, sizeof(uint64_t), rule_id_compare);
    for (size_t i = 0; i < count; i++)
        field_put_number(out, ((const uint64_t *)ids.data)[i]);
    out->failed |= ids.failed;
    buffer_free(&ids);
}

static bool store_in_cluster(struct proposal *proposal, struct change *change, struct error *error)
{
    struct daemon *daemon = proposal->daemon;
    struct buffer stateful = {0}, writes = {0};
    list_stateful(change, &stateful);
    uint64_t subscription = replica_export(change->batch, &writes), revision = 0;
    struct config_change record = {change->generation, daemon->registry->last_rule, daemon->registry->last_subscription,
                                   buffer_text(&stateful), buffer_text(&writes)};
    bool whole = !stateful.failed && !writes.failed;
    enum bus_result result =
        whole ? config_propose(cluster_config(daemon->cluster), &record, subscription, &revision, error) : BUS_FAILED;
    buffer_free(&stateful);
    buffer_free(&writes);
    if (result == BUS_OK) {
        proposal->revision = revision;
        return true;
    }
    if (result == BUS_CONFLICT)
        return error_set_code(error, FAILURE_RACED, "another node made a change at the same moment; try again");
    return whole ? error_set_code(error, FAILURE_UNAVAILABLE,
                                  "the cluster did not answer, so the change may or may not have been made: %.300s",
                                  error->message)
                 : error_no_memory(error);
}

static bool propose(struct replication *self, struct change *change, struct error *error)
{
    struct proposal *proposal = (struct proposal *)self;
    if (!proposal->base)
        return error_set_code(
            error, FAILURE_UNAVAILABLE,
            "rules and subscriptions cannot change while this node is cut off from the cluster: %.300s",
            proposal->obstacle.message);
    if (change->grows && !change->registry->link)
        return failure_no_dataplane(error);
    return try_rules(change, error) && store_in_cluster(proposal, change, error);
}

static bool send_rules(struct replication *self, struct change *change, struct ruleset_change rules,
                       struct error *error)
{
    return draining_send(((struct proposal *)self)->daemon, change, rules, error);
}

static void changed(struct replication *self)
{
    relay_review(((struct proposal *)self)->daemon->relay);
}

static void settle(struct replication *self)
{
    cluster_settle(((struct proposal *)self)->daemon->cluster);
}

struct replication *proposal_init(struct proposal *proposal, struct daemon *daemon)
{
    *proposal = (struct proposal){
        {.begin_change = begin_change, base_generation, propose, send_rules, changed, end_change, settle},
        daemon,
        PTHREAD_MUTEX_INITIALIZER};
    return &proposal->replication;
}

/* ---- Adopting: the timeline of rules with state ---- */

struct chronicle {
    struct timeline *timeline;
    uint32_t generation;
    bool drops_state;
    struct buffer stateful; /* ids, ascending */
    struct rule_index rules;
    struct recompiler recompiler;
};

static bool chronicle_catalog(void *context, struct text bytes, struct error *error)
{
    struct chronicle *chronicle = context;
    struct catalog *catalog = catalog_read(bytes, error);
    bool added = catalog && timeline_add_catalog(chronicle->timeline, chronicle->generation, catalog, error);
    catalog_free(catalog);
    return added;
}

static bool chronicle_removal(void *context, uint64_t id, UNUSED struct error *error)
{
    struct chronicle *chronicle = context;
    timeline_end_rule(chronicle->timeline, id, chronicle->generation);
    return true;
}

static bool chronicle_rule(void *context, const struct stored_rule *stored, struct error *error)
{
    struct chronicle *chronicle = context;
    if (stored->version != chronicle->generation)
        return true;
    timeline_end_rule(chronicle->timeline, stored->id, chronicle->generation);
    if (!chronicle->stateful.length ||
        !bsearch(&stored->id, chronicle->stateful.data, chronicle->stateful.length / sizeof stored->id,
                 sizeof stored->id, rule_id_compare))
        return true;
    struct rule *rule = rule_index_create(&chronicle->rules, stored->id, stored->name, stored->owner);
    return rule ? recompiler_add(&chronicle->recompiler, rule, stored->source, error) : error_no_memory(error);
}

static bool chronicle_program(void *context, struct rule *rule, const struct program *program, struct error *error)
{
    struct chronicle *chronicle = context;
    struct rule_install install = {rule->id, chronicle->generation, rule_name(rule), program};
    return timeline_add_rule(chronicle->timeline, &install, rule_owner(rule), !chronicle->drops_state, error);
}

static bool extend_timeline(struct daemon *daemon, const struct config_change *record, struct error *error)
{
    struct chronicle chronicle = {cluster_timeline(daemon->cluster), record->generation, record->drops_state};
    if (timeline_reached(chronicle.timeline) >= record->generation)
        return true;
    if (!replica_visit(daemon->registry->store, record->writes,
                       &(struct replica_visitor){&chronicle, chronicle_catalog}, error))
        return false;
    for (struct fields in = {record->stateful}; in.rest.length && !in.damaged;)
        buffer_add(&chronicle.stateful, &(uint64_t){field_get_number(&in)}, sizeof(uint64_t));
    chronicle.recompiler = (struct recompiler){timeline_catalog(chronicle.timeline), chronicle_program, &chronicle};
    bool extended =
        (!chronicle.stateful.failed || error_no_memory(error)) &&
        replica_visit(daemon->registry->store, record->writes,
                      &(struct replica_visitor){&chronicle, NULL, chronicle_rule, chronicle_removal}, error) &&
        recompiler_flush(&chronicle.recompiler, error);
    if (extended)
        timeline_reach(chronicle.timeline, record->generation);
    recompiler_free(&chronicle.recompiler);
    rule_index_free(&chronicle.rules);
    buffer_free(&chronicle.stateful);
    return extended;
}

/* ---- Adopting: this node's own rules and subscriptions ---- */

static bool adopt_program(void *context, struct rule *rule, const struct program *program, UNUSED struct error *error)
{
    struct change *change = context;
    struct rule_install install = {rule->id, change->generation, rule_name(rule), program};
    struct rule_update update = {rule, rule_digest_of(program)};
    buffer_add(&change->installs, &install, sizeof install);
    buffer_add(&change->updates, &update, sizeof update);
    return true;
}

static bool adopt_rule(void *context, const struct stored_rule *stored, struct error *error)
{
    struct change *change = context;
    if (stored->version != change->generation)
        return true;
    struct rule *rule = rule_index_find_id(&change->registry->rules, stored->id);
    if (!rule && !(rule = rule_index_create(&change->new_rules, stored->id, stored->name, stored->owner)))
        return error_no_memory(error);
    return recompiler_add(&change->recompiler, rule, stored->source, error);
}

static bool adopt_removal(void *context, uint64_t id, struct error *error)
{
    struct change *change = context;
    struct rule *rule = rule_index_find_id(&change->registry->rules, id);
    return !rule || change_remove_rule(change, rule, error);
}

static bool adopt_subscription(void *context, const struct stored_subscription *stored, UNUSED uint64_t cursor,
                               struct error *error)
{
    struct change *change = context;
    free(change->subscription);
    change->subscription = subscription_copy(stored);
    return change->subscription || error_no_memory(error);
}

static bool adopt_ending(void *context, uint64_t id, struct error *error)
{
    struct change *change = context;
    struct stored_subscription *subscription = subscription_find(&change->registry->subscriptions, id);
    return !subscription || change_unsubscribe(change, subscription, error);
}

static bool adopt(struct daemon *daemon, struct change *change, const struct config_change *record, struct error *error)
{
    const struct catalog *catalog = timeline_catalog(cluster_timeline(daemon->cluster));
    change->by_agent = true; /* the node that made the change has told any agent */
    change->new_catalog = catalog_count(catalog) != catalog_count(daemon->registry->catalog);
    change->recompiler = (struct recompiler){catalog, adopt_program, change};
    if (!change->batch ||
        (change->new_catalog && !(change->unit = rdl_compile(TEXT(""), &(struct rdl_options){catalog}))))
        return error_no_memory(error);
    struct replica_visitor visitor = {change, NULL, adopt_rule, adopt_removal, adopt_subscription, adopt_ending};
    if (!replica_visit(daemon->registry->store, record->writes, &visitor, error) ||
        !recompiler_flush(&change->recompiler, error))
        return false;
    replica_import(change->batch, record->writes);
    daemon->registry->last_rule = GREATER(daemon->registry->last_rule, record->last_rule);
    daemon->registry->last_subscription = GREATER(daemon->registry->last_subscription, record->last_subscription);
    return change_commit(change, error);
}

bool proposal_adopt(void *context, const struct config_change *record, struct error *error)
{
    struct daemon *daemon = context;
    if (!extend_timeline(daemon, record, error))
        return false;
    struct change change;
    change_begin_adopted(&change, daemon->registry, record->generation);
    bool adopted = record->generation <= daemon->registry->generation || adopt(daemon, &change, record, error);
    change_end(&change);
    return adopted;
}
