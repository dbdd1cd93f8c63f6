#include "ctl/doctor/exam.h"

#define ALL_NODES "/sys/kernel/mm/hugepages"
/* Packet buffers and rings, with room to spare at an MTU of 1,500. */
#define BASE_MIB 64L
#define CORE_MIB 32L

struct pages {
    long free_mib;
    long smallest_kib, smallest_count; /* the size to advise more of, or 0; and how many there are */
};

static struct pages count_pages(const struct exam *exam, const char *folder)
{
    struct pages pages = {0};
    SCOPED_GLOB sizes = sysfs_list(exam->root, FORMATTED("%s/hugepages-*kB", folder));
    for (size_t i = 0; i < sizes.gl_pathc; i++) {
        const char *name = listed_name(&sizes, i);
        long kib = strtol(name + strlen("hugepages-"), NULL, 10);
        if (kib < 2048 || kib > INT32_MAX)
            continue;
        long free_pages = sysfs_number(UNDER(exam, "%s/%s/free_hugepages", folder, name));
        long count = sysfs_number(UNDER(exam, "%s/%s/nr_hugepages", folder, name));
        pages.free_mib += GREATER(free_pages, 0) * (kib >> 10);
        if (!pages.smallest_kib || kib < pages.smallest_kib) {
            pages.smallest_kib = kib;
            pages.smallest_count = GREATER(count, 0);
        }
    }
    return pages;
}

/* It adds to what is reserved, since other programs may be using that. */
static void advise_more(struct exam *exam, const char *folder, struct pages pages, long missing_mib)
{
    long count = pages.smallest_count + (missing_mib * 1024 + pages.smallest_kib - 1) / pages.smallest_kib;
    struct phrase file = phrase_of("%s/hugepages-%ldkB/nr_hugepages", folder, pages.smallest_kib);
    advise(exam, "echo %ld | sudo tee %s", count, file.string);
    advise(exam, "echo 'w %s - - - - %ld' | sudo tee /etc/tmpfiles.d/trawl-hugepages.conf  # for later boots",
           file.string, count);
}

void check_hugepages(struct exam *exam)
{
    if (!exam_wants_pci(exam)) {
        find(exam, "hugepages", NULL, VERDICT_NOTE, "only a pci port needs them");
        return;
    }
    bool local = exam->node >= 0 && sysfs_exists(UNDER(exam, NODES "/node%ld/hugepages", exam->node));
    struct phrase folder = local ? phrase_of(NODES "/node%ld/hugepages", exam->node) : phrase_of(ALL_NODES);
    struct phrase node = phrase_of("node %ld", exam->node);
    const char *subject = local ? node.string : NULL;
    struct pages pages = count_pages(exam, folder.string);
    long needed = BASE_MIB + CORE_MIB * GREATER(exam->request->cores.count, 1);
    if (pages.free_mib >= needed) {
        find(exam, "hugepages", subject, VERDICT_OK, "%ld MiB are free, and a pci port needs %ld", pages.free_mib,
             needed);
    } else if (*exam->device.string && appliance_link_on(exam, exam->device.string)) {
        find(exam, "hugepages", subject, VERDICT_OK, "the running appliance has its pages");
    } else if (!pages.smallest_kib) {
        find(exam, "hugepages", subject, VERDICT_FAIL, "this kernel offers none, so a pci port cannot run; use af_xdp");
    } else {
        find(exam, "hugepages", subject, VERDICT_FAIL, "%ld MiB are free, and a pci port needs %ld", pages.free_mib,
             needed);
        advise_more(exam, folder.string, pages, needed - pages.free_mib);
    }
}
