/* The one propagation engine: Cleora, label spreading and feature hops are all made of these steps.
 * A step works on any list of rows and any slice of columns. */
#pragma once

#include "graph/view.h"
#include "kernels/matrix.h"

#include <math.h>

/* One hop: row i of the result is row_scale[i] Σ edges[i, j] col_scale[j] x[j]. */
typedef struct {
    kith_csr edges;
    const float *row_scale, *col_scale; /* NULL for ones */
} kith_step;

static inline float kith_inverse_root(double degree)
{
    return degree > 0 ? (float)(1 / sqrt(degree)) : 0;
}

/* Scales each edge by 1 / sqrt(the weighted degrees of its two ends). reverse holds the same edges
 * the other way round. */
KITH_NODISCARD kith_status kith_step_symmetric(kith_arena *arena, const kith_csr *edges,
                                               const kith_csr *reverse, kith_step *out);

/* Scales each row's edges to sum to one. */
KITH_NODISCARD kith_status kith_step_mean(kith_arena *arena, const kith_csr *edges, kith_step *out);

typedef struct {
    const uint32_t *rows; /* y has these rows of the result; NULL for all */
    kith_matrix restart;  /* optional: a row per row of the whole result, and how much to add */
    float restart_scale;
    float fade;     /* the share of the step that is lost */
    float limit;    /* unless zero, keeps the result within ± this */
    bool unit_rows; /* then scales each row to length one, which couples the columns */
} kith_hop;

KITH_NODISCARD kith_status kith_propagate(const kith_step *step, kith_hop hop, kith_matrix x,
                                          kith_matrix y);

/* Numbers all of a view's nodes: type t's start at first[t], and the last entry is their count. */
KITH_NODISCARD kith_status kith_number_types(kith_arena *arena, const kith_view *view,
                                             int64_t **first);

/* Relations as one symmetric matrix over all types. Type t's nodes start at first[t]. */
typedef struct {
    kith_csr edges;
    int64_t *first;
} kith_merged;

/* chosen has a flag per relation, or is NULL for all. An edge that runs both ways counts twice. */
KITH_NODISCARD kith_status kith_merge(kith_arena *arena, const kith_view *view, const bool *chosen,
                                      kith_merged *out);

/* One direction of a relation: 2 × its number, plus one for backwards. */
typedef int kith_way;

/* The edges with a row per node at the start of the way, and the types at its two ends. */
typedef struct {
    const kith_csr *edges, *reverse;
    int from, to;
    bool exists; /* an undirected relation has only its forward way */
} kith_route;

kith_route kith_route_of(const kith_view *view, kith_way way);

/* The weighted degree of a node at the start of a way, in the view's whole snapshot. */
double kith_way_degree(const kith_view *view, kith_way way, int64_t node);
