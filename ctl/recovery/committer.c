#include "ctl/recovery/committer.h"

#include "base/alloc.h"
#include "base/scope.h"

#include "base/bytes.h"

#include <stdio.h>
#include <stdlib.h>

/* While a change of rules is being stored, notifications wait in memory up to this, and then in the rings. */
#define MAX_EARLY_BYTES (64 * MIB)
/* While the store holds cuts for want of room, later ones are joined until they have this much. */
#define JOINED_CUT_BYTES MIB
#define PENDING_PERIOD (100 * MICROSECOND)
#define LONGEST_PENDING_PERIOD (5 * MILLISECOND)
#define BEHIND_PERIOD (2 * MILLISECOND)
#define IDLE_PERIOD LINK_WATCH_PERIOD
#define DEADLINE_CUT_PERIOD (250 * MILLISECOND)

struct committer {
    struct store *store;
    struct forwarding *forwarding;
    struct link *link;
    struct injector *injector;
    struct cut cut;    /* as of the last one */
    uint64_t position; /* that the next burst will have in the log */
    struct snapshot_place *snapshot;
    uint32_t unstored_generation;
    enum log_health health;
    nanos pending_period; /* grows while the cores' frontiers stand still */

    bool is_open; /* `target` is being read */
    int64_t target;
    struct store_batch *batch; /* NULL while it would be empty */

    uint64_t demands, serving, served; /* counts of cuts demanded: in all, before `target`, before the last cut */

    struct buffer early; /* notifications beyond the cut */
    uint64_t early_count;
    int64_t horizon, awaited;
    nanos stored_at;
    _Atomic int64_t on_disk;
};

static void note_on_disk(void *context, int64_t step)
{
    struct committer *committer = context;
    committer->on_disk = step;
    if (committer->forwarding)
        committer->forwarding->note_on_disk(committer->forwarding, step);
    else
        link_set_committed(committer->link, step);
}

static void check_health(struct committer *committer)
{
    static const enum reliable_refusal refusals[] = {[LOG_HEALTHY] = RELIABLE_ACCEPTING,
                                                     [LOG_BEHIND] = RELIABLE_BUSY,
                                                     [LOG_FULL] = RELIABLE_DISK_FULL,
                                                     [LOG_BROKEN] = RELIABLE_STORE_FAILED};
    committer->health = event_log_health(committer->store, IGNORE_ERROR);
    link_set_refusal(committer->link, refusals[committer->health]);
    if (committer->forwarding)
        link_set_permit(committer->link, committer->forwarding->open_until(committer->forwarding));
}

/* A cut with a part missing would acknowledge what is lost. */
#define KEPT "all that was acknowledged is on disk"

static struct store_batch *batch_of(struct committer *committer)
{
    if (!committer->batch)
        committer->batch = store_batch_create(committer->store);
    require_memory(committer->batch, KEPT);
    return committer->batch;
}

static struct store_batch *seal(struct committer *committer)
{
    struct store_batch *batch = batch_of(committer);
    event_log_make_cut(batch, &committer->cut);
    if (committer->cut.awaited)
        committer->awaited = committer->cut.step;
    committer->cut.awaited = false;
    committer->batch = NULL;
    return batch;
}

static void restore_publisher(void *link, const struct publisher_mark *mark)
{
    link_restore_publisher(link, mark);
}

/* A run with the log off leaves only a checkpoint behind. */
static bool follows_gap(struct store *store, bool *after_gap, struct error *error)
{
    struct checkpoint checkpoint;
    struct logged_epoch last;
    if (!checkpoint_read(store, false, &checkpoint, error) ||
        !event_log_epoch(store, checkpoint.cut.epoch, &last, error))
        return false;
    struct log_cut end = checkpoint.cut;
    if (!log_cut_update(store, &end, error))
        return false;
    *after_gap = last.number ? end.ends_in_gap : checkpoint.cut.epoch > 0;
    return true;
}

