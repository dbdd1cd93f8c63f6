/* `trawlctl channel watch`. A channel's events are matched only while it has a subscription, so this holds one. */
#include "base/utf8.h"
#include "ctl/tool/client.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/commands/watch.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/* The lease ends the subscription if this program is killed, and outlasts a restart of the appliance. */
#define LEASE "2m"
#define RENEWAL_PERIOD (20 * SECOND)

static struct {
    struct client *client; /* NULL unless there is a subscription to end */
    char url[64], renewal_url[80];
    nanos renewed;
    bool lapsed;
} hold;

static volatile sig_atomic_t interrupted;

static void note_signal(int number)
{
    interrupted = number;
}

static long call(const char *method, const char *url)
{
    struct answer answer;
    client_call(hold.client, &(struct request){method, url, .max_silence = 5 * SECOND}, &answer);
    json_decref(answer.json);
    return answer.status;
}

static void release(void)
{
    if (hold.client)
        call("DELETE", hold.url);
    client_free(hold.client);
    hold.client = NULL;
}

static bool keep_holding(void)
{
    if (clock_monotonic() - hold.renewed >= RENEWAL_PERIOD) {
        long status = call("POST", hold.renewal_url);
        hold.renewed = status == 200 ? clock_monotonic() : hold.renewed;
        hold.lapsed = status == 404;
    }
    return !interrupted && !hold.lapsed;
}

static json_t *subscribe(const struct arguments *arguments)
{
    if (!(hold.client = client_create(arguments)))
        return NULL;
    json_t *subscription =
        client_request(hold.client, "POST", "/v1/subscriptions",
                       json_pack("{ss ss ss}", "channel", arguments->operands[0], "to", "pull", "lease", LEASE));
    if (!subscription) {
        client_free(hold.client);
        hold.client = NULL;
        return NULL;
    }
    snprintf(hold.url, sizeof hold.url, "/v1/subscriptions/%" PRIu64, member_count(subscription, "id"));
    snprintf(hold.renewal_url, sizeof hold.renewal_url, "%s/renew", hold.url);
    hold.renewed = clock_monotonic();
    return subscription;
}

enum exit_status command_channel_watch(const struct arguments *arguments)
{
    uint64_t wanted = UINT64_MAX;
    if (!option_integer(arguments, OPTION_COUNT, 1, UINT64_MAX, &wanted) ||
        !(utf8_valid(text_of(arguments->operands[0])) || say_error("a channel's path must be UTF-8")))
        return STATUS_USAGE;
    /* A second signal ends the program at once. */
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    json_t *subscription = subscribe(arguments);
    if (!subscription)
        return STATUS_FAILED;
    at_quick_exit(release);

    struct arguments as_rule = *arguments;
    char *rule = (char *)member_text(subscription, "rule").data;
    as_rule.operands = &rule;
    as_rule.options[OPTION_OWNER] = member_text(subscription, "owner").data;
    as_rule.options[OPTION_FROM] = member_text(subscription, "token").data;
    bool success = watch_follow(&as_rule, wanted, keep_holding) &&
                   (!hold.lapsed || say_error("the subscription has ended, so the latest events may have been missed"));
    json_decref(subscription);
    release();
    if (interrupted)
        raise(interrupted);
    return status_of(success);
}
