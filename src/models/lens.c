#include "models/lens.h"

#include "base/cold.h"
#include "base/job.h"
#include "graph/classes.h"
#include "graph/csr.h"
#include "graph/schema.h"
#include "graph/sweep.h"

#include <string.h>

#define RELATION "edges"
#define LENS_FILE "%s/source.safetensors"

/* Condensation makes sparse features dense, so wider ones are replaced by their components. So are
 * those that fill their matrix: centred, they train the evaluator several points better. */
enum { WIDEST_TOKENS = 8192, MOST_TOKEN_CELLS = 1 << 28 };

static kith_status open_rows(kith_arena *arena, kith_device *device, const kith_model *lens,
                             const kith_graph *graph, bool hide_unseen, int64_t most,
                             uint32_t **nodes, int64_t *count, kith_inputs **rows)
{
    kith_protocol protocol = lens->protocol;
    kith_survey *survey;
    kith_setting *setting;
    protocol.hide_unseen = hide_unseen;
    KITH_TRY(kith_survey_open(arena, graph, &protocol, &survey));
    KITH_TRY(kith_nodes_in(arena, graph, hide_unseen ? ~(1U << KITH_SPLIT_UNSEEN) : ~0U, false,
                           nodes, count));
    if (*count == 0) return kith_fail(KITH_EDATA, "%s has no nodes to encode", graph->path);
    *count = kith_min(*count, most);
    KITH_TRY(kith_survey_sort(survey, *nodes, *count));
    KITH_TRY(KITH_ALLOC(arena, &setting, 1));
    *setting = (kith_setting){lens->family, device, survey, (kith_options *)&lens->recipe,
                              .archive = (kith_archive *)&lens->archive};
    return lens->family->open(arena, setting, *nodes, *count, rows);
}

kith_status kith_lens_fit(kith_arena *arena, kith_device *device, const kith_graph *graph,
                          json_t *given, kith_model *lens)
{
    KITH_SCRATCH(scratch);
    const bool sketched = graph->type_count > 1 || graph->types->column_count == 0;
    if (sketched && json_object_get(given, "tokens"))
        return kith_fail(KITH_EUSAGE,
                         "--tokens applies only to a graph of one node type with features");
    kith_course course = {device, graph, .encoders_only = true};
    KITH_TRY(kith_json_own(&scratch, json_copy(given), &course.given));
    KITH_TRY(kith_json_set(course.given, "model", json_string(sketched ? "sketch" : "mlp")));
    if (sketched) KITH_TRY(kith_json_set(course.given, "raw-width", json_integer(0)));
    KITH_TRY(kith_model_fit(arena, &course, lens, NULL));
    if (!kith_option_given(&lens->recipe, "tokens") || json_object_get(given, "tokens"))
        return KITH_OK;

    uint32_t *nodes;
    int64_t count;
    kith_inputs *rows;
    KITH_TRY(open_rows(&scratch, device, lens, graph, true, 1, &nodes, &count, &rows));
    const int64_t tokens = rows->sparse->cols;
    kith_survey *survey;
    KITH_TRY(kith_survey_open(&scratch, graph, &lens->protocol, &survey));
    KITH_TRY(kith_survey_fitting_rows(&scratch, survey, &nodes, &count));
    if (tokens && tokens <= kith_min(WIDEST_TOKENS, MOST_TOKEN_CELLS / count)) return KITH_OK;
    KITH_TRY(kith_json_set(course.given, "tokens", json_string("components")));
    return kith_model_fit(arena, &course, lens, NULL);
}

kith_status kith_lens_width(kith_device *device, const kith_model *lens, const kith_graph *graph,
                            int64_t *width)
{
    KITH_SCRATCH(scratch);
    uint32_t *nodes;
    int64_t count;
    kith_inputs *rows;
    KITH_TRY(kith_job_hush(&scratch));
    KITH_TRY(open_rows(&scratch, device, lens, graph, true, 1, &nodes, &count, &rows));
    *width = rows->dense->cols + rows->sparse->cols;
    return KITH_OK;
}

