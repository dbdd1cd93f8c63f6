/* A background thread. Its owner starts and stops it; any thread may wake it. A zeroed `struct thread` is one that has
 * not started, which may be woken and stopped. It must stay at one address while it runs.
 *
 *     static void run(void *context)
 *     {
 *         struct part *part = context;
 *         do
 *             work(part);
 *         while (thread_wait(&part->thread, SECOND));
 *     }
 */
#pragma once

#include "base/error.h"
#include "base/timestamp.h"

#include <pthread.h>
#include <stdatomic.h>

struct thread {
    pthread_t handle;
    void (*run)(void *context);
    void *context;
    char name[16];
    bool started;
    atomic_bool stopping;
    pthread_mutex_t lock; /* guards `woken`; nothing is taken while it is held */
    pthread_cond_t changed;
    bool woken;
};

/* The name, cut to 15 bytes, shows in `top -H`. The thread takes no signals but those of its own faults. */
bool thread_start(struct thread *thread, const char *name, void (*run)(void *), void *context, struct error *error);

/* Ends the thread's current or next `thread_wait`. */
void thread_wake(struct thread *thread);

/* Asks the thread to stop, and returns at once: for an owner that must then interrupt some other kind of wait. */
void thread_request_stop(struct thread *thread);

/* Asks the thread to stop, and joins it. It may then be started again. */
void thread_stop(struct thread *thread);

static inline bool thread_is_stopping(const struct thread *thread)
{
    return thread->stopping;
}

/* On the thread itself: waits to be woken, for at most `timeout`, which may be NANOS_MAX. False if it is to stop. */
bool thread_wait(struct thread *thread, nanos timeout);

/* Makes the calling thread nicer than the process by `niceness`. That cannot be undone. */
void thread_lower_priority(int niceness);

/* For a thread that waits on state under a lock of its own. False once `deadline`, by `clock_monotonic`, has passed. */
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, nanos deadline);
