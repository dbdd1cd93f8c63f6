#include "ctl/delta/budget.h"

#include <stdlib.h>

#define STEPS_BETWEEN_CHECKS 65536
#define ROOM_BYTES (16 * KIB)

struct budget_block {
    struct budget_block *next, **link;
    size_t size;
};

void budget_init(struct budget *budget, const struct delta_limits *limits)
{
    *budget = (struct budget){*limits, nanos_add(clock_monotonic(), limits->time)};
}

void budget_destroy(struct budget *budget)
{
    for (struct budget_block *block = budget->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
}

bool budget_leave(struct budget *budget, struct error *error)
{
    const struct budget_frame *frame = budget->frame;
    budget->frame = frame->outer;
    if (frame->failed)
        *error = budget->failure;
    return !frame->failed;
}

void budget_escape(struct budget *budget)
{
    budget->frame->failed = true;
    longjmp(budget->frame->escape, 1);
}

void budget_check(struct budget *budget)
{
    budget->next_check = budget->steps + STEPS_BETWEEN_CHECKS;
    if (budget->limits.abandoned && budget->limits.abandoned(budget->limits.context))
        budget_fail(budget, DELTA_UNAVAILABLE, "the query was stopped");
    if (clock_monotonic() < budget->deadline)
        return;
    struct buffer limit = LOCAL_BUFFER(32);
    duration_write(&limit, budget->limits.time);
    budget_fail(budget, DELTA_OVER_LIMIT, "the query ran past its time limit of %s; narrow it, or raise the timeout",
                buffer_string(&limit));
}

static void attach(struct budget *budget, struct budget_block *block)
{
    block->next = budget->blocks;
    block->link = &budget->blocks;
    if (block->next)
        block->next->link = &block->next;
    budget->blocks = block;
    budget->used += sizeof *block + block->size;
    budget->peak = GREATER(budget->peak, budget->used);
}

static struct budget_block *detach(struct budget *budget, void *memory)
{
    if (!memory)
        return NULL;
    struct budget_block *block = (struct budget_block *)memory - 1;
    *block->link = block->next;
    if (block->next)
        block->next->link = block->link;
    budget->used -= sizeof *block + block->size;
    return block;
}

void *budget_resize(struct budget *budget, void *memory, size_t size)
{
    budget_spend(budget, 1 + size / KIB);
    size_t limit = budget->limits.memory;
    struct budget_block *old = detach(budget, memory);
    bool allowed = size <= limit && budget->used + sizeof *old <= limit - size;
    struct budget_block *block = allowed ? realloc(old, sizeof *block + size) : NULL;
    if (block) {
        block->size = size;
        attach(budget, block);
        return block + 1;
    }
    free(old);
    if (allowed)
        budget_fail(budget, DELTA_FAILED, "out of memory");
    budget_fail(budget, DELTA_OVER_LIMIT,
                "the query needs more than its memory limit of %zu %s; narrow it, or allow more memory",
                limit / (limit % MIB ? KIB : MIB), limit % MIB ? "KiB" : "MiB");
}

void *budget_zeroed(struct budget *budget, size_t size)
{
    return memset(budget_resize(budget, NULL, size), 0, size);
}

void budget_release_all(struct budget *budget, void *const *blocks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(detach(budget, blocks[i]));
}

void *budget_keep(struct budget *budget, size_t size)
{
    size = round_up(size, 8);
    if (size > ROOM_BYTES / 8)
        return budget_resize(budget, NULL, size);
    if (size >= budget->room_left) {
        budget->room = budget_resize(budget, NULL, ROOM_BYTES);
        budget->room_left = ROOM_BYTES;
    }
    budget->room_left -= size;
    return budget->room + budget->room_left;
}
