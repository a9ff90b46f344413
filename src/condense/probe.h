/* The small network whose gradients are matched, on real and on synthetic nodes alike:
 *
 *     logits = Q relu(Z firstᵀ) lastᵀ, or Z lastᵀ without a hidden layer,
 *
 * where Z is the features after some hops, and Q the hops that follow. Each product's input ends in
 * a column of ones, so the weights' last column is the bias. Everything is in fp32. */
#pragma once

#include "kernels/matrix.h"

/* Weights, or their gradients. A row per output; `first` has no data without a hidden layer. */
typedef struct {
    kith_matrix first, last;
} kith_probe;

typedef struct {
    int64_t width, hidden, classes;
} kith_probe_shape;

KITH_NODISCARD kith_status kith_probe_new(kith_arena *arena, kith_device *device,
                                          kith_probe_shape shape, kith_probe *out);
KITH_NODISCARD kith_status kith_probe_draw(const kith_probe *weights, uint64_t key);

/* The network on one set of nodes. Of `senders` rows, the first `count` get logits. */
typedef struct {
    kith_arena *arena;
    kith_device *device;
    kith_probe_shape shape;
    bool varies; /* in size, from one run to the next */
    int64_t senders, count;

    /* Set by the caller. */
    kith_matrix z, targets;
    kith_sparse q; /* count × senders; it has no rows where Q is the identity */

    kith_matrix inputs, hidden, mixed; /* Z firstᵀ, its relu, and what `last` multiplies */
    kith_matrix logits, residuals;     /* the latter is the mean loss's gradient */
    float *row_losses;

    /* Left by kith_sweep_gradient: the gradients at hidden lastᵀ and at inputs. They have the rows
     * of Z from `reach` on. */
    kith_matrix spread, errors;
    int64_t reach;
    kith_sparse_store turned;
} kith_sweep;

/* Sets the size of a sweep whose first fields are set. Buffers only grow, and then lose their
 * content. */
KITH_NODISCARD kith_status kith_sweep_resize(kith_sweep *sweep, int64_t senders, int64_t count);

KITH_NODISCARD kith_status kith_sweep_forward(kith_sweep *sweep, const kith_probe *weights);

/* Of the loss on some of the rows. */
KITH_NODISCARD kith_status kith_sweep_gradient(kith_sweep *sweep, const kith_probe *weights,
                                               int64_t first, int64_t count, const kith_probe *out);

/* Zeroes m wherever the ReLU's input is not positive. m has the rows of Z from `first` on. */
KITH_NODISCARD kith_status kith_sweep_mask(const kith_sweep *sweep, int64_t first, kith_matrix m);

static inline kith_matrix kith_without_bias(kith_matrix m)
{
    return kith_columns(m, 0, m.cols - 1);
}

/* c = op(a) op(b). */
enum { KITH_TURN_A = 1, KITH_TURN_B = 2, KITH_ADD = 4, KITH_ROWS_VARY = 8 };
static inline kith_status kith_multiply(kith_matrix c, kith_matrix a, kith_matrix b, int how)
{
    return KITH_RUN(c.device, gemm,
                    &(kith_gemm){c, a, b, how & KITH_TURN_A, how & KITH_TURN_B, how & KITH_ADD,
                                 .rows_vary = how & KITH_ROWS_VARY});
}
