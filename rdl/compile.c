/* Two passes over the files: the first gathers their declarations, which apply wherever they stand, and the second
 * parses, checks and emits one rule at a time. */
#include "base/scope.h"
#include "rdl/check/chain.h"
#include "rdl/check/check.h"
#include "rdl/declarations.h"
#include "rdl/emit.h"
#include "rdl/layouts.h"
#include "rdl/parser.h"
#include "rdl/source.h"

#include <stdlib.h>

/* The unit, and what it points into. */
struct compilation {
    struct rdl_unit unit;
    struct buffer source; /* the files, with a NUL between them */
    char **file_names;
    size_t file_count;
    struct buffer rules;    /* struct rdl_rule */
    struct buffer programs; /* one after another, in the rules' order */
    struct diagnostics diagnostics, warnings;
};

struct rule_pass {
    struct compilation *compilation;
    struct checker checker;
    struct table names; /* each item is a rule's position, from 1 */
    struct position position;
};

/* Where the last word that could start a declaration ends, or 0. Most files declare at the top, so the first pass
 * stops early. */
static size_t declarations_end(struct text source)
{
    const struct text keyword = TEXT("event");
    for (size_t end = source.length; end >= keyword.length; end--) {
        const char *word = source.data + end - keyword.length;
        if ((word[1] | 0x20) == 'v' && text_equal_caseless((struct text){word, keyword.length}, keyword) &&
            (word == source.data || ascii_lower(word[-1]) != 'n')) /* not the end of onEvent */
            return end;
        if ((word[1] | 0x20) == 'y' && text_equal_caseless((struct text){word, keyword.length}, TEXT("ayout")))
            return end;
        if ((word[1] | 0x20) == 'a' && text_equal_caseless((struct text){word, keyword.length}, TEXT("table")))
            return end;
    }
    return 0;
}

static void gather_declarations(struct parser *parser, struct declarations *declarations, struct layouts *layouts)
{
    size_t end = declarations_end(parser->source);
    struct rule_syntax rule;
    struct declaration_syntax declaration;
    parser->diagnostics->muted = true; /* the second pass meets the same faults */
    for (parser_restart(parser);
         parser_has_more(parser) && parser->token.start < end && !parser->diagnostics->out_of_memory;) {
        uint32_t start = parser->token.start;
        bool parsed = false;
        if (parser_at(parser, "event") || parser_at(parser, "table")) {
            parsed = parse_declaration(parser, &declaration);
            declarations_add(declarations, &declaration, !parsed, parser->diagnostics);
        } else if (parser_at(parser, "layout")) {
            parsed = layouts_gather(layouts, parser);
        } else if (parser_at(parser, "rule")) {
            parsed = parse_rule(parser, &rule);
        }
        if (!parsed)
            parser_recover(parser, start);
    }
    parser->diagnostics->muted = false;
}

struct name_key {
    const struct rdl_rule *rules;
    struct text name;
};

static bool has_name(const void *item, const void *key)
{
    const struct name_key *wanted = key;
    return text_equal(wanted->rules[(uintptr_t)item - 1].name, wanted->name);
}

static bool list_rule(struct rule_pass *pass, const struct rule_syntax *syntax)
{
    struct compilation *compilation = pass->compilation;
    struct text source = buffer_text(&compilation->source);
    struct name_key key = {(const struct rdl_rule *)compilation->rules.data, syntax->name.text};
    uint64_t hash = hash_text(key.name);
    uintptr_t twin = (uintptr_t)table_find(&pass->names, hash, has_name, &key);
    if (twin) {
        const struct rdl_rule *first = &key.rules[twin - 1];
        return report(&compilation->diagnostics, syntax->name.start,
                      "the rule name '%.*s' is repeated from line %u%s%.200s; give each rule its own name",
                      QUOTED(key.name), first->line, first->file ? " of " : "", first->file ? first->file : "");
    }

    position_advance(&pass->position, source, syntax->start);
    struct rdl_rule rule = {.name = key.name,
                            .source = {source.data + syntax->start, syntax->end - syntax->start},
                            .line = pass->position.line,
                            .column = pass->position.column,
                            .file = compilation->file_names[pass->position.file]};
    buffer_add(&compilation->rules, &rule, sizeof rule);
    uintptr_t count = compilation->rules.length / sizeof rule;
    return (!compilation->rules.failed && table_add(&pass->names, hash, (void *)count)) ||
           report_no_memory(&compilation->diagnostics);
}

static bool pass_layout(struct parser *parser)
{
    struct layout_syntax syntax;
    bool parsed = parse_layout(parser, &syntax);
    layout_syntax_free(&syntax);
    return parsed;
}

static bool require_statement(struct parser *parser)
{
    static const char *const keywords[] = {"rule", "event", "layout", "table", NULL};
    for (const char *const *keyword = keywords; *keyword; keyword++)
        if (parser_at(parser, *keyword))
            return true;
    return parser_expected(parser, "'rule', 'event', 'layout' or 'table'", keywords);
}

/* False when the parser has lost its place. */
static bool compile_statement(struct rule_pass *pass, struct parser *parser)
{
    struct rule_syntax rule;
    struct declaration_syntax declaration;
    if (parser_at(parser, "event") || parser_at(parser, "table"))
        return parse_declaration(parser, &declaration);
    if (parser_at(parser, "layout"))
        return pass_layout(parser);
    if (!require_statement(parser) || !parse_rule(parser, &rule))
        return false;
    if (list_rule(pass, &rule) && check_rule(&pass->checker, &rule) && !parser->diagnostics->count)
        emit_program(&pass->compilation->programs, &rule);
    return true;
}

