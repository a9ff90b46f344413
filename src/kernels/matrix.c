#include "kernels/matrix.h"

kith_status kith_matrix_new(kith_arena *arena, kith_device *device, int64_t rows, int64_t cols,
                            kith_dtype dtype, kith_matrix *out)
{
    const int64_t bytes = (int64_t)kith_dtype_bytes(dtype);
    const int64_t stride = dtype == KITH_U8 ? cols : kith_round_up(cols, 64 / bytes);
    *out = (kith_matrix){device, NULL, dtype, rows, cols, stride};
    return kith_alloc(arena, (void *)&out->data, rows, (size_t)(stride * bytes));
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

static kith_status copy(kith_copy job)
{
    job.scale = 1;
    kith_device *device = job.y.device ? job.y.device : job.x.device;
    return device ? KITH_RUN(device, copy, &job) : kith_fail(KITH_EUSAGE, "a copy needs a device");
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
