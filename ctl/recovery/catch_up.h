/* Rules that go live with a past: those added with --since, and those that replace a rule with state.
 *
 * If they need logged events, a replayer matches the log with them until it has nearly caught up. Input is then held
 * while it does the rest, while the old versions' state is fetched and merged with the replay's, and while the
 * dataplane takes the rules and that state. It and their past matches are stored in the change's own batch, so a crash
 * leaves all of it or none. */
#pragma once

#include "ctl/recovery/collector.h"
#include "ctl/recovery/time_range.h"
#include "ctl/recovery/type_retention.h"
#include "ctl/registry/change.h"

/* Fails when the event log is off. */
bool require_event_log(const struct registry *registry, struct error *error);

/* From a request's text, whose `data` is NULL when there is none. `name` is for messages. */
bool catch_up_parse(struct catch_up *catch_up, const struct registry *registry, const char *name, struct text text,
                    struct error *error);

/* For a `prepare` hook: does all the compiling, so that the supervisor need not wait for it. */
struct past *catch_up_begin(struct collector *collector, const struct type_retention *type_retention,
                            struct change *change, struct error *error);
/* Calls `send`, which gives the change to the dataplane, at the moment when the past meets the present. */
bool catch_up_send(struct past *past, change_send_fn *send, struct error *error);
/* Completes the change's report. `past` may be NULL. */
void catch_up_end(struct past *past);
