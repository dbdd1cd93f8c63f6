/* A stand-in for a JADE platform on loopback. It writes requests as JADE's HTTP transport does, demands of a request
 * what JADE's reader demands, and answers as JADE does: with no length, leaving the connection open. */
#pragma once

#include "codec/mtp.h"
#include "tests/daemon/support.h"

struct platform {
    uint16_t port;
    const char *url;
    int listener;   /* -1 while it is down */
    int connection; /* to the appliance, kept alive; -1 before the first request */
};

/* It starts down. */
struct platform platform_create(void);
void platform_listen(struct platform *platform);

/* `name`'s identifier, with the platform's address. */
const char *platform_agent(const struct platform *platform, const char *name);

/* Sends a whole request, and gives the status of the answer. `body` may be NULL. */
int platform_send_raw(struct platform *platform, const struct appliance *trawl, const char *request, const char **body);
/* `envelope` is more elements for the envelope, which is from ann@lab at the platform. */
const char *platform_request(const struct platform *platform, const struct appliance *trawl, const char *envelope,
                             const char *message);
/* Sends "(ACT :sender ANN REST)", and checks for status 200 and no body. */
void platform_send(struct platform *platform, const struct appliance *trawl, const char *act, const char *rest);

struct received {
    struct mtp_message mtp;
    struct acl_message message;
    const char *content;
};

/* Waits for a request, and answers it with `status`. */
struct received platform_answer(struct platform *platform, int status);
/* The same with 200. It checks the act, and that the content holds `words`. */
struct received platform_expect(struct platform *platform, const char *act, const char *words);
bool platform_is_called(const struct platform *platform);

const char *string_of(struct text text);
const char *parameter(const struct received *received, const char *name);
