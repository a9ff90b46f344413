#include "features/cleora.h"

#include "base/job.h"
#include "graph/csr.h"

kith_status kith_walk_cliques(kith_arena *arena, const kith_csr *lines, kith_walk *out)
{
    kith_adjacency members;
    float *weights;
    KITH_TRY(kith_csr_transpose(arena, &(kith_adjacency){.edges = *lines}, &members));
    KITH_TRY(KITH_ALLOC(arena, &weights, lines->rows));
    for (int64_t line = 0; line < lines->rows; line++) {
        const float size = (float)kith_max(kith_csr_degree(lines, line), 1);
        weights[line] = 1 / (size * size);
    }
    *out =
        (kith_walk){.inner = {.edges = *lines, .row_scale = weights}, .step.edges = members.edges};
    return KITH_OK;
}

kith_status kith_walk_stars(kith_arena *arena, const kith_csr *lines, kith_walk *out)
{
    KITH_SCRATCH(scratch);
    const int64_t nodes = lines->cols + lines->rows, count = kith_csr_entries(lines);
    uint32_t *centres;
    float *weights;
    if (nodes >= UINT32_MAX)
        return kith_fail(KITH_EDATA,
                         "%lld nodes and hyperedges are too many: the limit is 2^32 - 2",
                         (long long)nodes);
    KITH_TRY(KITH_ALLOC(&scratch, &centres, count));
    KITH_TRY(KITH_ALLOC(&scratch, &weights, count));
    for (int64_t line = 0; line < lines->rows; line++) {
        for (uint64_t e = lines->offset[line]; e < lines->offset[line + 1]; e++) {
            centres[e] = (uint32_t)(lines->cols + line);
            weights[e] = 1 / (float)kith_csr_degree(lines, line);
        }
    }
    kith_relation stars = {.undirected = true};
    KITH_TRY(kith_relation_build(
        arena, &(kith_edge_list){nodes, nodes, count, centres, lines->index, weights, NULL},
        &stars));
    *out = (kith_walk){.step.edges = stars.forward.edges};
    return KITH_OK;
}

kith_status kith_cleora_iterate(const kith_walk *walk, int iterations, kith_matrix *x,
                                kith_matrix *spare)
{
    KITH_SCRATCH(scratch);
    kith_matrix lines = {0};
    if (walk->inner.edges.offset)
        KITH_TRY(kith_matrix_new(&scratch, x->device, walk->inner.edges.rows, x->cols, x->dtype,
                                 &lines));

    for (int i = 0; i < iterations; i++) {
        if (lines.data) KITH_TRY(kith_propagate(&walk->inner, (kith_hop){0}, *x, lines));
        kith_hop hop = {.restart = walk->stay != 0 ? *x : (kith_matrix){0},
                        .restart_scale = walk->stay,
                        .unit_rows = true};
        if (walk->direct.edges.offset) {
            KITH_TRY(kith_propagate(&walk->direct, (kith_hop){0}, *x, *spare));
            hop = (kith_hop){.restart = *spare, 1, .unit_rows = true};
        }
        KITH_TRY(kith_propagate(&walk->step, hop, lines.data ? lines : *x, *spare));
        kith_matrix_swap(x, spare);
        KITH_TRY(kith_progress(NULL, 0, 0));
    }
    return KITH_OK;
}

kith_status kith_cleora_of_view(kith_arena *arena, kith_device *device, const kith_view *view,
                                const kith_merged *merged, int64_t width, int iterations,
                                uint64_t key, kith_matrix *out)
{
    kith_matrix spare;
    KITH_TRY(kith_matrix_new(arena, device, merged->edges.rows, width, device->precision, out));
    KITH_TRY(kith_matrix_new(arena, device, merged->edges.rows, width, device->precision, &spare));
    for (int t = 0; t < view->type_count; t++)
        KITH_TRY(KITH_RUN(device, randomise,
                          kith_rows(*out, merged->first[t], view->types[t].count), key,
                          view->types[t].keys, 1));
    KITH_TRY(kith_cleora_iterate(&(kith_walk){.step.edges = merged->edges, .stay = 1}, iterations,
                                 out, &spare));
    kith_release(arena, spare.data);
    return KITH_OK;
}
