#include "ctl/tool/screen.h"

#include "ctl/tool/output.h"

#include <curses.h>
#include <locale.h>
#include <signal.h>
#include <unistd.h>

static SCREEN *screen;

/* A request may take seconds, so signals cannot wait for the loop. */
static void end(int number)
{
    endwin();
    _exit(number == SIGINT ? STATUS_OK : 128 + number);
}

bool screen_open(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    if (tcgetpgrp(STDOUT_FILENO) != getpgrp() || !(screen = newterm(NULL, stdout, stdin)))
        return false;
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        sigaction(endings[i], &(struct sigaction){.sa_handler = end}, NULL);
    cbreak();
    noecho();
    curs_set(0);
    return true;
}

void screen_close(void)
{
    endwin();
    delscreen(screen);
}

void screen_size(size_t *rows, size_t *columns)
{
    *rows = (size_t)LINES;
    *columns = (size_t)COLS;
}

void screen_show(const char *lines)
{
    erase();
    for (int row = 0; *lines; row++) {
        size_t length = strcspn(lines, "\n");
        mvaddnstr(row, 0, lines, (int)length);
        lines += length + (lines[length] == '\n');
    }
    refresh();
}

bool screen_wait(int milliseconds)
{
    if (!isatty(STDIN_FILENO))
        return napms(milliseconds) == OK;
    timeout(milliseconds);
    int key = getch();
    return key != 'q' && key != 'Q';
}
