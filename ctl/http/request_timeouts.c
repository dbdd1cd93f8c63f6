#include "ctl/http/request_timeouts.h"

#include "base/alloc.h"
#include "base/scope.h"
#include "base/thread.h"

#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

#define CHECKS_PER_TIMEOUT 16

struct request_timer {
    LIST_ENTRY(request_timer) others;
    int socket;
    _Atomic nanos deadline;
    bool is_shut;
};

struct request_timeouts {
    struct timeout_limits limits;
    struct thread thread;
    pthread_mutex_t lock;
    LIST_HEAD(, request_timer) timers;
};

static void shut(struct request_timer *timer)
{
    shutdown(timer->socket, SHUT_RDWR);
    timer->is_shut = true;
}

/* So that idle or dripping connections cannot keep out a client that is ready to speak. */
static void make_room(struct request_timeouts *timeouts)
{
    struct request_timer *first = NULL;
    size_t count = 0;
    for (struct request_timer *timer = LIST_FIRST(&timeouts->timers); timer; timer = LIST_NEXT(timer, others)) {
        count += !timer->is_shut;
        if (!timer->is_shut && timer->deadline < (first ? first->deadline : NANOS_MAX))
            first = timer;
    }
    if (first && count >= timeouts->limits.connections)
        shut(first);
}

static void shut_overdue(void *context)
{
    struct request_timeouts *timeouts = context;
    while (
        thread_wait(&timeouts->thread, LESSER(timeouts->limits.header, timeouts->limits.body) / CHECKS_PER_TIMEOUT)) {
        HOLD_LOCK(&timeouts->lock);
        nanos now = clock_monotonic();
        for (struct request_timer *timer = LIST_FIRST(&timeouts->timers); timer; timer = LIST_NEXT(timer, others))
            if (timer->deadline <= now)
                shut(timer);
    }
}

struct request_timeouts *timeouts_start(struct timeout_limits limits, struct error *error)
{
    struct request_timeouts *timeouts = NEW(struct request_timeouts, error, limits, .lock = PTHREAD_MUTEX_INITIALIZER);
    if (timeouts && thread_start(&timeouts->thread, "http-timeouts", shut_overdue, timeouts, error))
        return timeouts;
    free(timeouts);
    return NULL;
}

void timeouts_stop(struct request_timeouts *timeouts)
{
    if (timeouts)
        thread_stop(&timeouts->thread);
    free(timeouts);
}

struct request_timer *timeouts_add(struct request_timeouts *timeouts, int socket)
{
    struct request_timer *timer = calloc(1, sizeof *timer);
    if (!timer) {
        shutdown(socket, SHUT_RDWR);
        return NULL;
    }
    timer->socket = socket;
    timeouts_expect_headers(timeouts, timer);
    HOLD_LOCK(&timeouts->lock);
    make_room(timeouts);
    LIST_INSERT_HEAD(&timeouts->timers, timer, others);
    return timer;
}

void timeouts_remove(struct request_timeouts *timeouts, struct request_timer *timer)
{
    if (!timer)
        return;
    HOLD_LOCK(&timeouts->lock);
    LIST_REMOVE(timer, others);
    free(timer);
}

void timeouts_expect_body(const struct request_timeouts *timeouts, struct request_timer *timer)
{
    if (timer)
        timer->deadline = LESSER(nanos_add(clock_monotonic(), timeouts->limits.body), NANOS_MAX - 1);
}

void timeouts_suspend(struct request_timer *timer)
{
    if (timer)
        timer->deadline = NANOS_MAX;
}

void timeouts_expect_headers(const struct request_timeouts *timeouts, struct request_timer *timer)
{
    if (timer)
        timer->deadline = nanos_add(clock_monotonic(), timeouts->limits.header);
}
