/* Reading and changing the channel tree. Subscriptions to channels are made as any others are. */
#include "ctl/channels/channels.h"
#include "base/scope.h"
#include "ctl/api/api.h"
#include "ctl/channels/channel_rules.h"

#include <math.h>

static json_t *reason_json(const struct channel_tree *tree, const struct channel *channel)
{
    if (channel_is_claimed(tree, channel))
        return json_string(channel->reason);
    return json_string(channel->subscribers      ? "it has a subscriber"
                       : channel->pinned         ? "it is pinned"
                       : channel->children.count ? "it leads to other channels"
                                                 : "it is unused, and will be pruned");
}

static json_t *channel_json(const struct registry *registry, const struct channel_tree *tree,
                            const struct channel *channel)
{
    struct path path;
    SCOPED(buffer) step = {0}, condition = {0};
    channel_path(channel, &path);
    step_write(&step, &channel->step);
    path_write_condition(&condition, &path);
    double rate = round(channel_rate(tree, channel) * 100) / 100;
    json_t *json =
        json_pack("{ss so so si so so sI sb ss? so}", "path", channel->path, "parent",
                  json_text_or_null(text_of(channel->parent->path)), "step", json_text(buffer_text(&step)), "depth",
                  (int)channel->length - 1, "where", json_text_or_null(buffer_text(&condition)), "rate",
                  registry->settings->event_log ? json_real(rate) : json_null(), "subscribers",
                  (json_int_t)channel->subscribers, "pinned", channel->pinned, "policy",
                  channel_is_claimed(tree, channel) ? channel->policy : NULL, "reason", reason_json(tree, channel));
    return json;
}

static bool parse_path(struct registry *registry, struct text text, bool must_compile, struct path *path,
                       struct error *error)
{
    HOLD_READ_LOCK(&registry->state);
    bool parsed =
        must_compile ? channel_parse(registry, text, path, error) : path_parse(text, registry->catalog, path, error);
    return parsed || error_recode(error, FAILURE_BAD_REQUEST);
}

/* A path as the tree shows it always works, even if its type has since become an alias. */
static struct channel *require_channel(struct registry *registry, const struct channel_tree *tree, struct text text,
                                       struct error *error)
{
    struct channel *channel = tree_find(tree, text);
    struct path path;
    if (channel || !parse_path(registry, text, false, &path, error))
        return channel;
    channel = channel_child(&tree->top, path.steps);
    for (size_t i = 1; channel && i < path.count; i++)
        channel = channel_child(channel, &path.steps[i]);
    if (!channel)
        error_format(error, FAILURE_NOT_FOUND, "there is no channel %.*s; see them with `trawlctl channel tree`",
                     BRIEFLY(text));
    return channel;
}

/* With a path, the channel and all below it. */
bool route_list_channels(struct request *request, struct error *error)
{
    struct api *api = api_of(request);
    struct channel_tree *tree = channels_lock(api->channels);
    const struct channel *first = &tree->top;
    if (request->name.length && !(first = require_channel(api->registry, tree, request->name, error))) {
        channels_unlock(api->channels);
        return false;
    }
    json_t *list = json_array();
    if (first->length)
        json_array_append_new(list, channel_json(api->registry, tree, first));
    for (const struct channel *below = first; (below = channel_next(below)) && below->length > first->length;)
        json_array_append_new(list, channel_json(api->registry, tree, below));
    json_t *answer = json_pack("{so sI sI sb}", "channels", list, "limit", (json_int_t)tree->limit, "refused",
                               (json_int_t)tree->refused, "sampling", api->registry->settings->event_log);
    channels_unlock(api->channels);
    return respond_json(request, 200, answer, error);
}

/* Unlocks the tree. `channel` is NULL after a failure. */
static bool pin_and_answer(struct request *request, struct channel_tree *tree, struct channel *channel, bool pinned,
                           unsigned status, struct error *error)
{
    struct api *api = api_of(request);
    if (channel)
        tree_pin(tree, channel, pinned);
    bool stored = channel && channels_commit(api->channels, error);
    json_t *answer = stored ? channel_json(api->registry, tree, channel) : NULL;
    channels_unlock(api->channels);
    return stored && respond_json(request, status, answer, error);
}

bool route_add_channel(struct request *request, struct error *error)
{
    json_auto_t *body = request_json(request, "path", error);
    struct text text;
    struct path path;
    if (!body || !request_member(body, "path", &text, error) ||
        !parse_path(registry_of(request), text, true, &path, error))
        return false;
    struct channel_tree *tree = channels_lock(api_of(request)->channels);
    struct channel *channel = tree_add(tree, &path, false, error);
    error->code = FAILURE_CONFLICT;
    return pin_and_answer(request, tree, channel, true, 201, error);
}

bool route_pin_channel(struct request *request, struct error *error)
{
    json_auto_t *body = request_json(request, "pinned", error);
    if (!body)
        return false;
    const json_t *member = json_object_get(body, "pinned");
    bool pinned = !json_is_false(member);
    if (member && !json_is_boolean(member))
        return error_set_code(error, FAILURE_BAD_REQUEST, "\"pinned\" must be true or false");
    struct channel_tree *tree = channels_lock(api_of(request)->channels);
    return pin_and_answer(request, tree, require_channel(registry_of(request), tree, request->name, error), pinned, 200,
                          error);
}

bool route_remove_channel(struct request *request, struct error *error)
{
    struct channels *channels = api_of(request)->channels;
    struct channel_tree *tree = channels_lock(channels);
    struct channel *channel = require_channel(registry_of(request), tree, request->name, error);
    size_t removed = channel ? tree_remove(tree, channel, error) : 0;
    if (channel && !removed)
        error->code = FAILURE_CONFLICT;
    bool stored = removed && channels_commit(channels, error);
    channels_unlock(channels);
    return stored && respond_removed(request, removed, error);
}
