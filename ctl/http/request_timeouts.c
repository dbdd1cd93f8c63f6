#include "ctl/http/request_timeouts.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

#define ROUNDS_IN_PATIENCE 16

struct visitor {
    LIST_ENTRY(visitor) others;
    int socket;
    _Atomic nanos deadline;
    bool dismissed;
};

struct doorman {
    struct doorman_rules rules;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stop;
    bool stopping;
    LIST_HEAD(, visitor) visitors;
};

static void dismiss(struct visitor *visitor)
{
    shutdown(visitor->socket, SHUT_RDWR);
    visitor->dismissed = true;
}

/* So that idle or dripping connections cannot keep out a client that is ready to speak. */
static void make_room(struct doorman *doorman)
{
    struct visitor *first = NULL;
    size_t count = 0;
    for (struct visitor *visitor = LIST_FIRST(&doorman->visitors); visitor; visitor = LIST_NEXT(visitor, others)) {
        count += !visitor->dismissed;
        if (!visitor->dismissed && visitor->deadline < (first ? first->deadline : NANOS_MAX))
            first = visitor;
    }
    if (first && count >= doorman->rules.crowd)
        dismiss(first);
}

static void *make_rounds(void *context)
{
    struct doorman *doorman = context;
    nanos patience = LESSER(doorman->rules.header_patience, doorman->rules.body_patience);
    pthread_mutex_lock(&doorman->lock);
    while (!doorman->stopping) {
        nanos now = clock_monotonic(), next = now + patience / ROUNDS_IN_PATIENCE;
        for (struct visitor *visitor = LIST_FIRST(&doorman->visitors); visitor; visitor = LIST_NEXT(visitor, others))
            if (visitor->deadline <= now)
                dismiss(visitor);
        pthread_cond_clockwait(&doorman->stop, &doorman->lock, CLOCK_MONOTONIC,
                               &(struct timespec){next / SECOND, next % SECOND});
    }
    pthread_mutex_unlock(&doorman->lock);
    return NULL;
}

struct doorman *doorman_start(struct doorman_rules rules, struct error *error)
{
    struct doorman *doorman = malloc(sizeof *doorman);
    if (doorman) {
        *doorman = (struct doorman){rules, .lock = PTHREAD_MUTEX_INITIALIZER, .stop = PTHREAD_COND_INITIALIZER};
        if (pthread_create(&doorman->thread, NULL, make_rounds, doorman) == 0)
            return doorman;
    }
    free(doorman);
    error_format(error, 0, "cannot start a thread for the HTTP server");
    return NULL;
}

void doorman_stop(struct doorman *doorman)
{
    if (!doorman)
        return;
    pthread_mutex_lock(&doorman->lock);
    doorman->stopping = true;
    pthread_cond_signal(&doorman->stop);
    pthread_mutex_unlock(&doorman->lock);
    pthread_join(doorman->thread, NULL);
    free(doorman);
}

struct visitor *doorman_enter(struct doorman *doorman, int socket)
{
    struct visitor *visitor = calloc(1, sizeof *visitor);
    if (!visitor) {
        shutdown(socket, SHUT_RDWR);
        return NULL;
    }
    visitor->socket = socket;
    doorman_await(doorman, visitor);
    pthread_mutex_lock(&doorman->lock);
    make_room(doorman);
    LIST_INSERT_HEAD(&doorman->visitors, visitor, others);
    pthread_mutex_unlock(&doorman->lock);
    return visitor;
}

void doorman_leave(struct doorman *doorman, struct visitor *visitor)
{
    if (!visitor)
        return;
    pthread_mutex_lock(&doorman->lock);
    LIST_REMOVE(visitor, others);
    pthread_mutex_unlock(&doorman->lock);
    free(visitor);
}

void doorman_await_body(const struct doorman *doorman, struct visitor *visitor)
{
    if (visitor)
        visitor->deadline = LESSER(nanos_add(clock_monotonic(), doorman->rules.body_patience), NANOS_MAX - 1);
}

void doorman_admit(struct visitor *visitor)
{
    if (visitor)
        visitor->deadline = NANOS_MAX;
}

void doorman_await(const struct doorman *doorman, struct visitor *visitor)
{
    if (visitor)
        visitor->deadline = nanos_add(clock_monotonic(), doorman->rules.header_patience);
}
