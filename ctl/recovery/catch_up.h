/* Rules that go live with a past: those added with --since, and those that replace a rule with state.
 *
 * If they need logged events, a replayer matches the log with them until it has nearly caught up. Input is then held
 * while it does the rest, while the old versions' state is fetched and merged with the replay's, and while the
 * dataplane takes the rules and that state. It and their past matches are stored in the change's own batch, so a crash
 * leaves all of it or none. */
#pragma once

#include "ctl/daemon/daemon.h"
#include "ctl/recovery/edits.h"

struct change;

struct backdating {
    bool wanted; /* the change may have such a rule */
    bool has_since;
    nanos since;
    /* May be NULL. With `wanted`, it is called once `state` is known, and before the change takes effect. */
    bool (*before_sending)(void *context, struct error *error);
    void *context;

    /* What came of it. */
    uint64_t matches;
    uint64_t repeats; /* past matches that an earlier version of their rule had made, and so were left out */
    bool after_gap, limited;
    struct state_report state;
};

/* From a request's text, whose `data` is NULL when there is none. `name` is for messages. */
bool backdating_parse(struct backdating *backdating, const struct daemon *daemon, const char *name, struct text text,
                      struct error *error);

/* Calls `send`, which gives the change to the dataplane, at the moment when the past meets the present. */
typedef bool send_change_fn(struct change *change, struct error *error);
bool backdate(struct change *change, send_change_fn *send, struct error *error);