static void compile_rules(struct compilation *compilation, struct parser *parser, bool warns)
{
    struct rule_pass pass = {
        .compilation = compilation,
        .checker = {.source = parser->source,
                    .catalog = compilation->unit.catalog,
                    .diagnostics = parser->diagnostics,
                    .warnings = warns ? &compilation->warnings : NULL},
        .position = POSITION_START,
    };
    parser_restart(parser);
    while (parser_has_more(parser) && !diagnostics_closed(parser->diagnostics, parser->token.start)) {
        uint32_t start = parser->token.start;
        if (!compile_statement(&pass, parser))
            parser_recover(parser, start);
    }
    patterns_free(&pass.checker.patterns);
    table_free(&pass.names);
}

static void compile_source(struct compilation *compilation, const struct rdl_options *options)
{
    struct parser parser;
    if (!parser_init(&parser, buffer_text(&compilation->source), &compilation->diagnostics))
        return;
    struct declarations declarations = {0};
    struct layouts layouts = {0};
    gather_declarations(&parser, &declarations, &layouts);
    struct catalog *types = declarations_apply(&declarations, options, &compilation->diagnostics);
    compilation->unit.catalog = layouts_apply(&layouts, &declarations, types, options, &compilation->diagnostics);
    compilation->unit.declaration_count = declarations.count + layouts.parsed.count;
    layouts_free(&layouts);
    declarations_free(&declarations);
    if (!options->only_declarations)
        compile_rules(compilation, &parser, !options->without_warnings);
    parser_destroy(&parser);
}

static void publish_rules(struct compilation *compilation)
{
    struct rdl_unit *unit = &compilation->unit;
    unit->rules = (struct rdl_rule *)compilation->rules.data;
    unit->rule_count = compilation->rules.length / sizeof *unit->rules;
    for (size_t i = 0, offset = 0; i < unit->rule_count; offset += unit->rules[i++].program->size)
        unit->rules[i].program = (const struct program *)(compilation->programs.data + offset);
    check_chains(unit, buffer_text(&compilation->source), &compilation->diagnostics, &compilation->warnings);
    diagnostics_locate(&compilation->warnings, buffer_text(&compilation->source), compilation->file_names);
    unit->warnings = compilation->warnings.items;
    unit->warning_count = compilation->warnings.count;
    unit->warning_total = compilation->warnings.total;
}

static void publish_diagnostics(struct compilation *compilation)
{
    catalog_free(compilation->unit.catalog);
    diagnostics_locate(&compilation->diagnostics, buffer_text(&compilation->source), compilation->file_names);
    compilation->unit = (struct rdl_unit){.diagnostics = compilation->diagnostics.items,
                                          .diagnostic_count = compilation->diagnostics.count};
}

static bool take_files(struct compilation *compilation, const struct rdl_file *files, size_t count)
{
    if (!(compilation->file_names = calloc(count, sizeof *compilation->file_names)))
        return report_no_memory(&compilation->diagnostics);
    compilation->file_count = count;
    for (size_t i = 0; i < count; i++) {
        if (files[i].name && !(compilation->file_names[i] = strdup(files[i].name)))
            return report_no_memory(&compilation->diagnostics);
        if (i)
            buffer_add_char(&compilation->source, '\0');
        if (!source_normalize(files[i].source, &compilation->source, &compilation->diagnostics))
            return false;
    }
    return true;
}

struct rdl_unit *rdl_compile(struct text source, const struct rdl_options *options)
{
    return rdl_compile_files(&(struct rdl_file){NULL, source}, 1, options);
}

struct rdl_unit *rdl_compile_files(const struct rdl_file *files, size_t count, const struct rdl_options *options)
{
    struct compilation *compilation = calloc(1, sizeof *compilation);
    if (!compilation)
        return NULL;
    if (take_files(compilation, files, count))
        compile_source(compilation, options ? options : &(struct rdl_options){0});
    if (!compilation->diagnostics.count && !compilation->diagnostics.out_of_memory && !compilation->programs.failed)
        publish_rules(compilation);
    if (compilation->diagnostics.out_of_memory || compilation->programs.failed) {
        rdl_unit_free(&compilation->unit);
        return NULL;
    }
    if (compilation->diagnostics.count)
        publish_diagnostics(compilation);
    return &compilation->unit;
}

void rdl_unit_free(struct rdl_unit *unit)
{
    if (!unit)
        return;
    struct compilation *compilation = CONTAINER_OF(unit, struct compilation, unit);
    catalog_free(unit->catalog);
    buffer_free(&compilation->source);
    buffer_free(&compilation->rules);
    buffer_free(&compilation->programs);
    while (compilation->file_count)
        free(compilation->file_names[--compilation->file_count]);
    free(compilation->file_names);
    free(compilation);
}

bool rdl_has_rule(struct text source)
{
    SCOPED(buffer) text = {0};
    struct diagnostics diagnostics = {.muted = true};
    struct parser parser;
    if (!source_normalize(source, &text, &diagnostics) || !parser_init(&parser, buffer_text(&text), &diagnostics))
        return false;
    for (parser_restart(&parser); parser_has_more(&parser) && !parser_at(&parser, "rule");)
        parser_recover(&parser, parser.token.start);
    bool found = parser_at(&parser, "rule");
    parser_destroy(&parser);
    return found;
}
