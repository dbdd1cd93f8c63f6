/* `trawlctl check`. */
#include "base/events/chain.h"
#include "base/utf8.h"
#include "base/vector.h"
#include "codec/json.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/rule_file.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_REPEATS_SHOWN 20

static void print_verdict(const char *path, const struct rdl_unit *unit, size_t warnings)
{
    struct buffer *out = output_buffer();
    if (output_wants_json()) {
        buffer_add_string(out, "{\"file\":");
        json_write_string(out, text_of(path));
        buffer_printf(out, ",\"rules\":%zu,\"types\":%zu,\"warnings\":%zu}\n", unit->rule_count,
                      unit->declaration_count, warnings);
        return;
    }
    utf8_write_printable(out, text_of(file_label(path)));
    buffer_printf(out, ": %" PRIu64 " rule%s and %" PRIu64 " declared type%s, with no errors\n",
                  COUNTED(unit->rule_count), COUNTED(unit->declaration_count));
}

struct checked_file {
    const char *path;
    struct buffer source;
    bool is_read;
    struct rdl_unit *unit;
};

/* The files of one `check` are meant for one appliance, so they share their declarations and their rules' names. */
struct checked_set {
    struct checked_file *files;
    struct catalog *catalog;
    struct table rules; /* struct rdl_rule, by name */
};

static void take_declarations(struct checked_set *set, const struct checked_file *file)
{
    struct catalog *more = rule_file_take_catalog(
        rdl_compile(buffer_text(&file->source), &(struct rdl_options){set->catalog, .only_declarations = true}));
    if (more) {
        catalog_free(set->catalog);
        set->catalog = more;
    }
}

/* If the declarations are at fault, it takes as many as it can, so that each error is found in its own file. */
static void take_all_declarations(struct checked_set *set, size_t count)
{
    struct rdl_file *all = calloc(count, sizeof *all);
    for (size_t i = 0; all && i < count; i++)
        all[i].source = buffer_text(&set->files[i].source);
    if (all)
        set->catalog =
            rule_file_take_catalog(rdl_compile_files(all, count, &(struct rdl_options){.only_declarations = true}));
    free(all);
    bool is_whole = set->catalog;
    /* Twice, since a type may extend one that a later file declares. */
    for (size_t i = 0; !is_whole && i < 2 * count; i++)
        take_declarations(set, &set->files[i % count]);
}

static bool has_name(const void *rule, const void *name)
{
    return text_equal(((const struct rdl_rule *)rule)->name, *(const struct text *)name);
}

static const char *path_of_rule(const struct checked_file *file, const struct rdl_rule *rule)
{
    while (!file->unit || (uintptr_t)rule - (uintptr_t)file->unit->rules >= file->unit->rule_count * sizeof *rule)
        file++;
    return file_label(file->path);
}

static bool take_names(struct checked_set *set, const struct checked_file *file)
{
    size_t repeated = 0;
    for (size_t i = 0; i < file->unit->rule_count; i++) {
        struct rdl_rule *rule = &file->unit->rules[i];
        const struct rdl_rule *twin = table_find(&set->rules, hash_text(rule->name), has_name, &rule->name);
        if (!twin && !table_add(&set->rules, hash_text(rule->name), rule))
            return say_error("%s: out of memory", file_label(file->path));
        if (twin && repeated++ < MAX_REPEATS_SHOWN)
            say("%s:%" PRIu32 ":%" PRIu32 ": error: the rule name '%.*s' is repeated from %s:%" PRIu32
                "; give each rule its own name",
                file_label(file->path), rule->line, rule->column, TEXT_ARGS(rule->name), path_of_rule(set->files, twin),
                twin->line);
    }
    return !repeated;
}

static bool check_file(struct checked_set *set, struct checked_file *file, bool is_alone)
{
    const struct rdl_options options = {set->catalog, .conflict_advice = "make the files agree, or check them apart"};
    file->unit = file->is_read ? rule_file_compile_source(file->path, buffer_text(&file->source), &options) : NULL;
    if (!file->unit || (!is_alone && !take_names(set, file)))
        return false;
    print_verdict(file->path, file->unit, rule_file_warn(file->path, file->unit));
    return true;
}

/* Rules of different files may feed one another. */
static bool check_chains(const struct checked_set *set, size_t count)
{
    VECTOR(struct chain_link *) links = {0};
    bool listed = true;
    for (const struct checked_file *file = set->files; file < set->files + count; file++) {
        for (const struct rdl_rule *rule = file->unit->rules; rule < file->unit->rules + file->unit->rule_count;
             rule++) {
            struct chain_link link = program_chain_link(rule->program, rule->name);
            if (listed && link.emits.length)
                listed = VECTOR_ADD(&links, chain_link_copy(&link)) && links.items[links.count - 1];
        }
    }
    struct chain_graph graph = {set->catalog};
    struct error error;
    bool solved = listed ? chain_solve(&graph, links.items, links.count, &error) : error_no_memory(&error);
    chain_free(&graph);
    while (links.count)
        free(links.items[--links.count]);
    free(links.items);
    return solved || say_error("with the files together: %s", error.message);
}

enum exit_status command_check(const struct arguments *arguments)
{
    size_t count = arguments->operand_count;
    struct checked_set set = {calloc(count, sizeof *set.files)};
    if (!set.files)
        return status_of(say_error("out of memory"));
    for (size_t i = 0; i < count; i++) {
        set.files[i].path = arguments->operands[i];
        set.files[i].is_read = file_read(set.files[i].path, &set.files[i].source);
    }
    if (count > 1)
        take_all_declarations(&set, count);
    bool all_good = true;
    for (size_t i = 0; i < count; i++)
        all_good &= check_file(&set, &set.files[i], count == 1);
    all_good = all_good && (count == 1 || check_chains(&set, count));
    for (size_t i = 0; i < count; i++) {
        rdl_unit_free(set.files[i].unit);
        buffer_free(&set.files[i].source);
    }
    table_free(&set.rules);
    catalog_free(set.catalog);
    free(set.files);
    return status_of(all_good);
}
