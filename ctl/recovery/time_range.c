#include "ctl/recovery/time_range.h"

#include "base/failure.h"

#include <inttypes.h>

bool time_find_start(struct store *store, nanos since, uint64_t *position, struct error *error)
{
    if (!event_log_find_time(store, since, position, error))
        return false;
    nanos expired = event_log_expired_until(store);
    if (since == NANOS_MIN || since > expired)
        return true;
    struct buffer time = LOCAL_BUFFER(64);
    timestamp_write(&time, expired);
    return error_set_code(error, STORE_EXPIRED,
                          "retention has deleted the first %" PRIu64 " logged messages, with events up to %s; begin "
                          "after that, or at 'start' for all that is kept",
                          event_log_extent(store).first, buffer_string(&time));
}

bool time_bound_parse(const char *name, struct text text, nanos *time, struct error *error)
{
    return !text.data || timestamp_parse_bound(text, clock_wall(), time) ||
           error_set_code(error, FAILURE_BAD_REQUEST, "%s takes " TIMESTAMP_BOUND_FORMS ", not '%.*s'", name,
                          BRIEFLY(text));
}
