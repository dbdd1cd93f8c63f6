/* Shuts down connections that take too long to send a request. The HTTP library times only silence, so a
 * client that drips a byte at a time would keep its thread and its place for ever. Any thread may call these. */
#pragma once

#include "base/error.h"
#include "base/timestamp.h"

struct doorman;
struct visitor;

struct doorman_rules {
    nanos header_patience, body_patience;
    size_t crowd; /* beyond this many, a new visitor displaces the one whose time would run out first */
};

struct doorman *doorman_start(struct doorman_rules rules, struct error *error);
/* After every visitor has left. */
void doorman_stop(struct doorman *doorman);

/* Starts the wait for a new connection's headers. The socket must stay open until `doorman_leave`. When memory runs
 * out, shuts the socket down and returns NULL, which the functions below accept. */
struct visitor *doorman_enter(struct doorman *doorman, int socket);
void doorman_leave(struct doorman *doorman, struct visitor *visitor);

/* The headers have come. */
void doorman_await_body(const struct doorman *doorman, struct visitor *visitor);
/* The whole request has come, and its answer may take any time. */
void doorman_admit(struct visitor *visitor);
/* The request is over, and the wait for the next one's headers starts. */
void doorman_await(const struct doorman *doorman, struct visitor *visitor);
