#include "base/number.h"
#include "base/timestamp.h"

#include <criterion/criterion.h>
#include <time.h>

static const char *spell(nanos time)
{
    static char room[64];
    struct buffer out = buffer_fixed(room, sizeof room);
    timestamp_write(&out, time);
    return buffer_string(&out);
}

Test(timestamp, forms)
{
    static const char *const cases[][2] = {
        {"2026-03-01T12:00:01+02:00", "2026-03-01T10:00:01Z"},
        {"2026-03-01 10:00:00.5", "2026-03-01T10:00:00.5Z"},
        {"2024-02-29", "2024-02-29T00:00:00Z"},
        {"20260301T100000-0130", "2026-03-01T11:30:00Z"},
        {"1969-12-31T23:59:59.9999999999Z", "1969-12-31T23:59:59.999999999Z"},
        {"1700000000.123456789", "2023-11-14T22:13:20.123456789Z"},
        {"1700000000.00001", "2023-11-14T22:13:20.00001Z"},
        {"100000000000", "1973-03-03T09:46:40Z"},
        {"1700000000123456.789", "2023-11-14T22:13:20.123456789Z"},
        {"1700000000123456789", "2023-11-14T22:13:20.123456789Z"},
        {"-1.5", "1969-12-31T23:59:58.5Z"},
        {"20260105", "2026-01-05T00:00:00Z"},
        {"18690101", "1869-01-01T00:00:00Z"},
        {"202601050930", "2026-01-05T09:30:00Z"},
        {"20260105093007", "2026-01-05T09:30:07Z"},
        {"20260105093007250", "2026-01-05T09:30:07.25Z"},
        {"20260105.5", "1970-08-23T11:48:25.5Z"},
        {"1767605400.123456789", "2026-01-05T09:30:00.123456789Z"},
        {"8999999999.999999999", "2255-03-14T15:59:59.999999999Z"},
        {"9000000000.000000001", "2255-03-14T16:00:00.000000001Z"},
        {"20261305", "1970-08-23T12:08:25Z"},
        {"2026010509", "2034-03-15T04:41:49Z"},
        {"20261229T222131007Z", "2026-12-29T22:21:31.007Z"},
        {"2026-07-01 12:00:00 CEST", "2026-07-01T10:00:00Z"},
        {"2026-07-01 12:00:00 +0200 CEST", "2026-07-01T10:00:00Z"},
        {"2026-07-01T12:00:00+02:00[Europe/Oslo]", "2026-07-01T10:00:00Z"},
        {"2026-07-01 12:00:00 GMT+5:30", "2026-07-01T06:30:00Z"},
        {"2026-07-01 12:00:00 IST", "refused"},
        {"2026-07-01 12:00:00 UTC +0200", "refused"},
        {"2026-07-01T12:00:00[Europe/Oslo]", "refused"},
        {"2026-07-01 02:00:00 PM", "refused"},
        {"20261229T2221310Z", "refused"},
        {"99999999999", "refused"},
        {"2023-02-29", "refused"},
        {"2026-03-01T25:00", "refused"},
        {"2026-03-01T10:00:00Q", "refused"},
        {"01/02/2024", "refused"},
        {"9999-01-01", "refused"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct value value;
        nanos time;
        if (!number_parse(text_of(cases[i][0]), &value))
            value = value_string(text_of(cases[i][0]));
        cr_assert_str_eq(timestamp_from_value(&value, &time) ? spell(time) : "refused", cases[i][1], "%s", cases[i][0]);
    }
}

Test(timestamp, agrees_with_the_c_library_over_its_range)
{
    for (time_t second = -9000000000; second < 9000000000; second += 1000003) {
        char expected[32];
        struct tm parts;
        nanos time;
        strftime(expected, sizeof expected, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&second, &parts));
        cr_assert(strcmp(spell(second * SECOND), expected) == 0 && timestamp_parse(text_of(expected), &time) &&
                      time == second * SECOND,
                  "%s", expected);
    }
}

Test(timestamp, durations)
{
    nanos duration;
    cr_assert(duration_parse(TEXT("1.5ms"), &duration) && duration == 1500 * MICROSECOND);
    cr_assert(duration_parse(TEXT("366d"), &duration) && duration == 366 * 86400 * SECOND);
    cr_assert_not(duration_parse(TEXT("5"), &duration) || duration_parse(TEXT("-5s"), &duration) ||
                  duration_parse(TEXT("999999d"), &duration));
    struct buffer out = {0};
    duration_write(&out, 120 * SECOND);
    cr_assert_str_eq(buffer_string(&out), "2m");
    buffer_free(&out);
}
