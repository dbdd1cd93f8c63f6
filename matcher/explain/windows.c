#include "matcher/explain/windows.h"

#include "matcher/aggregate/builder.h"

static void say_duration(struct buffer *out, const char *before, nanos duration)
{
    buffer_add_string(out, before);
    duration_write(out, duration);
}

void say_window_kind(const struct explainer *explainer)
{
    const struct program *program = explainer->program;
    struct buffer *out = explainer->out;
    buffer_add_string(out, " is an aggregate rule: it is evaluated ");
    if (program->window == WINDOW_HOPPING) {
        say_duration(out, "at the end of each window of ", program->within);
        if (program->within > program->every)
            say_duration(out, ", one of which starts every ", program->every);
    } else if (program->window == WINDOW_SESSION) {
        say_duration(out, "when its group has had no event for ", program->session);
        if (program->within != PROGRAM_NO_DURATION)
            say_duration(out, ", or the session has lasted ", program->within);
    } else if (program->window == WINDOW_BATCH) {
        buffer_printf(out, "once for every %u events of a group", program->window_events);
    } else {
        buffer_printf(out, "as each event enters its group's window of the last %u events", program->window_events);
    }
    buffer_add_string(out, ".\n");
}

static bool has_measure(const struct aggregation *aggregation, enum measure_kind kind)
{
    for (unsigned i = 0; i < aggregation->measure_count; i++)
        if (aggregation->measures[i].kind == kind)
            return true;
    return false;
}

void say_window_state(const struct explainer *explainer)
{
    struct aggregation_builder builder = {0};
    const struct aggregation *aggregation = &builder.aggregation;
    struct buffer *out = explainer->out;
    aggregation_build(&builder, explainer->program);
    if (!aggregation_closes(aggregation)) {
        if (aggregation->events)
            buffer_printf(out, "the aggregated values of the last %u events", aggregation->events);
        else
            buffer_add_string(out, "the last event's values");
        return;
    }
    buffer_add_string(out, "a summary and the last event");
    if (aggregation->has_many_panes)
        buffer_printf(out, " for each of up to %lld panes", (long long)(aggregation->reach / aggregation->every));
    if (has_measure(aggregation, MEASURE_PERCENTILE) || has_measure(aggregation, MEASURE_SCALARS))
        buffer_add_string(out, ", and every value of percentile or collect");
    if (has_measure(aggregation, MEASURE_FREQUENCIES))
        buffer_add_string(out, ", and each different value of distinct or top");
}
