#include "tests/matcher/snapshot_check.h"

#include "dataplane/pipeline/resume.h"

#include <criterion/criterion.h>

void snapshot_check_begin(struct snapshot_check *check, struct pipeline *pipeline, struct pipeline_core *core)
{
    struct error error;
    cr_assert(pipeline_prepare_snapshot(pipeline, &error), "%s", error.message);
    pipeline_mark_snapshot(core);
    *check = (struct snapshot_check){true};
    pipeline_save(core, SAVE_EVERYTHING, &check->expected);
}

bool snapshot_check_read(struct snapshot_check *check, struct pipeline *pipeline)
{
    struct error error;
    bool ended;
    cr_assert(pipeline_read_snapshot(pipeline, 8 * MIB, &check->fragments, &ended, &error), "%s", error.message);
    if (!ended)
        return true;
    struct buffer state = {0};
    cr_assert(snapshot_assemble(buffer_text(&check->fragments), &state, &error), "%s", error.message);
    bool same = text_equal(buffer_text(&state), buffer_text(&check->expected));
    buffer_free(&state);
    buffer_free(&check->expected);
    buffer_free(&check->fragments);
    check->running = false;
    return same;
}
