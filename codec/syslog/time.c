/* The times that syslog senders write. For a datagram, only the message, the format and the time of arrival decide the
 * result, so a replay gives the same. */
#include "codec/syslog/parts.h"

#include <stdlib.h>

/* A date with no year is taken as the latest that is no further than this past the arrival. */
#define MOST_DAYS_AHEAD 31
#define HALF_YEAR_DAYS 183
/* How far the lines of a file may be out of order when the year changes, and when summer time ends. */
#define DISORDER_DAYS 7
#define DISORDER_SECONDS 60

#define CLOCK_BYTES 8
#define MAX_FRACTION_BYTES 10
#define ISO_BYTES (sizeof "2026-01-05T09:30:00+00:00" + MAX_FRACTION_BYTES)
#define MAX_CISCO_ZONE_BYTES 8

/* ---- Reading what is written ---- */

static unsigned two_digits(const char *at)
{
    return (unsigned)(at[0] - '0') * 10 + (unsigned)(at[1] - '0');
}

static unsigned four_digits(const char *at)
{
    return two_digits(at) * 100 + two_digits(at + 2);
}

static bool sees_year(const struct reader *reader, const char *at)
{
    return sees_shape(reader, at, TEXT("0000")) && four_digits(at) >= 1970 && four_digits(at) < 2100;
}

static const char *read_month(const struct reader *reader, const char *at, unsigned *month)
{
    static const char names[][4] = {"Jan ", "Feb ", "Mar ", "Apr ", "May ", "Jun ",
                                    "Jul ", "Aug ", "Sep ", "Oct ", "Nov ", "Dec "};
    for (*month = 1; reader->end - at >= 4 && *month <= COUNT_OF(names); ++*month)
        if (memcmp(at, names[*month - 1], 4) == 0)
            return at + 4;
    return NULL;
}

static const char *read_clock(const struct reader *reader, const char *at, struct text *clock)
{
    if (!sees_shape(reader, at, TEXT("00:00:00")) || two_digits(at) > 23 || at[3] > '5' || two_digits(at + 6) > 60)
        return NULL;
    const char *after = at + CLOCK_BYTES;
    if (sees_shape(reader, after, TEXT(".0")) || sees_shape(reader, after, TEXT(",0")))
        after = skip_digits(after + 1, reader->end);
    *clock = (struct text){at, LESSER((size_t)(after - at), CLOCK_BYTES + MAX_FRACTION_BYTES)};
    return after;
}

static const char *read_bsd_time(const struct reader *reader, const char *at, struct stated_time *time)
{
    time->form = TIME_BSD;
    time->unsynchronised = reader_sees(reader, at, '*') || reader_sees(reader, at, '.');
    at += time->unsynchronised;
    if (sees_year(reader, at) && reader_sees(reader, at + 4, ' ')) {
        time->form = TIME_YEAR_FIRST;
        time->year = four_digits(at);
        at += 5;
    }
    if (!(at = read_month(reader, at, &time->month)))
        return NULL;
    at += reader_sees(reader, at, ' ');
    size_t digits = sees_shape(reader, at, TEXT("00 ")) ? 2 : sees_shape(reader, at, TEXT("0 "));
    if (!digits)
        return NULL;
    time->day = digits == 2 ? two_digits(at) : (unsigned)(*at - '0');
    at += digits + 1;
    if (!time->year && sees_year(reader, at) && reader_sees(reader, at + 4, ' ')) {
        time->year = four_digits(at);
        at += 5;
    }
    if (!(at = read_clock(reader, at, &time->clock)))
        return NULL;
    if (!time->year && reader_sees(reader, at, ' ') && sees_year(reader, at + 1) &&
        (reader_sees(reader, at + 5, ' ') || reader_sees_text(reader, at + 5, TEXT(": %")))) {
        time->year = four_digits(at + 1);
        at += 5;
    }
    return at;
}

