/* An http:// subscriber that answers as the test says. */
#pragma once

#include "tests/daemon/support.h"

/* Returns its URL. */
const char *open_http(int *listener, const char *host);
bool is_readable(int socket, nanos patience);
/* Takes one delivery and returns its body. `answer` is the status, with any headers. */
const char *take_delivery(int listener, const char *answer);
