/* Condensation by gradient matching: GCond (Jin et al., 2022), its variants, and DosCond. */
#pragma once

#include "condense/matcher.h"
#include "condense/miniature.h"

typedef struct {
    kith_matching kind;
    int64_t edge_width; /* of the edge network; zero for a result without edges */
    float least_edge;   /* lighter edges are left out of the result */
    int64_t epochs, outer, inner;
    float rate;
} kith_gcond_settings;

/* Moves the features of a miniature whose nodes are in the order of their groups, and sets its
 * edges. Where there are validation nodes, the best of several snapshots is kept. The report gets
 * the time without those. */
KITH_NODISCARD kith_status kith_match_gradients(kith_arena *arena, const kith_material *material,
                                                const kith_pool *pool,
                                                const kith_gcond_settings *settings,
                                                kith_miniature *miniature, json_t *report);
