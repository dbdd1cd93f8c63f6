/* What a search of the alpha index finds, and the memory that it works in. */
#pragma once

#include "matcher/alpha/scan_memo.h"
#include "matcher/expr/eval.h"
#include "matcher/view.h"

#define SEARCH_MAX_EVENTS 64

/* One event, bound for one of its routes. Bindings are in the order of their events. */
struct binding {
    const struct binder *binder;
    const index_ref *roots;
    struct value *row; /* the event's own if it has one, and otherwise in the search's `rows` */
    uint32_t event;    /* its position in the burst */
};

struct hit {
    struct alpha *alpha;
    const struct binding *binding;
    bool untested; /* the lane must test it, where it has the event's time and can charge the alpha in order */
};

/* What a computed subject was for one binding. */
struct computed {
    const struct expr *code;
    const struct binding *binding;
    uint64_t round;
    struct value value;
    bool is_sound;
};

#define SEARCH_COMPUTED 512

/* Gives an event that is only a row its members. False when there is no room for them. */
typedef bool event_completer_fn(void *context, const struct event *event);

struct search {
    uint32_t tables_at;           /* set by the caller: the generation as of which tables are read; 0 for the view's */
    event_completer_fn *complete; /* and these, if any event may be only a row */
    void *context;

    /* The result, valid until the next run. Hits are in the order of their bindings. */
    struct hit *hits;
    size_t hit_count;
    size_t candidate_count; /* how many alphas the index offered */

    struct value *rows;
    size_t capacity; /* of each queue */
    struct step *branches, *boxes, *candidates;
    struct probe *probes;
    struct arena lists; /* that paths and tables have made for the bindings */
    uint64_t *followed; /* the last visit in which each child of a node was followed, for members that repeat */
    uint64_t visit;
    uint16_t *marks, mark_value; /* of the scanners */
    uint32_t *found, marks_used;
    uint64_t round; /* goes up whenever the scratch memory, which computed values borrow, is emptied */
    struct binding bindings[SEARCH_MAX_EVENTS * ROUTES_MAX];
    struct computed computed[SEARCH_COMPUTED];
    struct scan_memo scanned;
};
