#include "ctl/api/rule_json.h"

#include "codec/json.h"
#include "ctl/http/request.h"
#include "matcher/explain.h"

#include <inttypes.h>

#define MAX_WARNINGS_SHOWN 100

json_t *diagnostics_json(const struct rdl_diagnostic *diagnostics, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("{s:i,s:i,s:s,s:s}", "line", (int)diagnostics[i].line, "column",
                                              (int)diagnostics[i].column, "message", diagnostics[i].message, "excerpt",
                                              diagnostics[i].excerpt));
    return list;
}

/* Returns how many there are, shown or not. */
static size_t add_warnings(json_t *list, const struct rdl_rule *rule, struct buffer *scratch)
{
    size_t count = 0;
    buffer_clear(scratch);
    explain_warnings(scratch, rule->program);
    for (const char *rest = buffer_string(scratch); *rest; count++) {
        struct text line = {rest, strcspn(rest, "\n")};
        if (json_array_size(list) < MAX_WARNINGS_SHOWN)
            json_array_append_new(list,
                                  json_pack("{s:o,s:i,s:i,s:o}", "rule", json_text(rule->name), "line", (int)rule->line,
                                            "column", (int)rule->column, "message", json_text(line)));
        rest += line.length + (rest[line.length] == '\n');
    }
    return count;
}

void add_rule_warnings(json_t *answer, const struct rdl_unit *unit)
{
    json_t *warnings = json_array();
    struct buffer scratch = {0};
    size_t count = 0;
    for (size_t i = 0; i < unit->rule_count; i++)
        count += add_warnings(warnings, &unit->rules[i], &scratch);
    buffer_free(&scratch);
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
