/* One run of one kernel on random input. */
#pragma once

#include "kernels/matrix.h"

typedef struct {
    kith_arena *arena;
    kith_device *device;
    kith_dtype dtype;
    int64_t rows, cols;
    uint64_t key, draws;
    double worst; /* error as a share of its tolerance */
} kith_trial;

/* A random matrix with its exact values. The reference turns the values into the expected ones.
 * Random columns follow the matrix's own, so that a write past a row's end is caught. */
typedef struct {
    kith_matrix m;
    double *values;
    int64_t stride;
} kith_sample;

#define AT(sample, row, col) ((sample).values[(row) * (sample).stride + (col)])

/* A random whole number below bound. Trials use it to cover a kernel's options. */
int64_t kith_trial_pick(kith_trial *trial, int64_t bound);

KITH_NODISCARD kith_status kith_trial_range(kith_trial *trial, int64_t rows, int64_t cols,
                                            kith_dtype dtype, double low, double span,
                                            kith_sample *out);

/* In [-1, 1). */
KITH_NODISCARD kith_status kith_trial_matrix(kith_trial *trial, int64_t rows, int64_t cols,
                                             kith_dtype dtype, kith_sample *out);

/* One row of fp32 in [0.5, 1.5). */
KITH_NODISCARD kith_status kith_trial_vector(kith_trial *trial, int64_t count, kith_sample *out);

/* Sorted rows with repeats, among them empty rows and a hub. */
KITH_NODISCARD kith_status kith_trial_sparse(kith_trial *trial, int64_t rows, int64_t cols,
                                             kith_sparse *out);

/* The trial's rows in a random order; or, half of the time, NULL. */
KITH_NODISCARD kith_status kith_trial_order(kith_trial *trial, uint32_t **out);

/* Compares the device's matrix with the values. scale is the size of the terms that were summed. */
KITH_NODISCARD kith_status kith_trial_expect(kith_trial *trial, kith_sample sample, double scale);

/* Brings a row that is not zero to this length. */
void kith_trial_scale_to(double *row, int64_t cols, double length);

void kith_trial_compare(kith_trial *trial, double actual, double expected, double tolerance);

typedef struct {
    const char *kernel; /* NULL ends a list */
    kith_status (*run)(kith_trial *trial);
} kith_trial_kind;

kith_status kith_try_attention(kith_trial *trial);

extern const kith_trial_kind kith_dense_trials[], kith_sparse_trials[], kith_training_trials[];
