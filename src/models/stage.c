#include "models/stage.h"

#include "base/job.h"

#include <string.h>

/* A batch reaches several times fewer nodes than its fanouts allow. */
enum { USUAL_OVERLAP = 4 };

/* The stage's arrays while they grow. */
typedef struct {
    kith_arena *arena, *scratch;
    const kith_stage_request *request;
    kith_stage *stage;
    uint64_t *offset;
    uint32_t *index;
    float *value, *loops;
    uint16_t *kinds;
    uint32_t *origins; /* each node's number in its own view */
    int64_t *view_ends, views;
    int64_t room[7];
} builder;

static kith_status weave(kith_arena *arena, const builder *b, const kith_view *view,
                         const int64_t *first, kith_web *web)
{
    kith_sheet *sheets;
    KITH_TRY(KITH_ALLOC(arena, &sheets, 2 * (int64_t)view->relation_count));
    *web = (kith_web){first[view->type_count], .sheets = sheets,
                      .with_kinds = b->request->rule.by_relation};
    for (kith_way way = 0; way < 2 * view->relation_count; way++) {
        const kith_route route = kith_route_of(view, way);
        if (!route.exists) continue;
        kith_sheet *sheet = &sheets[web->sheet_count];
        *sheet = (kith_sheet){*route.edges, first[route.from], first[route.to],
                              .kind = (uint16_t)web->sheet_count++};
        if (!b->request->weighted) sheet->edges.value = NULL;
    }
    return KITH_OK;
}

static bool keeps_loops(kith_edge_rule rule)
{
    return rule.loops == KITH_LOOPS_PLAIN || rule.loops == KITH_LOOPS_ADDED;
}

static bool adds_loops(kith_edge_rule rule)
{
    return rule.loops != KITH_LOOPS_PLAIN && rule.loops != KITH_LOOPS_REMOVED;
}

/* What a node's degree in the whole view scales its edges by, and the weight of its added loop. */
static float measure(const kith_web *web, kith_edge_rule rule, int64_t node, float *loop)
{
    double degree = 0;
    *loop = adds_loops(rule) ? 1 : 0;
    for (const kith_sheet *sheet = web->sheets; sheet < web->sheets + web->sheet_count; sheet++) {
        const kith_csr *edges = &sheet->edges;
        const int64_t row = node - sheet->first_row;
        if (row < 0 || row >= edges->rows) continue;
        degree += kith_csr_weight(edges, row);
        if (keeps_loops(rule) || sheet->first_row != sheet->first_column) continue;
        for (uint64_t e = edges->offset[row]; e < edges->offset[row + 1] && edges->index[e] <= row;
             e++) {
            if (edges->index[e] != row) continue;
            const float weight = edges->value ? edges->value[e] : 1;
            degree -= weight;
            if (rule.loops == KITH_LOOPS_FILLED) *loop = weight;
        }
    }
    degree += *loop;
    if (rule.scaling == KITH_SCALE_NOT) return 1;
    if (degree < 1e-30) return 0;
    return (float)(1 / (rule.scaling == KITH_SCALE_SYMMETRIC ? sqrt(degree) : degree));
}

static kith_status make_room(builder *b, int64_t nodes, int64_t entries)
{
    if (nodes >= UINT32_MAX)
        return kith_fail(
            KITH_EDATA,
            "the periods' snapshots have over 2^32 - 2 nodes in all: try a longer --period");
    KITH_TRY(KITH_RESERVE(b->arena, &b->offset, &b->room[0], nodes + 1));
    KITH_TRY(KITH_RESERVE(b->arena, &b->loops, &b->room[1], nodes));
    KITH_TRY(KITH_RESERVE(b->arena, &b->index, &b->room[2], entries));
    KITH_TRY(KITH_RESERVE(b->arena, &b->value, &b->room[3], entries));
    if (b->request->rule.by_relation)
        KITH_TRY(KITH_RESERVE(b->arena, &b->kinds, &b->room[4], entries));
    KITH_TRY(KITH_RESERVE(b->scratch, &b->origins, &b->room[5], nodes));
    return KITH_RESERVE(b->scratch, &b->view_ends, &b->room[6], b->views + 1);
}

static kith_status append(builder *b, const kith_reach *reach)
{
    KITH_SCRATCH(scratch);
    const kith_edge_rule rule = b->request->rule;
    const int hops = b->request->sampling.hops;
    const int64_t first = b->stage->web.nodes, rows = hops ? reach->within[hops - 1] : 0;
    const uint64_t start = b->offset ? b->offset[first] : 0,
                   entries = rows ? reach->offset[rows] : 0;
    float *scales;
    KITH_TRY(make_room(b, first + reach->count, (int64_t)(start + entries)));
    KITH_TRY(KITH_ALLOC(&scratch, &scales, reach->count));
    const bool symmetric = rule.scaling == KITH_SCALE_SYMMETRIC;
#pragma omp parallel for schedule(dynamic, 1024)
    for (int64_t i = 0; i < reach->count; i++) {
        b->origins[first + i] = reach->nodes[i];
        b->offset[first + i + 1] = start + (i < rows ? reach->offset[i + 1] : entries);
        if (i < rows || symmetric)
            scales[i] = measure(reach->web, rule, reach->nodes[i], &b->loops[first + i]);
    }
#pragma omp parallel for schedule(dynamic, 1024)
    for (int64_t i = 0; i < rows; i++) {
        b->loops[first + i] *= scales[i] * (symmetric ? scales[i] : 1);
        for (uint64_t e = reach->offset[i]; e < reach->offset[i + 1]; e++) {
            const uint32_t j = reach->index[e];
            const float value = reach->value[e] * scales[i] * (symmetric ? scales[j] : 1);
            b->index[start + e] = (uint32_t)first + j;
            b->value[start + e] = j != i || keeps_loops(rule) ? value : 0;
        }
    }
    if (rule.by_relation && entries)
        memcpy(b->kinds + start, reach->kinds, entries * sizeof *b->kinds);
    b->view_ends[b->views++] = b->stage->web.nodes += reach->count;
    return KITH_OK;
}

