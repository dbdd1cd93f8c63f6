#include "perf/workload/workload.h"

#include "perf/common/figures.h"

#include <stdlib.h>

void workload_free(struct workload *workload)
{
    if (workload->unit)
        rdl_unit_free(workload->unit);
    free((void *)workload->change.installs);
    buffer_free(&workload->table_edit);
    buffer_free(&workload->bytes);
    buffer_free(&workload->offsets);
}

void workload_describe(const struct workload *workload, json_t *result)
{
    json_object_set_new(result, "workload", json_string(workload->name));
    figures_set_count(result, "rules", workload->unit->rule_count);
    json_object_set_new(result, "encoding",
                        json_string(OR_DEFAULT(workload->layout_name, encoding_name(workload->encoding))));
    figures_set(result, "message_bytes", (double)workload->bytes.length / (double)workload->event_count);
    if (workload->skipped)
        figures_set_count(result, "records_skipped", workload->skipped);
}

void workload_write_rules(struct buffer *out, const struct workload *workload, size_t count)
{
    const struct rdl_unit *unit = workload->unit;
    for (size_t i = 0; i < catalog_count(unit->catalog); i++) {
        rdl_write_declaration(out, catalog_at(unit->catalog, i));
        buffer_add_char(out, '\n');
    }
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%.*s\n", TEXT_ARGS(unit->rules[i].source));
}
