/* Finds the times at which a lane's input was delayed or lost, and puts each in the stream as a control message before
 * the clock moves over it. Only a lane with an intake has one; the first lane also watches what all have in common. */
#pragma once

#include "base/events/outage.h"
#include "dataplane/port/port.h"

struct core;

/* Call after each look at the port, and before what it gave is submitted. */
void outage_watch_poll(struct core *lane, const struct receipt *receipt, size_t packets);

/* Input has been refused or left waiting, and is not expected for this long. */
void outage_watch_delay(struct core *lane, nanos length);

/* Reliable and HTTP publishers send no more until they are answered, so a long wait for an answer is a delay. Call the
 * first before their input is submitted, and the second once it is in the journal. */
void outage_watch_wait(struct core *lane, nanos since);
void outage_watch_commit(struct core *lane, int64_t step);
