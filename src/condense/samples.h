/* The real side of gradient matching: one class's gradient, on a sample of its nodes. */
#pragma once

#include "condense/matcher.h"
#include "condense/material.h"

/* It does not move once opened. */
typedef struct {
    const kith_material *material;
    const kith_pool *pool;
    int after;
    kith_stage stage;
    kith_reach all, sampled;
    kith_matrix z; /* a row per node of `all` */
    uint32_t *rows;
    int64_t room;
    kith_sparse_store q;
    kith_sweep sweep;
} kith_samples;

KITH_NODISCARD kith_status kith_samples_open(kith_arena *arena, const kith_material *material,
                                             const kith_pool *pool, kith_matching kind,
                                             kith_samples *out);
KITH_NODISCARD kith_status kith_samples_gradient(kith_samples *samples, const kith_probe *weights,
                                                 int64_t group, uint64_t key,
                                                 const kith_probe *out);
