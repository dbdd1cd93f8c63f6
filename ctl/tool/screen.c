#include "ctl/tool/screen.h"

#include "ctl/tool/output.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* The alternate screen, with no cursor and no wrapping. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"

static struct termios usual;
static bool has_keys;

static void write_controls(struct text controls)
{
    ssize_t written UNUSED = write(STDOUT_FILENO, controls.data, controls.length);
}

static void enter(void)
{
    struct termios keys = usual;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    write_controls(TEXT(ENTER));
}

void screen_close(void)
{
    write_controls(TEXT(LEAVE));
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &usual);
}

/* A request may take seconds, so signals cannot wait for the loop. */
static void end(int number)
{
    screen_close();
    _exit(number == SIGINT ? STATUS_OK : 128 + number);
}

static void suspend(UNUSED int number)
{
    screen_close();
    raise(SIGSTOP);
    enter();
}

static void interrupt_wait(UNUSED int number)
{
}

void screen_open(void)
{
    has_keys = tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &usual) == 0;
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        sigaction(endings[i], &(struct sigaction){.sa_handler = end}, NULL);
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = suspend}, NULL);
    sigaction(SIGWINCH, &(struct sigaction){.sa_handler = interrupt_wait}, NULL);
    enter();
}

void screen_size(size_t *rows, size_t *columns)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    *rows = size.ws_row ? size.ws_row : 24;
    *columns = size.ws_col ? size.ws_col : 80;
}

/* Each line is erased only as it is written, so that the screen does not flicker. */
void screen_show(struct text lines)
{
    struct buffer *out = output_buffer();
    buffer_add_string(out, "\033[H\033[K");
    for (size_t i = 0; i + 1 < lines.length; i++) {
        buffer_add_char(out, lines.data[i]);
        if (lines.data[i] == '\n')
            buffer_add_string(out, "\033[K");
    }
    buffer_add_string(out, "\033[J");
    output_flush();
}

enum screen_event screen_wait(int milliseconds)
{
    int ready = poll(&(struct pollfd){.fd = has_keys ? STDIN_FILENO : -1, .events = POLLIN}, 1, milliseconds);
    if (!ready)
        return SCREEN_TIME_UP;
    char key = 0;
    return ready > 0 && (read(STDIN_FILENO, &key, 1) <= 0 || ascii_lower(key) == 'q') ? SCREEN_QUIT : SCREEN_STALE;
}
