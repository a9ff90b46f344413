/* How well a model's answers follow a graph's edges: GLNN's min-cut measure, tr(PᵀAP) / tr(PᵀDP). P
 * has the probabilities, and A the edges within the labelled type, both ways, with a loop on each
 * node. One is the most. */
#pragma once

#include "graph/graph.h"

bool kith_has_own_edges(const kith_graph *graph);

/* probabilities has a row for every node of the labelled type. */
double kith_consistency(const kith_graph *graph, const float *probabilities, int64_t classes);