struct committer *committer_create(struct store *store, struct forwarding *forwarding, struct link *link,
                                   struct injector *injector, struct snapshot_place *snapshot, struct error *error)
{
    uint64_t generation, unlogged;
    bool after_gap;
    /* The marks come first, since they fail until all of the last epoch is on disk. */
    if (!event_log_each_mark(store, restore_publisher, link, error) || !follows_gap(store, &after_gap, error) ||
        !store_get_number(store, STORE_UNLOGGED, &unlogged, error) ||
        !store_get_number(store, STORE_GENERATION, &generation, error))
        return NULL;
    struct committer *committer = malloc(sizeof *committer);
    require_memory(committer, KEPT);
    const struct dataplane_settings *settings = link_settings(link);
    struct logged_epoch epoch = {.number = settings->event_log ? settings->epoch : 0,
                                 .generation = (uint32_t)generation,
                                 .event_clock = settings->clock == CLOCK_KIND_EVENT,
                                 .lateness = settings->lateness,
                                 .max_ahead = settings->max_ahead,
                                 .formats = settings->formats,
                                 .watermarks = settings->watermarks,
                                 .clock = NANOS_MIN,
                                 .unlogged = unlogged,
                                 .ends_in_gap = after_gap || unlogged};
    memcpy(epoch.time_path, settings->time_path, sizeof epoch.time_path);
    *committer = (struct committer){
        .store = store,
        .forwarding = forwarding,
        .link = link,
        .injector = injector,
        .snapshot = snapshot,
        .cut = {epoch, settings->node, .on_disk = note_on_disk, .context = committer, .step = INT64_MIN},
        .pending_period = PENDING_PERIOD,
        .horizon = INT64_MIN,
        .awaited = INT64_MIN,
        .on_disk = INT64_MIN};
    store_batch_use_reserve(batch_of(committer));
    if (settings->event_log)
        store_put_number(batch_of(committer), STORE_UNLOGGED, 0);
    if (!store_commit(seal(committer), error)) {
        free(committer);
        return NULL;
    }
    committer->position = event_log_extent(store).end;
    if (forwarding)
        forwarding->attach(forwarding, link);
    check_health(committer);
    return committer;
}

void committer_hold(struct committer *committer, uint32_t generation)
{
    if (!generation || !committer->unstored_generation)
        committer->unstored_generation = generation;
}

void committer_take(struct committer *committer, int64_t step, const struct stored_notification *stored)
{
    committer->horizon = GREATER(committer->horizon, step + 1);
    if (step < committer->target) {
        store_add_notification(batch_of(committer), stored);
        return;
    }
    struct buffer *early = &committer->early;
    bytes_put_varint(early, (uint64_t)step);
    notification_put(early, stored);
    require_memory(!early->failed, KEPT);
    committer->early_count++;
}

static void take_early(struct committer *committer)
{
    SCOPED(buffer) early = committer->early;
    committer->early = (struct buffer){0};
    committer->early_count = 0;
    for (struct byte_reader fields = {buffer_text(&early)}; fields.rest.length;) {
        int64_t step = (int64_t)bytes_get_varint(&fields);
        struct stored_notification stored = notification_get(&fields);
        committer_take(committer, step, &stored);
    }
}

bool committer_begin_pass(struct committer *committer)
{
    if (committer->is_open)
        return true;
    committer->serving = committer->demands;
    committer->target = link_begin_cut(committer->link, committer->unstored_generation);
    bool advances = committer->target > committer->cut.step;
    committer->pending_period =
        advances ? PENDING_PERIOD : LESSER(2 * committer->pending_period, LONGEST_PENDING_PERIOD);
    if (advances)
        take_early(committer);
    committer->is_open = advances || !committer->unstored_generation || committer->early.length < MAX_EARLY_BYTES;
    return committer->is_open;
}

static void take_burst(struct committer *committer, const struct journal_record *record, struct text packed)
{
    struct store_batch *batch = batch_of(committer);
    struct cut *cut = &committer->cut;
    cut->awaited |= record->awaited;
    cut->epoch.unlogged += record->unlogged;
    cut->epoch.clock = GREATER(cut->epoch.clock, record->clock);
    cut->epoch.ends_in_gap |= record->unlogged > 0;
    if (record->is_snapshot)
        *committer->snapshot = (struct snapshot_place){
            record->number,
            {cut->epoch.number, cut->epoch.event_clock, committer->position, record->clock, cut->epoch.unlogged}};
    if (!record->count)
        return;
    committer->position += record->count;
    struct logged_burst burst = {.first = {.number = record->number, .lane = record->lane},
                                 .generation = record->generation,
                                 .arrived = record->arrived,
                                 .earliest = record->earliest,
                                 .latest = record->latest,
                                 .after_gap = cut->epoch.ends_in_gap,
                                 .count = record->count,
                                 .replicated = record->replicated};
    event_log_add(batch, &burst, packed, record->events);
    cut->epoch.ends_in_gap = false;
}

