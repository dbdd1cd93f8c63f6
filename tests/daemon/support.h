/* What trawld's end-to-end tests share. */
#pragma once

#include "tests/e2e/e2e.h"

#define HOT_RULE "rule hot onEvent heat h getData h.value where h.value > 25\n"

#define ASSERT_HAS(text, part) assert_has(text, part, __FILE__, __LINE__)
void assert_has(const char *text, const char *part, const char *file, int line);

/* Checks the status, and that the error's message holds `words`. */
json_t *expect_failure(struct reply reply, long status, const char *words);

/* Over HTTP, so that the notifications are stored when it returns. Each line is a message. */
struct reply post_lines(struct appliance *trawl, const char *lines);
void publish(struct appliance *trawl, const char *lines);

/* The `data` values of stored notifications, as "hot=27 pair=1,2". */
const char *matches(struct appliance *trawl, const char *query);
json_t *list_rules(struct appliance *trawl);

/* A TCP connection to a loopback port. */
int connect_to(uint16_t port);
void send_text(int socket, const char *text);
/* Reads up to the end of `marker`, and returns all that it read. */
const char *read_until(int socket, const char *marker);
/* Sends a request, and returns its connection without waiting for the answer. */
int start_post(const struct appliance *trawl, const char *path, const char *body);

/* Moves the test to a network namespace of its own, whose loopback also has this address. Skips it unless root. */
void enter_network_with(const char *address);

/* Starts trawld with a library from the build folder in LD_PRELOAD, and the test's folder in `variable`. */
struct appliance *start_preloaded(const char *library, const char *variable, const char *const *flags);
