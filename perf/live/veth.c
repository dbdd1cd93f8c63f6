#include "perf/live/veth.h"

#include "perf/common/child.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

static bool enter_new_namespace(int *side, struct error *error)
{
    *side = unshare(CLONE_NEWNET) == 0 ? open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC) : -1;
    return *side >= 0 ||
           error_set(error, "cannot make a network namespace (%s); run as root, or use --port socket", strerror(errno));
}

/* /sys shows the interfaces of the namespace that mounted it. */
static bool remount_sysfs(struct error *error)
{
    if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "none", MS_SLAVE | MS_REC, NULL) != 0)
        return error_set(error, "cannot make a mount namespace: %s", strerror(errno));
    umount2("/sys", MNT_DETACH);
    return mount("sysfs", "/sys", "sysfs", 0, NULL) == 0 || error_set(error, "cannot mount /sys: %s", strerror(errno));
}

bool veth_enter(int side, struct error *error)
{
    return setns(side, CLONE_NEWNET) == 0 || error_set(error, "cannot enter a network namespace: %s", strerror(errno));
}

bool veth_create(struct veth *veth, const char *sender_network, struct error *error)
{
    if (!enter_new_namespace(&veth->sender_side, error) || !enter_new_namespace(&veth->appliance_side, error))
        return false;
    snprintf(veth->interface, sizeof veth->interface, "perf%d", getpid());
    return remount_sysfs(error) && child_run(ARGUMENTS("ip", "link", "set", "lo", "up"), error) &&
           child_run(ARGUMENTS("ip", "link", "add", veth->interface, "up", "type", "veth", "peer", "name", "sender",
                               "netns", FORMATTED("/proc/%d/fd/%d", getpid(), veth->sender_side)),
                     error) &&
           veth_enter(veth->sender_side, error) &&
           child_run(ARGUMENTS("ip", "address", "add", sender_network, "dev", "sender"), error) &&
           child_run(ARGUMENTS("ip", "link", "set", "sender", "up"), error) && veth_enter(veth->appliance_side, error);
}
