#include "codec/layout/sequence_run.h"

/* Gives up the gap at `link` and all older ones. */
static void forget_from(struct sequence_run *run, struct gap_pool *pool, uint32_t *link)
{
    if (*link)
        run->floor = pool->gaps[*link].to;
    while (*link) {
        uint32_t place = *link;
        *link = pool->gaps[place].older;
        pool->gaps[place].older = pool->first_free;
        pool->first_free = place;
        run->gap_count--;
    }
}

static void add_gap(struct sequence_run *run, struct gap_pool *pool, uint32_t *link, int64_t from, int64_t to)
{
    if (!pool->first_free && pool->used == GAP_POOL_SIZE) {
        forget_from(run, pool, link);
        run->floor = to;
        return;
    }
    uint32_t place = pool->first_free ? pool->first_free : ++pool->used;
    if (pool->first_free)
        pool->first_free = pool->gaps[place].older;
    pool->gaps[place] = (struct gap){from, to, *link};
    *link = place;
    run->gap_count++;
}

/* Many at once, so that the walk to the oldest is rare. */
static void limit_gaps(struct sequence_run *run, struct gap_pool *pool)
{
    if (run->gap_count <= 2 * SEQUENCE_MAX_GAPS)
        return;
    uint32_t *link = &run->newest_gap;
    for (unsigned kept = 0; kept < SEQUENCE_MAX_GAPS; kept++)
        link = &pool->gaps[*link].older;
    forget_from(run, pool, link);
}

void run_open(struct sequence_run *run, struct gap_pool *pool, uint64_t number)
{
    *run = (struct sequence_run){number, .floor = INT64_MIN};
    add_gap(run, pool, &run->newest_gap, INT64_MIN, 0);
}

void run_close(struct sequence_run *run, struct gap_pool *pool)
{
    forget_from(run, pool, &run->newest_gap);
}

void run_skip(struct sequence_run *run, struct gap_pool *pool, int64_t position, struct sequence_counts *counts)
{
    counts->sequence_gaps++;
    counts->sequence_missed += (uint64_t)(position - run->next);
    add_gap(run, pool, &run->newest_gap, run->next, position);
    limit_gaps(run, pool);
}

/* Takes from `from` up to `to` out of the gap at `link`, and returns the link to what is older than that. */
static uint32_t *cut_gap(struct sequence_run *run, struct gap_pool *pool, uint32_t *link, int64_t from, int64_t to)
{
    uint32_t place = *link;
    struct gap *gap = &pool->gaps[place];
    if (to < gap->to) {
        if (gap->from < from)
            add_gap(run, pool, &gap->older, gap->from, from);
        gap->from = to;
    } else if (gap->from < from) {
        gap->to = from;
    } else {
        *link = gap->older;
        gap->older = pool->first_free;
        pool->first_free = place;
        run->gap_count--;
        return link;
    }
    return &gap->older;
}

uint32_t run_fill(struct sequence_run *run, struct gap_pool *pool, int64_t first, uint32_t count, uint8_t *repeats,
                  struct sequence_counts *counts)
{
    uint32_t filled = 0;
    for (uint32_t *link = &run->newest_gap; *link && pool->gaps[*link].to > first;) {
        struct gap *gap = &pool->gaps[*link];
        int64_t from = GREATER(gap->from, first), to = LESSER(gap->to, first + count);
        if (from >= to) {
            link = &gap->older;
            continue;
        }
        for (int64_t bit = from - first; bit < to - first; bit++)
            repeats[bit / 8] &= (uint8_t) ~(1U << bit % 8);
        filled += (uint32_t)(to - from);
        counts->sequence_recovered += from < 0 ? 0 : (uint64_t)(to - from);
        link = cut_gap(run, pool, link, from, to);
    }
    limit_gaps(run, pool);
    return filled;
}

int64_t run_last_seen(const struct sequence_run *run, const struct gap_pool *pool, int64_t first, uint32_t count)
{
    int64_t end = LESSER(first + count, run->next);
    for (uint32_t place = run->newest_gap; place && end > first && pool->gaps[place].to >= end;
         place = pool->gaps[place].older)
        end = LESSER(end, GREATER(pool->gaps[place].from, first));
    return end - 1;
}

uint32_t *run_add_oldest_gap(struct sequence_run *run, struct gap_pool *pool, uint32_t *link, int64_t from, int64_t to)
{
    add_gap(run, pool, link, from, to);
    return &pool->gaps[*link].older;
}
