#include "ctl/channels/tree.h"

#include "base/events/path.h"
#include "base/scope.h"

#include <math.h>
#include <stdio.h>

#define RATE_MEMORY (10.0 * SECOND)
#define MOST_FOUND EVENT_MAX_ATTRIBUTES /* by a path through a list; a sample with more is left out of the rates */

struct removal {
    nanos time;
    char path[PATH_MAX_BYTES + 1];
};

void tree_init(struct channel_tree *tree, size_t limit, nanos idle, nanos now)
{
    *tree = (struct channel_tree){.limit = limit, .idle = idle, .now = now};
}

void tree_free(struct channel_tree *tree)
{
    struct channel *channel;
    TABLE_EACH (channel, &tree->by_path) {
        free(channel->children.items);
        free(channel);
    }
    struct removal *removal;
    TABLE_EACH (removal, &tree->removed)
        free(removal);
    free(tree->top.children.items);
    table_free(&tree->by_path);
    table_free(&tree->removed);
}

/* ---- Finding ---- */

static bool has_path(const void *channel, const void *path)
{
    return text_equal(text_of(((const struct channel *)channel)->path), *(const struct text *)path);
}

struct channel *tree_find(const struct channel_tree *tree, struct text written_path)
{
    return table_find(&tree->by_path, hash_text(written_path), has_path, &written_path);
}