static void take_bursts(struct committer *committer)
{
    struct publisher_mark marks[BURST_MAX_DATAGRAMS], last = {0};
    struct text packed;
    uint64_t ticket = 0;
    for (const struct journal_record *record;
         (record = link_next_burst(committer->link, committer->target, &packed, marks));) {
        take_burst(committer, record, packed);
        ticket = GREATER(ticket, record->ticket);
        /* Of one publisher's run of marks, only the last need be written. */
        for (unsigned i = 0; !committer->forwarding && i < record->mark_count; last = marks[i++])
            if (last.id && last.id != marks[i].id)
                event_log_put_mark(committer->batch, &last);
    }
    if (last.id)
        event_log_put_mark(committer->batch, &last);
    if (ticket)
        committer->injector->note_logged(committer->injector, ticket, committer->batch);
}

static bool may_join_next(const struct committer *committer)
{
    return !committer->cut.awaited && store_batch_bytes(committer->batch) < JOINED_CUT_BYTES &&
           store_held_bytes(committer->store);
}

static void close_cut(struct committer *committer, struct commit_pass *pass)
{
    struct cut *cut = &committer->cut;
    take_bursts(committer);
    committer->is_open = false;
    cut->step = GREATER(cut->step, committer->target);
    if (!cut->epoch.event_clock)
        cut->epoch.clock = cut->step;
    if (committer->forwarding)
        committer->forwarding->advance(committer->forwarding, cut->step);
    /* After a crash, all the time since the last cut counts as down time. */
    if (clock_monotonic() - committer->stored_at >= DEADLINE_CUT_PERIOD && link_has_deadlines(committer->link))
        batch_of(committer);
    if (committer->served == committer->serving && (!committer->batch || may_join_next(committer)))
        return;
    committer->served = committer->serving;
    committer->stored_at = clock_monotonic();
    nanos reached = cut->epoch.event_clock ? clock_wall() : cut->step;
    if (reached > 0)
        store_put_number(batch_of(committer), STORE_CLOCK_FLOOR, (uint64_t)reached);
    *pass = (struct commit_pass){true, cut->awaited};
    if (committer->forwarding && cut->awaited)
        committer->forwarding->cut(committer->forwarding, cut->step);
    store_submit(seal(committer));
}

struct commit_pass committer_end_pass(struct committer *committer)
{
    struct commit_pass pass = {0};
    if (committer->is_open && link_cut_is_read(committer->link))
        close_cut(committer, &pass);
    check_health(committer);
    if (committer->cut.step < committer_horizon(committer) || committer->served < committer->demands)
        pass.next = committer->pending_period;
    else
        pass.next = committer->health == LOG_BEHIND ? BEHIND_PERIOD : IDLE_PERIOD;
    return pass;
}

uint64_t committer_close(struct committer *committer)
{
    /* With the log off, a dataplane that stops matches what it held, past its last frontier. Those may all be kept,
     * unless they are of injected messages that will come again. */
    if (!committer->cut.epoch.number && !link_has_unmatched(committer->link) &&
        link_journal_horizon(committer->link) <= committer->cut.step) {
        committer->target = INT64_MAX;
        take_early(committer);
    }
    committer->cut.last = true;
    store_submit_with_reserve(seal(committer));
    store_settle(committer->store);
    if (committer->forwarding)
        committer->forwarding->detach(committer->forwarding);
    uint64_t beyond = committer->early_count;
    buffer_free(&committer->early);
    free(committer);
    return beyond;
}

struct commit_progress committer_progress(const struct committer *committer)
{
    return (struct commit_progress){store_batch_notifications(committer->batch), committer->cut.step, committer->served,
                                    committer->awaited, committer->on_disk};
}

int64_t committer_horizon(const struct committer *committer)
{
    int64_t bursts = link_journal_horizon(committer->link);
    return GREATER(committer->horizon, bursts);
}

uint64_t committer_demand_cut(struct committer *committer)
{
    return ++committer->demands;
}
