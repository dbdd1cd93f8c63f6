/* The part of the link that feeds the event log, and brings back word of what is on disk.
 *
 * Every burst and notification has a *step*: its time under the arrival clock, and under the event clock the number of
 * datagrams that had been finished before it. Each core publishes a *frontier*, below which it has reported everything.
 * So all that lies below the lowest frontier is a clean cut: some bursts, and exactly the notifications that they make.
 * trawld stores one cut after another, and tells the lanes the step below which all is on disk.
 *
 * The functions are for trawld. One thread reads; any may call those that tell the dataplane something. */
#pragma once

#include "dataplane/link/journal_layout.h"
#include "dataplane/link/link.h"

/* Before `link_begin`, at most once for each slot. */
void link_restore_publisher(struct link *link, const struct publisher_mark *mark);
void link_set_refusal(struct link *link, enum reliable_refusal refusal);
/* A cluster's node takes reliable messages only until this monotonic time. It is a time, so that it runs out even if
 * trawld stalls. */
void link_set_permit(struct link *link, nanos until);
bool link_has_deadlines(const struct link *link);
void link_set_committed(struct link *link, int64_t step);

/* The step of the furthest cut that holds nothing of generation `unstored` or later; 0 sets no such limit. Once
 * `link_cut_is_read`, `link_next` has given every notification in it, and perhaps some beyond. */
int64_t link_begin_cut(struct link *link, uint32_t unstored);
bool link_cut_is_read(const struct link *link);

/* The next burst below `step`, in the order in which shards merge the lanes; or NULL. It lasts until `link_release`. */
const struct journal_record *link_next_burst(struct link *link, int64_t step, struct text *packed,
                                             struct publisher_mark marks[static BURST_MAX_DATAGRAMS]);

/* A step that is past every burst which the lanes have reported, read or not. */
int64_t link_journal_horizon(const struct link *link);
