/* Compiles anything. What compiles must compile again, to the same bytes, from its own source and from the writer's. */
#include "rdl/rdl.h"

#include "base/utf8.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool truth, const char *what, struct text source)
{
    if (!truth) {
        fprintf(stderr, "%s:\n%.*s\n", what, TEXT_ARGS(source));
        abort();
    }
}

static void require_same_program(struct text source, const struct catalog *catalog, const struct program *program)
{
    struct rdl_unit *unit = rdl_compile(source, &(struct rdl_options){.known = catalog});
    /* The writer's spaces, escapes and parentheses may take a rule past a limit. */
    if (unit && !(unit->diagnostic_count && strstr(unit->diagnostics[0].message, "the limit of")))
        require(unit->rule_count == 1 && unit->rules[0].program->size == program->size &&
                    !memcmp(unit->rules[0].program, program, program->size),
                "compiles differently", source);
    rdl_unit_free(unit);
}

static void write_clause(struct buffer *out, const char *keyword, const struct program *program,
                         struct program_list list)
{
    const struct expr *expr = program_first(program, list);
    for (uint32_t i = 0; i < list.count; i++, expr = expr_next(expr)) {
        buffer_add_string(out, i ? ", " : keyword);
        rdl_write_expr(out, program, expr);
    }
}

static void write_pattern(struct buffer *out, const struct program *program)
{
    for (unsigned i = 0; i < program->variable_count; i++) {
        const struct program_variable *variable = &program->variables[i];
        buffer_add_string(out, !i ? "" : program->ordered ? " -> " : ", ");
        buffer_printf(out, "%s`%.*s` `%.*s`", variable->latest ? "latest " : "", TEXT_ARGS(program_type(program, i)),
                      TEXT_ARGS(program_variable_name(program, i)));
        if (program_is_counted(program, i))
            buffer_printf(out, variable->most == PROGRAM_UNBOUNDED ? "{%u,}" : "{%u,%u}", variable->least,
                          variable->most);
        const struct expr *key = program_first(program, variable->by);
        for (uint32_t k = 0; k < variable->by.count; k++, key = expr_next(key)) {
            struct text path = expr_text(key);
            buffer_add_string(out, k ? ", " : " by (");
            for (size_t at = 0; at < path.length; at += strlen(path.data + at) + 1)
                buffer_printf(out, "%s`%s`", at ? "." : "", path.data + at);
        }
        buffer_add_string(out, variable->by.count ? ")" : "");
    }
}

static void write_items(struct buffer *out, const struct program *program)
{
    const struct expr *item = program_first(program, program->items),
                      *name = program_first(program, program->item_names),
                      *emitted = program_first(program, program->emit);
    if (item->op == EXPR_ATTRIBUTE && !expr_text(item).length) {
        buffer_add_char(out, '*');
        return;
    }
    for (uint32_t i = 0; i < program->items.count; i++, item = expr_next(item), name = expr_next(name)) {
        buffer_add_string(out, i ? ", " : "");
        rdl_write_expr(out, program, item);
        /* An emitted attribute that differs from the item's name came from a path with no `as`. */
        emitted = emitted ? expr_next(emitted) : NULL;
        if (!emitted || expr_equal(emitted, name))
            buffer_printf(out, " as `%.*s`", TEXT_ARGS(expr_text(name)));
    }
}

static void write_duration(struct buffer *out, const char *keyword, nanos duration)
{
    if (duration != PROGRAM_NO_DURATION) {
        buffer_add_string(out, keyword);
        duration_write(out, duration);
    }
}

static void write_window(struct buffer *out, const struct program *program)
{
    write_duration(out, " within ", program->within);
    write_duration(out, " every ", program->every);
    write_duration(out, " session ", program->session);
    if (program->window_events)
        buffer_printf(out, " %s %u events", program->window == WINDOW_BATCH ? "every" : "within",
                      program->window_events);
}

static void write_effects(struct buffer *out, const struct program *program)
{
    for (unsigned i = 0, count = 0; i < program->variable_count; i++)
        if (program->consumed >> i & 1)
            buffer_printf(out, "%s `%.*s`", count++ ? "," : " consume", TEXT_ARGS(program_variable_name(program, i)));
    if (program->emit.count)
        buffer_printf(out, " emit %s`%.*s`", program->emit_only ? "only " : "",
                      TEXT_ARGS(program_emitted_type(program)));
    if (program->labels.count) {
        buffer_add_string(out, " labels ");
        const struct expr *labels = program_first(program, program->labels);
        void *room = malloc(labels_room(labels));
        rdl_write_labels(out, labels_read(labels, room));
        free(room);
    }
}

static void check_rule(const struct rdl_rule *rule, const struct catalog *catalog)
{
    const struct program *program = rule->program;
    struct buffer out = {0};
    buffer_add_string(&out, "rule r onEvent ");
    write_pattern(&out, program);
    buffer_add_string(&out, " getData ");
    write_items(&out, program);
    write_clause(&out, " where ", program, program->where);
    write_clause(&out, " groupBy ", program, program->group_by);
    write_clause(&out, " having ", program, program->having);
    write_window(&out, program);
    write_effects(&out, program);
    write_duration(&out, " suppress ", program->suppress);
    require_same_program(rule->source, catalog, program);
    require_same_program(buffer_text(&out), catalog, program);
    buffer_free(&out);
}

static void check_declaration(const struct declaration *declaration, const struct catalog *catalog)
{
    struct buffer out = {0};
    rdl_write_declaration(&out, declaration);
    struct rdl_unit *unit = rdl_compile(buffer_text(&out), &(struct rdl_options){.known = catalog});
    require(!unit || catalog_count(unit->catalog) == catalog_count(catalog), "declares differently", buffer_text(&out));
    rdl_unit_free(unit);
    buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text source = {(const char *)data, size};
    struct rdl_unit *unit = rdl_compile(source, &(struct rdl_options){0});
    require(unit, "ran out of memory", source);
    for (size_t i = 0; i < unit->diagnostic_count + unit->warning_count; i++) {
        const struct rdl_diagnostic *diagnostic = unit->diagnostic_count ? &unit->diagnostics[i] : &unit->warnings[i];
        require(diagnostic->line && utf8_valid(text_of(diagnostic->message)) &&
                    utf8_valid(text_of(diagnostic->excerpt)) && text_ends_with(text_of(diagnostic->excerpt), TEXT("^")),
                "has a malformed diagnostic", source);
    }
    for (size_t i = 0; i < unit->rule_count; i++)
        check_rule(&unit->rules[i], unit->catalog);
    for (size_t i = 0; i < catalog_count(unit->catalog); i++)
        check_declaration(catalog_at(unit->catalog, i), unit->catalog);
    rdl_unit_free(unit);
    return 0;
}
