/* Shorthands for the compiler's tests. */
#pragma once

#include "rdl/rdl.h"

#include <criterion/criterion.h>

static inline struct rdl_unit *compile_text(struct text source)
{
    struct rdl_unit *unit = rdl_compile(source, &(struct rdl_options){0});
    cr_assert_not_null(unit);
    return unit;
}

static inline struct rdl_unit *compile_ok(const char *source)
{
    struct rdl_unit *unit = compile_text(text_of(source));
    cr_assert_eq(unit->diagnostic_count, 0, "%.200s: %s", source, unit->diagnostics[0].message);
    return unit;
}

/* `marked` is ASCII with an @ just before where the one error or warning must point. */
static inline void expect_diagnostic(bool is_warning, const char *marked, const char *message)
{
    const char *mark = strchr(marked, '@');
    uint32_t line = 1, column = 1;
    for (const char *at = marked; at < mark; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + 1;
    }
    struct buffer source = {0};
    buffer_printf(&source, "%.*s%s", (int)(mark - marked), marked, mark + 1);
    struct rdl_unit *unit = compile_text(buffer_text(&source));
    cr_assert(unit->diagnostic_count == !is_warning && unit->warning_count == is_warning,
              "%s: %zu errors and %zu warnings", marked, unit->diagnostic_count, unit->warning_count);
    const struct rdl_diagnostic *got = is_warning ? unit->warnings : unit->diagnostics;
    cr_expect(got->line == line && got->column == column && strstr(got->message, message), "%s: got %u:%u: %s", marked,
              got->line, got->column, got->message);
    cr_expect(is_warning ? unit->rule_count && unit->catalog : !unit->rule_count && !unit->catalog);
    rdl_unit_free(unit);
    buffer_free(&source);
}

#define expect_error(marked, message) expect_diagnostic(false, marked, message)
#define expect_warning(marked, message) expect_diagnostic(true, marked, message)
