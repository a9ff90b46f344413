#include "kernels/matrix.h"

#include "base/cold.h"

kith_status kith_matrix_new(kith_arena *arena, kith_device *device, int64_t rows, int64_t cols,
                            kith_dtype dtype, kith_matrix *out)
{
    const int64_t bytes = (int64_t)kith_dtype_bytes(dtype);
    const int64_t stride = dtype == KITH_U8 ? cols : kith_round_up(cols, 64 / bytes);
    *out = (kith_matrix){device, NULL, dtype, rows, cols, stride};
    return kith_alloc(arena, (void *)&out->data, rows, (size_t)(stride * bytes));
}

kith_status kith_matrix_anywhere(kith_arena *arena, kith_device *device, int64_t rows, int64_t cols,
                                 kith_dtype dtype, int64_t most, kith_matrix *out)
{
    *out = kith_host_matrix(NULL, dtype, rows, cols);
    if (kith_matrix_bytes(*out) <= most)
        return kith_matrix_new(arena, device, rows, cols, dtype, out);
    return kith_alloc_cold(arena, (void *)&out->data, kith_matrix_bytes(*out));
}

kith_status kith_matrix_clone(kith_arena *arena, kith_device *device, kith_matrix x,
                              kith_dtype dtype, kith_matrix *out)
{
    KITH_TRY(kith_matrix_new(arena, device, x.rows, x.cols, dtype, out));
    return kith_matrix_assign(*out, x);
}

kith_status kith_sparse_new(kith_arena *arena, int64_t rows, int64_t cols, int64_t row_capacity,
                            kith_sparse *out)
{
    *out = (kith_sparse){.rows = rows, .cols = cols};
    /* The sketch kernel stores one entry ahead of those it keeps. An odd stride also spreads the
     * rows over the cache's sets. */
    const int64_t stride = (row_capacity + 1) | 17;
    KITH_TRY(KITH_ALLOC(arena, &out->begin, rows + 1));
    KITH_TRY(KITH_ALLOC(arena, &out->end, rows));
    KITH_TRY(KITH_ALLOC(arena, &out->index, rows * stride));
    KITH_TRY(KITH_ALLOC(arena, &out->value, rows * stride));
    for (int64_t r = 0; r < rows; r++) out->begin[r] = out->end[r] = (uint64_t)(r * stride);
    out->begin[rows] = (uint64_t)(rows * stride);
    return KITH_OK;
}

kith_status kith_sparse_reserve(kith_arena *arena, kith_sparse_store *store, int64_t rows,
                                int64_t entries)
{
    kith_sparse *a = &store->a;
    a->rows = rows;
    KITH_TRY(KITH_RESERVE(arena, &a->begin, &store->room[0], rows + 1));
    KITH_TRY(KITH_RESERVE(arena, &a->index, &store->room[1], entries));
    a->end = a->begin + 1;
    return KITH_RESERVE(arena, &a->value, &store->room[2], entries);
}

kith_status kith_assignment_new(kith_arena *arena, int64_t rows, int64_t cols, kith_sparse *out,
                                kith_sparse *transposed)
{
    kith_sparse_store store = {.a.cols = cols}, turned = {.a.cols = rows};
    KITH_TRY(kith_sparse_reserve(arena, &store, rows, rows));
    if (transposed) KITH_TRY(kith_sparse_reserve(arena, &turned, cols, rows));
    for (int64_t r = 0; r < rows; r++) {
        store.a.end[r] = (uint64_t)r + 1;
        store.a.value[r] = 1;
    }
    *out = store.a;
    if (transposed) *transposed = turned.a;
    return KITH_OK;
}

static bool is_cold(kith_matrix m)
{
    return m.data && kith_is_cold(m.data);
}

/* Some of a copy's rows on one side: a matrix that starts at them, or their list. */
static void take_rows(kith_matrix *m, const uint32_t **rows, int64_t first, int64_t count)
{
    if (*rows)
        *rows += first;
    else
        *m = kith_rows(*m, first, count);
}

/* A cold side goes through a buffer, a window at a time. */
static kith_status copy_cold(kith_device *device, const kith_copy *whole, bool reads)
{
    KITH_SCRATCH(scratch);
    const kith_dtype dtype = reads ? whole->x.dtype : whole->y.dtype;
    const int64_t item = (int64_t)kith_dtype_bytes(dtype), bytes = whole->y.cols * item;
    const int64_t step =
        kith_min(kith_ceil_div(KITH_WINDOW_BYTES / 2, kith_max(bytes, 1)), whole->count);
    kith_matrix buffer = kith_host_matrix(NULL, dtype, step, whole->y.cols);
    KITH_TRY(kith_alloc(&scratch, (void *)&buffer.data, step, (size_t)bytes));
    for (int64_t first = 0; first < whole->count; first += step) {
        kith_copy job = *whole;
        job.count = kith_min(step, whole->count - first);
        take_rows(&job.x, &job.from_rows, first, job.count);
        take_rows(&job.y, &job.to_rows, first, job.count);
        kith_matrix *cold = reads ? &job.x : &job.y;
        const uint32_t **rows = reads ? &job.from_rows : &job.to_rows;
        const kith_row_list list = {cold->data, bytes, cold->stride * item, *rows, job.count};
        *cold = buffer;
        *rows = NULL;
        if (reads) KITH_TRY(kith_fetch_rows(buffer.data, list));
        KITH_TRY(KITH_RUN(device, copy, &job));
        if (!reads) KITH_TRY(kith_deposit_rows(list, buffer.data));
    }
    return KITH_OK;
}

kith_status kith_matrix_copy(kith_copy job)
{
    kith_device *device = job.y.device ? job.y.device : job.x.device;
    if (!device) return kith_fail(KITH_EUSAGE, "a copy needs a device");
    if (is_cold(job.x) || is_cold(job.y)) return copy_cold(device, &job, is_cold(job.x));
    return KITH_RUN(device, copy, &job);
}

static kith_status copy(kith_copy job)
{
    job.scale = 1;
    return kith_matrix_copy(job);
}

kith_status kith_matrix_assign(kith_matrix y, kith_matrix x)
{
    return kith_matrix_gather(y, x, NULL);
}

kith_status kith_matrix_zero(kith_matrix y)
{
    return copy((kith_copy){.y = y, .count = y.rows});
}

kith_status kith_matrix_gather(kith_matrix y, kith_matrix x, const uint32_t *rows)
{
    return copy((kith_copy){.y = y, .x = x, .from_rows = rows, .count = y.rows});
}

kith_status kith_matrix_scatter(kith_matrix y, kith_matrix x, const uint32_t *rows)
{
    return copy((kith_copy){.y = y, .x = x, .to_rows = rows, .count = x.rows});
}

kith_status kith_matrix_scale(kith_matrix y, kith_matrix x, float scale)
{
    if (scale == 1 && y.data == x.data) return KITH_OK;
    return KITH_RUN(y.device, copy, &(kith_copy){y, x, .count = y.rows, .scale = scale});
}
