#include "base/timestamp.h"
#include "base/zone.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <time.h>

#define HOUR 3600

static const struct zone *load(const char *name)
{
    struct error error;
    const struct zone *zone = zone_load(name, &error);
    cr_assert_not_null(zone, "%s", error.message);
    return zone;
}

static int64_t local(const char *text)
{
    nanos time;
    cr_assert(timestamp_parse(text_of(text), &time));
    return time / SECOND;
}

static void expect_offset_at(const struct zone *zone, const char *name, time_t second)
{
    struct tm parts;
    long wanted = localtime_r(&second, &parts)->tm_gmtoff;
    struct zone_offsets offsets = zone_offsets_at(zone, second + wanted);
    if (offsets.first != wanted && offsets.second != wanted)
        cr_assert_fail("%s at %ld: %d is not %ld", name, second, offsets.first, wanted);
}

Test(zone, agrees_with_the_c_library)
{
    static const char *const names[] = {"Europe/Oslo",      "Europe/Dublin",     "America/New_York",
                                        "America/Santiago", "America/Nuuk",      "Australia/Lord_Howe",
                                        "Asia/Kolkata",     "Africa/Casablanca", "Asia/Jerusalem"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct zone *zone = load(names[i]);
        setenv("TZ", names[i], 1);
        tzset();
        for (time_t second = -2000000000; second < 9000000000; second += 1000003)
            expect_offset_at(zone, names[i], second);
        /* Each half hour of a year that only the file's last line describes. */
        for (time_t second = local("2050-01-01"), end = local("2051-01-01"); second < end; second += HOUR / 2)
            expect_offset_at(zone, names[i], second);
    }
}

Test(zone, the_hours_at_which_the_clocks_change)
{
    static const struct {
        const char *time;
        int first, second;
    } cases[] = {{"2026-03-29T01:59:59", 1, 1}, {"2026-03-29T02:30:00", 1, 1}, {"2026-03-29T03:00:00", 2, 2},
                 {"2026-10-25T01:59:59", 2, 2}, {"2026-10-25T02:00:00", 2, 1}, {"2026-10-25T02:59:59", 2, 1},
                 {"2026-10-25T03:00:00", 1, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct zone_offsets offsets = zone_offsets_at(load("Europe/Oslo"), local(cases[i].time));
        cr_expect(offsets.first == cases[i].first * HOUR && offsets.second == cases[i].second * HOUR, "%s",
                  cases[i].time);
    }
}

Test(zone, the_home_zone_settles_an_ambiguous_name)
{
    int32_t offset;
    int64_t july = local("2026-07-01");
    cr_expect_not(zone_resolve(TEXT("IST"), NULL, july, &offset));
    cr_expect_not(zone_resolve(TEXT("CST"), load("Europe/Oslo"), july, &offset));
    cr_expect(zone_resolve(TEXT("IST"), load("Europe/Dublin"), july, &offset) && offset == HOUR);
    cr_expect(zone_resolve(TEXT("CST"), load("America/Chicago"), july, &offset) && offset == -6 * HOUR);
    cr_expect(zone_resolve(TEXT("CST"), load("+08:00"), july, &offset) && offset == 8 * HOUR);
    cr_expect(zone_resolve(TEXT("PST"), load("Asia/Manila"), july, &offset) && offset == 8 * HOUR);
    cr_expect(zone_resolve(TEXT("PST"), load("Europe/Oslo"), july, &offset) && offset == -8 * HOUR);
}

Test(zone, what_is_no_zone_is_refused)
{
    static const char *const names[] = {"Europe/Olso", "Europe", "",  "../../../etc/localtime",
                                        "leapseconds", "+24:00", "+2"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct error error;
        cr_expect_null(zone_load(names[i], &error), "%s", names[i]);
        cr_expect_not_null(strstr(error.message, "such as Europe/Oslo"));
    }
}
