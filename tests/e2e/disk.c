#include "tests/e2e/disk.h"

#include "tests/e2e/e2e.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

const char *try_small_disk(void)
{
    const char *disk = e2e_path("disk");
    bool mounted = unshare(CLONE_NEWNS) == 0 && mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
                   mkdir(disk, 0700) == 0 && mount("none", disk, "tmpfs", 0, "size=200M") == 0;
    return mounted ? disk : NULL;
}

const char *mount_small_disk(void)
{
    const char *disk = try_small_disk();
    if (!disk)
        cr_skip_test("mounting a file system needs root");
    return disk;
}

void leave_free(const char *disk, size_t bytes)
{
    struct statvfs space;
    int file = open(e2e_format("%s/filler", disk), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    cr_assert(statvfs(disk, &space) == 0 &&
              posix_fallocate(file, 0, (off_t)(space.f_bavail * space.f_frsize - bytes)) == 0);
    close(file);
}
