#include "tests/e2e/cleanup.h"

#include "base/buffer.h"
#include "tests/e2e/e2e.h"

#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_GROUPS 1024

static char folder[] = "/tmp/trawl-test-XXXXXX";
static int to_cleanup = -1;

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind, UNUSED struct FTW *walk)
{
    remove(path);
    return 0;
}

/* Reads process groups (negated to forget one) until the test's end closes the pipe. */
static _Noreturn void run_cleanup(void)
{
    static pid_t groups[MAX_GROUPS];
    size_t count = 0;
    for (pid_t group; read(STDIN_FILENO, &group, sizeof group) == sizeof group;) {
        if (group > 0 && count < MAX_GROUPS)
            groups[count++] = group;
        for (size_t i = 0; group < 0 && i < count; i++)
            if (groups[i] == -group)
                groups[i] = groups[--count];
    }
    for (size_t i = 0; i < count; i++)
        kill(-groups[i], SIGKILL);
    /* A dying program may still create a file. */
    for (int attempt = 0; attempt < 100 && access(folder, F_OK) == 0; attempt++) {
        usleep(attempt ? 20000 : 0);
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    }
    _exit(0);
}

static void start_cleanup(void)
{
    int ends[2];
    cr_assert(mkdtemp(folder) && pipe2(ends, O_CLOEXEC) == 0, "cannot make a temporary folder");
    /* Tests may run a program as another user. */
    chmod(folder, 01777);
    pid_t pid = fork();
    cr_assert(pid >= 0);
    if (pid == 0) {
        setsid();
        dup2(ends[0], STDIN_FILENO);
        closefrom(STDOUT_FILENO);
        run_cleanup();
    }
    close(ends[0]);
    to_cleanup = ends[1];
}

const char *cleanup_folder(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_cleanup);
    return folder;
}

void cleanup_watch(pid_t group)
{
    cleanup_folder();
    cr_assert(write(to_cleanup, &group, sizeof group) == sizeof group);
}

void cleanup_forget(pid_t group)
{
    cleanup_watch(-group);
}

void *cleanup_keep(void *memory)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct buffer kept;
    if (!memory)
        abort();
    pthread_mutex_lock(&lock);
    buffer_add(&kept, &memory, sizeof memory);
    pthread_mutex_unlock(&lock);
    return memory;
}
