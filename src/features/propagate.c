#include "features/propagate.h"

static kith_status inverse_root_degrees(kith_arena *arena, const kith_csr *edges, const float **out)
{
    float *scales;
    KITH_TRY(KITH_ALLOC(arena, &scales, edges->rows));
#pragma omp parallel for
    for (int64_t r = 0; r < edges->rows; r++)
        scales[r] = kith_inverse_root(kith_csr_weight(edges, r));
    *out = scales;
    return KITH_OK;
}

kith_status kith_step_symmetric(kith_arena *arena, const kith_csr *edges, const kith_csr *reverse,
                                kith_step *out)
{
    out->edges = *edges;
    KITH_TRY(inverse_root_degrees(arena, edges, &out->row_scale));
    out->col_scale = out->row_scale;
    return reverse->offset == edges->offset ? KITH_OK
                                            : inverse_root_degrees(arena, reverse, &out->col_scale);
}

kith_status kith_step_mean(kith_arena *arena, const kith_csr *edges, kith_step *out)
{
    float *shares;
    KITH_TRY(KITH_ALLOC(arena, &shares, edges->rows));
#pragma omp parallel for
    for (int64_t r = 0; r < edges->rows; r++) {
        const double degree = kith_csr_weight(edges, r);
        shares[r] = degree > 1e-30 ? (float)(1 / degree) : 0;
    }
    *out = (kith_step){*edges, .row_scale = shares};
    return KITH_OK;
}

kith_status kith_propagate(const kith_step *step, kith_hop hop, kith_matrix x, kith_matrix y)
{
    return KITH_RUN(y.device, spmm,
                    &(kith_spmm){.y = y,
                                 .x = x,
                                 .a = kith_sparse_of(&step->edges),
                                 .rows = hop.rows,
                                 .row_scale = step->row_scale,
                                 .col_scale = step->col_scale,
                                 .restart = hop.restart,
                                 .scale = 1 - hop.fade,
                                 .restart_scale = hop.restart_scale,
                                 .limit = hop.limit,
                                 .unit_rows = hop.unit_rows});
}

kith_route kith_route_of(const kith_view *view, kith_way way)
{
    const kith_view_relation *relation = &view->relations[way / 2];
    if (way % 2 == 0)
        return (kith_route){&relation->forward, &relation->backward, relation->from, relation->to,
                            true};
    return (kith_route){&relation->backward, &relation->forward, relation->to, relation->from,
                        !relation->undirected};
}

double kith_way_degree(const kith_view *view, kith_way way, int64_t node)
{
    const float *degrees = view->relations[way / 2].degrees[way % 2];
    return degrees ? degrees[node] : kith_csr_weight(kith_route_of(view, way).edges, node);
}

/* ends[i] is where the next entry of the merged matrix's row i goes. */
static void append_route(kith_route route, const int64_t *first, uint64_t *ends, uint32_t *index,
                         float *value)
{
    const kith_csr *edges = route.edges;
#pragma omp parallel for schedule(dynamic, 4096)
    for (int64_t r = 0; r < edges->rows; r++) {
        uint64_t at = ends[first[route.from] + r];
        for (uint64_t e = edges->offset[r]; e < edges->offset[r + 1]; e++, at++) {
            index[at] = (uint32_t)first[route.to] + edges->index[e];
            if (value) value[at] = edges->value ? edges->value[e] : 1;
        }
        ends[first[route.from] + r] = at;
    }
}

kith_status kith_number_types(kith_arena *arena, const kith_view *view, int64_t **first)
{
    KITH_TRY(KITH_ALLOC(arena, first, view->type_count + 1));
    for (int t = 0; t < view->type_count; t++) (*first)[t + 1] = (*first)[t] + view->types[t].count;
    if ((*first)[view->type_count] < UINT32_MAX) return KITH_OK;
    return kith_fail(KITH_EDATA, "the graph has %lld nodes in all, and the limit is 2^32 - 2",
                     (long long)(*first)[view->type_count]);
}

kith_status kith_merge(kith_arena *arena, const kith_view *view, const bool *chosen,
                       kith_merged *out)
{
    KITH_TRY(kith_number_types(arena, view, &out->first));
    const int64_t nodes = out->first[view->type_count];

    /* Degrees go two places on, so that filling the rows leaves offsets one place on. */
    uint64_t *offset;
    bool weighted = false;
    KITH_TRY(KITH_ALLOC(arena, &offset, nodes + 2));
    for (kith_way way = 0; way < 2 * view->relation_count; way++) {
        const kith_route route = kith_route_of(view, way);
        if (!route.exists || (chosen && !chosen[way / 2])) continue;
        weighted |= route.edges->value != NULL;
        for (int64_t r = 0; r < route.edges->rows; r++)
            offset[out->first[route.from] + r + 2] += (uint64_t)kith_csr_degree(route.edges, r);
    }
    for (int64_t i = 1; i <= nodes; i++) offset[i + 1] += offset[i];

    uint32_t *index;
    float *value = NULL;
    KITH_TRY(KITH_ALLOC(arena, &index, (int64_t)offset[nodes + 1]));
    if (weighted) KITH_TRY(KITH_ALLOC(arena, &value, (int64_t)offset[nodes + 1]));
    for (kith_way way = 0; way < 2 * view->relation_count; way++) {
        const kith_route route = kith_route_of(view, way);
        if (route.exists && (!chosen || chosen[way / 2]))
            append_route(route, out->first, offset + 1, index, value);
    }
    out->edges = (kith_csr){nodes, nodes, offset, index, value};
    return KITH_OK;
}
