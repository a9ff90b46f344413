/* Grouping times into periods. */
#include "graph/period.h"
#include "support/check.h"

#include <math.h>
#include <time.h>

enum { DAY = 86400 };

static double date(int year, int month, int day)
{
    return (double)timegm(
        &(struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day});
}

/* One period runs from start up to end. */
static void assert_period(kith_periods periods, double start, double end)
{
    const int64_t period = kith_period_of(&periods, start);
    assert_int_equal(kith_period_of(&periods, start - 0.001), period - 1);
    assert_int_equal(kith_period_of(&periods, end - 0.001), period);
    assert_int_equal(kith_period_of(&periods, end), period + 1);
    assert_near(kith_period_end(&periods, period), end, 1e-6);
}

TEST(calendar_periods_begin_at_midnight_utc)
{
    const kith_periods day = {.unit = KITH_PERIOD_DAY}, week = {.unit = KITH_PERIOD_WEEK};
    const kith_periods month = {.unit = KITH_PERIOD_MONTH}, year = {.unit = KITH_PERIOD_YEAR};
    assert_period(day, date(2024, 2, 29), date(2024, 3, 1));
    assert_period(day, date(1969, 12, 31), 0);
    assert_period(week, date(2024, 12, 30), date(2025, 1, 6)); /* Mondays */
    assert_period(week, date(1969, 12, 29), date(1970, 1, 5));
    assert_period(week, date(1900, 1, 1), date(1900, 1, 8));
    assert_period(month, date(2024, 2, 1), date(2024, 3, 1));
    assert_period(month, date(1969, 12, 1), 0);
    assert_period(month, date(1900, 1, 1), date(1900, 2, 1));
    assert_period(year, date(2000, 1, 1), date(2001, 1, 1));
    assert_period(year, date(1969, 1, 1), 0);
    assert_period(year, date(1665, 1, 1), date(1666, 1, 1));
    assert_int_equal(kith_period_of(&year, date(2019, 7, 1)), 2019);
}

TEST(spans_count_from_zero_and_an_empty_time_comes_last)
{
    const kith_periods five = {KITH_PERIOD_SPAN, 5};
    assert_period(five, 10, 15);
    assert_period(five, -5, 0);
    assert_int_equal(kith_period_of(&five, NAN), KITH_UNDATED);
    assert_true(kith_period_of(&five, 1e300) < KITH_UNDATED);
    assert_true(kith_period_of(&five, -1e300) > KITH_ALWAYS);
}

/* The choice for evenly spaced times, as a model would record it, or else the error. */
static const char *chosen(kith_clock clock, const char *name, double first, double gap, int count)
{
    double *times = test_alloc(count, sizeof *times);
    for (int i = 0; i < count; i++) times[count - 1 - i] = first + i * gap;
    kith_periods periods, again;
    json_t *value;
    if (kith_periods_choose(clock, name, times, count, &periods) != KITH_OK)
        return kith_last_error();
    assert_ok(kith_json_own(&test_arena, kith_periods_to_json(&periods), &value));
    assert_true(kith_periods_from_json(value, &again));
    assert_int_equal(kith_period_of(&again, 1e9), kith_period_of(&periods, 1e9));
    return json_is_string(value) ? json_string_value(value)
                                 : test_format("%g", json_number_value(value));
}

TEST(the_finest_unit_with_at_most_48_periods_is_chosen)
{
    const double start = date(2024, 1, 1);
    assert_string_equal(chosen(KITH_CLOCK_CALENDAR, NULL, start, DAY, 48), "day");
    assert_string_equal(chosen(KITH_CLOCK_CALENDAR, NULL, start, DAY, 49), "week");
    assert_string_equal(chosen(KITH_CLOCK_CALENDAR, NULL, start, DAY, 1000), "month");
    assert_string_equal(chosen(KITH_CLOCK_CALENDAR, NULL, start, DAY, 3000), "year");
    assert_string_equal(chosen(KITH_CLOCK_CALENDAR, NULL, start, 365.0 * DAY, 200), "year");
    assert_string_equal(chosen(KITH_CLOCK_NUMBER, NULL, 2000, 1, 20), "1");
    assert_string_equal(chosen(KITH_CLOCK_NUMBER, NULL, 0, 1, 200), "5");
    assert_string_equal(chosen(KITH_CLOCK_NUMBER, NULL, 0, 0.001, 800), "0.02");
    assert_string_equal(chosen(KITH_CLOCK_NUMBER, NULL, 7, 0, 10), "1");
}

TEST(a_named_period_needs_dates_years_or_unix_times)
{
    assert_string_equal(chosen(KITH_CLOCK_CALENDAR, "day", 0, DAY, 3000), "day");
    assert_string_equal(chosen(KITH_CLOCK_NUMBER, "month", 1.7e9, DAY, 100), "month");
    assert_string_equal(chosen(KITH_CLOCK_NUMBER, "year", 1900, 1, 100), "1");
    assert_contains(chosen(KITH_CLOCK_NUMBER, "week", 2000, 1, 20), "numbers from 2000 to 2019");
    assert_contains(chosen(KITH_CLOCK_NUMBER, "day", 1.7e12, 1, 20), "Unix times in seconds");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(calendar_periods_begin_at_midnight_utc),
        CASE(spans_count_from_zero_and_an_empty_time_comes_last),
        CASE(the_finest_unit_with_at_most_48_periods_is_chosen),
        CASE(a_named_period_needs_dates_years_or_unix_times),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