static const char *read_numeric_time(const struct reader *reader, const char *at, struct stated_time *time)
{
    *time = (struct stated_time){at[4] == '-' ? TIME_ISO : TIME_SOPHOS_UTM, four_digits(at), two_digits(at + 5),
                                 two_digits(at + 8)};
    bool has_clock =
        time->form == TIME_SOPHOS_UTM || reader_sees(reader, at + 10, 'T') || reader_sees(reader, at + 10, ' ');
    const char *after = has_clock && time->year ? read_clock(reader, at + 11, &time->clock) : NULL;
    if (!after)
        return NULL;
    size_t zone = reader_sees(reader, after, 'Z');
    if (reader_sees(reader, after, '+') || reader_sees(reader, after, '-')) {
        zone = sees_shape(reader, after + 1, TEXT("00:00"))  ? 6
               : sees_shape(reader, after + 1, TEXT("0000")) ? 5
               : sees_shape(reader, after + 1, TEXT("00"))   ? 3
                                                             : 0;
        if (!zone || two_digits(after + 1) > 23 || (zone > 3 && after[zone - 2] > '5'))
            return NULL;
    }
    time->zone = (struct text){after, zone};
    if (zone && time->form == TIME_ISO)
        time->whole = text_between(at, after + zone);
    return after + zone;
}

/* With no year, 29 February may be one. */
static bool is_date(unsigned year, unsigned month, unsigned day)
{
    return month - 1 < 12 && day && day <= (unsigned)days_in_month((int)year, (int)month);
}

const char *syslog_scan_time(const struct reader *reader, const char *at, struct stated_time *time)
{
    struct stated_time found = {0};
    bool is_numeric = sees_shape(reader, at, TEXT("0000-00-00")) || sees_shape(reader, at, TEXT("0000:00:00-"));
    const char *after = is_numeric ? read_numeric_time(reader, at, &found) : read_bsd_time(reader, at, &found);
    if (!after || !is_date(found.year, found.month, found.day))
        return NULL;
    *time = found;
    return after;
}

/* IOS and NX-OS let their owner give the zone any short name, and an ASA has its own name in the same place. */
static bool is_cisco_zone(const struct reader *reader, struct text name, const char *next, enum time_form form)
{
    for (size_t i = 0; i < name.length; i++)
        if (!ascii_is_letter(name.data[i]) && name.data[i] != '/')
            return false;
    bool of_firewall;
    return name.length <= MAX_CISCO_ZONE_BYTES &&
           (form == TIME_YEAR_FIRST || (syslog_sees_mnemonic(reader, next, &of_firewall) && !of_firewall));
}

static const char *read_zone(const struct reader *reader, const char *at, bool is_cisco, struct stated_time *time)
{
    struct text word = word_at(reader, at + 1), name = without_colon(word);
    if (name.length == word.length && (!word.length || *word.data >= 'a'))
        return at;
    const char *next = skip_blanks(reader, text_end(word));
    bool is_zone = zone_is_known(name);
    if (name.length < word.length)
        is_zone |= (is_cisco && *name.data != '%') || is_cisco_zone(reader, name, next, time->form);
    else if (is_zone && !zone_parse_offset(name, &(int32_t){0})) /* a host may be called WEST */
        is_zone = !syslog_read_tag(reader, next, NULL) || reader_sees(reader, next, '%');
    if (!is_zone || name.length < 2)
        return at;
    time->zone = name;
    return text_end(name);
}

const char *syslog_read_time_field(const struct reader *reader, const char *at, bool is_cisco, struct stated_time *time)
{
    struct stated_time found;
    if (!(at = syslog_scan_time(reader, at, &found)))
        return NULL;
    if (!found.zone.length && reader_sees(reader, at, ' '))
        at = read_zone(reader, at, is_cisco, &found);
    at += reader_sees(reader, at, ':');
    if (at < reader->end && *at != ' ')
        return NULL;
    *time = found;
    return skip_blanks(reader, at);
}

/* ---- Supplying the year and the zone ---- */

static int64_t day_in(const struct stated_time *time, unsigned year)
{
    return days_from_date((int)year, (int)time->month, (int)time->day);
}

static unsigned year_by_arrival(const struct stated_time *time, nanos arrived)
{
    unsigned year, month, day;
    date_from_days(arrived / SECOND / DAY_SECONDS + MOST_DAYS_AHEAD, &year, &month, &day);
    year -= time->month * 100 + time->day > month * 100 + day;
    while (time->month == 2 && !is_date(year, time->month, time->day))
        year--;
    return year;
}

