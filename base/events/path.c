#include "base/events/path.h"

struct walk {
    struct path_result result;
    struct arena *arena;
    size_t collected; /* side by side at the end of the arena, since nothing else allocates meanwhile */
};

static bool follow(struct walk *walk, const struct value *value, struct text path, bool in_list);

static void collect(struct walk *walk, const struct value *value)
{
    walk->result.visited++;
    for (uint32_t i = 0; value->kind == VALUE_LIST && i < value->length; i++)
        collect(walk, &value->items[i]);
    if (value->kind == VALUE_LIST || value->kind == VALUE_UNKNOWN)
        return;
    if (!walk->collected++)
        walk->result.value = *value;
    struct value *item = walk->arena ? arena_alloc(walk->arena, sizeof *item) : NULL;
    if (item)
        *item = *value;
    walk->result.out_of_room |= walk->arena && !item;
}

static bool follow_list(struct walk *walk, const struct value *list, struct text path, bool in_list)
{
    size_t before = walk->collected, mark = walk->arena ? walk->arena->used : 0;
    for (uint32_t i = 0; i < list->length; i++)
        follow(walk, &list->items[i], path, true);
    if (!in_list && walk->collected && walk->arena)
        walk->result.value = value_list((const struct value *)(walk->arena->base + mark), walk->collected);
    return walk->collected > before;
}

/* Whether the key spells one or more whole names at the start of the path. */
static bool key_begins(struct text key, struct text path)
{
    if (key.length >= path.length || path.data[key.length])
        return false;
    for (size_t i = 0; i < key.length; i++)
        if (key.data[i] != (path.data[i] ? path.data[i] : '.'))
            return false;
    return true;
}

static bool follow_object(struct walk *walk, const struct value *object, struct text path, bool in_list)
{
    for (size_t least = strlen(path.data); least < path.length;) {
        const struct member *shortest = NULL, *member = object->members, *end = member + object->length;
        for (; member < end && !(shortest && shortest->name_length == least); member++)
            if (member->name_length >= least && (!shortest || member->name_length < shortest->name_length) &&
                key_begins(member_name(member), path))
                shortest = member;
        walk->result.visited += (size_t)(member - object->members);
        if (!shortest)
            break;
        least = shortest->name_length + 1;
        if (follow(walk, &shortest->value, text_after(path, least), in_list))
            return true;
    }
    return false;
}

/* Whether the path leads to a value. */
static bool follow(struct walk *walk, const struct value *value, struct text path, bool in_list)
{
    walk->result.visited++;
    if (path.length && value->kind == VALUE_LIST)
        return follow_list(walk, value, path, in_list);
    if (path.length)
        return value->kind == VALUE_OBJECT && follow_object(walk, value, path, in_list);
    walk->result.reached = true;
    if (in_list)
        collect(walk, value);
    else
        walk->result.value = *value;
    return value->kind != VALUE_UNKNOWN;
}

struct path_result path_follow(const struct value *start, struct text path, struct arena *arena)
{
    struct walk walk = {.arena = arena};
    follow(&walk, start, path, false);
    if (walk.result.out_of_room)
        walk.result.value = value_unknown();
    return walk.result;
}

struct path_result path_follow_event(const struct event *event, struct text path, struct arena *arena)
{
    struct value attributes = value_object(event->members, event->member_count);
    const struct value *start = event->acl && text_take(&path, TEXT("acl\0")) ? event->acl : &attributes;
    return path_follow(start, path, arena);
}
