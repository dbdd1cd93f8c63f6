#include "base/thread.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void *enter(void *argument)
{
    struct thread *thread = argument;
    pthread_setname_np(pthread_self(), thread->name);
    thread->run(thread->context);
    return NULL;
}

bool thread_start(struct thread *thread, const char *name, void (*run)(void *), void *context, struct error *error)
{
    thread->run = run;
    thread->context = context;
    thread->stopping = false;
    snprintf(thread->name, sizeof thread->name, "%s", name);

    /* A blocked fault would end the process without running its handler, such as a sanitizer's. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int failure = pthread_create(&thread->handle, NULL, enter, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    thread->started = !failure;
    return !failure || error_set(error, "cannot start the thread %s: %s", name, strerror(failure));
}

void thread_wake(struct thread *thread)
{
    pthread_mutex_lock(&thread->lock);
    thread->woken = true;
    pthread_cond_signal(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
}

void thread_request_stop(struct thread *thread)
{
    pthread_mutex_lock(&thread->lock);
    thread->stopping = true;
    pthread_cond_signal(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
}

void thread_stop(struct thread *thread)
{
    thread_request_stop(thread);
    if (thread->started)
        pthread_join(thread->handle, NULL);
    thread->started = false;
}

bool thread_wait(struct thread *thread, nanos timeout)
{
    nanos deadline = nanos_add(clock_monotonic(), timeout);
    pthread_mutex_lock(&thread->lock);
    while (timeout > 0 && !thread->woken && !thread->stopping &&
           condition_wait_until(&thread->changed, &thread->lock, deadline))
        continue;
    thread->woken = false;
    pthread_mutex_unlock(&thread->lock);
    return !thread->stopping;
}

void thread_lower_priority(int niceness)
{
    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, (id_t)getpid()) + niceness);
}

bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, nanos deadline)
{
    struct timespec time = {deadline / SECOND, deadline % SECOND};
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &time) == 0;
}
