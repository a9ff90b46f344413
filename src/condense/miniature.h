/* The result of a method, and the methods themselves. docs/condensation.md describes them. */
#pragma once

#include "condense/material.h"
#include "graph/csr.h"
#include "nn/fit.h"

typedef struct {
    uint32_t *groups;     /* per node; KITH_NO_GROUP for one without a label */
    kith_matrix x;        /* fp32, a row per node */
    kith_edge_list edges; /* each once, with weights and without loops */
} kith_miniature;

/* With zeros for features, and no edges. first is as kith_share_budget gives it. */
KITH_NODISCARD kith_status kith_miniature_new(kith_arena *arena, const kith_material *material,
                                              const int64_t *first, kith_miniature *out);

/* Each node gets a loop, so that every model treats a node without edges as its own neighbour. */
KITH_NODISCARD kith_status kith_miniature_graph(kith_arena *arena, const kith_material *material,
                                                const kith_miniature *miniature, kith_graph *out);

/* Trains the evaluator on it, or a shorter one, and scores that on the real validation nodes. */
KITH_NODISCARD kith_status kith_miniature_judge(const kith_material *material,
                                                const kith_miniature *miniature, bool briefly,
                                                kith_verdict *verdict);

typedef enum { KITH_PICK_RANDOM, KITH_PICK_HERDING, KITH_PICK_KCENTER } kith_picking;

/* Real nodes, with the edges among them. */
KITH_NODISCARD kith_status kith_pick_coreset(kith_arena *arena, const kith_material *material,
                                             const kith_pool *pool, kith_picking picking,
                                             kith_miniature *out);

KITH_NODISCARD kith_status kith_coarsen(kith_arena *arena, const kith_material *material,
                                        kith_miniature *out);

/* Both take the rows that kith_pool_spread gives. The first finds the centres of k-means within
 * each group. The second moves a miniature's nodes, which have no edges, so that they tell the
 * pool's groups apart. */
KITH_NODISCARD kith_status kith_cluster(kith_arena *arena, const kith_material *material,
                                        const kith_pool *pool, kith_matrix rows,
                                        kith_miniature *out);
KITH_NODISCARD kith_status kith_refine(const kith_material *material, const kith_pool *pool,
                                       kith_matrix real, const kith_miniature *miniature);
