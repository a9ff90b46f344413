#include "condense/miniature.h"

#include "base/strings.h"
#include "condense/trial.h"

#include <stdio.h>

kith_status kith_miniature_new(kith_arena *arena, const kith_material *material,
                               const int64_t *first, kith_miniature *out)
{
    const int64_t count = first[material->groups.rows];
    *out = (kith_miniature){0};
    KITH_TRY(KITH_ALLOC(arena, &out->groups, count));
    for (uint32_t g = 0; g < material->groups.rows; g++)
        for (int64_t i = first[g]; i < first[g + 1]; i++) out->groups[i] = g;
    return kith_matrix_new(arena, material->device, count, material->width, KITH_F32, &out->x);
}

/* The column has the kind of its source's, so that a model of one reads the other. */
static kith_status fill_column(kith_arena *arena, kith_matrix x, kith_column *column)
{
    float *values;
    uint64_t *offset;
    uint32_t *index;
    KITH_TRY(KITH_ALLOC(arena, &values, x.rows * x.cols));
    KITH_TRY(kith_matrix_assign(kith_host_matrix(values, KITH_F32, x.rows, x.cols), x));
    column->dense = values;
    if (column->kind == KITH_COLUMN_DENSE) return KITH_OK;

    KITH_TRY(KITH_ALLOC(arena, &offset, x.rows + 1));
    KITH_TRY(KITH_ALLOC(arena, &index, x.rows * x.cols));
    for (int64_t r = 0, filled = 0; r < x.rows; offset[++r] = (uint64_t)filled) {
        for (int64_t j = 0; j < x.cols; j++) {
            index[filled] = (uint32_t)j;
            values[filled] = values[r * x.cols + j];
            filled += values[filled] != 0;
        }
    }
    column->dense = NULL;
    column->sparse = (kith_csr){x.rows, x.cols, offset, index, values};
    return KITH_OK;
}

static kith_status make_type(kith_arena *arena, const kith_node_type *source,
                             const kith_miniature *miniature, kith_node_type *out)
{
    const int64_t count = miniature->x.rows;
    kith_string_list ids = {0};
    uint8_t *split;
    KITH_TRY(KITH_ALLOC(arena, &split, count));
    for (int64_t i = 0; i < count; i++) {
        char id[24];
        snprintf(id, sizeof id, "%lld", (long long)i);
        KITH_TRY(kith_strings_add(arena, &ids, kith_text_of(id)));
        split[i] = miniature->groups[i] == KITH_NO_GROUP ? KITH_SPLIT_NONE : KITH_SPLIT_TRAIN;
    }
    *out = (kith_node_type){source->name, count, kith_strings_of(&ids), .split = split,
                            source->column_count};
    KITH_TRY(KITH_ALLOC(arena, &out->columns, out->column_count));
    for (int64_t c = 0, first = 0; c < out->column_count; first += out->columns[c++].width) {
        out->columns[c] = source->columns[c];
        KITH_TRY(fill_column(arena, kith_columns(miniature->x, first, out->columns[c].width),
                             &out->columns[c]));
    }
    return KITH_OK;
}

static kith_status make_labels(kith_arena *arena, const kith_material *material,
                               const kith_miniature *miniature, kith_labels *out)
{
    const kith_csr *groups = &material->groups;
    const int64_t count = miniature->x.rows;
    uint64_t *offset;
    uint32_t *index = NULL;
    int64_t room = 0, filled = 0;
    KITH_TRY(KITH_ALLOC(arena, &offset, count + 1));
    for (int64_t i = 0; i < count; offset[++i] = (uint64_t)filled) {
        const uint32_t g = miniature->groups[i];
        if (g == KITH_NO_GROUP) continue;
        KITH_TRY(KITH_RESERVE(arena, &index, &room, filled + kith_csr_degree(groups, g)));
        for (uint64_t e = groups->offset[g]; e < groups->offset[g + 1]; e++)
            index[filled++] = groups->index[e];
    }
    *out = (kith_labels){0, material->graph.labels.multi, material->lens.protocol.classes,
                         .of_node = {count, groups->cols, offset, index, NULL}};
    return KITH_OK;
}

static kith_status make_relation(kith_arena *arena, const kith_edge_list *edges, int64_t nodes,
                                 kith_relation *out)
{
    KITH_SCRATCH(scratch);
    const int64_t count = edges->count + nodes;
    uint32_t *from, *to;
    float *weight;
    KITH_TRY(KITH_ALLOC(&scratch, &from, count));
    KITH_TRY(KITH_ALLOC(&scratch, &to, count));
    KITH_TRY(KITH_ALLOC(&scratch, &weight, count));
    for (int64_t e = 0; e < count; e++) {
        from[e] = e < nodes ? (uint32_t)e : edges->from[e - nodes];
        to[e] = e < nodes ? (uint32_t)e : edges->to[e - nodes];
        weight[e] = e < nodes ? 1 : edges->weight[e - nodes];
    }
    return kith_relation_build(arena,
                               &(kith_edge_list){nodes, nodes, count, from, to, weight, NULL}, out);
}

kith_status kith_miniature_graph(kith_arena *arena, const kith_material *material,
                                 const kith_miniature *miniature, kith_graph *out)
{
    *out = (kith_graph){"the condensed graph", KITH_CLOCK_NONE, 1, .relation_count = 1};
    KITH_TRY(KITH_ALLOC(arena, &out->types, 1));
    KITH_TRY(KITH_ALLOC(arena, &out->relations, 1));
    KITH_TRY(make_type(arena, material->graph.types, miniature, out->types));
    KITH_TRY(make_labels(arena, material, miniature, &out->labels));
    *out->relations = (kith_relation){material->graph.relations->name, .undirected = true};
    return make_relation(arena, &miniature->edges, miniature->x.rows, out->relations);
}

kith_status kith_miniature_judge(const kith_material *material, const kith_miniature *miniature,
                                 bool briefly, kith_verdict *verdict)
{
    KITH_SCRATCH(scratch);
    kith_graph graph;
    kith_course course = {material->device, &graph, &material->graph, .lens = &material->lens};
    kith_outcome outcome;
    KITH_TRY(kith_miniature_graph(&scratch, material, miniature, &graph));
    KITH_TRY(kith_material_recipe(&scratch, material, briefly ? "epochs=120 checks=6" : "",
                                  &course.given));
    json_object_del(course.given, "period");
    KITH_TRY(kith_try_course(&course, &outcome));
    *verdict = outcome.verdict;
    return KITH_OK;
}