static kith_status add_view(builder *b, const kith_view *view)
{
    KITH_SCRATCH(scratch);
    kith_web web;
    kith_reach reach;
    int64_t *first;
    uint32_t *batch;
    KITH_TRY(kith_number_types(&scratch, view, &first));
    KITH_TRY(weave(&scratch, b, view, first, &web));
    KITH_TRY(KITH_ALLOC(&scratch, &batch, view->count));
    for (int64_t i = 0; i < view->count; i++) {
        batch[i] = (uint32_t)first[view->target] + view->nodes[i];
        b->stage->examples[view->first + i] = (uint32_t)(b->stage->web.nodes + i);
    }
    b->stage->kinds = web.sheet_count;
    KITH_TRY(kith_reach_new(&scratch, &web, &reach));
    KITH_TRY(kith_reach_from(&reach, batch, view->count, b->request->sampling));
    return append(b, &reach);
}

/* Only now is the stage's size known. One that may not spill is a page of scoring, and others may
 * be as large as the graph, or as small as a node's neighbourhood. */
static kith_status make_dense(const builder *b, const kith_view *view, int64_t width)
{
    const kith_stage_request *request = b->request;
    kith_device *device = request->rows.positions.device;
    const int64_t item = (int64_t)kith_dtype_bytes(device->precision);
    const int64_t most = request->may_spill ? kith_memory_available() / 2 : INT64_MAX;
    int64_t nodes = request->may_spill ? b->stage->web.nodes : 0;
    for (int t = 0; !request->may_spill && t < view->type_count; t++)
        nodes += view->types[t].stored->count;
    const int64_t batch = request->batch_nodes ? kith_min(request->batch_nodes, nodes) : nodes;
    const double bytes = (double)(nodes * width * item);
    const double inputs = (double)(batch * width * item);
    KITH_TRY(kith_job_foresee(
        (kith_needs){.least_memory = request->batch_nodes ? inputs / USUAL_OVERLAP : 0,
                     .ample_memory = bytes + inputs + (double)(batch * request->net_cells * item),
                     .disk = bytes > (double)most ? bytes : 0}));
    KITH_TRY(kith_matrix_anywhere(b->arena, device, b->stage->web.nodes, width, device->precision,
                                  most, &b->stage->dense));
    b->stage->dense.device = device;
    return KITH_OK;
}

/* Sparse tokens come only with one node type, so `origins` can turn into its stored rows. */
static kith_status encode(builder *b, const uint32_t *nodes, int64_t count)
{
    kith_stage *stage = b->stage;
    kith_uniform_rows rows = b->request->rows;
    kith_view view = {0};
    for (int64_t v = 0, start = 0; v < b->views; start = b->view_ends[v++]) {
        KITH_SCRATCH(scratch);
        KITH_TRY(kith_view_open(&scratch, b->request->survey, nodes, view.first + view.count, count,
                                &view));
        if (v == 0) {
            KITH_TRY(kith_uniform_load(b->scratch, &rows, &view));
            KITH_TRY(make_dense(b, &view, rows.dense_width));
        }
        KITH_TRY(kith_uniform_fill(&rows, &view, b->origins + start,
                                   kith_rows(stage->dense, start, b->view_ends[v] - start)));
        for (int64_t i = start; rows.sparse_width && i < b->view_ends[v]; i++)
            b->origins[i] = (uint32_t)kith_row_at(view.types[view.target].rows, b->origins[i]);
    }
    if (!rows.sparse_width) return KITH_OK;
    return kith_encode_sparse(b->arena, &rows.encoders[view.target], b->origins, stage->web.nodes,
                              rows.length, &stage->sparse);
}

kith_status kith_stage_open(kith_arena *arena, const kith_stage_request *request,
                            const uint32_t *nodes, int64_t count, kith_stage *out)
{
    KITH_SCRATCH(scratch);
    builder b = {arena, &scratch, request, .stage = out};
    kith_view view = {0};
    *out = (kith_stage){0};
    KITH_TRY(KITH_ALLOC(arena, &out->examples, count));
    for (int64_t first = 0; first < count; first += view.count) {
        KITH_SCRATCH(of_view);
        KITH_TRY(kith_progress("gathering neighbours", first, count));
        KITH_TRY(kith_view_open(&of_view, request->survey, nodes, first, count, &view));
        KITH_TRY(add_view(&b, &view));
    }
    const int64_t size = out->web.nodes;
    out->sheet = (kith_sheet){{size, size, b.offset, b.index, b.value}, .kinds = b.kinds};
    out->web = (kith_web){size, 1, &out->sheet, adds_loops(request->rule) ? b.loops : NULL,
                          request->rule.by_relation};
    return encode(&b, nodes, count);
}
