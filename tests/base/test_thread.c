#include "base/thread.h"

#include <criterion/criterion.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

TestSuite(thread, .timeout = 60);

struct worker {
    struct thread thread;
    nanos timeout;
    sem_t rounds;
    char name[16];
    sigset_t blocked;
    int niceness;
};

static void work(void *context)
{
    struct worker *worker = context;
    pthread_getname_np(pthread_self(), worker->name, sizeof worker->name);
    pthread_sigmask(SIG_SETMASK, NULL, &worker->blocked);
    thread_lower_priority(3);
    worker->niceness = getpriority(PRIO_PROCESS, (id_t)gettid());
    while (thread_wait(&worker->thread, worker->timeout))
        sem_post(&worker->rounds);
}

static void start(struct worker *worker, nanos timeout)
{
    struct error error;
    worker->timeout = timeout;
    sem_init(&worker->rounds, 0, 0);
    cr_assert(thread_start(&worker->thread, "a-name-that-is-too-long", work, worker, &error), "%s", error.message);
}

Test(thread, each_wake_ends_one_wait_even_if_it_comes_first)
{
    struct worker worker = {0};
    thread_wake(&worker.thread);
    start(&worker, NANOS_MAX);
    for (int i = 0; i < 100; i++) {
        sem_wait(&worker.rounds);
        thread_wake(&worker.thread);
    }
    sem_wait(&worker.rounds);
    thread_stop(&worker.thread);
    cr_assert_neq(sem_trywait(&worker.rounds), 0);
}

Test(thread, a_wait_times_out_and_a_stopped_thread_starts_again)
{
    struct worker worker = {0};
    for (int i = 0; i < 2; i++) {
        thread_stop(&worker.thread);
        cr_assert(thread_is_stopping(&worker.thread));
        nanos before = clock_monotonic();
        start(&worker, 5 * MILLISECOND);
        sem_wait(&worker.rounds);
        cr_assert_geq(clock_monotonic() - before, 5 * MILLISECOND);
    }
    thread_stop(&worker.thread);
}

Test(thread, has_its_own_name_priority_and_signal_mask)
{
    struct worker worker = {0};
    int niceness = getpriority(PRIO_PROCESS, (id_t)getpid());
    start(&worker, NANOS_MAX);
    thread_stop(&worker.thread);
    cr_assert_str_eq(worker.name, "a-name-that-is-");
    cr_assert(sigismember(&worker.blocked, SIGTERM) && !sigismember(&worker.blocked, SIGSEGV));
    cr_assert_eq(worker.niceness, LESSER(niceness + 3, 19));
    cr_assert_eq(getpriority(PRIO_PROCESS, (id_t)getpid()), niceness);
}
