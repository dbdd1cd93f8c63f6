/* All timers are set in the shard's own wheel, and move to that of their depth only as they fall due. So a rule's depth
 * can change with nothing to move. */
#include "matcher/rete/depths.h"

#include "matcher/rete/state.h"

void shard_set_emissions(struct shard *shard, struct emissions *emissions)
{
    shard->emissions = emissions;
}

nanos shard_clock(const struct shard *shard)
{
    return shard->now;
}

void shard_rewind(struct shard *shard, nanos time)
{
    shard->now = time;
}

/* A timer that a later depth sets may be due before the wheel's cursor, so this goes as far as any depth has. */
void depths_sort_timers(struct shard *shard)
{
    for (struct timer *timer; shard->sorted_until > wheel_earliest(&shard->wheel) &&
                              (timer = wheel_pop(&shard->wheel, shard->sorted_until));)
        wheel_add(&shard->depth_wheels[depth_of(timer->owner, shard->emissions->side)], timer, timer->due);
}

void shard_fire_depth(struct shard *shard, unsigned depth, nanos end, uint32_t generation)
{
    shard->generation = generation;
    shard->sorted_until = GREATER(shard->sorted_until, end);
    depths_sort_timers(shard);
    if (end > wheel_earliest(&shard->depth_wheels[depth]))
        shard_fire(shard, &shard->depth_wheels[depth], end);
}
