#include "kernels/cpu/columns.h"

kith_status KERNEL(column_sums)(kith_device *device, float *sums, kith_matrix x)
{
    column_runs plan;
    KITH_TRY(plan_runs(device, x, 0, &plan));
#pragma omp parallel for if (worth_threads(x.rows * x.cols))
    for (int64_t run = 0; run < plan.runs; run++) {
        float *partial = start_sums(&plan, run, 0);
        for (int64_t r = run_start(&plan, run); r < run_start(&plan, run + 1); r++)
            add_row(partial, x, r, 1);
    }
    total_sums(&plan, 0, sums);
    return KITH_OK;
}

/* Values are measured from the first row, so that a large mean does not cancel the variance. */
kith_status KERNEL(moments)(kith_device *device, float *mean, float *variance, kith_matrix x)
{
    column_runs plan;
    KITH_TRY(plan_runs(device, x, 2, &plan));
#pragma omp parallel for if (worth_threads(x.rows * x.cols))
    for (int64_t run = 0; run < plan.runs; run++) {
        float *restrict sums = start_sums(&plan, run, 0);
        float *restrict squares = start_sums(&plan, run, 1);
        const float *origin = read_row(x, 0, own_row(plan.buffers, 0));
        for (int64_t r = run_start(&plan, run); r < run_start(&plan, run + 1); r++) {
            const float *row = read_row(x, r, own_row(plan.buffers, 1));
            INDEPENDENT
            for (int64_t j = 0; j < x.cols; j++) {
                const float offset = row[j] - origin[j];
                sums[j] += offset;
                squares[j] += offset * offset;
            }
        }
    }
    total_sums(&plan, 0, mean);
    total_sums(&plan, 1, variance);

    const float *origin = read_row(x, 0, plan.partial);
    for (int64_t j = 0; j < x.cols; j++) {
        const float offset = mean[j] / (float)x.rows;
        const float spread = variance[j] / (float)x.rows - offset * offset;
        mean[j] = origin[j] + offset;
        variance[j] = spread < 0 ? 0 : spread;
    }
    return KITH_OK;
}
