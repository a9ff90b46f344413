/* Moving, scaling and filling dense rows. */
#include "base/random.h"
#include "kernels/cpu/cpu.h"

enum { ROWS_AHEAD = 4 };

kith_status KERNEL(copy)(kith_device *device, const kith_copy *job)
{
    const kith_matrix y = job->y, x = job->x;
    const size_t row_bytes = (size_t)y.cols * kith_dtype_bytes(y.dtype);
    const bool verbatim = x.dtype == y.dtype && job->scale == 1 && !job->accumulate;
    row_buffers buffers;
    KITH_TRY(reserve_rows(device, 2, y.cols, 0, &buffers));

#pragma omp parallel for if (worth_threads(job->count * y.cols))
    for (int64_t i = 0; i < job->count; i++) {
        const int64_t to = kith_row_at(job->to_rows, i), from = kith_row_at(job->from_rows, i);
        if (x.data && job->from_rows && i + ROWS_AHEAD < job->count)
            prefetch_row(x, job->from_rows[i + ROWS_AHEAD]);
        if (!x.data) {
            memset(kith_matrix_at(y, to, 0), 0, row_bytes);
        } else if (verbatim) {
            memcpy(kith_matrix_at(y, to, 0), kith_matrix_at(x, from, 0), row_bytes);
        } else if (job->accumulate) {
            const float *values = read_row(x, from, own_row(buffers, 0));
            float *sums = own_row(buffers, 1);
            for (int64_t j = 0; j < y.cols; j++) sums[j] = job->scale * values[j];
            add_row(sums, y, to, 1);
            write_row(y, to, sums, 1);
        } else {
            write_row(y, to, read_row(x, from, own_row(buffers, 0)), job->scale);
        }
    }
    return KITH_OK;
}

KITH_INLINE float row_mass(const float *row, int64_t cols)
{
    float mass = 0;
    INDEPENDENT
    for (int64_t j = 0; j < cols; j++) mass += fabsf(row[j]);
    return mass;
}

kith_status KERNEL(unit_rows)(kith_device *device, const kith_unit_rows *job)
{
    const int64_t cols = job->x.cols;
    row_buffers buffers;
    KITH_TRY(reserve_rows(device, 1, cols, 0, &buffers));

#pragma omp parallel for if (worth_threads(job->count * cols))
    for (int64_t i = 0; i < job->count; i++) {
        if (job->from_rows && i + ROWS_AHEAD < job->count)
            prefetch_row(job->x, job->from_rows[i + ROWS_AHEAD]);
        float *buffer = own_row(buffers, 0);
        const float *row = read_row(job->x, kith_row_at(job->from_rows, i), buffer);
        if (job->masses) job->masses[i] = row_mass(row, cols);
        if (job->damp) {
            INDEPENDENT
            for (int64_t j = 0; j < cols; j++) buffer[j] = sqrtf(row[j]) * sqrtf(sqrtf(row[j]));
            row = buffer;
        }
        write_row(job->y, kith_row_at(job->to_rows, i), row,
                  job->length * inverse_or_zero(row_length(row, cols)));
    }
    return KITH_OK;
}

kith_status KERNEL(randomise)(kith_device *device, kith_matrix y, uint64_t key,
                              const uint64_t *row_keys, float bound)
{
    row_buffers buffers;
    KITH_TRY(reserve_rows(device, 1, y.cols, 0, &buffers));
#pragma omp parallel for if (worth_threads(y.rows * y.cols))
    for (int64_t i = 0; i < y.rows; i++) {
        const uint64_t stream = kith_random(key, row_keys ? row_keys[i] : (uint64_t)i);
        float *row = own_row(buffers, 0);
        for (int32_t j = 0; j < (int32_t)y.cols; j++)
            row[j] = 2 * kith_draw_uniform(stream, (uint32_t)j) - 1;
        write_row(y, i, row, bound);
    }
    return KITH_OK;
}
