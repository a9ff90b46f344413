/* The synthetic side of gradient matching, and the closed form of the distance's gradient. */
#pragma once

#include "condense/probe.h"

typedef struct {
    kith_probe_shape shape;
    int before, after; /* hops: Z = S^before X, and Q = S^after */
    bool squared;      /* the distance, which then covers the biases; otherwise cosines */
} kith_matching;

typedef struct {
    kith_matching kind;
    kith_matrix x, s; /* the features, and the symmetric normalised edges; s is optional */
    kith_matrix dx, ds;
    double distance;

    kith_sweep sweep;
    kith_probe own, pull;              /* one class's gradient, and the distance's gradient at it */
    kith_matrix powers[3], dpowers[3]; /* of s */
    kith_matrix dz, dmixed, dresiduals, dspread, dhidden;
    float *distances;
} kith_matcher;

/* Completes a matcher whose kind, x and s are set. classes has one per node. s has no padding. */
KITH_NODISCARD kith_status kith_matcher_open(kith_arena *arena, kith_matcher *matcher,
                                             const uint32_t *classes);

/* Call after changing x or s. */
KITH_NODISCARD kith_status kith_matcher_refresh(kith_matcher *matcher);

/* One round: begin, add each class's rows with its real gradient, and finish. That sets distance
 * and dx, and ds where there are edges. */
KITH_NODISCARD kith_status kith_matcher_begin(kith_matcher *matcher, const kith_probe *weights);
KITH_NODISCARD kith_status kith_matcher_add(kith_matcher *matcher, const kith_probe *weights,
                                            int64_t first, int64_t count, float share,
                                            const kith_probe *real);
KITH_NODISCARD kith_status kith_matcher_finish(kith_matcher *matcher, const kith_probe *weights);

/* A square matrix without padding, whose values can also serve as a sparse matrix's. */
KITH_NODISCARD kith_status kith_square_new(kith_arena *arena, kith_device *device, int64_t size,
                                           kith_matrix *out);
