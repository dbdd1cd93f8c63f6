#include "dataplane/link/journal.h"
#include "dataplane/link/channel.h"
#include "dataplane/link/link_private.h"

void link_restore_publisher(struct link *link, const struct publisher_mark *mark)
{
    struct journal_memory *journal = &link->memory->journal;
    journal->marks[journal->mark_count++] = *mark;
}

void link_set_refusal(struct link *link, enum reliable_refusal refusal)
{
    if (link->memory->journal.refusal == refusal)
        return;
    link->memory->journal.refusal = refusal;
    bell_ring(&link->memory->lane_asleep, link->wake_lane);
}

void link_set_permit(struct link *link, nanos until)
{
    link->memory->journal.permit = until;
}

bool link_has_deadlines(const struct link *link)
{
    return link->memory->journal.has_deadlines;
}

void link_set_committed(struct link *link, int64_t step)
{
    link->memory->journal.committed = step;
    bell_ring(&link->memory->lane_asleep, link->wake_lane);
}

int64_t link_begin_cut(struct link *link, uint32_t unstored)
{
    const struct journal_frontier *frontiers = link->memory->journal.frontiers;
    int64_t cut = INT64_MAX;
    for (unsigned core = 0; core < link->cores; core++) {
        int64_t step = frontiers[core].step;
        cut = LESSER(cut, step);
    }
    /* After the frontiers: a change that is not seen here lies beyond them, and so does a record. */
    for (unsigned core = 0; core < link->cores; core++) {
        if (unstored && frontiers[core].generation >= unstored)
            cut = LESSER(cut, frontiers[core].changed_step);
        link->cut_ends[core] = link_record_ring(link->memory, core)->published;
    }
    return cut;
}

bool link_cut_is_read(const struct link *link)
{
    for (unsigned core = 0; core < link->cores; core++)
        if (link_record_ring(link->memory, core)->consumed < link->cut_ends[core])
            return false;
    return true;
}

const struct journal_record *link_next_burst(struct link *link, int64_t step, struct text *packed,
                                             struct publisher_mark marks[static BURST_MAX_DATAGRAMS])
{
    const struct journal_record *first = NULL;
    size_t size, first_size = 0;
    for (unsigned lane = 0; lane < link->facts.lanes; lane++) {
        const struct journal_record *record = ring_peek(link_journal_ring(link->memory, lane), &size);
        if (record && record->step < (first ? first->step : step)) {
            first = record;
            first_size = size;
        }
    }
    if (!first)
        return NULL;
    ring_consume(link_journal_ring(link->memory, first->lane));
    size_t mark_bytes = first->mark_count * sizeof *marks;
    *packed = (struct text){(const char *)(first + 1), first_size - sizeof *first - mark_bytes};
    memcpy(marks, packed->data + packed->length, mark_bytes);
    return first;
}

int64_t link_journal_horizon(const struct link *link)
{
    int64_t horizon = INT64_MIN;
    for (unsigned lane = 0; lane < link->facts.lanes; lane++) {
        int64_t own = link->memory->journal.frontiers[lane].horizon;
        horizon = GREATER(horizon, own);
    }
    return horizon;
}
