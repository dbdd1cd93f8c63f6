/* Reads the TZif files of tzdata (RFC 8536), for base/zone.c. The C library reads them only through the TZ variable,
 * which is one zone for the whole process and takes a lock. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

/* No zone lists a change after 2100, and the calendar repeats every 400 years, so these years stand for all. */
#define TZIF_LAST_YEAR 2500

/* A stretch of time with one offset, which lasts until the next one starts. */
struct zone_period {
    int64_t start; /* in seconds since 1970 */
    int32_t offset;
    char abbreviation[12];
};

/* Adds the zone's periods to `periods`, in order, to the end of TZIF_LAST_YEAR. The first starts before
 * any time. False when the bytes are no such file. */
bool tzif_read(struct text file, struct buffer *periods);
