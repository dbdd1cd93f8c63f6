#include "matcher/rete/wheel.h"

#define LEVEL_BITS 6

static uint64_t unsigned_time(nanos time)
{
    return (uint64_t)time ^ (uint64_t)1 << 63;
}

/* A timer sits at the level of the highest digit in which its time differs from the cursor. */
void wheel_add(struct wheel *wheel, struct timer *timer, nanos due)
{
    uint64_t time = GREATER(unsigned_time(due), wheel->cursor);
    unsigned level = (unsigned)(63 - __builtin_clzll((time ^ wheel->cursor) | 1)) / LEVEL_BITS;
    unsigned slot = time >> (level * LEVEL_BITS) & (WHEEL_SLOTS - 1);
    timer->due = due;
    timer->link = &wheel->slots[level][slot];
    timer->next = *timer->link;
    if (timer->next)
        timer->next->link = &timer->next;
    *timer->link = timer;
    wheel->occupied[level] |= (uint64_t)1 << slot;
    wheel->earliest = LESSER(wheel->earliest, time);
}

nanos wheel_round_up(nanos time, nanos slack)
{
    unsigned level = (unsigned)(63 - __builtin_clzll((uint64_t)slack | 1)) / LEVEL_BITS;
    uint64_t unit = (uint64_t)1 << level * LEVEL_BITS;
    return nanos_add(time, (nanos)((0 - (uint64_t)time) % unit));
}

void wheel_cancel(struct timer *timer)
{
    if (!timer->link)
        return;
    *timer->link = timer->next;
    if (timer->next)
        timer->next->link = timer->link;
    timer->link = NULL;
}

struct timer *wheel_pop(struct wheel *wheel, nanos now)
{
    for (unsigned level = 0; level < WHEEL_LEVELS;) {
        if (!wheel->occupied[level]) {
            level++;
            continue;
        }
        unsigned slot = (unsigned)__builtin_ctzll(wheel->occupied[level]), shift = level * LEVEL_BITS;
        struct timer *timer = wheel->slots[level][slot];
        wheel->earliest = ((wheel->cursor >> shift & ~(uint64_t)(WHEEL_SLOTS - 1)) | slot) << shift;
        if (timer && wheel->earliest >= unsigned_time(now))
            return NULL;
        if (timer && level == 0) {
            wheel->cursor = wheel->earliest;
            wheel_cancel(timer);
            return timer;
        }
        wheel->occupied[level] &= ~((uint64_t)1 << slot);
        if (!timer)
            continue; /* all were cancelled */
        wheel->slots[level][slot] = NULL;
        wheel->cursor = wheel->earliest;
        for (struct timer *next; timer; timer = next) {
            next = timer->next;
            wheel_add(wheel, timer, timer->due);
        }
        level = 0;
    }
    wheel->earliest = UINT64_MAX;
    return NULL;
}
