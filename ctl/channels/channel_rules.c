#include "ctl/channels/channel_rules.h"

#include "base/events/rule_id.h"
#include "base/scope.h"

static bool check_compiles(const struct registry *registry, const struct path *path, struct text text,
                           struct error *error)
{
    SCOPED(buffer) source = {0};
    path_write_rule(&source, path);
    struct rdl_unit *unit =
        source.failed ? NULL : rdl_compile(buffer_text(&source), &(struct rdl_options){.known = registry->catalog});
    if (!unit)
        return error_no_memory(error);
    bool sound = !unit->diagnostic_count || error_set_code(error, FAILURE_BAD_REQUEST, "channel %.*s: %.350s",
                                                           BRIEFLY(text), unit->diagnostics[0].message);
    rdl_unit_free(unit);
    return sound;
}

bool channel_parse(const struct registry *registry, struct text text, struct path *path, struct error *error)
{
    if (path_parse(text, registry->catalog, path, error))
        return check_compiles(registry, path, text, error);
    return error_recode(error, FAILURE_BAD_REQUEST);
}

bool change_open_channel(struct change *change, struct text text, uint64_t *rule, struct error *error)
{
    struct path path;
    if (!channel_parse(change->registry, text, &path, error))
        return false;
    SCOPED(buffer) source = {0};
    path_write_rule(&source, &path);
    change->opens_channel = true;
    bool opened = (!source.failed || error_no_memory(error)) &&
                  change_compile(change, buffer_text(&source), false, error) &&
                  change_add_rules(change, TEXT(CHANNEL_OWNER), true, error);
    if (opened)
        *rule = change_rule_id(change, change->unit->rules[0].name, TEXT(CHANNEL_OWNER));
    return opened;
}

static struct rule *channel_rule_of(const struct registry *registry, const struct stored_subscription *subscription,
                                    uint32_t index)
{
    uint64_t id = subscription->rules[index];
    return rule_id_is_channel(id) ? rule_index_find_id(&registry->rules, id) : NULL;
}

/* Lists the channels' rules of a subscription. */
static bool gather(const struct change *change, const struct stored_subscription *subscription,
                   struct rule_index *rules)
{
    for (uint32_t i = 0; i < subscription->rule_count; i++) {
        struct rule *rule = channel_rule_of(change->registry, subscription, i);
        if (rule && !rule_index_find_id(rules, rule->id) && !rule_index_add(rules, rule))
            return false;
    }
    return true;
}

bool channel_rules_remove_unused(UNUSED void *context, struct change *change, struct error *error)
{
    struct rule_index left = {0}, kept = {0};
    bool going = true;
    const struct stored_subscription *subscription;
    TABLE_EACH (subscription, &change->ended)
        going = going && gather(change, subscription, &left);
    if (left.by_id.count)
        TABLE_EACH (subscription, &change->registry->subscriptions)
            going =
                going && (subscription_find(&change->ended, subscription->id) || gather(change, subscription, &kept));
    going = going || error_no_memory(error);
    struct rule *rule;
    TABLE_EACH (rule, &left.by_id)
        going = going && (rule_index_find_id(&kept, rule->id) || change_remove_rule(change, rule, error));
    rule_index_forget(&left);
    rule_index_forget(&kept);
    return going;
}

static struct channel *channel_of(struct channel_tree *tree, const struct rule *rule)
{
    struct path path;
    struct error ignored;
    struct channel *channel = tree_find(tree, rule_name(rule));
    return channel || !path_parse(rule_name(rule), NULL, &path, &ignored) ? channel
                                                                          : tree_add(tree, &path, true, &ignored);
}

void channels_count_subscribers(struct registry *registry, struct channel_tree *tree)
{
    struct channel *channel;
    TABLE_EACH (channel, &tree->by_path)
        channel->subscribers = 0;
    /* Until all are counted, none can be told to be unused, so none is displaced. */
    size_t limit = tree->limit;
    tree->limit = SIZE_MAX;
    HOLD_READ_LOCK(&registry->state);
    const struct stored_subscription *subscription;
    TABLE_EACH (subscription, &registry->subscriptions) {
        for (uint32_t i = 0; i < subscription->rule_count; i++) {
            const struct rule *rule = channel_rule_of(registry, subscription, i);
            if (rule && (channel = channel_of(tree, rule)))
                channel->subscribers++;
        }
    }
    tree->limit = limit;
}
