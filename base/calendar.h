/* The Gregorian calendar. */
#pragma once

#include <stdint.h>

#define DAY_SECONDS 86400

/* Days count from 1970-01-01, and months and days of the month from 1. */
int64_t days_from_date(int year, int month, int day);
void date_from_days(int64_t days, unsigned *year, unsigned *month, unsigned *day);
int days_in_month(int year, int month);
