#include "ctl/recovery/busiest.h"

void busiest_count(struct busiest *busiest, uint64_t rule, nanos now)
{
    int64_t number = now / SECOND;
    struct busiest_second *second = &busiest->seconds[number % BUSIEST_SECONDS];
    if (UNLIKELY(second->number != number)) {
        memset(second, 0, sizeof *second);
        second->number = number;
    }
    /* Ids are given out in order, so up to 4,096 rules that were added together never crowd a set. */
    struct rule_tally *set = second->sets[rule % BUSIEST_SETS], *vacant = NULL;
    for (struct rule_tally *tally = set; tally < set + BUSIEST_WAYS; tally++) {
        if (tally->id == rule) {
            tally->matches++;
            return;
        }
        vacant = tally->matches ? vacant : tally;
    }
    if (vacant)
        *vacant = (struct rule_tally){rule, 1};
    for (unsigned way = 0; !vacant && way < BUSIEST_WAYS; way++)
        set[way].matches--;
}

static size_t merge_set(const struct busiest *busiest, size_t set, nanos now, struct rule_tally *merged)
{
    size_t count = 0;
    for (const struct busiest_second *second = busiest->seconds; second < busiest->seconds + BUSIEST_SECONDS;
         second++) {
        for (unsigned way = 0; way < BUSIEST_WAYS && now / SECOND - second->number < BUSIEST_SECONDS; way++) {
            struct rule_tally tally = second->sets[set][way];
            size_t place = 0;
            while (place < count && merged[place].id != tally.id)
                place++;
            if (place < count)
                merged[place].matches += tally.matches;
            else if (tally.matches)
                merged[count++] = tally;
        }
    }
    return count;
}

static bool ranks_above(struct rule_tally a, struct rule_tally b)
{
    return a.matches != b.matches ? a.matches > b.matches : a.id < b.id;
}

size_t busiest_list(const struct busiest *busiest, nanos now, struct rule_tally *top, size_t most)
{
    size_t count = 0;
    for (size_t set = 0; set < BUSIEST_SETS; set++) {
        struct rule_tally merged[BUSIEST_SECONDS * BUSIEST_WAYS];
        for (size_t left = merge_set(busiest, set, now, merged); left--;) {
            size_t place = count;
            count += count < most;
            for (; place && ranks_above(merged[left], top[place - 1]); place--)
                if (place < most)
                    top[place] = top[place - 1];
            if (place < most)
                top[place] = merged[left];
        }
    }
    return count;
}
