#include "ctl/registry/loading.h"

#include "base/scope.h"
#include "ctl/registry/tables/tables.h"
#include "ctl/registry/udp_routes.h"

#include <inttypes.h>
#include <malloc.h>

static bool read_rule(void *context, const struct stored_rule *stored, struct error *error)
{
    struct loading *loading = context;
    struct registry *registry = loading->registry;
    struct rule *rule = rule_index_find_id(&registry->rules, stored->id);
    if (!rule) {
        rule = rule_index_create(&registry->rules, stored->id, stored->name, stored->owner);
        if (!rule)
            return error_no_memory(error);
        rule->version = stored->version;
        rule->seeded = stored->seeded;
        rule->home = stored->home;
    }
    return recompiler_add(&loading->compiled, rule, stored->source, error);
}

static bool take_rule(void *context, struct rule *rule, const struct program *program, struct error *error)
{
    struct loading *loading = context;
    struct rule_index *rules = &loading->registry->rules;
    if (!VECTOR_ADD(&loading->compiled.installs, rule_install_of(rule, program)))
        return error_no_memory(error);
    /* After a restart it is known already, and other threads are reading it. */
    if (rule->digest.type_bits)
        return true;
    rule->digest = rule_digest_of(program);
    rule->digest.has_state |= rule->home > 0;
    return (rule_index_set_labels(rules, rule, program) && rule_index_set_link(rules, rule, program)) ||
           error_no_memory(error);
}

static bool send_subscriptions(const struct loading *loading, struct error *error)
{
    const struct registry *registry = loading->registry;
    SCOPED(udp_routes) routes = {0};
    struct error refusal;
    const struct stored_subscription *subscription;
    TABLE_EACH (subscription, &registry->subscriptions) {
        if (target_kind_of(subscription->target) != TARGET_UDP || subscription_has_expired(subscription, clock_wall()))
            continue;
        if (subscription_allowed(subscription, registry->targets.allowed, &refusal))
            udp_routes_include(&routes, subscription);
        else
            log_line("subscription %" PRIu64 " gets nothing: %s", subscription->id, refusal.message);
    }
    if (!udp_routes_expand(&routes, &registry->rules, error))
        return false;
    for (const struct udp_route *route = routes.all.items; route && route < routes.all.items + routes.all.count;
         route++)
        if (!udp_route_send(loading->link, route, &refusal))
            log_line("subscription %" PRIu64 " gets nothing: %s", route->subscription->id, refusal.message);
    return true;
}

static void send_all(void *context)
{
    struct loading *loading = context;
    const struct registry *registry = loading->registry;
    struct ruleset_change rules = {(uint32_t)registry->generation, registry->catalog, loading->compiled.installs.items,
                                   loading->compiled.installs.count, .table_edits = buffer_text(&loading->table_edits)};
    loading->is_loaded = link_change(loading->link, &rules, &loading->failure);
    buffer_free(&loading->table_edits);
    loading->is_loaded = loading->is_loaded && send_subscriptions(loading, &loading->failure);
}

bool loading_begin(struct loading *loading, struct error *error)
{
    struct registry *registry = loading->registry;
    loading->compiled = (struct recompiler){registry->catalog, take_rule, loading};
    return (store_each_rule(registry->store, read_rule, loading, error) &&
            recompiler_flush(&loading->compiled, error) &&
            tables_write_all(registry->tables, &loading->table_edits, error) &&
            thread_start(&loading->sender, "loader", send_all, loading, error)) ||
           error_wrap(error, "cannot load the stored rules");
}

bool loading_wait(struct loading *loading, struct error *error)
{
    thread_stop(&loading->sender);
    if (loading->is_loaded)
        return true;
    *error = loading->failure;
    return error_wrap(error, "cannot load the stored rules");
}

void loading_free(struct loading *loading)
{
    thread_stop(&loading->sender);
    buffer_free(&loading->table_edits);
    recompiler_free(&loading->compiled);
    malloc_trim(0);
}
