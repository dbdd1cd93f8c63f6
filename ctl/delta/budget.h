/* The time and memory of one query. All of the query's memory comes from here and goes with it, so work that meets a
 * limit simply jumps back to the nearest `BUDGET_RUN`: nothing between has anything to undo. After that the query is
 * fit only to be freed. */
#pragma once

#include "base/error.h"
#include "base/timestamp.h"

#include <setjmp.h>

/* The codes of a query's errors. */
enum delta_failure {
    DELTA_FAILED,
    DELTA_BAD_QUERY,
    DELTA_OVER_LIMIT,
    DELTA_EXPIRED,
    DELTA_UNAVAILABLE, /* it was abandoned, or a node did not answer */
};

struct delta_limits {
    nanos time;
    size_t memory;
    bool (*abandoned)(void *context); /* asked every few milliseconds of work; may be NULL */
    void *context;
};

struct budget_frame {
    struct budget_frame *outer;
    volatile bool failed;
    jmp_buf escape;
};

struct budget {
    struct delta_limits limits;
    nanos deadline;
    size_t used, peak;
    uint64_t steps, next_check;
    struct budget_block *blocks;
    char *room;
    size_t room_left;
    struct budget_frame *frame;
    struct error failure;
};

void budget_init(struct budget *budget, const struct delta_limits *limits);
void budget_destroy(struct budget *budget);

/* Makes the call `work`, and is false if that failed. It calls setjmp, so use it in a function that does little else.
 */
#define BUDGET_RUN(budget, work, error)                                                                                \
    ({                                                                                                                 \
        struct budget_frame frame = {(budget)->frame};                                                                 \
        (budget)->frame = &frame;                                                                                      \
        if (!setjmp(frame.escape))                                                                                     \
            (work);                                                                                                    \
        budget_leave(budget, error);                                                                                   \
    })
bool budget_leave(struct budget *budget, struct error *error);

/* Everything below may be called only from such work. */

_Noreturn void budget_escape(struct budget *budget);
#define budget_fail(budget, code, ...) (error_format(&(budget)->failure, code, __VA_ARGS__), budget_escape(budget))

void budget_check(struct budget *budget);

/* A step is a few nanoseconds of work. */
static inline void budget_spend(struct budget *budget, size_t steps)
{
    if (UNLIKELY((budget->steps += steps) >= budget->next_check))
        budget_check(budget);
}

/* As realloc and calloc, and as free for each of any number of blocks. */
void *budget_resize(struct budget *budget, void *memory, size_t size) __attribute__((returns_nonnull));
void *budget_zeroed(struct budget *budget, size_t size) __attribute__((returns_nonnull));
void budget_release_all(struct budget *budget, void *const *blocks, size_t count);
#define budget_release(budget, ...)                                                                                    \
    budget_release_all(budget, (void *[]){__VA_ARGS__}, COUNT_OF(((void *[]){__VA_ARGS__})))
/* For the many small things that last as long as the query. Not zeroed. */
void *budget_keep(struct budget *budget, size_t size) __attribute__((returns_nonnull));

/* A VECTOR that grows within a budget. The value to add must not itself add to the vector. */
#define GROW(budget, vector, more)                                                                                     \
    ((vector)->count + (more) > (vector)->capacity                                                                     \
         ? (void)((vector)->capacity = (vector)->count + (more) + (vector)->count / 2 + 8,                             \
                  (vector)->items =                                                                                    \
                      budget_resize(budget, (vector)->items, (vector)->capacity * sizeof *(vector)->items))            \
         : (void)0)
#define PUSH(budget, vector, ...) (GROW(budget, vector, 1), (vector)->items[(vector)->count++] = __VA_ARGS__)
