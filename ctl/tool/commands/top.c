/* `trawlctl top`. */
#include "ctl/tool/commands/top.h"

#include "base/utf8.h"
#include "ctl/tool/client.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/screen.h"

#include <stdlib.h>
#include <unistd.h>

#define SHORTEST_INTERVAL (100 * MILLISECOND)
#define FIRST_INTERVAL (300 * MILLISECOND) /* so that a screen does not start empty */
#define PATIENCE (5 * SECOND)
#define PLAIN_ROWS 200
#define PLAIN_COLUMNS 400

struct top {
    const struct arguments *arguments;
    bool on_screen;
    json_t *answer, *frame; /* the latest; NULL while the server is away */
    struct error failure;
};

/* False when the server refused, or was not there. */
static bool take_reading(struct top *top, long *status)
{
    struct request request = {"GET", top->on_screen ? "/v1/monitor?busiest=100" : "/v1/monitor",
                              .max_silence = PATIENCE};
    SCOPED(answer) answer;
    bool answered = client_send(top->arguments, request, 0, &answer);
    json_decref(top->frame);
    top->frame = answered ? top_frame(top->answer, answer.json) : NULL;
    json_decref(top->answer);
    top->answer = answered ? json_incref(answer.json) : NULL;
    top->failure = answered ? (struct error){0} : answer.failure;
    *status = answer.status;
    return answered;
}

static void show(const struct top *top)
{
    size_t rows, columns;
    SCOPED(buffer) lines = {0};
    screen_size(&rows, &columns);
    if (top->frame) {
        top_draw(&lines, top->frame, rows, columns);
    } else {
        buffer_add_string(&lines, "Waiting for trawld; q quits.\n");
        utf8_write_printable(&lines, text_of(top->failure.message));
        buffer_add_char(&lines, '\n');
    }
    screen_show(buffer_string(&lines));
}

static void print(const struct top *top)
{
    if (output_wants_json()) {
        AUTO_FREE char *line = json_dumps(top->frame, JSON_COMPACT | JSON_REAL_PRECISION(6));
        output_buffer()->failed |= !line;
        buffer_add_string(output_buffer(), line ? line : "");
    } else {
        top_draw(output_buffer(), top->frame, PLAIN_ROWS, PLAIN_COLUMNS);
    }
    buffer_add_char(output_buffer(), '\n');
    output_flush();
}

/* False when the user quits. */
static bool pause_until(const struct top *top, nanos deadline)
{
    for (nanos left; (left = deadline - clock_monotonic()) > 0;) {
        left = LESSER(left, SECOND);
        if (!top->on_screen) {
            usleep((useconds_t)(left / MICROSECOND));
            output_exit_if_unread();
            continue;
        }
        show(top);
        if (!screen_wait((int)(left / MILLISECOND) + 1))
            return false;
    }
    return true;
}

/* It outlasts a restart of the server, but not a refusal. */
static bool follow(struct top *top, nanos interval, uint64_t count)
{
    while (count) {
        nanos pause = top->on_screen && !top->frame && top->answer ? LESSER(interval, FIRST_INTERVAL) : interval;
        if (!pause_until(top, nanos_add(clock_monotonic(), pause)))
            break;
        bool was_there = top->answer;
        long status;
        if (!take_reading(top, &status) && status >= 400 && status < 500)
            return false;
        if (was_there && !top->answer && !top->on_screen)
            say_warning("%s; trying again", top->failure.message);
        if (top->frame && !top->on_screen)
            print(top);
        count -= top->frame != NULL;
    }
    return true;
}

enum exit_status command_top(const struct arguments *arguments)
{
    nanos interval = SECOND;
    uint64_t count = UINT64_MAX;
    if (!option_duration(arguments, OPTION_INTERVAL, &interval) ||
        !option_integer(arguments, OPTION_COUNT, 1, UINT64_MAX, &count) ||
        (interval < SHORTEST_INTERVAL && !option_refuse(arguments, OPTION_INTERVAL, "a duration of at least 100ms")))
        return STATUS_USAGE;
    const char *terminal = getenv("TERM");
    struct top top = {arguments, !output_wants_json() && !arguments->options[OPTION_COUNT] && isatty(STDOUT_FILENO) &&
                                     terminal && strcmp(terminal, "dumb") != 0};
    long status;
    bool success = take_reading(&top, &status);
    top.on_screen = success && top.on_screen && screen_open();
    success = success && follow(&top, interval, count);
    if (top.on_screen)
        screen_close();
    json_decref(top.answer);
    json_decref(top.frame);
    return status_of(success || say_error("%s", top.failure.message));
}
