/* Grouping times into periods. Periods are numbered from a fixed origin, so a later graph
 * continues an earlier one's numbering. */
#pragma once

#include "graph/graph.h"

/* A node of a type without time has always been there. A node whose time is empty might be from
 * any period, so it comes after all of them. */
#define KITH_ALWAYS INT64_MIN
#define KITH_UNDATED INT64_MAX

typedef enum {
    KITH_PERIOD_DAY,
    KITH_PERIOD_WEEK, /* from Monday */
    KITH_PERIOD_MONTH,
    KITH_PERIOD_YEAR,
    KITH_PERIOD_SPAN /* of a number clock */
} kith_period_unit;

typedef struct {
    kith_period_unit unit;
    double span;
} kith_periods;

int64_t kith_period_of(const kith_periods *periods, double time);

/* The first time after a period. */
double kith_period_end(const kith_periods *periods, int64_t period);

/* The periods that --period names, or with a NULL name the finest whose snapshots are affordable.
 * times are the training nodes', without empty ones; they get sorted. */
KITH_NODISCARD kith_status kith_periods_choose(kith_clock clock, const char *name, double *times,
                                               int64_t count, kith_periods *out);

/* "day", "week", "month", "year", or the span as a number. */
json_t *kith_periods_to_json(const kith_periods *periods);
bool kith_periods_from_json(const json_t *value, kith_periods *out);
