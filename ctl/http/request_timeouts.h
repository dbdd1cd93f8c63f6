/* Shuts down connections that take too long to send a request. The HTTP library times only silence, so a
 * client that drips a byte at a time would keep its thread and its place for ever. Any thread may call these. */
#pragma once

#include "base/error.h"
#include "base/timestamp.h"

struct request_timeouts;
struct request_timer;

struct timeout_limits {
    nanos header, body;
    size_t connections; /* beyond this many, a new connection displaces the one whose time would run out first */
};

struct request_timeouts *timeouts_start(struct timeout_limits limits, struct error *error);
/* After every timer has been removed. */
void timeouts_stop(struct request_timeouts *timeouts);

/* Starts the wait for a new connection's headers. The socket must stay open until `timeouts_remove`. When memory runs
 * out, shuts the socket down and returns NULL, which the functions below accept. */
struct request_timer *timeouts_add(struct request_timeouts *timeouts, int socket);
void timeouts_remove(struct request_timeouts *timeouts, struct request_timer *timer);

/* The headers have come. */
void timeouts_expect_body(const struct request_timeouts *timeouts, struct request_timer *timer);
/* The whole request has come, and its answer may take any time. */
void timeouts_suspend(struct request_timer *timer);
/* The request is over, and the wait for the next one's headers starts. */
void timeouts_expect_headers(const struct request_timeouts *timeouts, struct request_timer *timer);
