#include "tests/log/disk.h"

#include <unistd.h>

struct appliance *start_on_slow_disk(const char *const *flags)
{
    struct appliance *trawl = start_preloaded("tests/log/libslow-disk.so", "SLOW_DISK", flags);
    appliance_add_rules(trawl, HOT_RULE);
    return trawl;
}

bool is_stalled(void)
{
    return access(e2e_path("stalled"), F_OK) == 0;
}