/* Where the child with this step is, or would go. */
static size_t place_of(const struct channel *parent, const struct step *step)
{
    size_t low = 0;
    for (size_t high = parent->children.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (step_compare(&parent->children.items[middle]->step, step) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct channel *channel_child(const struct channel *parent, const struct step *step)
{
    size_t place = place_of(parent, step);
    struct channel *child = place < parent->children.count ? parent->children.items[place] : NULL;
    return child && step_compare(&child->step, step) == 0 ? child : NULL;
}

void channel_path(const struct channel *channel, struct path *path)
{
    path->count = channel->length;
    for (; channel->length; channel = channel->parent)
        path->steps[channel->length - 1] = channel->step;
}

/* The next that is not below it. */
static struct channel *channel_after(const struct channel *channel)
{
    for (; channel->parent; channel = channel->parent) {
        size_t next = place_of(channel->parent, &channel->step) + 1;
        if (next < channel->parent->children.count)
            return channel->parent->children.items[next];
    }
    return NULL;
}

struct channel *channel_next(const struct channel *channel)
{
    return channel->children.count ? channel->children.items[0] : channel_after(channel);
}

/* ---- Making and removing ---- */

/* False when it would be too long. */
static bool write_child_path(const struct channel *parent, const struct step *step, char path[PATH_MAX_BYTES + 1])
{
    SCOPED(buffer) out = {0};
    buffer_printf(&out, "%s%s", parent->path, parent->length ? "/" : "");
    step_write(&out, step);
    bool fits = !out.failed && out.length <= PATH_MAX_BYTES && parent->length <= PATH_MAX_STEPS;
    if (fits)
        memcpy(path, buffer_string(&out), out.length + 1);
    return fits;
}

static struct channel *create(struct channel_tree *tree, struct channel *parent, const struct step *step)
{
    struct channel *channel = malloc(sizeof *channel);
    if (!channel)
        return NULL;
    *channel = (struct channel){parent,
                                .step = *step,
                                .length = parent->length + 1,
                                .needed_at = tree->now,
                                .claimed_at = NANOS_MIN,
                                .counted_since = tree->now};
    if (!write_child_path(parent, step, channel->path) || !VECTOR_RESERVE(&parent->children, 1) ||
        !table_add(&tree->by_path, hash_text(text_of(channel->path)), channel)) {
        free(channel);
        return NULL;
    }
    size_t place = place_of(parent, step);
    struct channel **slot = parent->children.items + place;
    memmove(slot + 1, slot, (parent->children.count++ - place) * sizeof *slot);
    *slot = channel;
    tree->changed = true;
    return channel;
}

static size_t destroy(struct channel_tree *tree, struct channel *channel)
{
    size_t count = 1;
    for (size_t i = channel->children.count; i--;)
        count += destroy(tree, channel->children.items[i]);
    struct channel *parent = channel->parent;
    size_t place = place_of(parent, &channel->step);
    struct channel **slot = parent->children.items + place;
    memmove(slot, slot + 1, (--parent->children.count - place) * sizeof *slot);
    table_remove(&tree->by_path, hash_text(text_of(channel->path)), channel);
    free(channel->children.items);
    free(channel);
    tree->changed = true;
    return count;
}

static bool is_held(const struct channel *channel)
{
    return channel->pinned || channel->subscribers || channel->children.count;
}

/* Removes the leaf that has gone unneeded for longest, if that was before `needed_before`. */
static bool displace(struct channel_tree *tree, const struct channel *spared, nanos needed_before)
{
    struct channel *channel, *oldest = NULL;
    TABLE_EACH (channel, &tree->by_path) {
        if (channel != spared && !is_held(channel) && channel->needed_at < needed_before) {
            oldest = channel;
            needed_before = channel->needed_at;
        }
    }
    return oldest && destroy(tree, oldest);
}

struct channel *tree_add(struct channel_tree *tree, const struct path *path, bool regardless, struct error *error)
{
    struct channel *channel = &tree->top;
    size_t known = 0;
    for (struct channel *child; known < path->count && (child = channel_child(channel, &path->steps[known])); known++)
        channel = child;
    while (known < path->count && tree->by_path.count + path->count - known > tree->limit) {
        if (displace(tree, channel, NANOS_MAX))
            continue;
        if (regardless)
            break;
        return error_set_null(error, "the limit of %zu channels has been reached; remove some, or raise --max-channels",
                              tree->limit);
    }
    while (channel && known < path->count)
        channel = create(tree, channel, &path->steps[known++]);
    return channel ? channel : error_set_null(error, "out of memory");
}

void tree_pin(struct channel_tree *tree, struct channel *channel, bool pinned)
{
    tree->changed |= channel->pinned != pinned;
    channel->pinned = pinned;
    channel->needed_at = tree->now;
}

size_t tree_remove(struct channel_tree *tree, struct channel *channel, struct error *error)
{
    for (struct channel *below = channel, *end = channel_after(channel); below != end; below = channel_next(below)) {
        if (below->subscribers)
            return error_set(error, "%s has a subscriber; end that subscription first", below->path);
        if (below->pinned && below != channel)
            return error_set(error, "%s is pinned; remove or unpin it first", below->path);
    }
    struct removal *removal = malloc(sizeof *removal);
    if (!removal || !table_add(&tree->removed, hash_text(text_of(channel->path)), removal)) {
        free(removal);
        return error_no_memory(error);
    }
    removal->time = tree->now;
    memcpy(removal->path, channel->path, sizeof removal->path);
    return destroy(tree, channel);
}

/* ---- Policies ---- */

static bool removal_has_path(const void *removal, const void *path)
{
    return strcmp(((const struct removal *)removal)->path, path) == 0;
}

static struct channel *create_for_policy(struct channel_tree *tree, struct channel *parent, const struct step *step,
                                         double share)
{
    char path[PATH_MAX_BYTES + 1];
    if (!write_child_path(parent, step, path) ||
        table_find(&tree->removed, hash_text(text_of(path)), removal_has_path, path))
        return NULL;
    /* Only a channel that is well on its way out gives up its place, or two could take turns. */
    if (tree->by_path.count >= tree->limit && !displace(tree, parent, tree->now - tree->idle / 2)) {
        tree->refused++;
        return NULL;
    }
    struct channel *channel = create(tree, parent, step);
    if (channel && share) {
        channel->events = parent->events * share;
        channel->counted_since = parent->counted_since;
    }
    return channel;
}

struct channel *tree_claim(struct channel_tree *tree, struct channel *parent, const struct step *step,
                           const struct claim *claim)
{
    struct channel *channel = channel_child(parent, step);
    if (!channel && claim->may_create)
        channel = create_for_policy(tree, parent, step, claim->share);
    if (!channel || channel->claimed_at == tree->now)
        return channel;
    channel->claimed_at = channel->needed_at = tree->now;
    snprintf(channel->policy, sizeof channel->policy, "%s", claim->policy);
    snprintf(channel->reason, sizeof channel->reason, "%s", claim->reason);
    return channel;
}

void tree_withdraw(struct channel_tree *tree, struct channel *parent, struct text attribute, const char *policy)
{
    for (size_t i = parent->children.count; i--;) {
        struct channel *child = parent->children.items[i];
        if (attribute.length && !text_equal(step_name(&child->step), attribute))
            continue;
        tree_withdraw(tree, child, TEXT(""), policy);
        if (!is_held(child) && strcmp(child->policy, policy) == 0)
            destroy(tree, child);
    }
}

/* As a rule reads it. */
static struct value read_attribute(const struct event *event, struct text dotted, struct arena *arena)
{
    char names[PATH_MAX_BYTES + 1];
    struct text path = {names, dotted.length + 1};
    for (size_t i = 0; i < path.length; i++)
        names[i] = i == dotted.length || dotted.data[i] == '.' ? '\0' : dotted.data[i];
    arena_rewind(arena, 0);
    return path_follow_event(event, path, arena).value;
}

static void visit_holders(struct channel *channel, const struct event *event, channel_fn *visit, void *context)
{
    visit(context, channel);
    struct text attribute = {0};
    struct value value = value_unknown(), found[MOST_FOUND];
    struct arena arena = {(char *)found, .capacity = sizeof found};
    for (size_t i = 0; i < channel->children.count; i++) {
        struct channel *child = channel->children.items[i];
        if (!text_equal(attribute, step_name(&child->step))) {
            attribute = step_name(&child->step);
            value = read_attribute(event, attribute, &arena);
        }
        if (step_passes(&child->step, &value))
            visit_holders(child, event, visit, context);
    }
}

void tree_sort_event(const struct channel_tree *tree, const struct event *event, channel_fn *visit, void *context)
{
    const struct declaration *type = event->declaration;
    do {
        struct step step;
        struct channel *root =
            step_of_type(&step, type ? type->source.name : event->type) ? channel_child(&tree->top, &step) : NULL;
        if (root)
            visit_holders(root, event, visit, context);
    } while (type && (type = type->parent));
}

/* ---- Time ---- */

void tree_advance(struct channel_tree *tree, nanos now)
{
    double fading = exp((double)(tree->now - now) / RATE_MEMORY);
    struct channel *channel;
    TABLE_EACH (channel, &tree->by_path)
        channel->events *= fading;
    tree->now = now;
}

static void add_weight(void *weight, struct channel *channel)
{
    channel->events += *(const double *)weight;
}

void tree_count_event(struct channel_tree *tree, const struct event *event, double weight)
{
    tree_sort_event(tree, event, add_weight, &weight);
}

static void prune_below(struct channel_tree *tree, struct channel *parent)
{
    for (size_t i = parent->children.count; i--;) {
        struct channel *child = parent->children.items[i];
        prune_below(tree, child);
        if (child->pinned || child->subscribers)
            child->needed_at = tree->now;
        if (!is_held(child) && tree->now - child->needed_at > tree->idle)
            destroy(tree, child);
    }
}

void tree_prune(struct channel_tree *tree)
{
    prune_below(tree, &tree->top);
    struct removal *removal;
    for (size_t position = 0; (removal = table_next(&tree->removed, &position));) {
        if (tree->now - removal->time <= tree->idle)
            continue;
        table_remove(&tree->removed, hash_text(text_of(removal->path)), removal);
        free(removal);
        position = 0;
    }
}

double channel_rate(const struct channel_tree *tree, const struct channel *channel)
{
    /* A young channel's count covers less than the whole memory. */
    double age = (double)GREATER(tree->now - channel->counted_since, SECOND);
    return channel->events * SECOND / (RATE_MEMORY * -expm1(-age / RATE_MEMORY));
}

bool channel_is_claimed(const struct channel_tree *tree, const struct channel *channel)
{
    return channel->claimed_at >= tree->now - LESSER(tree->idle, (nanos)RATE_MEMORY);
}
