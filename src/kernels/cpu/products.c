/* Sparse × dense products. */
#include "kernels/cpu/gather.h"

enum { ROWS_PER_TASK = 128 };

KITH_INLINE void finish_row(const kith_spmm *job, int64_t i, int64_t r, float *sums)
{
    float scale = job->scale * (job->row_scale ? job->row_scale[r] : 1);
    const float limit = job->limit;
    if (job->restart.data || limit > 0) {
        for (int64_t j = 0; j < job->y.cols; j++) sums[j] *= scale;
        if (job->restart.data) add_row(sums, job->restart, r, job->restart_scale);
        for (int64_t j = 0; j < (limit > 0 ? job->y.cols : 0); j++)
            sums[j] = fabsf(sums[j]) > limit ? copysignf(limit, sums[j]) : sums[j];
        scale = 1;
    }
    if (job->unit_rows) scale *= inverse_or_zero(fabsf(scale) * row_length(sums, job->y.cols));
    write_row(job->y, i, sums, scale);
}

kith_status KERNEL(spmm)(kith_device *device, const kith_spmm *job)
{
    const kith_sparse *a = &job->a;
    row_buffers buffers;
    KITH_TRY(reserve_rows(device, 1, job->y.cols, 0, &buffers));
    /* Where rows are adjacent and taken in order, prefetching runs on into the next ones. */
    const bool in_order = !job->rows && a->end == a->begin + 1;

#pragma omp parallel if (worth_threads(job->y.rows * (job->y.cols + 32)))
    {
        gather_source from = gather_from(job->x, a);
        from.col_scale = job->col_scale;
        float *sums = own_row(buffers, 0);
#pragma omp for schedule(dynamic, ROWS_PER_TASK)
        for (int64_t i = 0; i < job->y.rows; i++) {
            const int64_t r = kith_row_at(job->rows, i);
            from.readable = a->end[in_order ? a->rows - 1 : r];
            KERNEL(gather)(sums, &from, a->begin[r], a->end[r], false);
            finish_row(job, i, r, sums);
        }
    }
    return KITH_OK;
}

/* A task owns up to PROJECT_ROWS × PROJECT_COLS of the output, and walks down w in bands that fit
 * L2. So each weight comes from memory once, however many rows use it. */
enum { PROJECT_ROWS = 512, PROJECT_COLS = 256, BAND_BYTES = 256 << 10 };

static void project_block(kith_matrix y, const kith_sparse *a, int64_t first_row, kith_matrix w,
                          float *sums)
{
    uint64_t cursor[PROJECT_ROWS];
    int64_t entries = 0;
    for (int64_t i = 0; i < y.rows; i++) {
        cursor[i] = a->begin[first_row + i];
        entries += (int64_t)(a->end[first_row + i] - cursor[i]);
        memset(sums + i * PROJECT_COLS, 0, PROJECT_COLS * sizeof *sums);
    }

    /* Bands pay only where weights are used again, and rows have several entries in each. */
    gather_source from = gather_from(w, a);
    int64_t band = BAND_BYTES / (PROJECT_COLS * (int64_t)kith_dtype_bytes(w.dtype));
    const bool banded = entries > 2 * w.rows && entries * band > 4 * w.rows * y.rows;
    if (!banded) band = w.rows;
    const int64_t share = kith_ceil_div(band, y.rows);

    for (int64_t limit = band; limit < w.rows + band; limit += band) {
        for (int64_t i = 0; i < y.rows; i++) {
            /* Each row fetches its share of the next band. */
            const int64_t next = limit + i * share;
            for (int64_t k = next; k < kith_min(next + share, kith_min(limit + band, w.rows)); k++)
                prefetch_row(w, k);

            const uint64_t begin = cursor[i], row_end = a->end[first_row + i];
            uint64_t end = begin;
            while (end < row_end && a->index[end] < limit) end++;
            cursor[i] = end;
            from.readable = banded ? 0 : end;
            if (end > begin) KERNEL(gather)(sums + i * PROJECT_COLS, &from, begin, end, true);
        }
    }
    for (int64_t i = 0; i < y.rows; i++) {
        add_row(sums + i * PROJECT_COLS, y, i, 1);
        write_row(y, i, sums + i * PROJECT_COLS, 1);
    }
}

kith_status KERNEL(project)(kith_device *device, kith_matrix y, const kith_sparse *a, kith_matrix w)
{
    if (y.rows == 0 || w.rows == 0) return KITH_OK;
    const int64_t tiles = kith_ceil_div(y.cols, PROJECT_COLS);
    const int64_t blocks =
        kith_max(kith_ceil_div(y.rows, PROJECT_ROWS), kith_ceil_div(omp_get_max_threads(), tiles));
    const int64_t height = kith_ceil_div(y.rows, blocks);
    row_buffers buffers;
    KITH_TRY(reserve_rows(device, height, PROJECT_COLS, 0, &buffers));

#pragma omp parallel for collapse(2) schedule(dynamic) if (worth_threads(y.rows * y.cols))
    for (int64_t col = 0; col < y.cols; col += PROJECT_COLS) {
        for (int64_t row = 0; row < y.rows; row += height) {
            const int64_t cols = kith_min(PROJECT_COLS, y.cols - col);
            const kith_matrix block = kith_rows(y, row, kith_min(height, y.rows - row));
            project_block(kith_columns(block, col, cols), a, row, kith_columns(w, col, cols),
                          own_row(buffers, 0));
        }
    }
    return KITH_OK;
}

kith_status KERNEL(combine)(kith_device *device, kith_matrix y, const kith_sparse *a, kith_matrix w)
{
    gather_source from = gather_from(w, a);
    (void)device;
    for (int64_t i = 0; i < y.rows; i++)
        KERNEL(gather)(kith_matrix_at(y, i, 0), &from, a->begin[i], a->end[i], true);
    return KITH_OK;
}
