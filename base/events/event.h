/* A decoded event. It borrows from the bytes it was read from, from an arena and from a catalog. */
#pragma once

#include "base/events/catalog.h"
#include "base/timestamp.h"
#include "base/value.h"

struct event {
    struct text type;                      /* the declared name when an alias was sent */
    const struct declaration *declaration; /* the current version, or NULL */
    struct member *members;                /* the attributes; never `type`, unless the type came from elsewhere */
    uint32_t member_count;
    const struct value *acl; /* the parameters of the ACL message it came in, as an object; or NULL */
    /* NULL unless the decoder was given plans. With one, the event is just its row, and the fields above are not set.
     */
    const struct row_plan *plan;
    struct value *row;
};

/* Finds the event's declaration, numbers its declared members, and checks that each value fits its kind (3.0 becomes
 * 3 for an int). Every event passes through here, or is built to the same effect, before it is matched. */
bool event_conform(struct event *event, const struct catalog *catalog, struct error *error);

/* Whether an attribute tells how the event came, and is not its own. These are ordinary members once an event has been
 * published again in another encoding. */
static inline bool attribute_is_transport(const struct member *attribute)
{
    return text_equal(member_name(attribute), TEXT("acl")) || text_equal(member_name(attribute), TEXT("udp"));
}

/* The value at "a.b.c", or NULL. A name that itself holds dots is found too. */
const struct value *event_find(const struct event *event, struct text dotted_path);

/* The time at that path, as the event clock reads it. */
bool event_read_time(const struct event *event, struct text dotted_path, nanos *time, struct error *error);

/* Unique for ever. Offline, `epoch` is 0 and `number` is the position among the input's records. */
struct event_id {
    uint64_t number; /* of the datagram in its lane, from 1 */
    uint32_t epoch;  /* which start of the dataplane, from 1 */
    uint16_t index;  /* of the event in its datagram, from 0 */
    uint8_t lane;
    uint8_t node;
};

static inline bool event_id_equal(const struct event_id *a, const struct event_id *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* Orders the ids of one lane as they were given out. */
int event_id_compare(const struct event_id *a, const struct event_id *b);

/* "node.epoch.lane.number.index", or the number alone when offline. */
void event_id_write(struct buffer *out, const struct event_id *id);
/* The same, in EVENT_ID_SPELLING_BYTES of room. Returns its end. */
#define EVENT_ID_SPELLING_BYTES 64
char *event_id_spell(char *at, const struct event_id *id);
