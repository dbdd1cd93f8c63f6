/* Cleans up after a test's process, even one that crashes or is killed. For the harness's own files. */
#pragma once

#include <sys/types.h>

/* The test's temporary folder, made on first use. */
const char *cleanup_folder(void);

/* The process group is killed when the test ends, unless it has been forgotten. */
void cleanup_watch(pid_t group);
void cleanup_forget(pid_t group);

/* Returns `memory`, and keeps it reachable so that it is not reported as a leak. It must not be NULL. */
void *cleanup_keep(void *memory);
