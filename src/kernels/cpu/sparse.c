/* Building and rearranging sparse rows. */
#include "base/random.h"
#include "kernels/cpu/cpu.h"

enum { ROWS_WORTH_THREADS = 128 };

kith_status KERNEL(clear)(kith_device *device, const kith_sparse *a)
{
    (void)device;
    memcpy(a->end, a->begin, (size_t)a->rows * sizeof *a->end);
    return KITH_OK;
}

kith_status KERNEL(append)(kith_device *device, const kith_sparse *out, int64_t first_column,
                           const kith_sparse *from, const uint32_t *rows)
{
    (void)device;
#pragma omp parallel for if (out->rows >= ROWS_WORTH_THREADS)
    for (int64_t i = 0; i < out->rows; i++) {
        const int64_t r = kith_row_at(rows, i);
        const uint64_t begin = from->begin[r], count = from->end[r] - begin;
        uint32_t *restrict index = out->index + out->end[i];
        float *restrict value = out->value + out->end[i];
        for (uint64_t e = 0; e < count; e++) {
            index[e] = from->index[begin + e] + (uint32_t)first_column;
            value[e] = from->value ? from->value[begin + e] : 1;
        }
        out->end[i] += count;
    }
    return KITH_OK;
}

kith_status KERNEL(thin)(kith_device *device, const kith_sparse *a, kith_dropout dropout)
{
    (void)device;
#pragma omp parallel for if (a->rows >= ROWS_WORTH_THREADS)
    for (int64_t r = 0; r < a->rows; r++) {
        const uint64_t key = kith_random(dropout.key, (uint64_t)r), begin = a->begin[r];
        uint32_t *restrict index = a->index + begin;
        float *restrict value = a->value + begin;
        const uint64_t count = a->end[r] - begin;
        for (uint64_t e = 0; e < count; e++)
            value[e] *= kith_dropout_factor(dropout.rate, key, index[e]);

        uint64_t kept = 0;
        for (uint64_t e = 0; e < count; e++) {
            const float scaled = value[e];
            index[kept] = index[e];
            value[kept] = scaled;
            kept += scaled != 0;
        }
        a->end[r] = begin + kept;
    }
    return KITH_OK;
}

kith_status KERNEL(densify)(kith_device *device, kith_matrix y, const kith_sparse *a,
                            const uint32_t *rows)
{
    row_buffers buffers;
    KITH_TRY(reserve_rows(device, 1, y.cols, 0, &buffers));
#pragma omp parallel for if (worth_threads(y.rows * y.cols))
    for (int64_t i = 0; i < y.rows; i++) {
        const int64_t r = kith_row_at(rows, i);
        float *row = memset(own_row(buffers, 0), 0, (size_t)y.cols * sizeof *row);
        for (uint64_t e = a->begin[r]; e < a->end[r]; e++)
            row[a->index[e]] += a->value ? a->value[e] : 1;
        write_row(y, i, row, 1);
    }
    return KITH_OK;
}

/* A counting sort in which each thread counts, and then places, its own run of rows. */
kith_status KERNEL(transpose)(kith_device *device, kith_sparse *out, const kith_sparse *a,
                              uint32_t *places)
{
    const int64_t runs = a->rows >= ROWS_WORTH_THREADS ? kith_min(omp_get_max_threads(), 16) : 1;
    const int64_t run_rows = kith_ceil_div(a->rows, runs);
    uint64_t *cursors;
    KITH_TRY(kith_device_workspace(device, runs * a->cols * (int64_t)sizeof *cursors,
                                   (void **)&cursors));
    out->rows = a->cols;
    out->cols = a->rows;
    out->end = out->begin + 1;

#pragma omp parallel if (runs > 1)
    {
#pragma omp for
        for (int64_t run = 0; run < runs; run++) {
            uint64_t *count = memset(cursors + run * a->cols, 0, (size_t)a->cols * sizeof *count);
            for (int64_t r = run * run_rows; r < kith_min((run + 1) * run_rows, a->rows); r++)
                for (uint64_t e = a->begin[r], end = a->end[r]; e < end; e++) count[a->index[e]]++;
        }
#pragma omp single
        {
            uint64_t total = out->begin[0] = 0;
            for (int64_t j = 0; j < a->cols; j++) {
                for (int64_t run = 0; run < runs; run++) {
                    const uint64_t count = cursors[run * a->cols + j];
                    cursors[run * a->cols + j] = total;
                    total += count;
                }
                out->end[j] = total;
            }
        }
#pragma omp for
        for (int64_t run = 0; run < runs; run++) {
            uint64_t *cursor = cursors + run * a->cols;
            for (int64_t r = run * run_rows; r < kith_min((run + 1) * run_rows, a->rows); r++) {
                for (uint64_t e = a->begin[r], end = a->end[r]; e < end; e++) {
                    const uint64_t at = cursor[a->index[e]]++;
                    out->index[at] = (uint32_t)r;
                    out->value[at] = a->value ? a->value[e] : 1;
                    if (places) places[at] = (uint32_t)e;
                }
            }
        }
    }
    return KITH_OK;
}
