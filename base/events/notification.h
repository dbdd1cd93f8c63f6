/* A match, as the matcher reports it. It borrows everything, and lasts for the call that it is passed to. */
#pragma once

#include "base/events/event.h"
#include "base/timestamp.h"

struct match_id {
    uint64_t high, low;
};

struct notification {
    struct text rule;
    uint64_t rule_id;
    uint32_t rule_version;
    void *tag; /* what the rule was tagged with */
    nanos time;
    const struct event_id *events; /* in the pattern's order */
    /* NULL, or for each event: what identifies it however often its publisher sends it, or 0 if nothing does. */
    const uint64_t *identities;
    uint32_t event_count;
    struct value data;               /* an object */
    const struct value *labels;      /* the rule's, as an object; NULL when it has none */
    bool overdue;                    /* its deadline passed while the appliance was down */
    bool gap;                        /* it rests on events not having come, in a span where input may have been lost */
    bool is_one_event;               /* its data is all of one event, as a filter's `getData *` gives it */
    const struct match_id *known_id; /* of a match that was read back; otherwise NULL */
};

/* The same for the same rule version and events, however often the match is found. */
struct match_id notification_id(const struct notification *notification);

/* Orders lists of events, as `suppress` and `trawlctl run` take them. */
int event_list_compare(const struct event_id *a, const struct event_id *b, size_t count);
