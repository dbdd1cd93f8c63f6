#include "ctl/tool/testing/test_run.h"

#include "base/settings_file.h"
#include "base/vector.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/rule_file.h"

#include <stdio.h>
#include <sys/stat.h>
#include <wordexp.h>

/* Strings that it owns. */
struct names {
    VECTOR(char *) list;
};

static void names_free(struct names *names)
{
    while (names->list.count)
        free(names->list.items[--names->list.count]);
    free(names->list.items);
}

static bool names_have(const struct names *names, const char *name)
{
    for (size_t i = 0; i < names->list.count; i++)
        if (strcmp(names->list.items[i], name) == 0)
            return true;
    return false;
}

static bool names_add(struct names *names, const char *name)
{
    return (VECTOR_RESERVE(&names->list, 1) && (names->list.items[names->list.count++] = strdup(name))) ||
           say_error("out of memory");
}

static bool take_words(void *words, struct text line, struct error *error)
{
    SCOPED(buffer) copy = {0};
    wordexp_t split;
    buffer_add_text(&copy, line);
    const char *string = buffer_string(&copy);
    if (copy.failed || wordexp(string, &split, WRDE_NOCMD | WRDE_UNDEF))
        return error_set(error, "write options of `trawlctl run` as in a shell, with odd characters in single quotes");
    bool taken = true;
    for (size_t i = 0; taken && i < split.we_wordc; i++)
        taken = names_add(words, split.we_wordv[i]);
    wordfree(&split);
    return taken || error_no_memory(error);
}

static bool read_words(const char *prefix, struct names *words)
{
    struct error error;
    SCOPED(buffer) path = {0};
    buffer_printf(&path, "%sargs", prefix);
    return names_add(words, "run") &&
           (access(buffer_string(&path), F_OK) != 0 ||
            settings_file_each_line(buffer_string(&path), take_words, words, &error) || say_error("%s", error.message));
}

/* The test `unpaid.late.` is of unpaid.late.rdl if there is one, and otherwise of unpaid.rdl. */
static bool add_own_rules(const char *prefix, struct names *rules)
{
    SCOPED(buffer) path = {0};
    for (const char *dot = strrchr(prefix, '.'); dot; dot = memrchr(prefix, '.', (size_t)(dot - prefix))) {
        buffer_clear(&path);
        buffer_printf(&path, "%.*s.rdl", (int)(dot - prefix), prefix);
        if (access(buffer_string(&path), F_OK) == 0)
            return names_add(rules, buffer_string(&path));
    }
    return true;
}

static bool only_declares(const char *path)
{
    SCOPED(buffer) source = {0};
    return file_read(path, &source) && !rdl_has_rule(buffer_text(&source));
}

void test_folder_free(struct test_folder *folder)
{
    globfree(&folder->names);
    free(folder->only_declares);
    *folder = (struct test_folder){0};
}

static bool read_folder(struct test_folder *folder)
{
    struct stat here = {0};
    if (stat(".", &here) == 0 && folder->only_declares && here.st_dev == folder->device && here.st_ino == folder->inode)
        return true;
    test_folder_free(folder);
    *folder = (struct test_folder){here.st_dev, here.st_ino};
    glob("*", 0, NULL, &folder->names);
    if (!(folder->only_declares = calloc(folder->names.gl_pathc + 1, sizeof(bool))))
        return say_error("out of memory");
    for (size_t i = 0; i < folder->names.gl_pathc; i++)
        folder->only_declares[i] = is_rule_file(folder->names.gl_pathv[i]) && only_declares(folder->names.gl_pathv[i]);
    return true;
}

bool is_backup_file(const char *name)
{
    const char *dot = strrchr(name, '.');
    return strchr(name, '~') || name[0] == '#' || (dot && text_is_among(text_of(dot + 1), "bak old orig rej swp tmp"));
}

struct test_files {
    struct names rules, events;
    size_t tested_count; /* the rule files that are not there just for their declarations */
};

static void test_files_free(struct test_files *files)
{
    names_free(&files->rules);
    names_free(&files->events);
}

static bool add_named(const struct arguments *arguments, struct test_files *files)
{
    for (size_t i = 0; i < arguments->operand_count; i++) {
        const char *name = arguments->operands[i];
        struct names *names = is_rule_file(name) ? &files->rules : &files->events;
        if (!names_have(names, name) && !names_add(names, name))
            return false;
    }
    return true;
}

static bool add_neighbours(const char *prefix, const struct test_folder *folder, struct test_files *files)
{
    bool added = true, names_events = files->events.list.count;
    files->tested_count = files->rules.list.count;
    for (size_t i = 0; added && i < folder->names.gl_pathc; i++) {
        const char *name = folder->names.gl_pathv[i];
        if (is_rule_file(name) && (!*prefix || folder->only_declares[i]) && !names_have(&files->rules, name)) {
            files->tested_count += !*prefix;
            added = names_add(&files->rules, name);
        } else if (!names_events && !is_rule_file(name) && text_starts_with(text_of(name), text_of(prefix)) &&
                   text_starts_with(text_of(name + strlen(prefix)), TEXT("events.")) && !is_backup_file(name)) {
            added = names_add(&files->events, name);
        }
    }
    return added;
}

static bool find_files(const char *prefix, struct test_folder *folder, const struct arguments *arguments,
                       struct test_files *files)
{
    if (!add_own_rules(prefix, &files->rules) || !add_named(arguments, files) || !read_folder(folder) ||
        !add_neighbours(prefix, folder, files))
        return false;
    if (!files->tested_count)
        return say_error("there are no rules for this test; put %srdl beside it, or name a file in %sargs",
                         *prefix ? prefix : "rules.", prefix);
    return files->events.list.count ||
           say_error("there are no events for this test; put %sevents.jsonl beside it, or name a file in %sargs",
                     prefix, prefix);
}

static bool run_files(struct arguments *arguments, const struct test_files *files)
{
    SCOPED(names) operands = {0};
    bool ready = true;
    for (size_t i = 0; ready && i < files->rules.list.count; i++)
        ready = names_add(&operands, files->rules.list.items[i]);
    for (size_t i = 0; ready && i < files->events.list.count; i++)
        ready = names_add(&operands, files->events.list.items[i]);
    arguments->operands = operands.list.items;
    arguments->operand_count = operands.list.count;
    return ready && command_run(arguments) == STATUS_OK;
}

bool test_run(const char *prefix, struct test_folder *folder, struct capture *capture)
{
    SCOPED(names) words = {0};
    SCOPED(test_files) files = {0};
    struct arguments arguments;
    output_capture(capture);
    /* Parsing reorders the list that it is given. */
    bool whole = read_words(prefix, &words);
    char **order = whole ? calloc(words.list.count, sizeof *order) : NULL;
    whole = order &&
            run_parse((int)words.list.count, memcpy(order, words.list.items, words.list.count * sizeof *order),
                      &arguments) &&
            find_files(prefix, folder, &arguments, &files) && run_files(&arguments, &files);
    output_capture(NULL);
    free(order);
    return whole;
}
