/* The command line of every program, on getopt_long. A flag is `--name VALUE` or `--name=VALUE`, and may stand anywhere
 * before `--`. Its name must be whole, since a later flag could change what an abbreviation means. `-h` is `--help`.
 * One thread at a time may read a command line. */
#pragma once

#include "base/error.h"

#include <stddef.h>

#define COMMAND_LINE_MAX_FLAGS 127

/* The caller sets the first two, without the program's name, and zeroes the rest. */
struct command_line {
    const char *const *words, *const *end;
    bool flags_ended;
    size_t flag_count;
    struct declared_flag {
        int id;
        const char *name, *value_name;
    } flags[COMMAND_LINE_MAX_FLAGS];
};

/* `value_name` is as in the help, such as "FILE"; NULL for a switch. `id` is not negative. */
void command_line_declare(struct command_line *line, int id, const char *name, const char *value_name);

struct argument {
    enum {
        ARGUMENT_FLAG,
        ARGUMENT_OPERAND,
        ARGUMENT_UNKNOWN,  /* it starts with a hyphen, but is no flag */
        ARGUMENT_NO_VALUE, /* a flag lacks its value, as `error` says; `value` is "" */
    } kind;
    int id;
    const char *word;  /* as it was written */
    const char *value; /* NULL for a switch, unless it was given one after `=` */
};

/* False after the last. */
bool command_line_next(struct command_line *line, struct argument *argument, struct error *error);
