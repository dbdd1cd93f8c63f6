#include "codec/json.h"
#include "ctl/api/internal.h"
#include "ctl/http/request.h"
#include "matcher/explain/explain.h"

#include <inttypes.h>

json_t *diagnostics_json(const struct rdl_diagnostic *diagnostics, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("{s:s*,s:i,s:i,s:s,s:s}", "file", diagnostics[i].file, "line",
                                              (int)diagnostics[i].line, "column", (int)diagnostics[i].column, "message",
                                              diagnostics[i].message, "excerpt", diagnostics[i].excerpt));
    return list;
}

static void add_warning(void *list, const struct rdl_warning *warning)
{
    json_array_append_new(list, json_pack("{s:o,s:s*,s:i,s:i,s:o}", "rule", json_text(warning->rule), "file",
                                          warning->file, "line", (int)warning->line, "column", (int)warning->column,
                                          "message", json_text(warning->message)));
}

void add_rule_warnings(json_t *answer, const struct rdl_unit *unit)
{
    json_t *warnings = json_array();
    size_t count = rdl_read_warnings(unit, &(struct rdl_warning_reader){explain_warnings, add_warning, warnings});
    json_object_update_new(answer, json_pack("{s:o,s:I}", "warnings", warnings, "warning_count", (json_int_t)count));
}

void write_rule_limits(struct buffer *out, const struct rule_stats *stats)
{
    const char *separator = "";
    buffer_add_char(out, '[');
    for (enum rule_limit limit = 0; limit < RULE_LIMIT_COUNT; limit++) {
        if (!stats->limited[limit])
            continue;
        buffer_printf(out, "%s{\"limit\":\"%s\",\"count\":%" PRIu64 ",\"advice\":", separator, rule_limit_name(limit),
                      stats->limited[limit]);
        json_write_string(out, text_of(rule_limit_advice(limit)));
        buffer_add_char(out, '}');
        separator = ",";
    }
    buffer_add_char(out, ']');
}
