#include "tests/e2e/cleanup.h"
#include "tests/e2e/e2e.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

void e2e_pause(nanos start, const char *condition, const char *file, int line)
{
    nanos waited = clock_monotonic() - start;
    if (waited > E2E_PATIENCE)
        cr_assert_fail("%s:%d: gave up waiting until %s", file, line, condition);
    usleep((useconds_t)(LESSER(MILLISECOND + waited / 8, 100 * MILLISECOND) / MICROSECOND));
}

const char *e2e_format(const char *format, ...)
{
    struct buffer out = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&out, format, arguments);
    va_end(arguments);
    buffer_string(&out);
    return cleanup_keep(out.data);
}

const char *e2e_noise(size_t length, unsigned seed)
{
    char *letters = (char *)e2e_format("%*s", (int)length, "");
    for (size_t i = 0; i < length; i++)
        letters[i] = (char)('a' + rand_r(&seed) % 26);
    return letters;
}

const char *e2e_path(const char *name)
{
    return e2e_format("%s/%s", cleanup_folder(), name);
}

const char *e2e_write(const char *name, const char *content)
{
    const char *path = e2e_path(name);
    FILE *file = fopen(path, "we");
    cr_assert(file && fputs(content, file) >= 0 && fclose(file) == 0, "cannot write %s", path);
    return path;
}

const char *e2e_read(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        cr_assert_fail("cannot read %s: %s", path, strerror(errno));
    struct buffer out = {0};
    char chunk[4096];
    for (ssize_t size; (size = read(file, chunk, sizeof chunk)) > 0;)
        buffer_add(&out, chunk, (size_t)size);
    close(file);
    buffer_string(&out);
    return cleanup_keep(out.data);
}

const char *e2e_program(const char *name)
{
    const char *other = strcmp(name, "trawld") == 0 ? getenv("TRAWL_TEST_TRAWLD") : NULL;
    return other ? other : e2e_format("%s/%s", E2E_BUILD_DIR, name);
}

struct process *process_start(const char *const *arguments, const char *input)
{
    static atomic_int started;
    int number = ++started;
    struct process *process = cleanup_keep(calloc(1, sizeof *process));
    process->out_path = e2e_write(e2e_format("process-%d.out", number), "");
    process->err_path = e2e_write(e2e_format("process-%d.err", number), "");
    const char *in_path = input ? e2e_write(e2e_format("process-%d.in", number), input) : "/dev/null";

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, in_path, O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, process->out_path, O_WRONLY | O_APPEND, 0);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, process->err_path, O_WRONLY | O_APPEND, 0);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawnp(&process->pid, arguments[0], &files, &attributes, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    cr_assert(!failure, "cannot run %s: %s", arguments[0], strerror(failure));
    cleanup_watch(process->pid);
    return process;
}

const char *process_out(const struct process *process)
{
    return e2e_read(process->out_path);
}

const char *process_err(const struct process *process)
{
    return e2e_read(process->err_path);
}

bool process_running(struct process *process)
{
    int status;
    if (!process->ended && waitpid(process->pid, &status, WNOHANG) == process->pid) {
        process->ended = true;
        process->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        /* The id of an empty group may be given to someone else. */
        if (kill(-process->pid, 0) != 0)
            cleanup_forget(process->pid);
    }
    return !process->ended;
}

int process_wait(struct process *process)
{
    WAIT_UNTIL(!process_running(process));
    return process->status;
}

int process_stop(struct process *process, int signal)
{
    if (process_running(process))
        kill(process->pid, signal);
    return process_wait(process);
}

struct run e2e_run(const char *const *arguments, const char *input)
{
    struct process *process = process_start(arguments, input);
    int status = process_wait(process);
    return (struct run){status, process_out(process), process_err(process)};
}

uint64_t e2e_setting(const char *name, uint64_t otherwise)
{
    const char *given = getenv(name);
    return given ? strtoull(given, NULL, 10) : otherwise;
}

const char *two_cores(void)
{
    cpu_set_t allowed;
    cr_assert_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    const char *list = "";
    for (int cpu = 0, found = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            list = e2e_format("%s%s%d", list, found++ ? "," : "", cpu);
    return list;
}
