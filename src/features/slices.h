/* A matrix with a row per node, cut into slices of columns, so that a step of Cleora holds
 * only one slice at a time. Each rank has its own columns. */
#pragma once

#include "base/cache.h"
#include "base/ranks.h"
#include "features/propagate.h"

/* The narrowest slice: a cache line. */
enum { KITH_SLICE_UNIT = 16 };

typedef struct {
    kith_device *device;
    int64_t rows, cols;
    kith_portion own;
    int count;
    kith_matrix *parts; /* one in memory, or several that are cold */
    bool cold;
    kith_dtype dtype;
    float *scales; /* per row: what cold parts are still to be multiplied by, */
    bool scaled;   /* where this is set */
} kith_slices;

/* Of this rank's columns. */
int64_t kith_slices_bytes(int64_t rows, int64_t cols);

/* Zeros, in memory where `most` is zero. Otherwise they are cold, in slices of at most so many
 * bytes, or else the narrowest. They are fp32, unless all of them are in this memory. */
KITH_NODISCARD kith_status kith_slices_new(kith_arena *arena, kith_device *device, int64_t rows,
                                           int64_t cols, kith_dtype dtype, int64_t most,
                                           kith_slices *out);

/* Room for the results of steps from x. Cold slices are overwritten unless x is to last. */
KITH_NODISCARD kith_status kith_slices_spare(kith_arena *arena, const kith_slices *x, bool lasts,
                                             kith_slices *out);

/* y is x plus a step from x, with rows of length one. All ranks call it. */
KITH_NODISCARD kith_status kith_slices_step(const kith_step *step, const kith_slices *x,
                                            kith_slices *y);

/* y[i] = x[first + rows[i]] in fp32, on all ranks. rows is NULL for i. */
KITH_NODISCARD kith_status kith_slices_gather(kith_matrix y, const kith_slices *x, int64_t first,
                                              const uint32_t *rows);

/* Sets or changes some whole rows, from `first` on. */
typedef kith_status kith_row_maker(const void *state, int64_t first, kith_matrix rows);

/* Both go through all of x. The former gives the maker zeros, about so many bytes at a time, or all
 * of x where that is in memory. The latter gives it the rows as they are, and all ranks call it. */
KITH_NODISCARD kith_status kith_slices_fill(kith_slices *x, int64_t bytes, kith_row_maker *make,
                                            const void *state);
KITH_NODISCARD kith_status kith_slices_change(kith_slices *x, kith_row_maker *change,
                                              const void *state);

/* Whether kith_slices_join gives x's own memory. */
static inline bool kith_slices_are_whole(const kith_slices *x)
{
    return x->count == 1 && kith_rank_count() == 1;
}

/* All columns side by side, for rank 0 alone. They may be cold. All ranks call it. */
KITH_NODISCARD kith_status kith_slices_join(kith_arena *arena, const kith_slices *x,
                                            kith_matrix *out);

/* This rank's columns after some steps. x is restored only where all ranks find theirs after the
 * same number; otherwise *steps is zero. */
KITH_NODISCARD kith_status kith_slices_keep(const kith_slices *x, kith_entry entry, int64_t steps);
KITH_NODISCARD kith_status kith_slices_restore(kith_slices *x, kith_entry entry, int64_t *steps);
