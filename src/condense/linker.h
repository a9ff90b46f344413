/* GCond's edge network: an MLP over every ordered pair of synthetic nodes gives their edge's
 * weight. */
#pragma once

#include "nn/messages.h"
#include "nn/optimiser.h"

/* It does not move once opened. */
typedef struct {
    kith_matrix x;
    kith_matrix weights, s; /* the edges, and the same with loops and normalised; without padding */
    kith_net net;
    kith_optimiser optimiser;
    kith_tensor *input;
    kith_edges ends[2]; /* from the nodes to the pairs */
    float *scales;      /* per node: 1 / sqrt(degree) */
    float *pulls;       /* per node: the gradient at its degree */
} kith_linker;

/* Refuses an edge network that cannot fit the memory budget. */
KITH_NODISCARD kith_status kith_linker_check(const kith_device *device, int64_t nodes,
                                             int64_t width);

KITH_NODISCARD kith_status kith_linker_open(kith_arena *arena, kith_matrix x, int64_t width,
                                            uint64_t key, kith_linker *out);

/* Sets weights and s from x. */
KITH_NODISCARD kith_status kith_linker_forward(kith_linker *linker);

/* From the gradient at s: adds x's to dx or, where that is left out, finds the parameters'. It
 * overwrites ds. */
KITH_NODISCARD kith_status kith_linker_backward(kith_linker *linker, kith_matrix ds,
                                                kith_matrix dx);
