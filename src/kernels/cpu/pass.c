/* The fused norm, activation, dropout and residual, both ways. */
#include "base/random.h"
#include "kernels/cpu/columns.h"

/* Each thread's rows. */
enum { INPUT, STANDARD, RESULT, INVERSE_DEVIATION, BUFFERS };

KITH_INLINE float inverse_deviation(float variance)
{
    return 1 / sqrtf(variance + KITH_NORM_EPSILON);
}

KITH_INLINE void prepare_thread(const kith_pass *job, row_buffers buffers)
{
    float *inverse = own_row(buffers, INVERSE_DEVIATION);
    if (job->norm != KITH_NORM_BATCH) return;
    for (int64_t j = 0; j < job->x.cols; j++) inverse[j] = inverse_deviation(job->variance[j]);
}

KITH_INLINE void measure_row(const kith_pass *job, int64_t r, const float *x)
{
    const int64_t cols = job->x.cols;
    float sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t j = 0; j < cols; j++) sum += x[j];
    const float mean = sum / (float)cols;
#pragma omp simd reduction(+ : squares)
    for (int64_t j = 0; j < cols; j++) squares += (x[j] - mean) * (x[j] - mean);
    job->mean[r] = mean;
    job->variance[r] = squares / (float)cols;
}

/* (x - mean) / deviation, or x itself without a norm. */
KITH_INLINE const float *standardise(const kith_pass *job, int64_t r, const float *x,
                                     row_buffers buffers)
{
    float *restrict standard = own_row(buffers, STANDARD);
    if (job->norm == KITH_NORM_NONE) return x;
    if (job->norm == KITH_NORM_BATCH) {
        const float *inverse = own_row(buffers, INVERSE_DEVIATION), *mean = job->mean;
#pragma omp simd
        for (int64_t j = 0; j < job->x.cols; j++) standard[j] = (x[j] - mean[j]) * inverse[j];
    } else {
        const float mean = job->mean[r], inverse = inverse_deviation(job->variance[r]);
#pragma omp simd
        for (int64_t j = 0; j < job->x.cols; j++) standard[j] = (x[j] - mean) * inverse;
    }
    return standard;
}

/* out = values × the slope of the activation and dropout at each element. Both are linear on
 * either side of zero, so with no values this is the forward pass, and with dy the backward. */
KITH_INLINE void gate(const kith_pass *job, int64_t r, const float *standard, const float *values,
                      float *out)
{
    const int32_t cols = (int32_t)job->x.cols;
    const float slope = job->slope, rate = job->dropout.rate, *gain = job->gain,
                *shift = job->shift;
    const bool affine = job->norm != KITH_NORM_NONE;
#pragma omp simd
    for (int32_t j = 0; j < cols; j++) {
        const float input = affine ? gain[j] * standard[j] + shift[j] : standard[j];
        out[j] = (values ? values[j] : input) * (input > 0 ? 1 : slope);
    }
    if (rate == 0) return;
    const uint64_t key = kith_random(job->dropout.key, (uint64_t)r);
    const uint32_t *groups = job->groups;
#pragma omp simd
    for (int32_t j = 0; j < cols; j++)
        out[j] *= kith_dropout_factor(rate, key, groups ? groups[j] : (uint32_t)j);
}

kith_status KERNEL(pass)(kith_device *device, const kith_pass *job)
{
    row_buffers buffers;
    KITH_TRY(reserve_rows(device, BUFFERS, job->x.cols, 0, &buffers));
#pragma omp parallel if (worth_threads(job->x.rows * job->x.cols))
    {
        prepare_thread(job, buffers);
        float *result = own_row(buffers, RESULT);
#pragma omp for
        for (int64_t r = 0; r < job->x.rows; r++) {
            const float *x = read_row(job->x, r, own_row(buffers, INPUT));
            if (job->norm == KITH_NORM_LAYER) measure_row(job, r, x);
            gate(job, r, standardise(job, r, x, buffers), NULL, result);
            if (job->residual.data) add_row(result, job->residual, r, 1);
            write_row(job->y, r, result, 1);
        }
    }
    return KITH_OK;
}

