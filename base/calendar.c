#include "base/calendar.h"

#define ERA_DAYS 146097         /* in 400 years */
#define EPOCH_DAY_NUMBER 719468 /* 1970-01-01, counted from 0000-03-01 */

/* Years start in March here, which puts the leap day last. */
int64_t days_from_date(int year, int month, int day)
{
    int64_t y = year - (month <= 2), shifted_month = (month + 9) % 12;
    return y * 365 + y / 4 - y / 100 + y / 400 + (153 * shifted_month + 2) / 5 + day - 1 - EPOCH_DAY_NUMBER;
}

void date_from_days(int64_t days, unsigned *year, unsigned *month, unsigned *day)
{
    unsigned number = (unsigned)(days + EPOCH_DAY_NUMBER), of_era = number % ERA_DAYS;
    unsigned year_of_era = (of_era - of_era / 1460 + of_era / 36524 - of_era / (ERA_DAYS - 1)) / 365;
    unsigned of_year = of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
    unsigned shifted_month = (5 * of_year + 2) / 153;
    *day = of_year - (153 * shifted_month + 2) / 5 + 1;
    *month = (shifted_month + 2) % 12 + 1;
    *year = number / ERA_DAYS * 400 + year_of_era + (*month <= 2);
}

int days_in_month(int year, int month)
{
    static const uint8_t days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month - 1] + (month == 2 && year % 4 == 0 && (year % 100 || year % 400 == 0));
}
