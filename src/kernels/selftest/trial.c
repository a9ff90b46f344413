#include "kernels/selftest/trial.h"

#include "base/random.h"

enum { GUARD_COLUMNS = 3 };

int64_t kith_trial_pick(kith_trial *trial, int64_t bound)
{
    return (int64_t)kith_below(trial->key, trial->draws++, (uint64_t)bound);
}

/* Multiples of 1/128 below two are exact in bf16. */
kith_status kith_trial_range(kith_trial *trial, int64_t rows, int64_t cols, kith_dtype dtype,
                             double low, double span, kith_sample *out)
{
    float *host;
    out->stride = cols + GUARD_COLUMNS;
    KITH_TRY(KITH_ALLOC(trial->arena, &out->values, rows * out->stride));
    KITH_TRY(KITH_ALLOC(trial->arena, &host, rows * out->stride));
    for (int64_t i = 0; i < rows * out->stride; i++) {
        out->values[i] = low + (double)kith_trial_pick(trial, (int64_t)(128 * span)) / 128;
        host[i] = (float)out->values[i];
    }
    KITH_TRY(kith_matrix_clone(trial->arena, trial->device,
                               kith_host_matrix(host, KITH_F32, rows, out->stride), dtype,
                               &out->m));
    out->m.cols = cols;
    return KITH_OK;
}

kith_status kith_trial_matrix(kith_trial *trial, int64_t rows, int64_t cols, kith_dtype dtype,
                              kith_sample *out)
{
    return kith_trial_range(trial, rows, cols, dtype, -1, 2, out);
}

kith_status kith_trial_vector(kith_trial *trial, int64_t count, kith_sample *out)
{
    return kith_trial_range(trial, 1, count, KITH_F32, 0.5, 1, out);
}

kith_status kith_trial_sparse(kith_trial *trial, int64_t rows, int64_t cols, kith_sparse *out)
{
    enum { USUAL = 60, HUB = 300 };
    KITH_TRY(kith_sparse_new(trial->arena, rows, cols, HUB, out));
    const bool adjacent = kith_trial_pick(trial, 2);
    if (adjacent) out->end = out->begin + 1;
    for (int64_t r = 0; r < rows; r++) {
        const int64_t usual = r % 5 == 4 ? 0 : kith_trial_pick(trial, USUAL);
        const int64_t count = r == rows / 2 ? HUB : usual;
        for (int64_t i = 0; i < count; i++) {
            const uint64_t e = out->begin[r] + (uint64_t)i;
            out->index[e] = (uint32_t)((i * cols + kith_trial_pick(trial, cols)) / count);
            out->value[e] = (float)(kith_trial_pick(trial, 64) + 1) / 64;
        }
        out->end[r] = out->begin[r] + (uint64_t)count;
    }
    if (kith_trial_pick(trial, 2)) out->value = NULL;
    return KITH_OK;
}

kith_status kith_trial_order(kith_trial *trial, uint32_t **out)
{
    *out = NULL;
    if (kith_trial_pick(trial, 2)) return KITH_OK;
    KITH_TRY(KITH_ALLOC(trial->arena, out, trial->rows));
    for (int64_t i = 0; i < trial->rows; i++) (*out)[i] = (uint32_t)i;
    kith_shuffle(*out, trial->rows, kith_random(trial->key, trial->draws++));
    return KITH_OK;
}

void kith_trial_scale_to(double *row, int64_t cols, double length)
{
    double squares = 0;
    for (int64_t j = 0; j < cols; j++) squares += row[j] * row[j];
    for (int64_t j = 0; j < cols && squares > 0; j++) row[j] *= length / sqrt(squares);
}

void kith_trial_compare(kith_trial *trial, double actual, double expected, double tolerance)
{
    const double error = fabs(actual - expected) / tolerance;
    trial->worst = fmax(trial->worst, isfinite(error) ? error : 1e30);
}

kith_status kith_trial_expect(kith_trial *trial, kith_sample sample, double scale)
{
    const int64_t count = sample.m.rows * sample.stride;
    const double relative = sample.m.dtype == KITH_BF16 ? 0x1p-7 : 1e-5;
    float *host;
    KITH_TRY(KITH_ALLOC(trial->arena, &host, count));
    KITH_TRY(kith_matrix_assign(kith_host_matrix(host, KITH_F32, sample.m.rows, sample.stride),
                                kith_columns(sample.m, 0, sample.stride)));
    for (int64_t i = 0; i < count; i++)
        kith_trial_compare(trial, host[i], sample.values[i],
                           relative * fabs(sample.values[i]) + 2e-6 * scale);
    return KITH_OK;
}