/* An old file may reach across the date at which the arrival would change the year. */
static unsigned year_in_file(const struct stated_time *time, struct decoder *decoder)
{
    unsigned year = year_by_arrival(time, decoder->arrived);
    int64_t step = day_in(time, year) - decoder->last_day;
    if (llabs(llabs(step) - 365) <= MOST_DAYS_AHEAD)
        year = step < 0 ? year + 1 : year - 1;
    decoder->last_day = day_in(time, year);
    return year;
}

/* A long step back is the new year. It is undone if the log goes on where it was, as after a clock that was not set. */
static unsigned year_by_last_line(const struct stated_time *time, struct decoder *decoder)
{
    unsigned year = decoder->format->year, month, day;
    if (decoder->last_day) {
        date_from_days(decoder->last_day, &year, &month, &day);
        int64_t step = day_in(time, year) - decoder->last_day;
        if (step < -HALF_YEAR_DAYS)
            year++;
        else if (step >= 365 - DISORDER_DAYS || (step > HALF_YEAR_DAYS && month == 1 && year > decoder->format->year))
            year--;
    }
    decoder->last_day = day_in(time, year);
    return year;
}

/* In the hour that comes twice, a datagram has the time nearer its arrival, and a file's times go forward. */
static int32_t home_offset(struct decoder *decoder, int64_t local)
{
    struct zone_offsets offsets = zone_offsets_at(decoder->zone, local);
    int64_t earliest = decoder->reads_file ? decoder->last_second - DISORDER_SECONDS
                                           : decoder->arrived / SECOND - (offsets.first - offsets.second) / 2;
    int32_t offset = local - offsets.first >= earliest ? offsets.first : offsets.second;
    decoder->last_second = local - offset;
    return offset;
}

/* A name that nobody else knows is the owner's for the zone that the format gives. */
static bool choose_offset(struct decoder *decoder, const struct stated_time *time, unsigned year, int32_t *offset)
{
    *offset = 0;
    if (!time->zone.length && !*decoder->format->zone)
        return true;
    const char *clock = time->clock.data;
    int64_t local = day_in(time, year) * DAY_SECONDS + (two_digits(clock) * 60 + two_digits(clock + 3)) * (int64_t)60 +
                    two_digits(clock + 6);
    if (zone_resolve(time->zone, decoder->zone, local, offset))
        return true;
    if (!decoder->zone || zone_is_known(time->zone))
        return false;
    *offset = home_offset(decoder, local);
    return true;
}

static char *put_two_digits(char *out, unsigned number, char after)
{
    *out++ = (char)('0' + number / 10);
    *out++ = (char)('0' + number % 10);
    *out = after;
    return out + (after != '\0');
}

static char *put_time(char *out, const struct stated_time *time, unsigned year, int32_t offset)
{
    out = put_two_digits(put_two_digits(out, year / 100, '\0'), year % 100, '-');
    out = put_two_digits(put_two_digits(out, time->month, '-'), time->day, 'T');
    memcpy(out, time->clock.data, time->clock.length);
    out[CLOCK_BYTES] = '.';
    out += time->clock.length;
    unsigned minutes = (unsigned)abs(offset) / 60;
    *out++ = !offset ? 'Z' : offset < 0 ? '-' : '+';
    return offset ? put_two_digits(put_two_digits(out, minutes / 60, ':'), minutes % 60, '\0') : out;
}

static struct text write_epoch(char *room, struct text seconds)
{
    struct buffer written = buffer_fixed(room, ISO_BYTES);
    struct value spelt = value_string(seconds);
    nanos time;
    if (timestamp_from_value(&spelt, &time))
        timestamp_write(&written, time);
    return buffer_text(&written);
}

bool syslog_resolve_time(struct reader *reader, struct decoder *decoder, const struct stated_time *stated,
                         struct text *time)
{
    *time = stated->whole;
    if (time->length || !stated->form)
        return true;
    char *room = reader_alloc(reader, ISO_BYTES);
    if (!room)
        return false;
    if (stated->form == TIME_EPOCH) {
        *time = write_epoch(room, stated->clock);
        return true;
    }
    unsigned year = stated->year            ? stated->year
                    : decoder->format->year ? year_by_last_line(stated, decoder)
                    : decoder->reads_file   ? year_in_file(stated, decoder)
                                            : year_by_arrival(stated, decoder->arrived);
    int32_t offset;
    if (is_date(year, stated->month, stated->day) && choose_offset(decoder, stated, year, &offset))
        *time = text_between(room, put_time(room, stated, year, offset));
    return true;
}
