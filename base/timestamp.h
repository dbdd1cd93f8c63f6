/* Times and durations, as nanoseconds. A time counts from 1970 in UTC, and reaches from 1678 to 2261. */
#pragma once

#include "base/buffer.h"
#include "base/calendar.h"
#include "base/value.h"

typedef int64_t nanos;

#define MICROSECOND ((nanos)1000)
#define MILLISECOND ((nanos)1000000)
#define SECOND ((nanos)1000000000)
#define NANOS_MIN INT64_MIN
#define NANOS_MAX INT64_MAX

/* Saturates. */
static inline nanos nanos_add(nanos time, nanos duration)
{
    nanos sum;
    return __builtin_add_overflow(time, duration, &sum) ? (duration < 0 ? NANOS_MIN : NANOS_MAX) : sum;
}

static inline double nanos_to_seconds(nanos time)
{
    int64_t whole = time / SECOND;
    return (double)whole + (double)(time % SECOND) / SECOND;
}

/* An ISO 8601 date or date-time, or FIPA's 20261229T222131000Z. It is UTC when it has no zone. The zone may be an
 * abbreviation that has one meaning. */
bool timestamp_parse(struct text text, nanos *time);

/* An ISO 8601 string, or a number since 1970: seconds below 1e11, milliseconds below 1e14, microseconds below 1e17
 * and nanoseconds above. An integer that spells a date is that date. */
bool timestamp_from_value(const struct value *value, nanos *time);

/* Whether the digits are a date from 1800 to 2199, alone (20260105) or with the time to the minute, the second or the
 * millisecond (202601050930). As a number since 1970, each would be in that year, before 1977, or out of range. */
bool timestamp_from_compact_date(int64_t digits, nanos *time);

/* What --since and --until take: an ISO 8601 time, a number since 1970, a duration before `now`, "now", or "start",
 * which is NANOS_MIN. */
bool timestamp_parse_bound(struct text text, nanos now, nanos *time);
#define TIMESTAMP_BOUND_FORMS                                                                                          \
    "a time such as 2026-01-05T09:30:00Z, a number since 1970, a duration ago such as 1h, 'start' or 'now'"

/* "2026-01-05T09:30:00.25Z", with as many decimals as needed. */
void timestamp_write(struct buffer *out, nanos time);

/* A number and one of ns, us, ms, s, m, h, d: "1.5s". Never negative. */
bool duration_parse(struct text text, nanos *duration);
/* In the largest unit that divides it. */
void duration_write(struct buffer *out, nanos duration);

nanos clock_wall(void);
nanos clock_monotonic(void);
