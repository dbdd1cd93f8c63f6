#include "perf/common/machine.h"

#include "base/file.h"
#include "dataplane/port/eal.h"
#include "perf/common/figures.h"

#include <errno.h>
#include <hs.h>
#include <malloc.h>
#include <rte_version.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

bool file_load(const char *path, size_t limit, struct buffer *out, struct error *error)
{
    limit += out->length;
    if (!file_read_all(path, limit, out))
        return error_set(error, "cannot open %s: %s", path, strerror(errno));
    return out->length <= limit || error_set(error, "%s is over the limit of %zu MiB", path, limit / MIB);
}

/* The value of the first "NAME: VALUE" line of a file under /proc, or "". */
static struct phrase proc_field(const char *path, const char *name)
{
    SCOPED(buffer) contents = {0};
    file_read_all(path, 16 * MIB, &contents);
    for (struct text rest = buffer_text(&contents); rest.length;) {
        struct text line = text_take_until(&rest, "\n");
        if (text_equal(text_trim(text_take_until(&line, ":")), text_of(name)))
            return phrase_of("%.*s", TEXT_ARGS(text_trim(line)));
    }
    return phrase_of("%s", "");
}

size_t machine_resident_bytes(void)
{
    malloc_trim(0);
    return strtoull(proc_field("/proc/self/smaps_rollup", "Rss").string, NULL, 10) * KIB;
}

json_t *machine_describe(void)
{
    struct utsname system = {0};
    uname(&system);
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    sched_getaffinity(0, sizeof cpus, &cpus);
    double load = 0;
    getloadavg(&load, 1);

    struct phrase features = proc_field("/proc/cpuinfo", "flags");
    return json_pack("{ss si sb sb sI sI sf ss ss ss ss ss ss}", "cpu",
                     proc_field("/proc/cpuinfo", "model name").string, "cpus", CPU_COUNT(&cpus), "avx2",
                     !!strstr(features.string, " avx2"), "virtual_machine", !!strstr(features.string, " hypervisor"),
                     "memory_bytes", (json_int_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), "hugepages",
                     strtoll(proc_field("/proc/meminfo", "HugePages_Total").string, NULL, 10), "load_average", load,
                     "architecture", system.machine, "kernel", system.release, "dpdk", rte_version(), "hyperscan",
                     hs_version(), "compiler", __VERSION__, "trawl", TRAWL_VERSION);
}

bool cpu_plan_make(const char *list, struct cpu_plan *plan, struct error *error)
{
    *plan = (struct cpu_plan){0};
    if (sched_getaffinity(0, sizeof plan->all, &plan->all) != 0)
        return error_set(error, "cannot find which CPUs may be used: %s", strerror(errno));
    for (unsigned cpu = 0, found = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &plan->all)) {
            plan->sender = found++ ? plan->appliance : cpu;
            plan->appliance = cpu;
        }
    }
    if (list) {
        struct core_list given;
        if (!core_list_parse(list, &given, error) || given.count != 2)
            return error_set(error, "--cpus takes two different CPUs, such as 2,3");
        plan->sender = given.cpus[0];
        plan->appliance = given.cpus[1];
    }
    plan->others = plan->all;
    CPU_CLR(plan->sender, &plan->others);
    CPU_CLR(plan->appliance, &plan->others);
    if (!CPU_COUNT(&plan->others))
        plan->others = plan->all;
    return true;
}

void cpu_set_enter(const cpu_set_t *cpus)
{
    sched_setaffinity(0, sizeof *cpus, cpus);
}

bool cpu_pin_if_given(const char *list, struct error *error)
{
    struct core_list given;
    if (list && (!core_list_parse(list, &given, error) || given.count != 1))
        return error_set(error, "--cpus takes one CPU here, such as 2");
    return !list || thread_pin(given.cpus[0], error);
}
