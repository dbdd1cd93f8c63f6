/* trawlctl: finds the command that the line names, checks its operands and options, and runs it. */
#include "ctl/tool/client.h"
#include "ctl/tool/commands.h"
#include "rdl/suggest.h"

#include <stdio.h>

static const char introduction[] = "trawlctl matches events against RDL rules, in files or on a Trawl appliance.\n\n"
                                   "Usage: trawlctl [OPTIONS] COMMAND ...\n\n";

static const char conclusion[] = "\nExamples:\n"
                                 "  trawlctl run rules.rdl events.jsonl\n"
                                 "  trawlctl rule add rules.rdl\n"
                                 "  trawlctl publish events.jsonl\n"
                                 "  trawlctl watch --from start\n\n"
                                 "`trawlctl COMMAND --help` tells more.\n"
                                 "Exit status: 0 success, 1 failure or any rejected input, 2 wrong usage.\n";

static struct text first_word(const struct command *command)
{
    return (struct text){command->name, strcspn(command->name, " ")};
}

/* NULL when the name is one word. */
static const char *second_word(const struct command *command)
{
    const char *space = strchr(command->name, ' ');
    return space ? space + 1 : NULL;
}

static bool in_group(const struct command *command, const char *group)
{
    return second_word(command) && text_equal(first_word(command), text_of(group));
}

static bool is_group(const char *word)
{
    for (size_t i = 0; i < command_count; i++)
        if (in_group(&commands[i], word))
            return true;
    return false;
}

static void drop_operands(struct arguments *arguments, size_t count)
{
    arguments->operands += count;
    arguments->operand_count -= count;
}

/* Takes the command's words from the operands. */
static const struct command *find_command(struct arguments *arguments)
{
    for (const struct command *command = commands; command < commands + command_count; command++) {
        const char *second = second_word(command);
        size_t words = second ? 2 : 1;
        if (arguments->operand_count >= words && text_equal(first_word(command), text_of(arguments->operands[0])) &&
            (!second || strcmp(second, arguments->operands[1]) == 0)) {
            drop_operands(arguments, words);
            return command;
        }
    }
    return NULL;
}

/* `group` may be NULL. */
static void describe_program(struct buffer *out, const char *group)
{
    buffer_printf(out, "%sCommands:\n", introduction);
    for (const struct command *command = commands; command < commands + command_count; command++)
        if (!group || in_group(command, group))
            buffer_printf(out, "  %-24s %s\n", FORMATTED("%s %s", command->name, command->operands), command->summary);
    buffer_add_string(out, "\nOptions:\n");
    options_describe(out, COMMON_OPTIONS);
    buffer_add_string(out, conclusion);
}

static void describe_command(struct buffer *out, const struct command *command)
{
    buffer_printf(out, "Usage: trawlctl %s [OPTIONS]%s%s\n\n%s.\n\nOptions:\n", command->name,
                  *command->operands ? " " : "", command->operands, command->summary);
    options_describe(out, command->options | COMMON_OPTIONS);
    if (command->details)
        buffer_printf(out, "\n%s", command->details);
    buffer_printf(out, "\nExamples:\n%s", command->examples);
}

/* What people type for a word that is spelt quite differently. */
static const char *usual_meaning(const char *word)
{
    static const char *const pairs[][2] = {{"remove", "rm"},    {"delete", "rm"},  {"del", "rm"},
                                           {"ls", "list"},      {"get", "show"},   {"send", "publish"},
                                           {"status", "stats"}, {"tail", "watch"}, {"compile", "check"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (strcmp(word, pairs[i][0]) == 0)
            return pairs[i][1];
    return word;
}

/* `group` is NULL when `word` is the first. */
static void refuse_word(const char *group, const char *word)
{
    struct suggestion suggestion = suggestion_for(text_of(usual_meaning(word)));
    for (const struct command *command = commands; command < commands + command_count; command++)
        if (!group || in_group(command, group))
            suggestion_offer(&suggestion, group ? text_of(second_word(command)) : first_word(command));
    char prefix[32] = "";
    if (group)
        snprintf(prefix, sizeof prefix, "%s ", group);
    if (suggestion.best.length)
        say("trawlctl: unknown command '%s%s'; did you mean `%s%.*s`?", prefix, word, prefix,
            TEXT_ARGS(suggestion.best));
    else
        say("trawlctl: unknown command '%s%s'; see `trawlctl %s--help`", prefix, word, prefix);
}

static enum exit_status without_command(const struct arguments *arguments)
{
    const char *group = arguments->operand_count && is_group(arguments->operands[0]) ? arguments->operands[0] : NULL;
    size_t known = group ? 1 : 0;
    if (arguments->unknown && !arguments_check(arguments, COMMON_OPTIONS, ""))
        return STATUS_USAGE;
    if (arguments->operand_count > known) {
        refuse_word(group, arguments->operands[known]);
        return STATUS_USAGE;
    }
    if (arguments->options[OPTION_HELP]) {
        describe_program(output_buffer(), group);
        return STATUS_OK;
    }
    SCOPED(buffer) usage = {0};
    describe_program(&usage, group);
    say_verbatim(buffer_text(&usage));
    return STATUS_USAGE;
}

static bool check_operands(const struct command *command, const struct arguments *arguments)
{
    if (arguments->operand_count < command->least_operands)
        return say_error("something is missing; the usage is `trawlctl %s %s`", command->name, command->operands);
    if (arguments->operand_count > command->most_operands)
        return say_error("unexpected '%s'; the usage is `trawlctl %s%s%s`", arguments->operands[command->most_operands],
                         command->name, *command->operands ? " " : "", command->operands);
    return true;
}

static enum exit_status dispatch(struct arguments *arguments)
{
    if (arguments->options[OPTION_VERSION]) {
        buffer_add_string(output_buffer(), "trawlctl " TRAWL_VERSION "\n");
        return STATUS_OK;
    }
    if (arguments->operand_count && strcmp(arguments->operands[0], "help") == 0) {
        arguments->options[OPTION_HELP] = "";
        drop_operands(arguments, 1);
    }
    const struct command *command = find_command(arguments);
    if (!command)
        return without_command(arguments);
    if (arguments->options[OPTION_HELP]) {
        describe_command(output_buffer(), command);
        return STATUS_OK;
    }
    if (!arguments_check(arguments, command->options | COMMON_OPTIONS, command->name) ||
        !options_exclusive(arguments, OPTION_JSON, OPTION_TABLE) || !check_operands(command, arguments))
        return STATUS_USAGE;
    output_init(arguments->options[OPTION_JSON], arguments->options[OPTION_TABLE]);
    return command->run(arguments);
}

int main(int argc, char **argv)
{
    struct arguments arguments;
    enum exit_status status = arguments_parse(argc, argv, &arguments) ? dispatch(&arguments) : STATUS_USAGE;
    client_close();
    say_verbatim(TEXT("")); /* writes the last results, and takes away any progress line */
    return status;
}
