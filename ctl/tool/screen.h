/* A whole terminal, through ncurses. It is given back as it was when the program is stopped or ended. */
#pragma once

#include "base/text.h"

/* False when the terminal is of an unknown kind, or the program is in the background. */
bool screen_open(void);
void screen_close(void);
void screen_size(size_t *rows, size_t *columns);
/* Replaces what is shown with these lines. */
void screen_show(const char *lines);
/* A key or a new size ends the wait early. False when the user quits. */
bool screen_wait(int milliseconds);
