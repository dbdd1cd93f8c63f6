/* For LD_PRELOAD: a disk whose syncs the test controls through files in the folder $SLOW_DISK. While "stall" exists, a
 * sync makes "stalled" and waits. While "fail" exists, it fails. If the folder "synced" exists, it gets what a
 * power cut would leave of each file, under the file's inode number. */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void keep_synced(int folder, int file)
{
    struct stat facts;
    if (faccessat(folder, "synced", F_OK, 0) != 0 || fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode))
        return;
    char source[64], link[64], draft[64], name[64];
    snprintf(source, sizeof source, "/proc/self/fd/%d", file);
    snprintf(link, sizeof link, "synced/%lu.link", facts.st_ino);
    snprintf(draft, sizeof draft, "synced/%d.draft", gettid());
    snprintf(name, sizeof name, "synced/%lu", facts.st_ino);
    /* So that no later file gets the same number. */
    linkat(AT_FDCWD, source, folder, link, AT_SYMLINK_FOLLOW);
    int from = open(source, O_RDONLY | O_CLOEXEC),
        to = openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (sendfile(to, from, NULL, (size_t)facts.st_size) != facts.st_size || renameat(folder, draft, folder, name) != 0)
        abort();
    close(from);
    close(to);
}

static int controlled_sync(long call, int file)
{
    const char *path = getenv("SLOW_DISK");
    int folder = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    while (faccessat(folder, "stall", F_OK, 0) == 0) {
        close(openat(folder, "stalled", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
        usleep(1000);
    }
    bool fails = faccessat(folder, "fail", F_OK, 0) == 0;
    if (!fails)
        keep_synced(folder, file);
    close(folder);
    errno = EIO;
    return fails ? -1 : (int)syscall(call, file);
}

int fsync(int fd)
{
    return controlled_sync(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return controlled_sync(SYS_fdatasync, fildes);
}
