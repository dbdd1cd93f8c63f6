#include "base/zone.h"

#include "base/calendar.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/zone/tzif.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_FILE_BYTES (32 * KIB)

struct zone {
    const struct zone *next;
    char name[ZONE_NAME_MAX_BYTES + 1];
    size_t count;
    struct zone_period periods[];
};

static const struct zone *_Atomic loaded;

/* In minutes. A name with several meanings has a row for each. */
static const struct {
    char name[6];
    int16_t offset;
} abbreviations[] = {
    {"UTC", 0},    {"GMT", 0},    {"WET", 0},    {"WEST", 60},  {"BST", 60},   {"CET", 60},    {"CEST", 120},
    {"CEDT", 120}, {"MET", 60},   {"MEST", 120}, {"MEZ", 60},   {"MESZ", 120}, {"EET", 120},   {"EEST", 180},
    {"MSK", 180},  {"TRT", 180},  {"WAT", 60},   {"CAT", 120},  {"SAST", 120}, {"EAT", 180},   {"IDT", 180},
    {"PKT", 300},  {"ICT", 420},  {"WIB", 420},  {"HKT", 480},  {"SGT", 480},  {"MYT", 480},   {"PHT", 480},
    {"JST", 540},  {"KST", 540},  {"AWST", 480}, {"ACST", 570}, {"ACDT", 630}, {"AEST", 600},  {"AEDT", 660},
    {"NZST", 720}, {"NZDT", 780}, {"NST", -210}, {"NDT", -150}, {"ADT", -180}, {"EST", -300},  {"EDT", -240},
    {"CDT", -300}, {"MST", -420}, {"MDT", -360}, {"PST", -480}, {"PDT", -420}, {"AKST", -540}, {"AKDT", -480},
    {"HST", -600}, {"BRT", -180}, {"ART", -180}, {"COT", -300}, {"PET", -300}, {"CST", -360},  {"CST", 480},
    {"IST", 330},  {"IST", 60},   {"IST", 120},  {"AST", -240}, {"AST", 180},
};

bool zone_parse_offset(struct text text, int32_t *offset)
{
    *offset = 0;
    bool prefixed = text.length >= 3 && (text_equal_caseless((struct text){text.data, 3}, TEXT("utc")) ||
                                         text_equal_caseless((struct text){text.data, 3}, TEXT("gmt")));
    if (prefixed ? text.length == 3 : text_equal_caseless(text, TEXT("z")))
        return true;
    const char *at = text.data + (prefixed ? 3 : 0), *end = text.data + text.length;
    if (end - at < 2 || (*at != '+' && *at != '-'))
        return false;
    int sign = *at++ == '-' ? -1 : 1, number = 0, digits = 0;
    for (; at < end && digits < 4; at++) {
        if (*at == ':' && digits && end - at == 3)
            continue;
        if (!ascii_is_digit(*at))
            return false;
        number = number * 10 + (*at - '0');
        digits++;
    }
    int hours = digits > 2 ? number / 100 : number, minutes = digits > 2 ? number % 100 : 0;
    *offset = sign * (hours * 60 + minutes) * 60;
    return at == end && (prefixed || digits % 2 == 0) && hours <= 23 && minutes <= 59;
}

const struct zone *zone_find(const char *name)
{
    const struct zone *zone = atomic_load_explicit(&loaded, memory_order_acquire);
    while (zone && strcmp(zone->name, name) != 0)
        zone = zone->next;
    return zone;
}

static bool read_named(const char *name, struct buffer *periods)
{
    const char *folder = getenv("TZDIR");
    struct phrase path = phrase_of("%s/%s", folder && *folder ? folder : "/usr/share/zoneinfo", name);
    SCOPED(buffer) bytes = {0};
    return ascii_is_letter(*name) && !strchr(name, '.') && file_read_all(path.string, MAX_FILE_BYTES, &bytes) &&
           tzif_read(text_first(buffer_text(&bytes), MAX_FILE_BYTES), periods);
}

