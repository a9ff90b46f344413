/* Making buffers, and views of them. */
#pragma once

#include "kernels/device.h"

/* Sparse products read whole cache lines, so slices that they read start at multiples of this. */
enum { KITH_COLUMN_UNIT = 32 };

/* Zeros, with every row padded to whole cache lines. */
KITH_NODISCARD kith_status kith_matrix_new(kith_arena *arena, kith_device *device, int64_t rows,
                                           int64_t cols, kith_dtype dtype, kith_matrix *out);

/* The same where that takes no more than `most` bytes. Otherwise it is cold (base/cold.h), with no
 * device and no padding. Only the copies below may touch a cold matrix. */
KITH_NODISCARD kith_status kith_matrix_anywhere(kith_arena *arena, kith_device *device,
                                                int64_t rows, int64_t cols, kith_dtype dtype,
                                                int64_t most, kith_matrix *out);

/* A new matrix with x's values. */
KITH_NODISCARD kith_status kith_matrix_clone(kith_arena *arena, kith_device *device, kith_matrix x,
                                             kith_dtype dtype, kith_matrix *out);

/* Empty rows, each with room for row_capacity entries. */
KITH_NODISCARD kith_status kith_sparse_new(kith_arena *arena, int64_t rows, int64_t cols,
                                           int64_t row_capacity, kith_sparse *out);

/* Adjacent sparse rows, with room that only grows. Zero is an empty one. */
typedef struct {
    kith_sparse a;
    int64_t room[3];
} kith_sparse_store;

/* Sets the number of rows, and makes room for them and this many entries. */
KITH_NODISCARD kith_status kith_sparse_reserve(kith_arena *arena, kith_sparse_store *store,
                                               int64_t rows, int64_t entries);

/* One entry of value one in each row, for the caller to place; and room for the transpose, unless
 * that is NULL. */
KITH_NODISCARD kith_status kith_assignment_new(kith_arena *arena, int64_t rows, int64_t cols,
                                               kith_sparse *out, kith_sparse *transposed);

/* The copy kernel, where one side may be cold. A cold y is not added to. */
KITH_NODISCARD kith_status kith_matrix_copy(kith_copy job);

/* y = x and y = 0, for whole matrices. */
KITH_NODISCARD kith_status kith_matrix_assign(kith_matrix y, kith_matrix x);
KITH_NODISCARD kith_status kith_matrix_zero(kith_matrix y);

/* y = scale x, where x may be y. */
KITH_NODISCARD kith_status kith_matrix_scale(kith_matrix y, kith_matrix x, float scale);

/* y[i] = x[rows[i]] for every row of y, and y[rows[i]] = x[i] for every row of x. */
KITH_NODISCARD kith_status kith_matrix_gather(kith_matrix y, kith_matrix x, const uint32_t *rows);
KITH_NODISCARD kith_status kith_matrix_scatter(kith_matrix y, kith_matrix x, const uint32_t *rows);

static inline kith_matrix kith_host_matrix(const void *data, kith_dtype dtype, int64_t rows,
                                           int64_t cols)
{
    return (kith_matrix){NULL, (void *)data, dtype, rows, cols, cols};
}

/* From the first element to the end of the last row's padding. */
static inline int64_t kith_matrix_bytes(kith_matrix m)
{
    return m.rows * m.stride * (int64_t)kith_dtype_bytes(m.dtype);
}

static inline void *kith_matrix_at(kith_matrix m, int64_t row, int64_t col)
{
    return (char *)m.data + (size_t)(row * m.stride + col) * kith_dtype_bytes(m.dtype);
}

/* Views. A view of a matrix that was left out is left out too. */
static inline kith_matrix kith_rows(kith_matrix m, int64_t first, int64_t count)
{
    if (m.data) m.data = kith_matrix_at(m, first, 0);
    m.rows = count;
    return m;
}

static inline kith_matrix kith_columns(kith_matrix m, int64_t first, int64_t count)
{
    if (m.data) m.data = kith_matrix_at(m, 0, first);
    m.cols = count;
    return m;
}

static inline void kith_matrix_swap(kith_matrix *a, kith_matrix *b)
{
    const kith_matrix first = *a;
    *a = *b;
    *b = first;
}

/* For kernels that only read it. */
static inline kith_sparse kith_sparse_of(const kith_csr *csr)
{
    uint64_t *offset = (uint64_t *)csr->offset;
    return (kith_sparse){csr->rows,          csr->cols, offset, offset + 1, (uint32_t *)csr->index,
                         (float *)csr->value};
}

/* Entry i of an optional list of rows. */
static inline int64_t kith_row_at(const uint32_t *rows, int64_t i)
{
    return rows ? rows[i] : i;
}
