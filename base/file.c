#include "base/file.h"

#include "base/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

bool file_make_folders(const char *folder)
{
    for (const char *slash = folder; *slash && (slash = strchr(slash + 1, '/'));)
        mkdir(FORMATTED("%.*s", (int)(slash - folder), folder), 0755);
    return mkdir(folder, 0700) == 0 || errno == EEXIST;
}

bool file_sync_folder_of(const char *path)
{
    struct phrase copy = phrase_of("%s", path);
    AUTO_CLOSE int folder = open(dirname(copy.string), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && fsync(folder) == 0;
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
