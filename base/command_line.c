#include "base/command_line.h"

#include <assert.h>
#include <getopt.h>
#include <string.h>

void command_line_declare(struct command_line *line, int id, const char *name, const char *value_name)
{
    assert(line->flag_count < COMMAND_LINE_MAX_FLAGS);
    line->flags[line->flag_count++] = (struct declared_flag){id, name, value_name};
}

bool command_line_next(struct command_line *line, struct argument *argument, struct error *error)
{
    if (line->words < line->end && !line->flags_ended && strcmp(*line->words, "--") == 0) {
        line->flags_ended = true;
        line->words++;
    }
    if (line->words >= line->end)
        return false;
    const char *word = *line->words++;
    *argument = (struct argument){ARGUMENT_OPERAND, -1, word};
    if (line->flags_ended || word[0] != '-' || !word[1])
        return true;
    word = strcmp(word, "-h") == 0 ? "--help" : word;

    /* getopt_long sees one flag at a time, so that it takes neither the next flag for a value nor `-word` for letters.
     * An empty value stands in for a missing one, so that it still says which flag that was. */
    bool has_next = line->words < line->end && strncmp(*line->words, "--", 2) != 0;
    const char *words[] = {"", word, has_next ? *line->words : "", NULL};
    struct option table[COMMAND_LINE_MAX_FLAGS + 1] = {0};
    for (size_t i = 0; i < line->flag_count; i++)
        table[i] =
            (struct option){line->flags[i].name, line->flags[i].value_name ? required_argument : optional_argument};
    int found = -1;
    optind = 0;
    getopt_long(3, (char *const *)words, "+:", table, &found);
    argument->kind = ARGUMENT_UNKNOWN;
    if (found < 0 || strlen(line->flags[found].name) != strcspn(word + 2, "="))
        return true;
    const struct declared_flag *flag = &line->flags[found];
    bool took_next = optind == 3;
    *argument =
        (struct argument){took_next && !has_next ? ARGUMENT_NO_VALUE : ARGUMENT_FLAG, flag->id, argument->word, optarg};
    line->words += took_next && has_next;
    if (argument->kind == ARGUMENT_NO_VALUE)
        error_format(error, 0, "--%s needs a value: --%s %s", flag->name, flag->name, flag->value_name);
    return true;
}
