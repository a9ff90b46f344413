#include "graph/period.h"

#include "base/sort.h"

#include <math.h>
#include <string.h>
#include <time.h>

enum { DAY_SECONDS = 86400, THURSDAY = 3 /* 1 January 1970, counting from Monday */ };

/* Each period costs one snapshot. Together, those of the training data may hold this many times
 * its nodes: 48 periods of steady growth, and more where growth is faster. */
#define MOST_SNAPSHOT_WORK 24.5

static const char *const unit_names[] = {"day", "week", "month", "year"};

static int64_t whole(double value)
{
    return (int64_t)fmax(-0x1p62, fmin(floor(value), 0x1p62));
}

int64_t kith_period_of(const kith_periods *periods, double time)
{
    if (isnan(time)) return KITH_UNDATED;
    if (periods->unit == KITH_PERIOD_SPAN) return whole(time / periods->span);
    if (periods->unit == KITH_PERIOD_DAY) return whole(time / DAY_SECONDS);
    if (periods->unit == KITH_PERIOD_WEEK) return whole((time / DAY_SECONDS + THURSDAY) / 7);

    const time_t seconds = whole(fmax(-1e15, fmin(time, 1e15)));
    struct tm date;
    gmtime_r(&seconds, &date);
    const int64_t year = date.tm_year + 1900;
    return periods->unit == KITH_PERIOD_YEAR ? year : 12 * year + date.tm_mon;
}

/* By bisection, so that it agrees with kith_period_of to the last bit. */
double kith_period_end(const kith_periods *periods, int64_t period)
{
    double inside = -0x1p1000, after = 0x1p1000;
    if (kith_period_of(periods, after) <= period) return INFINITY;
    for (;;) {
        const double middle = (inside + after) / 2;
        if (middle == inside || middle == after) return after;
        *(kith_period_of(periods, middle) <= period ? &inside : &after) = middle;
    }
}

static bool is_affordable(const kith_periods *periods, const double *times, int64_t count)
{
    const double budget = MOST_SNAPSHOT_WORK * (double)count;
    double work = 0;
    for (int64_t i = 0; i < count && work <= budget;) {
        const double end = kith_period_end(periods, kith_period_of(periods, times[i++]));
        while (i < count && times[i] < end) i++;
        work += (double)i;
    }
    return work <= budget;
}

/* Tries spans of 1, 2, 5, 10 and so on, from below the smallest gap between two times. */
static kith_periods choose_span(const double *times, int64_t count)
{
    static const double steps[] = {1, 2, 5};
    double gap = 1;
    for (int64_t i = 1; i < count; i++)
        if (times[i] > times[i - 1]) gap = fmin(gap, times[i] - times[i - 1]);
    for (int power = (int)floor(log10(fmax(gap, 1e-9)));; power++) {
        for (int i = 0; i < KITH_COUNT(steps); i++) {
            const kith_periods periods = {KITH_PERIOD_SPAN, steps[i] * pow(10, power)};
            if (is_affordable(&periods, times, count)) return periods;
        }
    }
}

static bool find_unit(const char *name, kith_periods *out)
{
    for (int unit = 0; name && unit < KITH_COUNT(unit_names); unit++) {
        *out = (kith_periods){.unit = (kith_period_unit)unit};
        if (strcmp(name, unit_names[unit]) == 0) return true;
    }
    return false;
}

/* Plain numbers can be grouped by the calendar only where they are years or Unix times. */
static kith_status fit_to_numbers(double first, double last, kith_periods *periods)
{
    if (first >= 1e8 && last < 1e10) return KITH_OK;
    if (periods->unit == KITH_PERIOD_YEAR && first >= 1000 && last < 10000) {
        *periods = (kith_periods){KITH_PERIOD_SPAN, 1};
        return KITH_OK;
    }
    return kith_fail(KITH_EDATA,
                     "--period %s needs dates or Unix times in seconds, but the times are numbers "
                     "from %.15g to %.15g; without --period, kith groups them itself",
                     unit_names[periods->unit], first, last);
}

kith_status kith_periods_choose(kith_clock clock, const char *name, double *times, int64_t count,
                                kith_periods *out)
{
    kith_sort_doubles(times, count);
    if (find_unit(name, out))
        return clock == KITH_CLOCK_NUMBER && count ? fit_to_numbers(times[0], times[count - 1], out)
                                                   : KITH_OK;
    if (clock == KITH_CLOCK_NUMBER) {
        *out = choose_span(times, count);
        return KITH_OK;
    }
    *out = (kith_periods){.unit = KITH_PERIOD_DAY};
    while (out->unit < KITH_PERIOD_YEAR && !is_affordable(out, times, count)) out->unit++;
    return KITH_OK;
}

json_t *kith_periods_to_json(const kith_periods *periods)
{
    return periods->unit == KITH_PERIOD_SPAN ? json_real(periods->span)
                                             : json_string(unit_names[periods->unit]);
}

bool kith_periods_from_json(const json_t *value, kith_periods *out)
{
    if (find_unit(json_string_value(value), out)) return true;
    *out = (kith_periods){KITH_PERIOD_SPAN, json_number_value(value)};
    return out->span > 0;
}
