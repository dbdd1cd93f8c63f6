/* The thread that reads everything a dataplane reports. It stores events and notifications, remembers the latest
 * rejections, and tells the injector what became of its messages. It outlasts each run of the dataplane, and so
 * keeps the counters of earlier runs. Any thread may call it, except that only one attaches and detaches. */
#pragma once

#include "ctl/recovery/busiest.h"
#include "ctl/recovery/hold_limit.h"
#include "dataplane/link/injection.h"
#include "storage/checkpoint.h"

struct collector;
struct forwarding;

/* With `keep_clock`, the times seen are stored as the clock's floor. `forwarding` is NULL outside a cluster. */
struct collector *collector_create(struct store *store, struct forwarding *forwarding, bool keep_clock,
                                   has_deadlines_fn *has_deadlines, void *context, struct error *error);
void collector_free(struct collector *collector);

bool collector_attach(struct collector *collector, struct link *link, struct error *error);
/* After `link_stop`: reads what is left, and fails the injections that are still waiting. */
void collector_detach(struct collector *collector);

/* Keeps what is matched under this generation of rules out of the store, until this is called again with 0 or the run
 * ends. That is so that the rules get there first. */
void collector_hold(struct collector *collector, uint32_t generation);

/* Notifications of this rule are stored with this owner, until it is forgotten. */
bool collector_set_owner(struct collector *collector, uint64_t rule, struct text owner);
void collector_forget_owner(struct collector *collector, uint64_t rule);

struct collected {
    struct totals totals;   /* of every run. `notifications` has only those that the store has been handed or refused */
    uint64_t lost;          /* notifications that a dataplane counted but died with */
    uint64_t not_held;      /* notifications that were dropped because too many waited for room on the disk */
    uint64_t gathered;      /* notifications that the store has yet to be handed */
    uint64_t udp_datagrams; /* those of `datagrams_received` that were not injected */
};

struct collected collector_counts(struct collector *collector);
/* Waits, briefly, until the store has been handed the events and notifications that the dataplane has so far. */
void collector_catch_up(struct collector *collector);
/* Waits until the log on disk has the events so far, and the clock as it is now. */
bool collector_log_all(struct collector *collector, struct error *error);
/* False until the snapshot with this number has shown in the journal. */
bool collector_snapshot_place(struct collector *collector, uint64_t number, struct log_cut *cut);
/* The counts, with `notifications` taken after catching up, so that it does not lag the others. */
struct collected collector_caught_up_counts(struct collector *collector);

/* The collector counts the notifications that it stores. With replication, that stores them, so they are counted with
 * this. */
void collector_count_match(struct collector *collector, uint64_t rule, nanos now);
/* As `busiest_list`. */
size_t collector_busiest(struct collector *collector, nanos now, struct rule_tally *top, size_t most);

#define COLLECTOR_REJECTIONS 64

/* Copies the latest, oldest first, and returns how many. */
size_t collector_rejections(struct collector *collector, struct rejection out[static COLLECTOR_REJECTIONS]);

/* What ctl/ingest is made from. */
struct injection_log *collector_injection_log(struct collector *collector);
