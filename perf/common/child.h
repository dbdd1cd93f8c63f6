/* Programs that trawl-perf starts. Each is told to stop if trawl-perf dies. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

/* A list of arguments that ends in NULL. */
#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Zeroed means not running. */
struct child {
    pid_t pid;
    int output; /* a file in memory */
    char name[64];
};

/* "trawld" and "trawl-perf" are the ones beside this program. Others are looked for in PATH and then in /usr/sbin.
 * Standard output is kept for the caller, and standard error too when `quiet` is set. */
bool child_start(struct child *child, const char *const *arguments, bool quiet, struct error *error);
/* Starts it quietly, and waits until its output holds `ready`. If it ends first, the error quotes the end of that. */
bool child_start_server(struct child *child, const char *const *arguments, const char *ready, struct error *error);
/* Waits for it to end, and returns whether it succeeded. `output` may be NULL. */
bool child_finish(struct child *child, struct buffer *output);
void child_stop(struct child *child);

/* Runs a program to its end, quietly. */
bool child_run(const char *const *arguments, struct error *error);

/* After this, SIGINT and SIGTERM only make `interrupted` true, so that there is time to clean up. */
void catch_interrupts(void);
bool interrupted(void);

static inline bool not_interrupted(struct error *error)
{
    return !interrupted() || error_set(error, "interrupted");
}
