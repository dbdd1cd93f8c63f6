#include "perf/common/child.h"

#include "base/file.h"
#include "base/scope.h"
#include "base/timestamp.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (60 * SECOND)

static atomic_bool signalled;

static void note_signal(int number UNUSED)
{
    signalled = true;
}

void catch_interrupts(void)
{
    struct sigaction action = {.sa_handler = note_signal};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool interrupted(void)
{
    return signalled;
}

/* Where to look when PATH is not to be used, or has failed. */
static struct phrase fixed_path(const char *name, bool ours)
{
    char self[PATH_MAX] = "";
    bool found = ours && readlink("/proc/self/exe", self, sizeof self - 1) > 0;
    return phrase_of("%s/%s", found ? dirname(self) : "/usr/sbin", name);
}

bool child_start(struct child *child, const char *const *arguments, bool quiet, struct error *error)
{
    *child = (struct child){.output = memfd_create("output", MFD_CLOEXEC)};
    if (child->output < 0)
        return error_set(error, "cannot start %s: %s", arguments[0], strerror(errno));
    snprintf(child->name, sizeof child->name, "%s", arguments[0]);
    bool ours = text_starts_with(text_of(arguments[0]), TEXT("trawl"));
    struct phrase path = fixed_path(arguments[0], ours);
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(child->output, STDOUT_FILENO);
        if (quiet)
            dup2(child->output, STDERR_FILENO);
        if (!ours)
            execvp(arguments[0], (char *const *)arguments);
        execv(path.string, (char *const *)arguments);
        static const char missing[] = "it was not found; scripts/test installs and builds all that is needed\n";
        _exit(write(STDERR_FILENO, missing, sizeof missing - 1) < 0 ? 126 : 127);
    }
    if (pid < 0) {
        close(child->output);
        return error_set(error, "cannot start %s: %s", arguments[0], strerror(errno));
    }
    child->pid = pid;
    return true;
}

static void read_output(const struct child *child, struct buffer *output)
{
    buffer_clear(output);
    file_read_all(FORMATTED("/proc/self/fd/%d", child->output), 64 * MIB, output);
}

static bool quote_failure(const struct child *child, struct buffer *output, struct error *error)
{
    size_t cut = output->length > 400 ? output->length - 400 : 0;
    for (size_t i = cut; i < output->length; i++)
        if (output->data[i] == '\n')
            output->data[i] = ' ';
    return error_set(error, "%s failed: %s", child->name, buffer_string(output) + cut);
}

static bool has_ended(const struct child *child)
{
    siginfo_t info = {0};
    return waitid(P_PID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

bool child_start_server(struct child *child, const char *const *arguments, const char *ready, struct error *error)
{
    if (!child_start(child, arguments, true, error))
        return false;
    SCOPED(buffer) output = {0};
    bool found = false, hopeless = false;
    for (nanos deadline = clock_monotonic() + PATIENCE; !found && !hopeless; usleep(5000)) {
        hopeless = has_ended(child) || clock_monotonic() > deadline || interrupted();
        read_output(child, &output);
        found = text_contains(buffer_text(&output), ready);
    }
    return found || (not_interrupted(error) && quote_failure(child, &output, error));
}

bool child_finish(struct child *child, struct buffer *output)
{
    int status = -1;
    while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        kill(child->pid, SIGTERM);
    if (output)
        read_output(child, output);
    close(child->output);
    child->pid = 0;
    return status == 0;
}

void child_stop(struct child *child)
{
    if (!child->pid)
        return;
    kill(child->pid, SIGTERM);
    for (nanos deadline = clock_monotonic() + PATIENCE; !has_ended(child); usleep(5000))
        if (clock_monotonic() > deadline)
            kill(child->pid, SIGKILL);
    child_finish(child, NULL);
}

bool child_run(const char *const *arguments, struct error *error)
{
    struct child child;
    SCOPED(buffer) output = {0};
    return child_start(&child, arguments, true, error) &&
           (child_finish(&child, &output) || quote_failure(&child, &output, error));
}
