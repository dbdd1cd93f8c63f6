#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_make_folders(const char *folder)
{
    char path[PATH_MAX];
    for (const char *slash = folder; *slash && (slash = strchr(slash + 1, '/'));) {
        snprintf(path, sizeof path, "%.*s", (int)(slash - folder), folder);
        mkdir(path, 0755);
    }
    return mkdir(folder, 0700) == 0 || errno == EEXIST;
}

bool file_sync_folder_of(const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    bool synced = fsync(folder) == 0;
    close(folder);
    return synced;
}

bool file_read_all(const char *path, size_t limit, struct buffer *out)
{
    FILE *file = path ? fopen(path, "re") : stdin;
    if (!file)
        return false;
    for (char *room; out->length <= limit && !feof(file) && !ferror(file) && (room = buffer_reserve(out, 64 * KIB));)
        out->length += fread(room, 1, 64 * KIB, file);
    int problem = ferror(file) ? errno : out->failed ? ENOMEM : 0;
    if (path)
        fclose(file);
    errno = problem;
    return !problem;
}