/* Row i of these belongs to nodes[i]. Both they and the column may be cold. */
static kith_status add_dense(kith_arena *arena, kith_device *device, kith_matrix rows,
                             const uint32_t *nodes, kith_node_type *type)
{
    KITH_SCRATCH(scratch);
    const int64_t bytes = type->count * rows.cols * (int64_t)sizeof(float);
    const int64_t step = kith_min(kith_ceil_div(KITH_WINDOW_BYTES / 4, rows.cols), rows.rows);
    kith_matrix all = kith_host_matrix(NULL, KITH_F32, type->count, rows.cols), some;
    KITH_TRY(kith_lens_spills((double)bytes) ? kith_alloc_cold(arena, (void *)&all.data, bytes)
                                             : kith_alloc(arena, (void *)&all.data, bytes, 1));
    type->columns[type->column_count++] = (kith_column){
        "dense", KITH_COLUMN_DENSE, true, .width = rows.cols, .dtype = KITH_F32, .dense = all.data};
    KITH_TRY(kith_matrix_new(&scratch, device, step, rows.cols, KITH_F32, &some));
    for (int64_t first = 0; first < rows.rows; first += step) {
        some.rows = kith_min(step, rows.rows - first);
        KITH_TRY(kith_matrix_assign(some, kith_rows(rows, first, some.rows)));
        KITH_TRY(kith_matrix_scatter(all, some, nodes + first));
    }
    return KITH_OK;
}

static kith_status add_sparse(kith_arena *arena, const kith_csr *rows, const uint32_t *nodes,
                              kith_node_type *type)
{
    uint64_t *offset;
    uint32_t *index;
    float *value;
    KITH_TRY(KITH_ALLOC(arena, &offset, type->count + 1));
    KITH_TRY(KITH_ALLOC(arena, &index, kith_csr_entries(rows)));
    KITH_TRY(KITH_ALLOC(arena, &value, kith_csr_entries(rows)));
    for (int64_t i = 0; i < rows->rows; i++)
        offset[nodes[i] + 1] = (uint64_t)kith_csr_degree(rows, i);
    for (int64_t node = 0; node < type->count; node++) offset[node + 1] += offset[node];
    for (int64_t i = 0; i < rows->rows; i++) {
        const size_t size = (size_t)kith_csr_degree(rows, i);
        memcpy(index + offset[nodes[i]], rows->index + rows->offset[i], size * sizeof *index);
        memcpy(value + offset[nodes[i]], rows->value + rows->offset[i], size * sizeof *value);
    }
    type->columns[type->column_count++] =
        (kith_column){"tokens", KITH_COLUMN_SPARSE, true, .width = rows->cols,
                      .sparse = {type->count, rows->cols, offset, index, value}};
    return KITH_OK;
}

typedef struct {
    int64_t count;
    uint32_t *from, *to;
    float *weight;
    double *time;
} edge_pile;

static void pile_relation(const kith_relation *relation, edge_pile *pile)
{
    const kith_adjacency *a = &relation->forward;
    for (uint64_t e = 0, row = 0; e < a->edges.offset[a->edges.rows]; e++) {
        while (a->edges.offset[row + 1] == e) row++;
        if (relation->undirected && a->edges.index[e] < row) continue;
        pile->from[pile->count] = (uint32_t)row;
        pile->to[pile->count] = a->edges.index[e];
        if (pile->weight) pile->weight[pile->count] = a->edges.value ? a->edges.value[e] : 1;
        if (pile->time) pile->time[pile->count] = a->time ? a->time[e] : NAN;
        pile->count++;
    }
}

/* All relations as one; or else a loop on each node. */
static kith_status merge_relations(kith_arena *arena, const kith_graph *graph, bool loops,
                                   kith_relation *out)
{
    KITH_SCRATCH(scratch);
    const int64_t nodes = graph->types[graph->labels.type].count;
    const int relations = loops ? 0 : graph->relation_count;
    int64_t room = loops ? nodes : 0;
    bool weighted = false, timed = false;
    edge_pile pile = {0};
    if (relations == 1 && graph->relations->undirected) {
        *out = *graph->relations;
        out->name = RELATION;
        return KITH_OK;
    }
    for (int r = 0; r < relations; r++) {
        const kith_adjacency *forward = &graph->relations[r].forward;
        room += kith_csr_entries(&forward->edges);
        weighted |= forward->edges.value != NULL;
        timed |= forward->time != NULL;
    }
    if (!loops) KITH_TRY(kith_graph_warm(&scratch, graph));
    KITH_TRY(KITH_ALLOC(&scratch, &pile.from, room));
    KITH_TRY(KITH_ALLOC(&scratch, &pile.to, room));
    if (weighted) KITH_TRY(KITH_ALLOC(&scratch, &pile.weight, room));
    if (timed) KITH_TRY(KITH_ALLOC(&scratch, &pile.time, room));
    for (; loops && pile.count < nodes; pile.count++)
        pile.from[pile.count] = pile.to[pile.count] = (uint32_t)pile.count;
    for (int r = 0; r < relations; r++) pile_relation(&graph->relations[r], &pile);
    *out = (kith_relation){RELATION, .undirected = true};
    return kith_relation_build(
        arena,
        &(kith_edge_list){nodes, nodes, pile.count, pile.from, pile.to, pile.weight, pile.time},
        out);
}

