#include "matcher/rete/outages.h"

#include "base/macros.h"

static nanos distance(nanos start, nanos end)
{
    nanos length;
    return __builtin_sub_overflow(end, start, &length) ? NANOS_MAX : length;
}

static void merge_with_next(struct outage_list *list, unsigned at)
{
    struct outage_span *first = &list->spans[at], *second = first + 1;
    nanos added = second->end > first->end ? LESSER(second->length, distance(first->end, second->end)) : 0;
    first->length = GREATER(nanos_add(first->length, added), second->length);
    first->end = GREATER(first->end, second->end);
    first->was_down |= second->was_down;
    memmove(second, second + 1, (--list->count - at - 1) * sizeof *second);
}

static unsigned closest_pair(const struct outage_list *list)
{
    const struct outage_span *spans = list->spans;
    unsigned best = 0;
    for (unsigned i = 1; i + 1 < list->count; i++)
        if (distance(spans[i].start, spans[i + 1].end) < distance(spans[best].start, spans[best + 1].end))
            best = i;
    return best;
}

void outage_list_add(struct outage_list *list, struct outage_span span)
{
    unsigned at = list->count++;
    for (; at > 0 && list->spans[at - 1].start > span.start; at--)
        list->spans[at] = list->spans[at - 1];
    list->spans[at] = span;
    for (unsigned i = at - (at > 0); i + 1 < list->count;) {
        if (list->spans[i].end >= list->spans[i + 1].start)
            merge_with_next(list, i);
        else
            i++;
    }
    if (list->count > OUTAGES_KEPT)
        merge_with_next(list, closest_pair(list));
}

void outages_add(struct outages *outages, const struct outage *outage)
{
    if (outage->end < outage->start)
        return;
    struct outage_span span = {outage->start, outage->end, distance(outage->start, outage->end),
                               outage->kind == OUTAGE_DOWN};
    if (outage->kind & OUTAGE_DELAY)
        outage_list_add(&outages->delays, span);
    if (outage->kind & OUTAGE_LOSS)
        outage_list_add(&outages->losses, span);
}

/* Searches from the newest, since most spans ended long ago. */
static unsigned first_ending_from(const struct outage_list *list, nanos time)
{
    unsigned at = list->count;
    while (at > 0 && list->spans[at - 1].end >= time)
        at--;
    return at;
}

nanos outages_deadline(const struct outages *outages, nanos start, nanos within)
{
    const struct outage_list *delays = &outages->delays;
    nanos deadline = nanos_add(start, within);
    for (unsigned i = first_ending_from(delays, start); i < delays->count && delays->spans[i].start <= deadline; i++) {
        const struct outage_span *span = &delays->spans[i];
        deadline = nanos_add(deadline, LESSER(span->length, distance(start, span->end)));
        if (span->was_down)
            deadline = GREATER(deadline, nanos_add(span->end, LESSER(within, OUTAGE_GRACE)));
    }
    return deadline;
}

bool outages_lost_input(const struct outages *outages, nanos start, nanos end)
{
    unsigned at = first_ending_from(&outages->losses, start);
    return at < outages->losses.count && outages->losses.spans[at].start <= end;
}

bool outages_down_at(const struct outages *outages, nanos time)
{
    unsigned at = first_ending_from(&outages->delays, time);
    return at < outages->delays.count && outages->delays.spans[at].was_down && outages->delays.spans[at].start <= time;
}