/* Leaves the gradient at the norm's output in the RESULT row, and returns the standardised row. */
KITH_INLINE const float *undo_gate(const kith_pass *job, kith_matrix dy, int64_t r,
                                   row_buffers buffers)
{
    float *result = own_row(buffers, RESULT);
    const float *x = read_row(job->x, r, own_row(buffers, INPUT));
    const float *standard = standardise(job, r, x, buffers);
    gate(job, r, standard, read_row(dy, r, result), result);
    return standard;
}

KITH_INLINE void undo_batch_norm(const kith_pass *job, const kith_pass_gradients *out,
                                 const float *standard, row_buffers buffers)
{
    float *d = own_row(buffers, RESULT);
    const float *inverse = own_row(buffers, INVERSE_DEVIATION), *gain = job->gain;
    const float *dgain = out->dgain, *dshift = out->dshift, share = 1 / (float)job->x.rows;
#pragma omp simd
    for (int64_t j = 0; j < job->x.cols; j++)
        d[j] = gain[j] * inverse[j] * (d[j] - share * (dshift[j] + standard[j] * dgain[j]));
}

KITH_INLINE void undo_layer_norm(const kith_pass *job, int64_t r, const float *standard, float *d)
{
    const int64_t cols = job->x.cols;
    const float *gain = job->gain;
    float sum = 0, along = 0;
#pragma omp simd reduction(+ : sum, along)
    for (int64_t j = 0; j < cols; j++) {
        d[j] *= gain[j];
        sum += d[j];
        along += d[j] * standard[j];
    }
    const float inverse = inverse_deviation(job->variance[r]), share = 1 / (float)cols;
#pragma omp simd
    for (int64_t j = 0; j < cols; j++)
        d[j] = inverse * (d[j] - share * (sum + standard[j] * along));
}

KITH_INLINE void store_gradient(const kith_pass_gradients *out, int64_t r, float *d)
{
    if (out->accumulate) add_row(d, out->dx, r, 1);
    write_row(out->dx, r, d, 1);
}

/* Batch norm's dx needs the column sums, so it takes a second sweep. */
kith_status KERNEL(pass_backward)(kith_device *device, const kith_pass *job,
                                  const kith_pass_gradients *out)
{
    column_runs plan;
    KITH_TRY(plan_runs(device, job->x, BUFFERS, &plan));
    const row_buffers buffers = plan.buffers;
    const bool normed = job->norm != KITH_NORM_NONE;

#pragma omp parallel if (worth_threads(plan.rows * plan.cols))
    {
        prepare_thread(job, buffers);
        float *d = own_row(buffers, RESULT);
#pragma omp for
        for (int64_t run = 0; run < plan.runs; run++) {
            float *dshift = start_sums(&plan, run, 0), *dgain = start_sums(&plan, run, 1);
            for (int64_t r = run_start(&plan, run); r < run_start(&plan, run + 1); r++) {
                const float *standard = undo_gate(job, out->dy, r, buffers);
#pragma omp simd
                for (int64_t j = 0; j < (normed ? plan.cols : 0); j++) {
                    dshift[j] += d[j];
                    dgain[j] += d[j] * standard[j];
                }
                if (job->norm == KITH_NORM_LAYER) undo_layer_norm(job, r, standard, d);
                if (job->norm != KITH_NORM_BATCH) store_gradient(out, r, d);
            }
        }
#pragma omp single
        if (normed) {
            total_sums(&plan, 0, out->dshift);
            total_sums(&plan, 1, out->dgain);
        }
#pragma omp for
        for (int64_t r = 0; r < (job->norm == KITH_NORM_BATCH ? plan.rows : 0); r++) {
            undo_batch_norm(job, out, undo_gate(job, out->dy, r, buffers), buffers);
            store_gradient(out, r, d);
        }
    }
    return KITH_OK;
}
