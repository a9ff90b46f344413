/* Cleora (Rychalska et al., 2021): node vectors from x ← l2(M x), starting at random. Rows are
 * brought to length one, so M needs no normalising of its own. */
#pragma once

#include "features/propagate.h"

/* M is `step`, after `inner` where that has edges, plus `stay` times the identity. */
typedef struct {
    kith_step inner, step;
    float stay;
    kith_step direct; /* where it has edges, it is added in place of that identity */
} kith_walk;

/* Hyperedges have a row of members per line. A line of k members gives each pair of them, and each
 * with itself, weight 1/k². The pairs are never listed: a step goes to the lines and back. */
KITH_NODISCARD kith_status kith_walk_cliques(kith_arena *arena, const kith_csr *lines,
                                             kith_walk *out);

/* Each line is a node of its own, numbered after the members and joined to each with weight 1/k. */
KITH_NODISCARD kith_status kith_walk_stars(kith_arena *arena, const kith_csr *lines,
                                           kith_walk *out);

/* x holds the starting vectors, and then the result. spare has the same shape; the two may end up
 * swapped. A node with no edges ends at zero, unless the walk stays. */
KITH_NODISCARD kith_status kith_cleora_iterate(const kith_walk *walk, int iterations,
                                               kith_matrix *x, kith_matrix *spare);

/* Vectors for every node of a view's merged graph, from starting vectors that hang on their keys.
 */
KITH_NODISCARD kith_status kith_cleora_of_view(kith_arena *arena, kith_device *device,
                                               const kith_view *view, const kith_merged *merged,
                                               int64_t width, int iterations, uint64_t key,
                                               kith_matrix *out);
