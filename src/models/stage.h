/* A graph network's whole input for a list of nodes: their neighbourhoods, with normalised edges
 * and encoded features. Under the arrival rule each period's neighbourhoods come from its own
 * snapshot, and the stage holds them side by side with no edge between them. */
#pragma once

#include "features/uniform.h"
#include "graph/reach.h"

/* How a model weighs edges. */
typedef struct {
    enum {
        KITH_LOOPS_PLAIN, /* self-loops are ordinary edges */
        KITH_LOOPS_ADDED, /* and each node gets one more */
        KITH_LOOPS_REMOVED,
        KITH_LOOPS_RENEWED, /* each node gets one of weight one, in place of its own */
        KITH_LOOPS_FILLED   /* each node has just one: its own, or else one of weight one */
    } loops;
    enum { KITH_SCALE_NOT, KITH_SCALE_TO_MEAN, KITH_SCALE_SYMMETRIC } scaling;
    bool by_relation; /* edges keep their kind: one per relation and direction */
} kith_edge_rule;

#define KITH_GCN_EDGES {KITH_LOOPS_FILLED, KITH_SCALE_SYMMETRIC, false}

typedef struct {
    const kith_survey *survey;
    kith_edge_rule rule;
    kith_sampling sampling;
    bool weighted;
    kith_uniform_rows rows; /* not loaded yet */
    bool may_spill;         /* its dense rows are cold where they would take half of the memory */

    /* For the estimate of memory: the nodes that a net's batch reaches at most, or zero for all,
     * and the net's numbers for each beside its input. */
    int64_t batch_nodes, net_cells;
} kith_stage_request;

/* It does not move once opened. */
typedef struct {
    kith_web web;
    kith_sheet sheet;
    int kinds;
    uint32_t *examples; /* the stage's node for each one of the list; NULL for the same number */
    kith_matrix dense;  /* a row per node, in both */
    kith_csr sparse;
} kith_stage;

/* nodes are rows of the labelled type, in the order of kith_survey_sort. There is at least one. */
KITH_NODISCARD kith_status kith_stage_open(kith_arena *arena, const kith_stage_request *request,
                                           const uint32_t *nodes, int64_t count, kith_stage *out);

/* Rows of the reach, as the matrix that takes the nodes within hop + 1 to those within hop. */
static inline kith_sparse kith_reach_edges(const kith_reach *reach, int hop)
{
    return (kith_sparse){reach->within[hop], reach->within[hop + 1], reach->offset,
                         reach->offset + 1,  reach->index,           reach->value};
}
