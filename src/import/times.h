/* Time columns, and the one clock that they all share. */
#pragma once

#include "graph/graph.h"
#include "table/block.h"

typedef struct kith_time_column {
    double *values;
    int64_t count, capacity;
    struct kith_time_column *next;
} kith_time_column;

/* Zero, with the arena set, is a graph that has shown no time yet. */
typedef struct {
    kith_arena *arena;
    kith_clock clock;
    kith_time_column *columns;
    char *first_date, *first_other; /* where each was seen; the other is a number but no year */
} kith_times;

KITH_NODISCARD kith_status kith_times_column(kith_times *times, kith_time_column **column);

/* Appends a block's cells. The first date in a graph turns its years, in every column, into dates;
 * dates and other numbers in one graph are an error. */
KITH_NODISCARD kith_status kith_times_append(kith_times *times, kith_time_column *column,
                                             const kith_block *block, const kith_cells *cells);

/* For times that left their column before the graph showed any date: turns them into dates if it
 * has shown one since. They may be cold. */
KITH_NODISCARD kith_status kith_times_settle(const kith_times *times, const double *values,
                                             int64_t count);
