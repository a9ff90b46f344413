/* The inner loop of every sparse product: a weighted sum of rows of a dense matrix. */
#pragma once

#include "kernels/cpu/cpu.h"

typedef struct {
    const char *rows; /* the first column wanted, in row zero */
    int64_t row_bytes, cols;
    kith_dtype dtype;
    const uint32_t *index;
    const float *value;     /* per entry, or NULL */
    const float *col_scale; /* per row of the dense matrix, or NULL */
    /* Entries below this may be read ahead, to prefetch their rows. Zero turns that off. */
    uint64_t readable;
} gather_source;

static inline gather_source gather_from(kith_matrix x, const kith_sparse *a)
{
    return (gather_source){.rows = x.data,
                           .row_bytes = x.stride * (int64_t)kith_dtype_bytes(x.dtype),
                           .cols = x.cols,
                           .dtype = x.dtype,
                           .index = a->index,
                           .value = a->value};
}

/* sums = Σ over the entries begin .. end, or += when accumulate is set. It works in whole cache
 * lines, so sums has room for cols rounded up to KITH_COLUMN_UNIT, and is aligned. */
void KERNEL(gather)(float *sums, const gather_source *from, uint64_t begin, uint64_t end,
                    bool accumulate);
