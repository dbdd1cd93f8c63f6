/* Starts the dataplane, loads it from the store, and starts it again when it dies. For the main thread only, since the
 * dataplane's life is tied to the thread that started it. */
#pragma once

#include "ctl/daemon/daemon.h"

/* Returns once the stored rules and subscriptions are live and events are being matched. */
bool supervisor_start(struct daemon *daemon, struct error *error);

/* Watches the dataplane until `stop_fd` is readable. It never waits for a rule file to compile, or for the network. */
void supervisor_run(struct daemon *daemon, int stop_fd);

/* Stops the dataplane, and stores all that it matched. */
void supervisor_stop(struct daemon *daemon);