/* Two threads may each add the same zone, which does no harm. */
static const struct zone *keep(const char *name, const struct buffer *periods)
{
    struct zone *zone = periods->failed ? NULL : malloc(sizeof *zone + periods->length);
    if (!zone)
        return NULL;
    snprintf(zone->name, sizeof zone->name, "%s", name);
    zone->count = periods->length / sizeof *zone->periods;
    memcpy(zone->periods, periods->data, periods->length);
    zone->next = atomic_load(&loaded);
    while (!atomic_compare_exchange_weak(&loaded, &zone->next, zone))
        continue;
    return zone;
}

const struct zone *zone_load(const char *name, struct error *error)
{
    const struct zone *zone = zone_find(name);
    if (zone)
        return zone;
    SCOPED(buffer) periods = {0};
    struct zone_period only = {INT64_MIN / 2};
    bool is_fixed = zone_parse_offset(text_of(name), &only.offset);
    if (is_fixed)
        buffer_add(&periods, &only, sizeof only);
    else if (strlen(name) > ZONE_NAME_MAX_BYTES || !read_named(name, &periods))
        return error_set_null(
            error,
            "zone '%s' is neither an offset from UTC, such as +02:00, nor a name in this machine's tzdata, "
            "such as Europe/Oslo",
            name);
    zone = keep(name, &periods);
    return zone ? zone : error_set_null(error, "out of memory");
}

int32_t zone_offset_of(const struct zone *zone, int64_t seconds)
{
    int64_t end = days_from_date(TZIF_LAST_YEAR, 1, 1) * DAY_SECONDS;
    int64_t start = days_from_date(TZIF_LAST_YEAR - 400, 1, 1) * DAY_SECONDS;
    if (seconds >= end)
        seconds = start + (seconds - start) % (end - start);
    const struct zone_period *period = zone->periods;
    for (size_t count = zone->count; count > 1; count -= count / 2)
        if (period[count / 2].start <= seconds)
            period += count / 2;
    return period->offset;
}

/* The last period whose own clock has reached `local`. */
static const struct zone_period *period_at(const struct zone *zone, int64_t local)
{
    const struct zone_period *period = zone->periods;
    for (size_t count = zone->count; count > 1; count -= count / 2)
        if (period[count / 2].start + period[count / 2].offset <= local)
            period += count / 2;
    return period;
}

struct zone_offsets zone_offsets_at(const struct zone *zone, int64_t local)
{
    const struct zone_period *period = period_at(zone, local);
    bool comes_twice = period > zone->periods && local - period[-1].offset < period->start;
    return (struct zone_offsets){comes_twice ? period[-1].offset : period->offset, period->offset};
}

/* A device may keep to winter time all year, so the periods on either side count too. */
static bool find_own_abbreviation(const struct zone *zone, struct text word, int64_t local, int32_t *offset)
{
    size_t now = (size_t)(period_at(zone, local) - zone->periods);
    const size_t near[] = {now, now - 1, now + 1};
    for (size_t i = 0; i < COUNT_OF(near); i++) {
        if (near[i] < zone->count && text_equal(word, text_of(zone->periods[near[i]].abbreviation))) {
            *offset = zone->periods[near[i]].offset;
            return true;
        }
    }
    return false;
}

static bool is_abbreviation(struct text word, size_t row)
{
    return word.length >= 3 && word.data[0] == abbreviations[row].name[0] &&
           text_equal(word, text_of(abbreviations[row].name));
}

bool zone_is_known(struct text word)
{
    bool may_be_listed = word.length >= 3 && word.length <= 4 && word.data[2] >= 'A' && word.data[2] <= 'Z';
    for (size_t row = 0; may_be_listed && row < COUNT_OF(abbreviations); row++)
        if (is_abbreviation(word, row))
            return true;
    return zone_parse_offset(word, &(int32_t){0});
}

bool zone_resolve(struct text word, const struct zone *home, int64_t local, int32_t *offset)
{
    if (zone_parse_offset(word, offset) || (home && word.length && find_own_abbreviation(home, word, local, offset)))
        return true;
    size_t meanings = 0;
    for (size_t row = 0; row < COUNT_OF(abbreviations); row++) {
        if (!is_abbreviation(word, row))
            continue;
        *offset = abbreviations[row].offset * 60;
        if (home && *offset == period_at(home, local)->offset)
            return true;
        meanings++;
    }
    return meanings == 1;
}
