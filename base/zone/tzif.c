#include "base/zone/tzif.h"

#include "base/calendar.h"

#include <stdio.h>
#include <stdlib.h>

#define HEADER_BYTES 44
#define TYPE_BYTES 6
#define LONG_AGO (INT64_MIN / 2)

struct counts {
    size_t utc_flags, standard_flags, leaps, transitions, types, characters;
};

static int64_t read_signed(const char *at, size_t size)
{
    uint64_t bits = (uint8_t)*at & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < size; i++)
        bits = bits << 8 | (uint8_t)at[i];
    return (int64_t)bits;
}

/* Returns the length of the header with its data, or 0. */
static size_t read_header(struct text bytes, size_t time_size, struct counts *counts)
{
    if (bytes.length < HEADER_BYTES || !text_starts_with(bytes, TEXT("TZif")) || bytes.data[4] < '2')
        return 0;
    size_t *fields[] = {&counts->utc_flags,   &counts->standard_flags, &counts->leaps,
                        &counts->transitions, &counts->types,          &counts->characters};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        *fields[i] = (uint32_t)read_signed(bytes.data + 20 + 4 * i, 4);
    size_t length = HEADER_BYTES + counts->transitions * (time_size + 1) + counts->types * TYPE_BYTES +
                    counts->characters + counts->leaps * (time_size + 4) + counts->standard_flags + counts->utc_flags;
    return length <= bytes.length ? length : 0;
}

static bool add_listed_periods(const char *times, const struct counts *counts, struct buffer *periods)
{
    const char *indexes = times + 8 * counts->transitions, *types = indexes + counts->transitions;
    const char *characters = types + TYPE_BYTES * counts->types;
    for (size_t i = 0; i <= counts->transitions; i++) {
        size_t index = i ? (uint8_t)indexes[i - 1] : 0;
        if (index >= counts->types)
            return false;
        const char *type = types + TYPE_BYTES * index;
        size_t name = LESSER((uint8_t)type[5], counts->characters);
        struct zone_period period = {i ? read_signed(times + 8 * (i - 1), 8) : LONG_AGO, (int32_t)read_signed(type, 4)};
        if (period.start < LONG_AGO || period.start > -LONG_AGO || labs(period.offset) >= DAY_SECONDS)
            return false;
        snprintf(period.abbreviation, sizeof period.abbreviation, "%.*s", (int)(counts->characters - name),
                 characters + name);
        buffer_add(periods, &period, sizeof period);
    }
    return !periods->failed;
}

/* ---- The footer, which gives the rule for later years: "CET-1CEST,M3.5.0,M10.5.0/3" ---- */

struct yearly_change {
    long month, week, weekday; /* week 5 is the last; Sunday is 0 */
    int32_t time_of_day;
    struct zone_period period;
};

static void take_name(char **at, struct zone_period *period)
{
    bool bracketed = **at == '<';
    const char *name = *at + bracketed;
    size_t length = strcspn(name, bracketed ? ">" : "+-,0123456789");
    snprintf(period->abbreviation, sizeof period->abbreviation, "%.*s", (int)length, name);
    *at += bracketed + length + (name[length] == '>');
}

static int32_t take_clock(char **at)
{
    int32_t sign = **at == '-' ? -1 : 1, seconds = 0;
    *at += **at == '-' || **at == '+';
    for (int32_t unit = 3600; unit && ascii_is_digit(**at); unit /= 60) {
        seconds += unit * (int32_t)(strtoul(*at, at, 10) % 168);
        *at += **at == ':';
    }
    return sign * seconds;
}

static bool take_change(char **at, struct yearly_change *change)
{
    if (strncmp(*at, ",M", 2) != 0)
        return false;
    change->month = strtol(*at + 2, at, 10);
    change->week = **at == '.' ? strtol(*at + 1, at, 10) : 0;
    change->weekday = **at == '.' ? strtol(*at + 1, at, 10) : -1;
    change->time_of_day = 2 * 3600;
    if (**at == '/') {
        ++*at;
        change->time_of_day = take_clock(at);
    }
    return change->month >= 1 && change->month <= 12 && change->week >= 1 && change->week <= 5 &&
           change->weekday >= 0 && change->weekday <= 6;
}

static int64_t local_time_of(const struct yearly_change *change, int year)
{
    int month = (int)change->month;
    int64_t first = days_from_date(year, month, 1), weekday_of_first = (first + 4) % 7;
    int64_t day = (change->weekday - weekday_of_first + 7) % 7 + 7 * (change->week - 1);
    return (first + day - (day >= days_in_month(year, month) ? 7 : 0)) * DAY_SECONDS + change->time_of_day;
}

static bool add_yearly_periods(char *rule, struct buffer *periods)
{
    struct yearly_change changes[2] = {0}, *summer = &changes[0], *winter = &changes[1];
    take_name(&rule, &winter->period);
    winter->period.offset = -take_clock(&rule);
    if (!*rule)
        return true;
    take_name(&rule, &summer->period);
    summer->period.offset = *rule == ',' ? winter->period.offset + 3600 : -take_clock(&rule);
    if (!take_change(&rule, summer) || !take_change(&rule, winter))
        return false;
    int64_t listed_until = ((const struct zone_period *)(periods->data + periods->length))[-1].start;
    bool southern = summer->month > winter->month;
    for (int year = 1970; year <= TZIF_LAST_YEAR; year++) {
        for (size_t i = 0; i < 2; i++) {
            struct yearly_change *change = &changes[i ^ southern], *before = &changes[!(i ^ southern)];
            change->period.start = local_time_of(change, year) - before->period.offset;
            if (change->period.start > listed_until)
                buffer_add(periods, &change->period, sizeof change->period);
        }
    }
    return !periods->failed;
}

bool tzif_read(struct text file, struct buffer *periods)
{
    struct counts counts;
    size_t old = read_header(file, 4, &counts); /* the same data with 32-bit times comes first */
    size_t length = old ? read_header((struct text){file.data + old, file.length - old}, 8, &counts) : 0;
    if (!length || counts.leaps || !add_listed_periods(file.data + old + HEADER_BYTES, &counts, periods))
        return false;
    char rule[128];
    struct text footer = text_trim((struct text){file.data + old + length, file.length - old - length});
    snprintf(rule, sizeof rule, "%.*s", TEXT_ARGS(footer));
    return add_yearly_periods(rule, periods);
}
