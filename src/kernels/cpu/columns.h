/* Sums down columns. Rows are cut into runs that depend on the shape alone, and the runs' sums are
 * added in order, so the result is the same for any number of threads. */
#pragma once

#include "kernels/cpu/cpu.h"

typedef struct {
    row_buffers buffers;
    int64_t rows, cols, runs;
    float *partial; /* two rows per run */
} column_runs;

/* Without the buffers. */
static inline column_runs column_runs_of(kith_matrix x)
{
    enum { FEWEST_ROWS = 64, MOST_RUNS = 256 };
    return (column_runs){
        .rows = x.rows, .cols = x.cols, .runs = kith_clamp(x.rows / FEWEST_ROWS, 1, MOST_RUNS)};
}

static inline kith_status plan_runs(kith_device *device, kith_matrix x, int64_t rows_per_thread,
                                    column_runs *out)
{
    *out = column_runs_of(x);
    KITH_TRY(reserve_rows(device, rows_per_thread, x.cols, 2 * out->runs, &out->buffers));
    out->partial = shared_rows(out->buffers);
    return KITH_OK;
}

KITH_INLINE int64_t run_start(const column_runs *plan, int64_t run)
{
    return plan->rows * run / plan->runs;
}

/* A run's first or second row of sums, zeroed. */
KITH_INLINE float *start_sums(const column_runs *plan, int64_t run, int which)
{
    return memset(plan->partial + (2 * run + which) * plan->buffers.stride, 0,
                  (size_t)plan->cols * sizeof(float));
}

static inline void total_sums(const column_runs *plan, int which, float *restrict totals)
{
    memset(totals, 0, (size_t)plan->cols * sizeof *totals);
    for (int64_t run = 0; run < plan->runs; run++) {
        const float *sums = plan->partial + (2 * run + which) * plan->buffers.stride;
        for (int64_t j = 0; j < plan->cols; j++) totals[j] += sums[j];
    }
}
