/* What the CPU kernels share. Every file here is compiled once per instruction set, with KITH_ISA
 * naming it. Kernels widen a row to fp32, work on it in plain loops that the compiler vectorises,
 * and narrow it again. */
#pragma once

#include "kernels/matrix.h"

#include <omp.h>
#include <string.h>

#define JOIN(name, isa) kith_##name##_##isa
#define WITH_ISA(name, isa) JOIN(name, isa)
#define KERNEL(name) WITH_ISA(name, KITH_ISA)

#define DECLARE_KERNEL(name) __typeof__(*((kith_kernels *)0)->name) KERNEL(name)
#define EACH_KERNEL(X)   \
    X(spmm)              \
    X(project)           \
    X(apply)             \
    X(combine)           \
    X(transpose)         \
    X(attend)            \
    X(attend_backward)   \
    X(clear)             \
    X(append)            \
    X(thin)              \
    X(densify)           \
    X(copy)              \
    X(unit_rows)         \
    X(randomise)         \
    X(column_sums)       \
    X(moments)           \
    X(pass)              \
    X(pass_backward)     \
    X(loss)              \
    X(mismatch)          \
    X(add_probabilities) \
    X(adamw)             \
    X(adamw_sparse)      \
    X(encode)            \
    X(sketch)

#define DECLARE(name) DECLARE_KERNEL(name);
EACH_KERNEL(DECLARE)
#undef DECLARE

enum { CACHE_LINE = 64 };

/* Marks a loop whose iterations do not overlap in memory. Unlike `omp simd`, it leaves the compiler
 * free to vectorise the loop's tail, and to add a sum's lanes as a tree. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* Below this many elements, waking other threads costs more than it saves. */
static inline bool worth_threads(int64_t elements)
{
    return elements >= 16384;
}

/* Each thread's own rows of fp32, in the device's workspace. */
typedef struct {
    float *data;
    int64_t stride, per_thread;
} row_buffers;

static inline kith_status reserve_rows(kith_device *device, int64_t per_thread, int64_t cols,
                                       int64_t shared, row_buffers *out)
{
    *out = (row_buffers){.stride = kith_round_up(cols, KITH_COLUMN_UNIT), .per_thread = per_thread};
    const int64_t rows = per_thread * omp_get_max_threads() + shared;
    return kith_device_workspace(device, rows * out->stride * (int64_t)sizeof(float),
                                 (void **)&out->data);
}

KITH_INLINE float *own_row(row_buffers buffers, int64_t i)
{
    return buffers.data + (omp_get_thread_num() * buffers.per_thread + i) * buffers.stride;
}

/* The first of the rows that reserve_rows set aside for all threads. */
static inline float *shared_rows(row_buffers buffers)
{
    return buffers.data + omp_get_max_threads() * buffers.per_thread * buffers.stride;
}

/* Element j of a row. With a constant for bf16, loops over these vectorise. */
KITH_INLINE float load(const void *row, int32_t j, bool bf16)
{
    return bf16 ? kith_from_bf16(((const uint16_t *)row)[j]) : ((const float *)row)[j];
}

KITH_INLINE void store(void *row, int32_t j, float value, bool bf16)
{
    if (bf16)
        ((uint16_t *)row)[j] = kith_to_bf16(value);
    else
        ((float *)row)[j] = value;
}

/* Row r as fp32: the row itself where it already is, else the buffer, filled. */
KITH_INLINE const float *read_row(kith_matrix m, int64_t r, float *restrict buffer)
{
    const void *row = kith_matrix_at(m, r, 0);
    if (m.dtype == KITH_F32) return row;
    const uint16_t *restrict halves = row;
    if (m.dtype == KITH_BF16)
        for (int64_t j = 0; j < m.cols; j++) buffer[j] = kith_from_bf16(halves[j]);
    else
        for (int64_t j = 0; j < m.cols; j++) buffer[j] = kith_from_f16(halves[j]);
    return buffer;
}

/* m[r] = scale values. values may be the row itself. */
KITH_INLINE void write_row(kith_matrix m, int64_t r, const float *values, float scale)
{
    if (m.dtype == KITH_F32) {
        float *row = kith_matrix_at(m, r, 0);
        INDEPENDENT
        for (int64_t j = 0; j < m.cols; j++) row[j] = scale * values[j];
    } else {
        uint16_t *row = kith_matrix_at(m, r, 0);
        INDEPENDENT
        for (int64_t j = 0; j < m.cols; j++) row[j] = kith_to_bf16(scale * values[j]);
    }
}

/* sums += scale m[r]. */
KITH_INLINE void add_row(float *restrict sums, kith_matrix m, int64_t r, float scale)
{
    if (m.dtype == KITH_F32) {
        const float *row = kith_matrix_at(m, r, 0);
        for (int64_t j = 0; j < m.cols; j++) sums[j] += scale * row[j];
    } else {
        const uint16_t *row = kith_matrix_at(m, r, 0);
        for (int64_t j = 0; j < m.cols; j++) sums[j] += scale * kith_from_bf16(row[j]);
    }
}

KITH_INLINE float row_length(const float *row, int64_t cols)
{
    float squares = 0;
    INDEPENDENT
    for (int64_t j = 0; j < cols; j++) squares += row[j] * row[j];
    return sqrtf(squares);
}

/* 1 / length, but zero for a length that is zero or too small to divide by. */
KITH_INLINE float inverse_or_zero(float length)
{
    return length > 1e-30F ? 1 / length : 0;
}

/* Asks for a run of memory in L2, where more requests can be in flight than for L1. */
KITH_INLINE void prefetch(const void *start, int64_t bytes)
{
    for (int64_t at = 0; at < bytes; at += CACHE_LINE)
        __builtin_prefetch((const char *)start + at, 0, 2);
}

KITH_INLINE void prefetch_row(kith_matrix m, int64_t r)
{
    prefetch(kith_matrix_at(m, r, 0), m.cols * (int64_t)kith_dtype_bytes(m.dtype));
}
