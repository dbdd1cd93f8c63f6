/* A partition's checkpoint. It must be refused, or give a partition that can go on. */
#include "tests/fuzz/cluster_rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int event_clock = 0; event_clock < 2; event_clock++) {
        struct error error = {0};
        struct engine *engine = rig_engine(event_clock, (struct text){(const char *)data, size}, &error);
        if (engine)
            rig_finish(engine, event_clock);
        else
            require(*error.message);
    }
    return 0;
}
