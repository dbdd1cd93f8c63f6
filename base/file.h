/* Files and folders. These set errno when they fail. */
#pragma once

#include "base/buffer.h"

/* Appends a file or pipe, or standard input when `path` is NULL. It stops once `out` is longer than `limit`. */
bool file_read_all(const char *path, size_t limit, struct buffer *out);

/* Makes a folder that only this user can enter, and any that are missing above it. It may exist already. */
bool file_make_folders(const char *folder);

/* Puts the name of a file that was just made or renamed on disk. */
bool file_sync_folder_of(const char *path);
