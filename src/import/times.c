#include "import/times.h"

#include "base/spill.h"

#include <math.h>

enum { FIRST_YEAR = 1000, LAST_YEAR = 9999, DAYS_BEFORE_1970 = 719162, DAY_SECONDS = 86400 };

kith_status kith_times_column(kith_times *times, kith_time_column **column)
{
    KITH_TRY(KITH_ALLOC(times->arena, column, 1));
    (*column)->next = times->columns;
    times->columns = *column;
    return KITH_RESERVE(times->arena, &(*column)->values, &(*column)->capacity, 0);
}

static bool is_year(double number)
{
    return number >= FIRST_YEAR && number <= LAST_YEAR && number == (int)number;
}

static double start_of_year(double year)
{
    if (isnan(year)) return year;
    const int64_t past = (int64_t)year - 1;
    const int64_t days = 365 * past + past / 4 - past / 100 + past / 400 - DAYS_BEFORE_1970;
    return (double)days * DAY_SECONDS;
}

static kith_status remember(kith_times *times, const kith_block *block, const kith_cells *cells,
                            int64_t row, char **place)
{
    KITH_TRY(kith_format(times->arena, place, "%s, row %lld, column '%s'", block->source,
                         (long long)block->first_row + row, cells->name));
    if (!times->first_date || !times->first_other) return KITH_OK;
    return kith_fail(KITH_EDATA,
                     "times must be all dates or all numbers, but %s is a date and %s is a number "
                     "that is not a year",
                     times->first_date, times->first_other);
}

static void turn_years_into_dates(kith_times *times)
{
    for (kith_time_column *column = times->columns; column; column = column->next)
        for (int64_t i = 0; i < column->count; i++)
            column->values[i] = start_of_year(column->values[i]);
    times->clock = KITH_CLOCK_CALENDAR;
}

kith_status kith_times_append(kith_times *times, kith_time_column *column, const kith_block *block,
                              const kith_cells *cells)
{
    KITH_TRY(KITH_RESERVE(times->arena, &column->values, &column->capacity,
                          column->count + block->rows));
    if (times->clock == KITH_CLOCK_NONE) times->clock = KITH_CLOCK_NUMBER;
    for (int64_t row = 0; row < block->rows; row++) {
        double time = cells->number[row];
        if (!isnan(cells->date[row])) {
            time = cells->date[row];
            if (!times->first_date) {
                KITH_TRY(remember(times, block, cells, row, &times->first_date));
                turn_years_into_dates(times);
            }
        } else if (!times->first_other && !isnan(time) && !is_year(time)) {
            KITH_TRY(remember(times, block, cells, row, &times->first_other));
        } else if (times->first_date) {
            time = start_of_year(time);
        }
        column->values[column->count++] = time;
    }
    return KITH_OK;
}

kith_status kith_times_settle(const kith_times *times, const double *values, int64_t count)
{
    double run[4096];
    for (int64_t first = 0; times->first_date && first < count; first += KITH_COUNT(run)) {
        const int64_t size = kith_min(KITH_COUNT(run), count - first);
        KITH_TRY(kith_fetch(run, values + first, 8 * size));
        for (int64_t i = 0; i < size; i++) run[i] = start_of_year(run[i]);
        KITH_TRY(kith_deposit(values + first, run, 8 * size));
    }
    return KITH_OK;
}
