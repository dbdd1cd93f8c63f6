/* For LD_PRELOAD: the name hook.test is 127.0.0.1. While the file "stall" exists in the folder $SLOW_RESOLVER, a lookup
 * of it makes "stalled" and waits. */
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **found)
{
    typeof(getaddrinfo) *next = (typeof(next))dlsym(RTLD_NEXT, "getaddrinfo");
    const char *path = getenv("SLOW_RESOLVER");
    if (!path || !name || strcmp(name, "hook.test") != 0)
        return next(name, service, hints, found);
    int folder = open(path, O_RDONLY | O_CLOEXEC);
    while (faccessat(folder, "stall", F_OK, 0) == 0) {
        close(openat(folder, "stalled", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
        usleep(1000);
    }
    close(folder);
    return next("127.0.0.1", service, hints, found);
}
