/* Time zones: fixed offsets, the abbreviations that devices write, and the named zones of the system's tzdata.
 * Offsets are seconds east of UTC. A local time is what a wall clock shows, counted in seconds as if it were UTC.
 *
 * A named zone is read from disk once and kept until the process ends. Only `zone_load` allocates or reads
 * files, so polling cores may call the rest. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <stdint.h>

#define ZONE_NAME_MAX_BYTES 47

struct zone;

/* Takes "+02:00" or a name such as "Europe/Oslo", which is looked for in $TZDIR or /usr/share/zoneinfo. */
const struct zone *zone_load(const char *name, struct error *error);
/* NULL unless this process has loaded it. */
const struct zone *zone_find(const char *name);

/* The offset in force at so many seconds since 1970, in any year. */
int32_t zone_offset_of(const struct zone *zone, int64_t seconds);

/* The offsets with which a local time can be read. They differ only in the hour that comes twice when summer time
 * ends. A time that the clocks skipped is read with the offset from before the change. */
struct zone_offsets {
    int32_t first, second;
};

struct zone_offsets zone_offsets_at(const struct zone *zone, int64_t local);

/* "Z", "+02:00", "+0200", "-03", "UTC+2" and the like. */
bool zone_parse_offset(struct text text, int32_t *offset);

/* Whether the word is an offset, or a well-known abbreviation such as CET or IST. */
bool zone_is_known(struct text word);

/* The offset that such a word stands for. `home` may be NULL; it settles words that have several meanings, and adds
 * its own abbreviations. False when the word is unknown, or stays ambiguous. */
bool zone_resolve(struct text word, const struct zone *home, int64_t local, int32_t *offset);
