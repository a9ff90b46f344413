#include "distill/consistency.h"

bool kith_has_own_edges(const kith_graph *graph)
{
    for (int r = 0; r < graph->relation_count; r++)
        if (kith_joins_labelled(graph, &graph->relations[r]) && graph->relations[r].count)
            return true;
    return false;
}

double kith_consistency(const kith_graph *graph, const float *probabilities, int64_t classes)
{
    double along = 0, all = 0;
#pragma omp parallel for schedule(static, 256) reduction(+ : along, all)
    for (int64_t i = 0; i < graph->types[graph->labels.type].count; i++) {
        const float *own = probabilities + i * classes, square = kith_dot(own, own, classes);
        along += square;
        all += square;
        for (int way = 0; way < 2 * graph->relation_count; way++) {
            const kith_relation *relation = &graph->relations[way / 2];
            const kith_csr *edges = way % 2 ? &relation->backward.edges : &relation->forward.edges;
            if (!kith_joins_labelled(graph, relation) || (way % 2 && relation->undirected))
                continue;
            for (uint64_t e = edges->offset[i]; e < edges->offset[i + 1]; e++) {
                if (edges->index[e] == i) continue;
                along += kith_dot(own, probabilities + edges->index[e] * classes, classes);
                all += square;
            }
        }
    }
    return all > 0 ? along / all : 1;
}
