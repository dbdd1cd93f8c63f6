#include "ctl/recovery/release_bound.h"

struct loading {
    struct release_bound *bound;
    struct time_range range;
};

static bool take_block(void *context, uint64_t end, nanos earliest, nanos latest, struct error *error)
{
    const struct loading *loading = context;
    struct release_bound *bound = loading->bound;
    if (earliest > latest || latest < loading->range.since || earliest > loading->range.until)
        return true;
    nanos time = GREATER(earliest, loading->range.since);
    while (bound->steps.count && bound->steps.items[bound->steps.count - 1].time >= time)
        bound->steps.count--;
    return VECTOR_ADD(&bound->steps, (struct bound_step){end, time}) || error_no_memory(error);
}

bool release_bound_load(struct release_bound *bound, struct store *store, uint64_t position, uint64_t end,
                        struct time_range range, struct error *error)
{
    bound->steps.count = bound->next = 0;
    return event_log_each_block(store, position, end, take_block, &(struct loading){bound, range}, error);
}

void release_bound_free(struct release_bound *bound)
{
    free(bound->steps.items);
}

nanos release_bound_at(struct release_bound *bound, uint64_t position)
{
    while (bound->next < bound->steps.count && bound->steps.items[bound->next].end <= position)
        bound->next++;
    return bound->next < bound->steps.count ? bound->steps.items[bound->next].time : NANOS_MAX;
}
