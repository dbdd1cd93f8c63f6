/* Locks, memory and files that are released at the end of the enclosing block, however it is left. The value of a
 * `return` is worked out first. Never jump past one of these with `goto` or `case`. */
#pragma once

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* `SCOPED(buffer) text = {0};` declares a `struct buffer`, and calls `buffer_free(&text)` at the end. */
#define SCOPED(type) __attribute__((cleanup(type##_free))) struct type

/* Goes before a pointer that is for `free`. clang-tidy's analyser does not see that call, so use it only for memory
 * that another file has allocated. */
#define AUTO_FREE __attribute__((cleanup(scope_free)))

/* Goes before a file descriptor, which may be -1. */
#define AUTO_CLOSE __attribute__((cleanup(scope_close)))

/* A function holds one of these at a time, so that its order of locks is written out. */
#define HOLD_LOCK(mutex) SCOPE_HOLD(pthread_mutex_t, mutex, pthread_mutex_lock, scope_unlock_mutex)
#define HOLD_READ_LOCK(rwlock) SCOPE_HOLD(pthread_rwlock_t, rwlock, pthread_rwlock_rdlock, scope_unlock_rwlock)
#define HOLD_WRITE_LOCK(rwlock) SCOPE_HOLD(pthread_rwlock_t, rwlock, pthread_rwlock_wrlock, scope_unlock_rwlock)

#define SCOPE_HOLD(type, lock, take, release)                                                                          \
    __attribute__((cleanup(release))) typeof(type) *scope_lock = (lock);                                               \
    take(scope_lock)

static inline void scope_free(void *variable)
{
    free(*(void **)variable);
}

static inline void scope_close(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static inline void scope_unlock_mutex(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

static inline void scope_unlock_rwlock(pthread_rwlock_t **rwlock)
{
    pthread_rwlock_unlock(*rwlock);
}
