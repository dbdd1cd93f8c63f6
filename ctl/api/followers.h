/* Requests that wait for notifications. */
#pragma once

#include "ctl/api/api.h"

/* How long one waits before it looks whether trawld is stopping. */
#define WAIT_SLICE (100 * MILLISECOND)
/* Half of the HTTP connections, so that the rest stay free for control. */
#define MAX_FOLLOWERS 256

/* Counts one, and fails if there are too many. Either way, the caller lowers `followers` when it is done. */
static inline bool admit_follower(struct api *api, struct error *error)
{
    return ++api->followers <= MAX_FOLLOWERS ||
           error_set_code(
               error, FAILURE_UNAVAILABLE,
               "the limit of %d clients waiting for notifications has been reached; close some, or subscribe "
               "instead",
               MAX_FOLLOWERS);
}
