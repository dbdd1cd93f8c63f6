/* `trawlctl token add`. */
#include "ctl/http/tokens.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/listing.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Refuses a file that trawld would, which is also most files named by mistake. */
static bool check_file(const char *path)
{
    struct error error;
    struct tokens *tokens = tokens_open(path, NULL, &error);
    bool valid = tokens;
    tokens_free(tokens);
    return valid || say_error("%s", error.message);
}

/* In one write, so that a running trawld never reads half a line. */
static bool append_line(int file, struct text line)
{
    struct stat facts;
    char last = '\n';
    if (fstat(file, &facts) != 0 || (facts.st_size && pread(file, &last, 1, facts.st_size - 1) != 1))
        return false;
    struct buffer out = LOCAL_BUFFER(512);
    buffer_printf(&out, "%s%.*s\n", last == '\n' ? "" : "\n", TEXT_ARGS(line));
    return write(file, out.data, out.length) == (ssize_t)out.length && fsync(file) == 0;
}

static bool add_to_file(const char *path, struct text line)
{
    AUTO_CLOSE int file = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return say_error("cannot open %s: %s", path, strerror(errno));
    struct stat facts;
    if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode))
        return say_error("%s is not a plain file", path);
    return check_file(path) && (append_line(file, line) || say_error("cannot write to %s: %s", path, strerror(errno)));
}

enum exit_status command_token_add(const struct arguments *arguments)
{
    const char *path = arguments->operands[0], *name = arguments->operands[1], *roles = arguments->operands[2];
    struct buffer secret = LOCAL_BUFFER(128), line = LOCAL_BUFFER(256);
    struct error error;
    if (!token_make(name, roles, &secret, &line, &error))
        return say_usage("%s", error.message);
    if (!add_to_file(path, buffer_text(&line)))
        return STATUS_FAILED;
    /* Bare even in a pipe, so that it can go straight into a file for --token-file. */
    if (arguments->options[OPTION_JSON]) {
        json_auto_t *json = json_pack("{ss ss ss}", "name", name, "roles", roles, "token", buffer_string(&secret));
        print_json(json);
    } else {
        output_printf("%s\n", buffer_string(&secret));
    }
    if (output_is_watched())
        say("%s has only this token's digest, so it cannot be shown again", path);
    return STATUS_OK;
}
