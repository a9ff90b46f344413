/* From edge lists to compressed rows. The results do not depend on the number of threads. */
#pragma once

#include "graph/graph.h"

/* Edge e runs from row from[e] to column to[e]. Both must be in range. */
typedef struct {
    int64_t rows, cols, count;
    const uint32_t *from, *to;
    const float *weight; /* or NULL */
    const double *time;  /* or NULL */
} kith_edge_list;

/* Groups the edges by row. Within a row they keep the list's order. O(rows + edges). */
KITH_NODISCARD kith_status kith_csr_group(kith_arena *arena, const kith_edge_list *edges,
                                          kith_adjacency *out);

/* Within a row of the result, indices do not fall, whatever their order in the input. */
KITH_NODISCARD kith_status kith_csr_transpose(kith_arena *arena, const kith_adjacency *matrix,
                                              kith_adjacency *out);

/* Sets count, forward and backward, as graph.h describes them, from the edges and undirected. */
KITH_NODISCARD kith_status kith_relation_build(kith_arena *arena, const kith_edge_list *edges,
                                               kith_relation *relation);
