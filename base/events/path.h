/* What a rule's path finds in a value. A path is its names, each followed by NUL.
 *
 * In an object, a key with dots stands for several names, and the shortest key that leads to a value is taken. In a
 * list, the path goes through each member, and what it finds is one list with no lists or nulls inside. */
#pragma once

#include "base/arena.h"
#include "base/events/event.h"

struct path_result {
    struct value value; /* unknown when nothing was found. It borrows from the start and from the arena */
    size_t visited;     /* values and keys, as a measure of the work */
    bool reached;       /* the path led somewhere, if only to a null or an empty list */
    bool out_of_room;
};

/* With no arena, a path through a list gives just the first value that it finds. */
struct path_result path_follow(const struct value *start, struct text path, struct arena *arena);
/* From an event's attributes, or for `acl` from the parameters of its message if it came in one. */
struct path_result path_follow_event(const struct event *event, struct text path, struct arena *arena);
