/* The tables that `trawlctl run` is given with --load. Each function says what is wrong before it returns false. */
#pragma once

#include "ctl/input/input.h"
#include "ctl/tool/options.h"
#include "rdl/rdl.h"

struct run_tables {
    size_t memory;     /* that is left for them */
    size_t from_stdin; /* how many are read from there */
    struct buffer edits;
};

bool run_tables_read_options(struct run_tables *tables, const struct arguments *arguments);
/* Reads them into `edits`. Of the events' options, the character set and the decimal mark hold for tables too. */
bool run_tables_load(struct run_tables *tables, const struct arguments *arguments, const struct rdl_unit *unit,
                     const struct input_options *of_events);
