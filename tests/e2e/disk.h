/* A disk that a test can fill. */
#pragma once

#include <stddef.h>

/* Mounts a file system of 200 MiB that only this test sees, and returns its path. NULL unless root. */
const char *try_small_disk(void);
/* The same, but it skips the test. */
const char *mount_small_disk(void);
/* Fills it with a file named "filler". */
void leave_free(const char *disk, size_t bytes);
