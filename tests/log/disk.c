#include "tests/log/disk.h"

#include <unistd.h>

struct appliance *start_on_slow_disk(const char *const *flags)
{
    const char *sanitizer = getenv("ASAN_OPTIONS");
    struct appliance *trawl =
        appliance_start_under(ARGS("env", e2e_format("LD_PRELOAD=%s", e2e_program("tests/log/libslow-disk.so")),
                                   e2e_format("SLOW_DISK=%s", e2e_path(".")),
                                   e2e_format("ASAN_OPTIONS=%s:verify_asan_link_order=0", sanitizer ? sanitizer : "")),
                              flags);
    appliance_add_rules(trawl, HOT_RULE);
    return trawl;
}

bool is_stalled(void)
{
    return access(e2e_path("stalled"), F_OK) == 0;
}
