/* `trawlctl watch`. Following pulls through libtrawl's listener, whose token carries it over a lost connection. */
#include "ctl/tool/commands/watch.h"

#include "client/trawl.h"
#include "ctl/tool/client.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/matches.h"

#define BATCH_MATCHES 16384
#define WAIT_MS 1000 /* so that `watch | head -1` ends without waiting for another match */

static bool configure(trawl_listener *listener, const struct arguments *arguments)
{
    const char *const settings[][2] = {{"server", arguments->options[OPTION_SERVER]},
                                       {"token-file", arguments->options[OPTION_TOKEN_FILE]},
                                       {"ca-file", arguments->options[OPTION_CA_FILE]},
                                       {"owner", arguments->options[OPTION_OWNER]},
                                       {"from", arguments->options[OPTION_FROM]}};
    int status = TRAWL_OK;
    for (size_t i = 0; i < COUNT_OF(settings) && !status; i++)
        status = settings[i][1] ? trawl_listener_set(listener, settings[i][0], settings[i][1]) : TRAWL_OK;
    for (size_t i = 0; i < arguments->operand_count && !status; i++)
        status = trawl_listener_set(listener, "rule", arguments->operands[i]);
    return !status || say_error("%s", trawl_listener_error(listener));
}

static bool follow(trawl_listener *listener, uint64_t wanted, bool (*may_go_on)(void))
{
    for (bool connected = false, interrupted = false; wanted && (!may_go_on || may_go_on());) {
        size_t count;
        bool flowing = connected && !interrupted;
        int status = trawl_listener_pull(listener, LESSER(wanted, BATCH_MATCHES), flowing ? WAIT_MS : 0, &count);
        if (status && (status != TRAWL_UNAVAILABLE || !connected))
            return say_error("%s", trawl_listener_error(listener));
        if (status && !interrupted)
            say_warning("%s; trying again, to go on after the last match", trawl_listener_error(listener));
        else if (!status && interrupted)
            say("trawlctl: connected again");
        else if (!connected && output_is_watched())
            say("waiting for matches; Ctrl-C stops");
        connected = true;
        interrupted = status;
        for (size_t i = 0; i < count; i++)
            match_print(text_of(trawl_listener_match(listener, i)));
        output_flush();
        wanted -= count;
        if (wanted)
            output_exit_if_unread();
    }
    return true;
}

bool watch_follow(const struct arguments *arguments, uint64_t wanted, bool (*may_go_on)(void))
{
    trawl_listener *listener = trawl_listener_new();
    bool success =
        listener ? configure(listener, arguments) && follow(listener, wanted, may_go_on) : say_error("out of memory");
    trawl_listener_free(listener);
    return success;
}

/* `context` is where a failure in the middle of the answer goes. */
static bool take_stored(void *context, struct text line)
{
    if (text_starts_with(line, TEXT("{")) && !text_starts_with(line, TEXT("{\"error\":"))) {
        match_print(line);
        return true;
    }
    json_t *answer = json_loadb(line.data, line.length, 0, NULL);
    struct text message = member_text(json_object_get(answer, "error"), "message");
    error_format(context, 0, "%s", message.length ? message.data : "the answer is not a list of matches");
    json_decref(answer);
    return false;
}

/* In one request, so that it ends however fast new matches come. */
static bool show_stored(const struct arguments *arguments)
{
    struct client *client = client_create(arguments);
    if (!client)
        return false;
    struct buffer path = {0};
    buffer_add_string(&path, "/v1/notifications");
    for (size_t i = 0; i < arguments->operand_count; i++)
        url_add_parameter(&path, "rule", arguments->operands[i]);
    url_add_parameter(&path, "owner", arguments->options[OPTION_OWNER]);
    url_add_parameter(&path, "from", arguments->options[OPTION_FROM]);
    url_add_parameter(&path, "limit", arguments->options[OPTION_COUNT]);
    struct error failure = {0};
    struct request request = {"GET", buffer_string(&path), .on_line = take_stored, .context = &failure};
    struct answer answer;
    if (!client_call(client, &request, &answer))
        failure = answer.failure;
    json_decref(answer.json);
    buffer_free(&path);
    client_free(client);
    return !*failure.message || say_error("%s", failure.message);
}

enum exit_status command_watch(const struct arguments *arguments)
{
    uint64_t wanted = UINT64_MAX;
    if (!option_integer(arguments, OPTION_COUNT, 1, UINT64_MAX, &wanted))
        return STATUS_USAGE;
    if (arguments->options[OPTION_NO_FOLLOW])
        return status_of(show_stored(arguments));
    return status_of(watch_follow(arguments, wanted, NULL));
}
