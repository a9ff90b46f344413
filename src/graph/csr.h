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

/* The same, with the same result, for edges that may be cold. What does not fit in memory is sorted
 * on disk, and the result is then cold too. */
KITH_NODISCARD kith_status kith_relation_build_anywhere(kith_arena *arena,
                                                        const kith_edge_list *edges,
                                                        kith_relation *relation);

/* What building one in memory takes at its peak, with the edges. Only their sizes are read. */
double kith_relation_build_bytes(const kith_edge_list *edges, bool undirected);

/* ---- The steps that both take ---- */

/* A bucket holds the rows whose numbers are the same once they are shifted. */
enum { KITH_BUCKETS = 512 };

static inline int kith_bucket_shift(int64_t rows)
{
    int shift = 0;
    while (rows >> shift >= KITH_BUCKETS) shift++;
    return shift;
}

/* Groups the edges by bucket, in the list's order. Bucket b starts at edge start[b]. */
KITH_NODISCARD kith_status kith_edges_bucket(kith_arena *arena, const kith_edge_list *edges,
                                             kith_edge_list *list,
                                             uint64_t start[KITH_BUCKETS + 1]);

/* Every edge and its mirror image, but a self-loop once. */
KITH_NODISCARD kith_status kith_edges_mirror(kith_arena *arena, const kith_edge_list *edges,
                                             kith_edge_list *both);

/* Gives each entry's row, counting from first_row. */
void kith_csr_list_rows(const kith_csr *csr, int64_t first_row, uint32_t *row_of);
