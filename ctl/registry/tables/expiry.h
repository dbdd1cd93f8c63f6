/* Finding the rows whose time is up. They are removed by an edit like any other, so every replay and every node sees
 * them go at the same place. This is for the holder of the registry's `editing`. */
#pragma once

#include "ctl/registry/tables/tables.h"

/* Appends an edit that removes the table's rows which have expired by `now`, if there are any, and lowers `*next` to
 * when the next will. */
bool table_write_expired(struct live_table *table, nanos now, struct buffer *edit, nanos *next, struct error *error);
/* After such an edit has failed. */
void table_forget_expired(struct live_table *table);
