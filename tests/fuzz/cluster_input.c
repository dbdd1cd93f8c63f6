/* Records of a partition's input, each after its length, under both clocks. Whatever a partition takes must leave it
 * with matches that the nodes can read, and with a checkpoint that the next owner can load. */
#include "tests/fuzz/cluster_rig.h"

static void take_all(struct byte_reader in, bool event_clock)
{
    struct error error;
    struct engine *engine = rig_engine(event_clock, TEXT(""), &error);
    struct buffer matches = {0};
    bool taken = true;
    require(engine);
    for (uint64_t position = 1; taken && in.rest.length && !in.failed; position++)
        taken = engine_take(engine, position, bytes_get_text(&in), &matches, &error);
    if (taken) {
        require_matches(&matches);
        rig_finish(engine, event_clock);
    } else {
        require(*error.message);
        engine_free(engine);
    }
    buffer_free(&matches);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    take_all((struct byte_reader){{(const char *)data, size}}, false);
    take_all((struct byte_reader){{(const char *)data, size}}, true);
    return 0;
}