static kith_status check_real(const kith_graph *graph)
{
    if (!kith_graph_is_encoded(graph)) return KITH_OK;
    return kith_fail(KITH_EDATA,
                     "%s is a condensed graph, whose nodes are not real: give its source instead",
                     graph->path);
}

kith_status kith_lens_apply(kith_arena *arena, kith_device *device, const kith_model *lens,
                            const kith_graph *graph, bool hide_unseen, kith_graph *out)
{
    KITH_SCRATCH(scratch);
    kith_graph bound;
    uint32_t *nodes;
    int64_t count;
    kith_inputs *rows;
    kith_node_type *type;
    KITH_TRY(check_real(graph));
    KITH_TRY(
        kith_schema_bind(arena, json_object_get(lens->archive.about, "schema"), graph, &bound));
    KITH_TRY(
        open_rows(&scratch, device, lens, &bound, hide_unseen, INT64_MAX, &nodes, &count, &rows));
    KITH_TRY(KITH_ALLOC(arena, &type, 1));
    *type = bound.types[bound.labels.type];
    type->column_count = 0;
    KITH_TRY(KITH_ALLOC(arena, &type->columns, 2));
    if (rows->dense->cols) KITH_TRY(add_dense(arena, device, *rows->dense, nodes, type));
    if (rows->sparse->cols) KITH_TRY(add_sparse(arena, rows->sparse, nodes, type));

    *out = (kith_graph){bound.path, bound.clock, 1, 1, type, .labels = bound.labels};
    out->labels.type = 0;
    KITH_TRY(KITH_ALLOC(arena, &out->relations, 1));
    return merge_relations(arena, &bound, !kith_lens_keeps_edges(lens), out->relations);
}

kith_status kith_lens_save(kith_device *device, kith_model *lens, const char *folder)
{
    char *path;
    KITH_TRY(kith_format(lens->archive.arena, &path, LENS_FILE, folder));
    return kith_model_save(device, lens, path);
}

kith_status kith_lens_open(kith_arena *arena, const kith_graph *graph, const kith_model **lens)
{
    char *path;
    kith_model *opened = NULL;
    if (kith_graph_is_encoded(graph)) {
        if (graph->type_count != 1 || graph->relation_count != 1)
            return kith_fail(KITH_EDATA,
                             "%s is damaged: a condensed graph has one type and one relation",
                             graph->path);
        KITH_TRY(kith_format(arena, &path, LENS_FILE, graph->path));
        KITH_TRY(KITH_ALLOC(arena, &opened, 1));
        KITH_TRY(kith_model_open(arena, path, opened));
    }
    *lens = opened;
    return KITH_OK;
}

kith_status kith_lens_bind(kith_arena *arena, kith_device *device, const kith_model *lens,
                           json_t *schema, const kith_graph *graph, bool hide_unseen,
                           kith_graph *out)
{
    kith_graph encoded;
    KITH_TRY(check_real(graph));
    if (!lens) return kith_schema_bind(arena, schema, graph, out);
    KITH_TRY(kith_lens_apply(arena, device, lens, graph, hide_unseen, &encoded));
    KITH_TRY(kith_schema_bind(arena, schema, &encoded, out));
    out->types[0].time = encoded.types[0].time; /* which the condensed graph lacks */
    return KITH_OK;
}

kith_status kith_model_bind(kith_arena *arena, kith_device *device, const kith_model *model,
                            const kith_graph *graph, kith_graph *out)
{
    return kith_lens_bind(arena, device, model->lens,
                          json_object_get(model->archive.about, "schema"), graph,
                          model->protocol.hide_unseen, out);
}
